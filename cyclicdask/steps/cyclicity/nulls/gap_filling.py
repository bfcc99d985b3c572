"""Filling censored rows so that a series keeps its spectrum, and no gap encloses an unusual area."""

import math

import numpy as np

from cyclicdask.numerics.conditioning import bridge_gaps

LONGEST_GAP = 3
"""In time scales. The two sides of a longer gap are unrelated, and a bridge across it would be a slow wave."""


def _smoothness(x: np.ndarray, kept: np.ndarray) -> float:
    """Correlate each step with the next, over all channels."""
    steps = np.diff(x, axis=0)
    unbroken = kept[2:] & kept[1:-1] & kept[:-2]
    before = steps[:-1][unbroken]
    after = steps[1:][unbroken]
    size = np.linalg.norm(before) * np.linalg.norm(after)
    return float(np.vdot(before, after) / size) if size else 0.0


def filled(x: np.ndarray, kept: np.ndarray, time_scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shorten a series' long gaps and fill all of them. Also return which of the remaining rows are kept.

    The filling is a straight line for a rough series, and nears a cubic spline as the series gets smoother.
    """
    if kept.all():
        return x, kept
    rows = np.arange(len(kept))
    since_kept = rows - np.maximum.accumulate(rows * kept)
    staying = since_kept <= math.ceil(LONGEST_GAP * np.median(time_scales))
    x = x[staying]
    kept = kept[staying]
    bridge_gaps(x, kept)
    smoothness = _smoothness(x, kept)
    if smoothness > 0:
        from scipy.interpolate import CubicSpline  # slow to import, and most scans have no gap

        spline = CubicSpline(np.flatnonzero(kept), x[kept], bc_type="natural")
        x[~kept] += smoothness * (spline(np.flatnonzero(~kept)) - x[~kept])
    return x, kept
