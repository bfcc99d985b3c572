"""Published results as xarray."""

import xarray as xr

from cyclicdask.model.output import PAIR
from cyclicdask.store.folder import Folder
from cyclicdask.store.on_demand import lazy_variable
from cyclicdask.store.published import PublishedArray, PublishedStep, read_snapshot
from cyclicdask.store.records import ResultsRecord


def _variable(array: PublishedArray, dask_from_bytes: int) -> xr.Variable:
    variable = lazy_variable(array.dims, array, array.attrs)
    if array.nbytes < dask_from_bytes:
        return variable
    return variable.chunk(dict(zip(array.dims, array.grid.chunks, strict=True)), name=array.folder.url(array.path))


def _coordinate(array: PublishedArray, dask_from_bytes: int) -> xr.Variable:
    """Text without gaps gets the type that it has in plain xarray. One over pairs is as large as a variable."""
    if set(PAIR) <= set(array.dims):
        return _variable(array, dask_from_bytes)
    whole_text = array.dtype.kind == "O" and array.missing is None
    return xr.Variable(array.dims, array.read().astype("T" if whole_text else array.dtype), array.attrs)


def open_step(step: PublishedStep, dask_from_bytes: int = 0) -> xr.Dataset:
    """Coordinates are in memory, to group and select by. Variables are lazy, and from a size on are Dask arrays."""
    return xr.Dataset(
        {name: _variable(array, dask_from_bytes) for name, array in step.variables.items()},
        {name: _coordinate(array, dask_from_bytes) for name, array in step.coordinates.items()},
        step.attrs,
    )


def open_snapshot(folder: Folder, record: ResultsRecord) -> xr.DataTree:
    attrs, steps = read_snapshot(folder, record)
    nodes = {name: open_step(step) for name, step in steps.items()}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **nodes})
