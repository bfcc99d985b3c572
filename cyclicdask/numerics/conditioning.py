"""Subtracting a mean or a line from the kept rows of (time, channel) arrays."""

import numpy as np

from cyclicdask.numerics.jit import kernel

Line = tuple[np.ndarray, np.ndarray, float]
"""A line for each channel: their levels, their slopes, and the row at which they have those levels."""


@kernel
def fitted_line(x: np.ndarray, kept: np.ndarray) -> Line:
    """Fit each channel's line to the kept rows by least squares."""
    rows, channels = x.shape
    count = middle = spread = 0.0
    for t in range(rows):
        count += kept[t]
        middle += t * kept[t]
    middle /= count
    mean = np.zeros(channels)
    slope = np.zeros(channels)
    for t in range(rows):
        if kept[t]:
            spread += (t - middle) ** 2
            for c in range(channels):
                value = x[t, c]
                mean[c] += value
                slope[c] += (t - middle) * value
    for c in range(channels):
        mean[c] /= count
        slope[c] /= spread
    return mean, slope, middle


@kernel
def less_line(x: np.ndarray, kept: np.ndarray, line: Line, first: int, out: np.ndarray) -> np.ndarray:
    """Fill `out` with the rows from `first` on, less the line. Censored rows become zero."""
    mean, slope, middle = line
    for i in range(len(out)):
        t = first + i
        for c in range(x.shape[1]):
            out[i, c] = x[t, c] - mean[c] - (t - middle) * slope[c] if kept[t] else 0.0
    return out


def centred(x: np.ndarray, kept: np.ndarray, detrend: bool) -> np.ndarray:
    """Subtract each channel's mean and, if asked, its least-squares line. Censored rows become zero."""
    mean, slope, middle = fitted_line(x, kept)
    if not detrend:
        slope[:] = 0.0
    return less_line(x, kept, (mean, slope, middle), 0, np.empty(x.shape))


def closing_line(x: np.ndarray, kept: np.ndarray, centre: bool) -> Line:
    """Return the line through the first and the last row or, with `centre`, its parallel through the mean."""
    slope = (x[-1] - x[0]) / (len(x) - 1)
    if not centre:
        return x[0].copy(), slope, 0.0
    mean, _, middle = fitted_line(x, kept)
    return mean, slope, middle


def end_matched(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Close a path by subtracting the line through its ends, and centre it. Censored rows become zero."""
    return less_line(x, kept, closing_line(x, kept, centre=True), 0, np.empty(x.shape))
