"""Means within groups of rows, and false discovery rates."""

import numpy as np

from cyclicdask.kernels.jit import kernel
from cyclicdask.kernels.missing import frozen


@kernel
def _group_means(values: np.ndarray, codes: np.ndarray, order: np.ndarray) -> np.ndarray:
    width, done = values.shape[1], 0
    means, totals, counts = np.empty(values.shape), np.zeros(width), np.zeros(width)
    for place, row in enumerate(order):
        for i in range(width):
            known = values[row, i] == values[row, i]
            totals[i], counts[i] = totals[i] + (values[row, i] if known else 0.0), counts[i] + known
        if place + 1 == len(order) or codes[order[place + 1]] != codes[row]:
            for i in range(width):
                means[done, i], totals[i], counts[i] = totals[i] / counts[i], 0.0, 0.0
            done += 1
    return means[:done]


def group_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The mean of each code's rows of a matrix, in the order of the codes that occur, skipping NaN."""
    return _group_means(frozen(values), codes, codes.argsort(kind="stable"))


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
