"""The quality figures that ingest records for each scan."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cyclicdask.numerics.blocks import blocks
from cyclicdask.numerics.missing import live_and_kept

OUTLIER_DEVIATIONS = 6


def _count_outlying_rows(x: np.ndarray, live: np.ndarray, kept: np.ndarray) -> int:
    """Count the kept rows in which a live channel is far from its mean.

    The standard deviation is estimated from the mean absolute deviation, which spikes inflate less.
    """

    def pieces() -> Iterator[np.ndarray]:
        for rows in blocks(*x.shape):
            piece = x[rows] if live.all() else x[rows].compress(live, axis=1)
            yield piece if kept[rows].all() else piece[kept[rows]]

    count = np.count_nonzero(kept)
    with np.errstate(over="ignore", invalid="ignore"):
        mean = sum(piece.sum(axis=0, dtype=float) for piece in pieces()) / count
        deviation = np.sqrt(np.pi / 2) * sum(np.abs(piece - mean).sum(axis=0) for piece in pieces()) / count
        return sum(int((np.abs(piece - mean) > OUTLIER_DEVIATIONS * deviation).any(axis=1).sum()) for piece in pieces())


def quality_figures(x: np.ndarray) -> dict[str, Any]:
    """Count the dead channels, and give the shares of rows that are censored and that hold an outlier."""
    live, kept = live_and_kept(x)
    count = int(np.count_nonzero(kept))
    return {
        "dead_channels": int(np.count_nonzero(~live)),
        "censored_share": 1 - count / len(x),
        "outlier_share": _count_outlying_rows(x, live, kept) / count if count else 0.0,
    }
