"""A step's results as one NetCDF-4 file."""

from pathlib import Path

import xarray as xr

from cyclicdask.reporting.files import whole
from cyclicdask.reporting.publication import with_missing_text


def _without_spaces(result: xr.Dataset) -> xr.Dataset:
    """Rename the arrays that have spaces in their names, since spaces separate names in NetCDF's `coordinates`."""
    names: dict[str, str] = {}
    for name in map(str, result.variables):
        if name.split() != [name]:
            joined = "_".join(name.split()) or "_"
            while joined in result.variables or joined in names.values():
                joined += "_"
            names[name] = joined
    return result.rename(names)


def _storable(variable: xr.Variable) -> xr.Variable:
    """Give text a type that xarray need not infer."""
    if variable.dtype.kind != "O":
        return variable
    return xr.Variable(variable.dims, with_missing_text(variable).values.astype(str), variable.attrs)


def write_step(result: xr.Dataset, path: Path) -> Path:
    """Write the file. NetCDF has no complex numbers, so such a variable becomes `NAME_real` and `NAME_imag`."""
    variables = {}
    for name, variable in result.data_vars.variables.items():
        if variable.dtype.kind == "c":
            variables[f"{name}_real"] = variable.real
            variables[f"{name}_imag"] = variable.imag
        else:
            variables[str(name)] = _storable(variable)
    coordinates = {name: _storable(variable) for name, variable in result.coords.variables.items()}
    with whole(path) as draft:
        _without_spaces(xr.Dataset(variables, coordinates, result.attrs)).to_netcdf(draft, engine="h5netcdf")
    return path
