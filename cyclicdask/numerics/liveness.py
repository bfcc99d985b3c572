"""Which channels and rows the missing values of a series cost it."""

import numpy as np

MOST_MISSING = 0.1


def screen(x: np.ndarray, varies: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the channels that vary, those that lack few samples; and the rows in which those lack none.

    Only the given `rows` lack any. One that no varying channel has is censored, and counts against no channel.
    """
    lacking, kept = ~np.isfinite(x[rows]) & varies, np.ones(len(x), bool)
    censored = (lacking == varies).all(axis=1)
    live = varies & (lacking[~censored].sum(axis=0) <= MOST_MISSING * (len(x) - np.count_nonzero(censored)))
    kept[rows] = ~censored & ~(lacking & live).any(axis=1)
    return live, kept
