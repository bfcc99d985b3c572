"""Quality figures of a recording. They use NumPy alone, so that most formats are ingested without numba."""

import math
from typing import Any

import numpy as np

from cyclicdask.numerics.liveness import screen

BLOCK_VALUES = 2**16
FOLD = 16
"""Rows that are taken as one, as NumPy spends longer on starting a short row than on its values."""
OUTLIER_DEVIATIONS = 6
_LIMIT = OUTLIER_DEVIATIONS * np.sqrt(np.pi / 2)
_ONES = np.ones(BLOCK_VALUES)
Rows = np.ndarray | None
"""Which rows are kept; None for all."""


def _varying(x: np.ndarray, kept: Rows) -> np.ndarray:
    """Channels with two different finite values in kept rows. Two rows settle that for most."""
    ends = x[:: max(len(x) - 1, 1)] if kept is None else x[np.flatnonzero(kept)[:2]]
    varies = (ends[:1] != ends[-1:]).any(axis=0) & np.isfinite(ends).all(axis=0)
    if not varies.all():
        rest = (x[:, ~varies] if kept is None else x[:, ~varies][kept]).astype(float, copy=False)
        rest[np.isinf(rest)] = np.nan
        varies[~varies] = np.fmax.reduce(rest, initial=-np.inf) > np.fmin.reduce(rest, initial=np.inf)
    return varies


def _runs(x: np.ndarray) -> list[slice]:
    """Of rows, to fit a cache. All but the last have a multiple of `FOLD`."""
    step = max(1, BLOCK_VALUES // x.shape[1] // FOLD) * FOLD
    return [slice(first, first + step) for first in range(0, len(x), step)]


def _sums(block: np.ndarray) -> np.ndarray:
    return _ONES[: len(block)] @ block


def _distances(block: np.ndarray, means: np.ndarray, kept: Rows) -> np.ndarray:
    """From the mean, and zero in censored rows; with several rows laid end to end, as `means` are."""
    width = math.gcd(len(block), FOLD) * block.shape[1]
    distances = block.reshape(-1, width) - means[:width]
    if kept is not None:
        distances.reshape(block.shape)[~kept] = 0
    return np.abs(distances, out=distances)


def flaws(x: np.ndarray) -> tuple[int, int, int]:
    """The numbers of dead channels, of censored rows, and of kept rows in which a live channel is far from its mean.

    The standard deviation is estimated from the mean absolute deviation, which spikes inflate less.
    """
    kept, count, channels, runs = None, len(x), x.shape[1], _runs(x)
    with np.errstate(all="ignore"):
        live, totals = _varying(x, kept), np.array([_sums(x[run]) for run in runs])
        if gaps := np.flatnonzero(~np.isfinite(totals).all(axis=1, where=live)).tolist():
            lacking = [runs[i].start + np.flatnonzero(~np.isfinite(x[runs[i]]).all(axis=1, where=live)) for i in gaps]
            live, kept = screen(x, live, np.concatenate(lacking))
            count, live = int(np.count_nonzero(kept)), live & _varying(x, kept)
            totals[gaps] = [_sums(x[runs[i]][kept[runs[i]]]) for i in gaps]
        means, spread, peaks = np.tile(totals.sum(axis=0) / count, FOLD), np.zeros(channels), []
        for run in runs:
            distances = _distances(x[run], means, None if kept is None else kept[run])
            spread += _sums(distances.reshape(-1, channels))
            peaks.append(distances.max(axis=0).reshape(-1, channels).max(axis=0))
        limit, outlying = np.where(live, _LIMIT * spread / count, np.nan), 0
        for run, peak in zip(runs, peaks, strict=True):
            if (far := peak > limit).any():
                rows = (np.abs(x[run][:, far] - means[:channels][far]) > limit[far]).any(axis=1)
                outlying += int(np.count_nonzero(rows if kept is None else rows & kept[run]))
    return channels - int(np.count_nonzero(live)), len(x) - count, outlying


def quality_figures(x: np.ndarray) -> dict[str, Any]:
    """Count the dead channels, and give the shares of rows that are censored and that hold an outlier."""
    dead, censored, outlying = flaws(x)
    kept = len(x) - censored
    return {"dead_channels": dead, "censored_share": 1 - kept / len(x), "outlier_share": outlying / max(kept, 1)}
