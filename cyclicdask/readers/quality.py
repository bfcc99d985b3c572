"""The quality figures that ingest records for each scan."""

from typing import Any

import numpy as np

from cyclicdask.numerics.missing import live_and_kept

VALUES_AT_ONCE = 2**22
OUTLIER_DEVIATIONS = 6


def _outlying_rows(x: np.ndarray) -> np.ndarray:
    """Mark the rows in which a channel is far from its mean.

    The standard deviation is estimated from the mean absolute deviation, which spikes inflate less.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        distances = np.abs(x - x.mean(axis=0, dtype=float))
        return (distances > OUTLIER_DEVIATIONS * np.sqrt(np.pi / 2) * distances.mean(axis=0)).any(axis=1)


def quality_figures(x: np.ndarray) -> dict[str, Any]:
    """Count the dead channels, and give the shares of rows that are censored and that hold an outlier."""
    live, kept = live_and_kept(x)
    count = int(np.count_nonzero(kept))
    outlying = np.zeros(count, bool)
    for channels in np.array_split(np.flatnonzero(live), 1 + x.size // VALUES_AT_ONCE) if count else ():
        outlying |= _outlying_rows(x[:, channels] if count == len(x) else x[:, channels][kept])
    return {
        "dead_channels": int(np.count_nonzero(~live)),
        "censored_share": 1 - count / len(x),
        "outlier_share": int(np.count_nonzero(outlying)) / max(count, 1),
    }
