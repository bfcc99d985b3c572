"""Quality figures of a recording. They use NumPy alone, so that most formats are ingested without numba."""

from collections.abc import Iterator

import numpy as np

from cyclicdask.kernels.liveness import screen

BLOCK_VALUES = 2**17
OUTLIER_DEVIATIONS = 6
HEAD_RADIUS = 50
"""Millimetres, by which rotations count as displacements (Power et al. 2012)."""


def _varying(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Channels with two different finite values in kept rows. The first rows settle that for most."""

    def spread(values: np.ndarray) -> np.ndarray:
        finite = np.where(np.isfinite(values), values, np.nan)
        return np.fmax.reduce(finite, initial=-np.inf) > np.fmin.reduce(finite, initial=np.inf)

    varies = spread(x[:4][kept[:4]])
    if not varies.all():
        varies[~varies] = spread(x[:, ~varies][kept])
    return varies


def _blocks(x: np.ndarray, kept: np.ndarray) -> Iterator[np.ndarray]:
    """The kept rows, in runs that fit a cache."""
    step = max(1, BLOCK_VALUES // x.shape[1])
    for first in range(0, len(x), step):
        block, rows = x[first : first + step], kept[first : first + step]
        yield block if rows.all() else block[rows]


def _sums(block: np.ndarray) -> np.ndarray:
    return np.ones(len(block)) @ block


def flaws(x: np.ndarray) -> tuple[int, int, int]:
    """The numbers of dead channels, of censored rows, and of kept rows in which a live channel is far from its mean.

    The standard deviation is estimated from the mean absolute deviation, which spikes inflate less.
    """
    kept = np.ones(len(x), bool)
    with np.errstate(all="ignore"):
        live, total = _varying(x, kept), sum(map(_sums, _blocks(x, kept)))
        if not np.isfinite(total).all(where=live):
            live, kept = screen(x, live)
            live, total = live & _varying(x, kept), sum(map(_sums, _blocks(x, kept)))
        count = np.count_nonzero(kept)
        mean, spread, last = total / count, np.zeros(len(live)), np.empty(0)
        for block in _blocks(x, kept):
            last = block - mean
            spread += _sums(np.abs(last, out=last))
        limit = np.where(live, OUTLIER_DEVIATIONS * np.sqrt(np.pi / 2) * spread / count, np.nan)
        distances = [last] if len(last) == count else (np.abs(block - mean) for block in _blocks(x, kept))
        outlying = sum(np.count_nonzero(far.any(axis=1)) for part in distances if (far := part > limit).any())
    return len(live) - int(np.count_nonzero(live)), len(x) - int(count), int(outlying)


def framewise_displacement(motion: np.ndarray) -> np.ndarray:
    """From three translations in millimetres and three rotations in radians; NaN for the first volume."""
    return np.abs(np.diff(motion, axis=0, prepend=np.nan)) @ np.repeat([1.0, HEAD_RADIUS], 3)
