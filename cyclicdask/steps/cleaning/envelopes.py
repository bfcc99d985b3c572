"""Filters for amplitude envelopes, which must stay flat to both ends of a recording.

The usual padding reflects a series about its end point. That suits a smooth signal. But one sample of EMG is noise,
and reflecting about it sets the level of the whole start by that sample.
"""

import numpy as np

from cyclicdask.numerics.conditioning import bridge_gaps
from cyclicdask.numerics.filter_design import NOTCH_QUALITY, notch_section
from cyclicdask.numerics.filtering import filter_both_ways

SETTLING_PERIODS = 5
"""A filter has forgotten its start after so many periods of its lowest edge."""


def _filter_between(sections: np.ndarray, x: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
    padded = np.concatenate([before, x, after])
    filter_both_ways(sections, padded)
    x[:] = padded[len(before) : len(before) + len(x)]


def filter_mirrored(sections: np.ndarray, x: np.ndarray, period: float) -> None:
    """Filter in place, with the series mirrored at each end. `period` is that of the lowest edge, in samples."""
    size = min(round(SETTLING_PERIODS * period), len(x) - 1)
    _filter_between(sections, x, x[size:0:-1], x[-2 : -size - 2 : -1])


def remove_hum(x: np.ndarray, frequency: float, rate: float) -> None:
    """Apply a notch in place. The hum is continued past each end, so the filter has settled when the series begins."""
    size = round(2 * NOTCH_QUALITY * rate / frequency)
    step = 2 * np.pi * frequency / rate

    def continued(end: np.ndarray) -> np.ndarray:
        """Fit a sine to these rows, and extend it over the rows before them."""
        angles = step * np.arange(-size, len(end))
        waves = np.column_stack([np.cos(angles), np.sin(angles), np.ones(len(angles))])
        return waves[:size] @ np.linalg.lstsq(waves[size:], end)[0]

    before = continued(x[: size // 8])
    after = continued(x[::-1][: size // 8])[::-1]
    _filter_between(notch_section(frequency, rate), x, before, after)


def envelope(x: np.ndarray, kept: np.ndarray, sections: np.ndarray, period: float) -> np.ndarray:
    """Rectify and low-pass. In gaps and past the ends, the rectified series goes on at its mean over a `period`."""
    rectified = np.abs(x)
    width = max(round(period), 1)
    rows = np.flatnonzero(kept)
    if len(rows) < len(kept):
        from scipy.ndimage import uniform_filter1d

        level = np.zeros(x.shape)
        level[rows] = uniform_filter1d(rectified[rows], width, axis=0)
        bridge_gaps(level, kept)
        rectified[~kept] = level[~kept]
    shape = SETTLING_PERIODS * min(width, len(x)), 1
    before = np.tile(rectified[:width].mean(axis=0), shape)
    after = np.tile(rectified[-width:].mean(axis=0), shape)
    _filter_between(sections, rectified, before, after)
    return np.maximum(rectified, 0, out=rectified)
