"""Mean signals of regions, from images whose columns are voxels or vertices."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.sparse import csr_array

BLOCK_VALUES = 2**23


def membership(members: Sequence[np.ndarray], size: int) -> csr_array:
    """A row for each region, with ones at its voxels."""
    ends = np.cumsum([0, *map(len, members)])
    return csr_array((np.ones(ends[-1]), np.concatenate(members), ends), shape=(len(members), size))


def by_label(labels: np.ndarray, keys: Sequence[int]) -> csr_array:
    order = np.argsort(labels, kind="stable")
    firsts, ends = (np.searchsorted(labels[order], keys, side) for side in ("left", "right"))  # type: ignore[call-overload]
    return membership([order[first:end] for first, end in zip(firsts, ends, strict=True)], len(labels))


def region_means(regions: csr_array, volumes: Callable[[slice], np.ndarray], count: int) -> np.ndarray:
    """(time, region), reading some (voxel, time) at a time. Voxels without a value are left out of the mean."""
    means, step = np.empty((count, regions.shape[0])), max(1, BLOCK_VALUES // regions.shape[1])
    needed = np.unique(regions.indices)
    regions = regions[:, needed]
    sizes = regions.sum(axis=1)[:, None]
    for first in range(0, count, step):
        values = volumes(slice(first, first + step))[needed].astype(float)
        finite = np.isfinite(values)
        with np.errstate(invalid="ignore"):
            if finite.all():
                means[first : first + step] = (regions @ values / sizes).T
            else:
                means[first : first + step] = (
                    regions @ np.where(finite, values, 0) / (regions @ finite.astype(float))
                ).T
    return means
