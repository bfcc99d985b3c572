"""xarray variables that are read from the store only as far as they are indexed."""

from typing import Any, Protocol

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing


class Readable(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def read(self, *spans: range) -> np.ndarray:
        """Consecutive places along each axis."""


class _OnDemand(BackendArray):
    def __init__(self, source: Readable) -> None:
        self._source, self.shape, self.dtype = source, source.shape, source.dtype

    def __getitem__(self, key: Any) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        places = [range(size)[part] for size, part in zip(self.shape, key, strict=True)]
        spans = [range(own.start, own.stop) if isinstance(own, range) else range(own, own + 1) for own in places]
        within = (slice(None, None, own.step) if isinstance(own, range) else 0 for own in places)
        return np.require(self._source.read(*spans)[(*within, ...)], requirements="W")


def lazy_variable(dims: tuple[str, ...], source: Readable, attrs: Any = None) -> xr.Variable:
    return xr.Variable(dims, indexing.LazilyIndexedArray(_OnDemand(source)), attrs)
