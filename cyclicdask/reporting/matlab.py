"""A step's result as one MATLAB file."""

from pathlib import Path
from typing import Any

import numpy as np

from cyclicdask.errors import UsageError
from cyclicdask.reporting.files import plain_names, whole
from cyclicdask.store.published import PublishedStep

MOST_BYTES = 2**31


def check(name: str, step: PublishedStep) -> None:
    for variable, array in step.variables.items():
        if array.nbytes >= MOST_BYTES:
            raise UsageError(
                f"{name}.{variable} has {array.nbytes / 1e9:.1f} GB, and a .mat variable holds at most 2 GB. "
                "Export netcdf, which MATLAB's ncread opens."
            )


def write_step(step: PublishedStep, path: Path) -> Path:
    """Text becomes cell arrays, and the struct `dimensions` names each variable's axes."""
    from scipy.io import savemat

    names = plain_names(step.arrays, r"^[^A-Za-z]+|[^A-Za-z0-9_]|^dimensions$")
    content: dict[str, Any] = {"dimensions": {}}
    for name, array in step.arrays.items():
        content[names[name]] = array.unmasked().read()
        content["dimensions"][names[name]] = np.array([names[dim] for dim in array.dims], object)
    with whole(path) as draft:
        savemat(draft, content, long_field_names=True, oned_as="column")
    return path
