"""A step's result as one NetCDF or MATLAB file."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from cyclicdask.errors import UsageError
from cyclicdask.reporting.files import plain_names, whole
from cyclicdask.reporting.tsv import MISSING

MATLAB_BYTES = 2**31


def _texts(variable: xr.Variable) -> np.ndarray:
    values = [value if isinstance(value, str) else MISSING for value in variable.values.ravel().tolist()]
    return np.array(values, object).reshape(variable.shape)


def write_netcdf(result: xr.Dataset, path: Path) -> Path:
    """NetCDF has no complex numbers, so they are split in two."""
    result = result.copy()
    for name, variable in list(result.variables.items()):
        if variable.dtype.kind in "OT":
            result[name] = xr.Variable(variable.dims, _texts(variable), variable.attrs)
        elif variable.dtype.kind == "c":
            result = result.drop_vars([name]).assign({f"{name}_real": variable.real, f"{name}_imag": variable.imag})
    # xarray lists the coordinates in one attribute, with spaces between them.
    spaced = {name: "_".join(str(name).split()) for name in result.variables if len(str(name).split()) > 1}
    with whole(path) as draft:
        result.rename(spaced).to_netcdf(draft, engine="h5netcdf")
    return path


def check_matlab(step: str, result: xr.Dataset) -> None:
    for name, variable in result.data_vars.items():
        if variable.nbytes >= MATLAB_BYTES:
            raise UsageError(
                f"{step}.{name} has {variable.nbytes / 1e9:.1f} GB, and a .mat variable holds at most 2 GB. "
                "Export netcdf, which MATLAB's ncread opens."
            )


def write_matlab(result: xr.Dataset, path: Path) -> Path:
    """Text becomes cell arrays, and the struct `dimensions` names each variable's axes."""
    from scipy.io import savemat

    names = plain_names(result.variables, r"^[^A-Za-z]+|[^A-Za-z0-9_]|^dimensions$")
    content: dict[str, Any] = {"dimensions": {}}
    for name, variable in result.variables.items():
        content[names[str(name)]] = _texts(variable) if variable.dtype.kind in "OT" else variable.values
        content["dimensions"][names[str(name)]] = np.array([names.get(str(dim), dim) for dim in variable.dims], object)
    with whole(path) as draft:
        savemat(draft, content, long_field_names=True, oned_as="column")
    return path
