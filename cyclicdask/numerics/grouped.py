"""Means and false discovery rates that skip missing values."""

import numpy as np

from cyclicdask.numerics.jit import kernel
from cyclicdask.numerics.missing import frozen


@kernel
def _group_means(values: np.ndarray, order: np.ndarray, ends: np.ndarray) -> np.ndarray:
    width = values.shape[1]
    means = np.zeros((len(ends), width))
    counts = np.empty(width)
    for group in range(len(ends)):
        counts[:] = 0.0
        for row in order[ends[group - 1] if group else 0 : ends[group]]:
            for i in range(width):
                known = not np.isnan(values[row, i])
                means[group, i] += values[row, i] if known else 0.0
                counts[i] += known
        for i in range(width):
            means[group, i] /= counts[i]
    return means


def group_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Average the rows of a matrix that share a code, skipping NaN. There is a row for each code that occurs."""
    sizes = np.bincount(codes - codes.min(initial=0))
    return _group_means(frozen(values), codes.argsort(kind="stable"), sizes[sizes > 0].cumsum())


def mean_of_known(values: np.ndarray) -> np.ndarray:
    """Average along the first axis, skipping NaN. Unlike `np.nanmean`, it does not warn where there is no value."""
    with np.errstate(invalid="ignore"):
        known = ~np.isnan(values)
        return np.add.reduce(values, axis=0, where=known) / np.add.reduce(known, axis=0, dtype=np.int32)


def false_discovery_rates(p: np.ndarray) -> np.ndarray:
    """Adjust a vector of p-values by Benjamini and Hochberg's method. Those that are NaN do not count."""
    from scipy.stats import false_discovery_control

    tested = ~np.isnan(p)
    q = np.full(len(p), np.nan)
    q[tested] = false_discovery_control(p[tested])
    return q
