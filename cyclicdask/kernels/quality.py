"""Quality figures of a recording. They use NumPy alone, so that most formats are ingested without numba."""

from collections.abc import Iterator

import numpy as np

from cyclicdask.kernels.liveness import screen

BLOCK_VALUES = 2**17
OUTLIER_DEVIATIONS = 6
HEAD_RADIUS = 50
"""Millimetres, by which rotations count as displacements (Power et al. 2012)."""
_LIMIT = OUTLIER_DEVIATIONS * np.sqrt(np.pi / 2)
_ONES = np.ones(BLOCK_VALUES)
Rows = np.ndarray | None
"""Which rows are kept; None for all."""


def _varying(x: np.ndarray, kept: Rows) -> np.ndarray:
    """Channels with two different finite values in kept rows. Two rows settle that for most."""
    ends = x[:: max(len(x) - 1, 1)] if kept is None else x[np.flatnonzero(kept)[:2]]
    varies = (ends[:1] != ends[-1:]).any(axis=0) & np.isfinite(ends).all(axis=0)
    if not varies.all():
        rest = x[:, ~varies] if kept is None else x[:, ~varies][kept]
        rest = np.where(np.isfinite(rest), rest, np.nan)
        varies[~varies] = np.fmax.reduce(rest, initial=-np.inf) > np.fmin.reduce(rest, initial=np.inf)
    return varies


def _blocks(x: np.ndarray, kept: Rows) -> Iterator[np.ndarray]:
    """The kept rows, in runs that fit a cache."""
    step = max(1, BLOCK_VALUES // x.shape[1])
    for rows in (slice(first, first + step) for first in range(0, len(x), step)):
        yield x[rows] if kept is None or kept[rows].all() else x[rows][kept[rows]]


def _sums(block: np.ndarray) -> np.ndarray:
    return _ONES[: len(block)] @ block


def flaws(x: np.ndarray) -> tuple[int, int, int]:
    """The numbers of dead channels, of censored rows, and of kept rows in which a live channel is far from its mean.

    The standard deviation is estimated from the mean absolute deviation, which spikes inflate less.
    """
    kept, count = None, len(x)
    with np.errstate(all="ignore"):
        live, total = _varying(x, kept), sum(map(_sums, _blocks(x, kept)))
        if not np.isfinite(total).all(where=live):
            live, kept = screen(x, live, np.flatnonzero((~np.isfinite(x) & live).any(axis=1)))
            count = int(np.count_nonzero(kept))
            live, total = live & _varying(x, kept), sum(map(_sums, _blocks(x, kept)))
        mean, spread, last = total / np.float64(count), np.zeros(len(live)), np.empty(0)
        for block in _blocks(x, kept):
            last = block - mean
            spread += _sums(np.abs(last, out=last))
        limit = np.where(live, _LIMIT * spread / count, np.nan)
        distances = [last] if len(last) == count else (np.abs(block - mean) for block in _blocks(x, kept))
        outlying = sum(np.count_nonzero(far.any(axis=1)) for part in distances if (far := part > limit).any())
    return len(live) - int(np.count_nonzero(live)), len(x) - count, int(outlying)


def framewise_displacement(motion: np.ndarray) -> np.ndarray:
    """From three translations in millimetres and three rotations in radians; NaN for the first volume."""
    return np.abs(np.diff(motion, axis=0, prepend=np.nan)) @ np.repeat([1.0, HEAD_RADIUS], 3)
