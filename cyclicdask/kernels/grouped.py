"""Means within groups of rows, and false discovery rates."""

import numpy as np


def group_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The mean of each code's rows, in the order of the codes that occur, skipping NaN."""
    order = np.argsort(codes, kind="stable")
    firsts = np.flatnonzero(np.diff(codes[order], prepend=codes.min(initial=0) - 1))
    if len(firsts) == len(codes):
        return values[order].astype(float, copy=False)
    known = ~np.isnan(values[order])
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(np.where(known, values[order], 0.0), firsts) / np.add.reduceat(known, firsts, dtype=int)


def mean_of_known(values: np.ndarray) -> np.ndarray:
    """The mean along the first axis, skipping NaN; NaN where there is no value."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / np.count_nonzero(~np.isnan(values), axis=0)


def false_discovery_rates(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values over the entries of a vector that are not NaN."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    scaled = p[order] * len(order) / np.arange(1, len(order) + 1)
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q
