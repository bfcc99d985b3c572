"""The sides of a series: its stretches of rows between breaks.

A break is given as the first row that does not follow on from the row before it, as at a join of two recordings.
"""

import itertools
from collections.abc import Callable

import numpy as np

NO_BREAKS = np.empty(0, int)


def breaks_within(breaks: np.ndarray, first: int, stop: int) -> np.ndarray:
    """Give the breaks inside the rows from `first` up to `stop`, counted from `first`."""
    if not len(breaks):
        return breaks
    return breaks[(breaks > first) & (breaks < stop)] - first


def find_sides(kept: np.ndarray, breaks: np.ndarray) -> list[slice]:
    """Give the rows of each side, from its first kept row to its last. A wholly censored side is left out."""
    if not len(breaks) and kept[0] and kept[-1]:
        return [slice(0, len(kept))]
    sides = []
    for first, stop in itertools.pairwise([0, *breaks.tolist(), len(kept)]):
        rows = np.flatnonzero(kept[first:stop])
        if len(rows):
            sides.append(slice(first + int(rows[0]), first + int(rows[-1]) + 1))
    return sides


def by_side(
    change: Callable[[np.ndarray, np.ndarray], np.ndarray], x: np.ndarray, kept: np.ndarray, breaks: np.ndarray
) -> np.ndarray:
    """Apply `change(values, kept)` to each side apart. Censored rows between the sides become zero."""
    sides = find_sides(kept, breaks)
    if sides == [slice(0, len(x))]:
        return change(x, kept)
    changed = np.zeros(x.shape)
    for side in sides:
        changed[side] = change(x[side], kept[side])
    return changed


def follows_on(kept: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    """Mark each kept row that continues a kept row before it."""
    follows = np.zeros(len(kept), bool)
    np.logical_and(kept[1:], kept[:-1], out=follows[1:])
    follows[breaks] = False
    return follows
