"""Published results as xarray."""

from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from cyclicdask.store.folder import Folder
from cyclicdask.store.published import PublishedArray, PublishedStep, read_snapshot
from cyclicdask.store.records import ResultsRecord


class _OnDemand(BackendArray):
    def __init__(self, array: PublishedArray) -> None:
        self._array, self.shape, self.dtype = array, array.shape, array.dtype

    def __getitem__(self, key: Any) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        places = [range(size)[part] for size, part in zip(self.shape, key, strict=True)]
        spans = [range(own.start, own.stop) if isinstance(own, range) else range(own, own + 1) for own in places]
        within = (slice(None, None, own.step) if isinstance(own, range) else 0 for own in places)
        return np.require(self._array.read(*spans)[(*within, ...)], requirements="W")


def _variable(array: PublishedArray, dask_from_bytes: int) -> xr.Variable:
    variable = xr.Variable(array.dims, indexing.LazilyIndexedArray(_OnDemand(array)), array.attrs)
    if array.nbytes < dask_from_bytes:
        return variable
    return variable.chunk(dict(zip(array.dims, array.grid.chunks, strict=True)), name=array.folder.url(array.path))


def _coordinate(array: PublishedArray) -> xr.Variable:
    """Text without gaps gets the type that it has in plain xarray."""
    whole_text = array.dtype.kind == "O" and array.missing is None
    return xr.Variable(array.dims, array.read().astype("T" if whole_text else array.dtype), array.attrs)


def open_step(step: PublishedStep, dask_from_bytes: int = 0) -> xr.Dataset:
    """Coordinates are in memory, to group and select by. Variables are lazy, and from a size on are Dask arrays."""
    return xr.Dataset(
        {name: _variable(array, dask_from_bytes) for name, array in step.variables.items()},
        {name: _coordinate(array) for name, array in step.coordinates.items()},
        step.attrs,
    )


def open_snapshot(folder: Folder, record: ResultsRecord) -> xr.DataTree:
    attrs, steps = read_snapshot(folder, record)
    nodes = {name: open_step(step) for name, step in steps.items()}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **nodes})
