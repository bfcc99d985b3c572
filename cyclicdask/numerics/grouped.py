"""Means within groups of rows, and false discovery rates."""

import numpy as np

from cyclicdask.numerics.jit import kernel
from cyclicdask.numerics.missing import frozen


@kernel
def _group_means(values: np.ndarray, order: np.ndarray, ends: np.ndarray) -> np.ndarray:
    width = values.shape[1]
    means, counts = np.zeros((len(ends), width)), np.empty(width)
    for group in range(len(ends)):
        counts[:] = 0.0
        for row in order[ends[group - 1] if group else 0 : ends[group]]:
            for i in range(width):
                known = values[row, i] == values[row, i]
                means[group, i] += values[row, i] if known else 0.0
                counts[i] += known
        for i in range(width):
            means[group, i] /= counts[i]
    return means


def group_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The mean of each code's rows of a matrix, in the order of the codes that occur, skipping NaN."""
    sizes = np.bincount(codes - codes.min(initial=0))
    return _group_means(frozen(values), codes.argsort(kind="stable"), sizes[sizes > 0].cumsum())


def mean_of_known(values: np.ndarray) -> np.ndarray:
    """The mean along the first axis, skipping NaN; NaN where there is no value."""
    with np.errstate(invalid="ignore"):
        known = values == values
        return np.add.reduce(values, axis=0, where=known) / np.add.reduce(known, axis=0, dtype=np.int32)


def false_discovery_rates(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values over the entries of a vector that are not NaN."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    scaled = p[order] * len(order) / np.arange(1, len(order) + 1)
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q
