"""Means within groups of rows, and false discovery rates."""

import numpy as np


def group_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The mean of each code's rows, in the order of the codes that occur, skipping NaN."""
    order = np.argsort(codes, kind="stable")
    firsts = np.flatnonzero(np.diff(codes[order], prepend=codes.min(initial=0) - 1))
    if len(firsts) == len(codes):
        return values[order].astype(float, copy=False)
    values = values[order]
    known = values == values
    with np.errstate(invalid="ignore"):
        totals = np.add.reduceat(np.where(known, values, 0.0), firsts, dtype=float)
        return totals / np.add.reduceat(known, firsts, dtype=float)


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
