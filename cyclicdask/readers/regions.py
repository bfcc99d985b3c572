"""Mean signals of regions, from images whose columns are voxels or vertices."""

import functools
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

BLOCK_VALUES = 2**23


class Regions:
    """Named sets of an image's `size` voxels."""

    def __init__(self, members: Sequence[np.ndarray], names: tuple[str, ...], size: int) -> None:
        from scipy.sparse import csr_array

        self.names, self.size, self._counts = names, size, np.array([[len(own)] for own in members])
        self.voxels, columns = np.unique(np.concatenate(members), return_inverse=True)
        ends = np.cumsum([0, *map(len, members)])
        self._membership = csr_array((np.ones(len(columns)), columns, ends), shape=(len(members), len(self.voxels)))

    @classmethod
    def by_label(cls, labels: np.ndarray, keys: Sequence[int], names: tuple[str, ...]) -> "Regions":
        order = np.argsort(labels, kind="stable")
        firsts, ends = labels[order].searchsorted(keys, "left"), labels[order].searchsorted(keys, "right")
        return cls([order[first:end] for first, end in zip(firsts, ends, strict=True)], names, len(labels))

    def means(self, volumes: Callable[[slice], np.ndarray], count: int) -> np.ndarray:
        """(time, region), reading some (voxel, time) at a time. Voxels without a value are left out of the mean."""
        means, step = np.empty((count, len(self.names))), max(1, BLOCK_VALUES // self.size)
        for first in range(0, count, step):
            values = volumes(slice(first, first + step))[self.voxels].astype(float, order="C")
            sums, counts = self._membership @ values, self._counts
            if not np.isfinite(sums).all():
                finite = np.isfinite(values)
                sums, counts = self._membership @ np.where(finite, values, 0), self._membership @ finite.astype(float)
            with np.errstate(invalid="ignore"):
                means[first : first + step] = (sums / counts).T
        return means


def remembered(build: Callable[..., Regions]) -> Callable[..., Regions]:
    """For a function of an atlas's path and more. It runs again if that file changes, and in one thread at a time."""
    lock, cached = threading.Lock(), functools.lru_cache(maxsize=2)(lambda changed, *given: build(*given))

    def regions(atlas: Path, *more: Any) -> Regions:
        with lock:
            return cached(atlas.stat().st_ctime_ns, atlas, *more)

    return regions
