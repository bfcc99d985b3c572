"""Means and false discovery rates that skip missing values."""

import numpy as np


def group_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Average the rows of a matrix that share a code, skipping NaN. There is a row for each code that occurs."""
    from scipy.sparse import csr_array

    distinct, group = np.unique(codes, return_inverse=True)
    members = csr_array((np.ones(len(codes)), (group, np.arange(len(codes)))), (len(distinct), len(codes)))
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return (members @ np.where(known, values, 0)) / (members @ known)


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
