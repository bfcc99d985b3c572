"""Subtracting a mean or a line from the kept rows of (time, channel) arrays, and bridging their gaps."""

from collections.abc import Iterator

import numpy as np

from cyclicdask.numerics.blocks import blocks
from cyclicdask.numerics.jit import kernel
from cyclicdask.numerics.missing import frozen


@kernel
def _fitted_lines(x: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Fit each channel's line to the kept rows. Return the means, the slopes and the mean of those rows' numbers."""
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
    return mean / count, slope / spread, middle


@kernel
def _subtract_lines(
    x: np.ndarray, kept: np.ndarray, mean: np.ndarray, slope: np.ndarray, middle: float, out: np.ndarray
) -> np.ndarray:
    for t in range(len(x)):
        for c in range(x.shape[1]):
            out[t, c] = x[t, c] - mean[c] - (t - middle) * slope[c] if kept[t] else 0.0
    return out


def centred(x: np.ndarray, kept: np.ndarray, detrend: bool = False) -> np.ndarray:
    """Subtract each channel's mean and, if asked, its least-squares line. Censored rows become zero."""
    x = frozen(x)
    mean, slope, middle = _fitted_lines(x, kept)
    return _subtract_lines(x, kept, mean, slope if detrend else np.zeros_like(slope), middle, np.empty(x.shape))


def _closing_lines(x: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Give the lines that close and centre a path, in the form that `_fitted_lines` has."""
    mean, _, middle = _fitted_lines(x, kept)
    with np.errstate(invalid="ignore"):  # a dead channel may be infinite
        return mean, (x[-1] - x[0]) / (len(x) - 1), middle


def end_matched(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Close a path by subtracting the line through its ends, and centre it. Censored rows become zero."""
    x = frozen(x)
    return _subtract_lines(x, kept, *_closing_lines(x, kept), np.empty(x.shape))


def end_matched_blocks(x: np.ndarray, kept: np.ndarray) -> Iterator[np.ndarray]:
    """Give the rows of `end_matched` in blocks. Each block begins with the last row of the one before."""
    x = frozen(x)
    mean, slope, middle = _closing_lines(x, kept)
    for steps in blocks(len(x) - 1, x.shape[1]):
        rows = slice(steps.start, steps.stop + 1)
        yield _subtract_lines(x[rows], kept[rows], mean, slope, middle - rows.start, np.empty(x[rows].shape))


def bridged(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return a copy in which straight lines fill the censored rows between kept ones."""
    x = x.copy()
    bridge_gaps(x, kept)
    return x


@kernel
def bridge_gaps(x: np.ndarray, kept: np.ndarray) -> None:
    """Fill the censored rows between kept ones with straight lines, in place."""
    before = 0
    for after in range(1, len(x)):
        if kept[after]:
            for t in range(before + 1, after):
                share = (t - before) / (after - before)
                for c in range(x.shape[1]):
                    x[t, c] = x[before, c] + share * (x[after, c] - x[before, c])
            before = after
