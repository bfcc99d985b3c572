"""Quality figures of a recording."""

import numpy as np

from cyclicdask.kernels.jit import kernel

OUTLIER_DEVIATIONS = 6
HEAD_RADIUS = 50
"""Millimetres, by which rotations count as displacements (Power et al. 2012)."""


@kernel
def outlying_rows(x: np.ndarray, kept: np.ndarray, live: np.ndarray) -> int:
    """Kept rows in which a live channel is far from its mean.

    The standard deviation is estimated from the mean absolute deviation, which spikes inflate less.
    """
    rows, channels = x.shape
    mean, limit, count = np.zeros(channels), np.zeros(channels), 0
    for t in range(rows):
        if kept[t]:
            count += 1
            for c in range(channels):
                mean[c] += x[t, c]
    for c in range(channels):
        mean[c] /= count
    for t in range(rows):
        if kept[t]:
            for c in range(channels):
                limit[c] += abs(x[t, c] - mean[c])
    for c in range(channels):
        limit[c] = OUTLIER_DEVIATIONS * np.sqrt(np.pi / 2) * limit[c] / count if live[c] else np.nan
    outlying = 0
    for t in range(rows):
        far = 0
        for c in range(channels):
            far += abs(x[t, c] - mean[c]) > limit[c]
        outlying += kept[t] and far > 0
    return outlying


def framewise_displacement(motion: np.ndarray) -> np.ndarray:
    """From three translations in millimetres and three rotations in radians; NaN for the first volume."""
    return np.abs(np.diff(motion, axis=0, prepend=np.nan)) @ np.repeat([1.0, HEAD_RADIUS], 3)
