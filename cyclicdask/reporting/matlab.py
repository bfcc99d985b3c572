"""A step's result as one MATLAB file."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from cyclicdask.errors import UsageError
from cyclicdask.reporting.files import plain_names, whole
from cyclicdask.reporting.publication import with_missing_text

MOST_BYTES = 2**31


def check(step: str, result: xr.Dataset) -> None:
    """Refuse results that are too large for the format."""
    for name, variable in result.variables.items():
        if variable.nbytes >= MOST_BYTES:
            raise UsageError(
                f"{step}.{name} has {variable.nbytes / 1e9:.1f} GB, and a .mat variable holds at most 2 GB. "
                "Export netcdf, which MATLAB's ncread opens."
            )


def write_step(result: xr.Dataset, path: Path) -> Path:
    """Write the file. Text becomes cell arrays, and the struct `dimensions` names each variable's axes."""
    from scipy.io import savemat

    names = plain_names(result.variables, r"^[^A-Za-z]+|[^A-Za-z0-9_]|^dimensions$")
    content: dict[str, Any] = {"dimensions": {}}
    for name, variable in result.variables.items():
        content[names[str(name)]] = with_missing_text(variable).values
        content["dimensions"][names[str(name)]] = np.array([names[str(dim)] for dim in variable.dims], object)
    with whole(path) as draft:
        savemat(draft, content, long_field_names=True, oned_as="column")
    return path
