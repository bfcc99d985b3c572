"""The rule that decides which channels and which rows of a series are lost to its missing values."""

import numpy as np

MOST_MISSING = 0.1


def screen(x: np.ndarray, varies: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of the live channels and a mask of the kept rows.

    A channel is live if it `varies` and lacks few samples. A row is kept if no live channel lacks it. A row that all
    the varying channels lack was censored, and counts against none of them. Only the given `rows` are looked at, so
    they must include all that lack a value.
    """
    lacking = ~np.isfinite(x[rows]) & varies
    censored = (lacking == varies).all(axis=1)
    live = varies & (lacking[~censored].sum(axis=0) <= MOST_MISSING * (len(x) - np.count_nonzero(censored)))
    kept = np.ones(len(x), bool)
    kept[rows] = ~censored & ~(lacking & live).any(axis=1)
    return live, kept
