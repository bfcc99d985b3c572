"""Averages an image's voxels or vertices in named regions."""

import functools
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array

BLOCK_VALUES = 2**21
"""About how many of an image's values are held in memory at a time."""

Built = TypeVar("Built")


class Regions:
    """Named sets of voxels, which may overlap or be empty.

    `members` lists each region's voxels by their index in the flattened image, and `size` counts the image's voxels.
    """

    def __init__(self, members: Sequence[np.ndarray], names: tuple[str, ...], size: int) -> None:
        self.names = names
        self.size = size
        self.voxels, columns = np.unique(np.concatenate(members), return_inverse=True)
        self._counts = np.array([[len(voxels)] for voxels in members])
        ends = np.cumsum([0, *map(len, members)])
        self._membership = csr_array((np.ones(len(columns)), columns, ends), shape=(len(members), len(self.voxels)))

    @classmethod
    def by_label(cls, labels: np.ndarray, keys: Sequence[int], names: tuple[str, ...]) -> "Regions":
        """Make a region for each key, of the voxels that have it as their label."""
        order = np.argsort(labels, kind="stable")
        firsts = labels[order].searchsorted(keys, "left")
        ends = labels[order].searchsorted(keys, "right")
        return cls([order[first:end] for first, end in zip(firsts, ends, strict=True)], names, len(labels))

    def means(self, volumes: Callable[[slice], np.ndarray], count: int) -> np.ndarray:
        """Give the mean of each region as (time, region). Voxels without a finite value are left out of it.

        `volumes` takes a slice of the `count` time points, and gives their values as (voxel, time).
        """
        means = np.empty((count, len(self.names)))
        step = max(1, BLOCK_VALUES // self.size)
        for first in range(0, count, step):
            values = volumes(slice(first, first + step))[self.voxels].astype(float, order="C")
            sums = self._membership @ values
            counts = self._counts
            if not np.isfinite(sums).all():
                finite = np.isfinite(values)
                sums = self._membership @ np.where(finite, values, 0)
                counts = self._membership @ finite.astype(float)
            with np.errstate(invalid="ignore"):
                means[first : first + step] = (sums / counts).T
        return means


def cached_by_atlas(build: Callable[..., Built]) -> Callable[..., Built]:
    """Cache a function whose first argument is an atlas's path, until that file changes.

    One thread builds at a time, so that the scans of a cohort do not all build the same regions at once.
    """
    lock = threading.Lock()
    cached = functools.lru_cache(maxsize=2)(lambda changed, *arguments: build(*arguments))

    def lookup(atlas: Path, *more: Any) -> Built:
        with lock:
            return cached(atlas.stat().st_ctime_ns, atlas, *more)

    return lookup
