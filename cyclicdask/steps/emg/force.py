"""Find the ramps in a force, and measure when the profile of several forces changes."""

from typing import NamedTuple

import numpy as np

from cyclicdask.numerics.filter_design import band_sections
from cyclicdask.numerics.filtering import filter_both_ways
from cyclicdask.numerics.jit import exact_kernel
from cyclicdask.steps.emg.spikes import NORMAL_MEDIAN

ABOVE_NOISE = 5
"""A peak must stand out by this many standard deviations of the noise."""
DIP = 0.01
"""A fall of this share of the peak does not interrupt a rise."""


class Ramp(NamedTuple):
    """A rise in force: its onset and end in seconds, and the force at the peak that follows."""

    onset: float
    end: float
    peak: float


def _noise(x: np.ndarray) -> np.ndarray:
    """Estimate the standard deviation of the white noise on each slow channel, from its successive differences."""
    return np.median(np.abs(np.diff(x, axis=0)), axis=0) / (NORMAL_MEDIAN * np.sqrt(2))


@exact_kernel
def prominent_peaks(x: np.ndarray, prominence: float) -> list[int]:
    """Return the peaks from which `x` falls by `prominence` on both sides before it gets any higher.

    Summits of exactly equal height, as in a clipped hold, count as one peak. SciPy's `find_peaks` would give them all.
    """
    peaks = []
    trough = x[0]
    summit = -1  # no rise is under way
    for t, value in enumerate(x):
        if summit < 0:
            if value > trough and value - trough >= prominence:
                summit = t
            trough = min(trough, value)
        elif value > x[summit]:
            summit = t
        elif x[summit] - value >= prominence:
            peaks.append(summit)
            trough = value
            summit = -1
    return peaks


@exact_kernel
def _monotonic_part(rise: np.ndarray, dip: float) -> tuple[int, int]:
    """Return the first and last sample of the largest gain that is not interrupted by a fall of more than `dip`."""
    best = (0, 0)
    foot = top = 0
    for t, value in enumerate(rise):
        if value < rise[top] - dip or value < rise[foot]:
            foot = top = t
        elif value > rise[top]:
            top = t
            if value - rise[foot] > rise[best[1]] - rise[best[0]]:
                best = (foot, top)
    return best


def find_ramps(
    magnitude: np.ndarray, rate: float, lowpass: float | None, prominence: float, levels: tuple[float, float]
) -> list[Ramp]:
    """Find the rise before each prominent peak, from its last crossing of the lower level to its first of the upper.

    The `levels` are shares of the peak. If the force stays above the lower one between two peaks, they are shares of
    the rise from the trough.
    """
    smooth = magnitude[:, None].copy()
    if lowpass and lowpass < rate / 2:
        filter_both_ways(band_sections("butterworth", 4, None, lowpass, rate), smooth)
    force = smooth[:, 0]
    least = max(prominence * np.ptp(force), ABOVE_NOISE * float(_noise(magnitude)), 1e-9 * force.max())
    ramps = []
    previous = 0
    for top in prominent_peaks(np.append(force, force.min()), least):  # a hold may last to the end
        before = force[previous : top + 1]
        peak = force[top]
        floor = 0 if before.min() < levels[0] * peak else before.min()
        low, high = floor + np.array(levels) * (peak - floor)
        first = np.flatnonzero(before <= low)[-1]
        rise = before[first : first + np.argmax(before[first:] >= high) + 1]
        foot, head = _monotonic_part(rise, DIP * peak)
        onset = np.interp(low, rise[foot : foot + 2], [foot, foot + 1])
        end = np.interp(high, rise[head - 1 : head + 1], [head - 1, head])
        ramps.append(Ramp((previous + first + onset) / rate, (previous + first + end) / rate, peak))
        previous = top
    return ramps


def profile_change(force: np.ndarray, rate: float, times: np.ndarray, window: float) -> np.ndarray:
    """Measure how much the direction of (time, channel) forces and moments changes at each of `times`.

    The mean over the `window` before is subtracted from the mean over the window after. Only the part at right
    angles to their sum counts, so growth in a fixed direction gives 0. Each channel is divided by its noise, as forces
    and moments have no unit in common. A single channel has no direction, so its change of slope is used instead.
    """
    force = force / (_noise(force) + 0.02 * np.sqrt(np.mean(force**2, axis=0)))
    totals = np.vstack([np.zeros(force.shape[1]), np.cumsum(force, axis=0)])

    def mean(first: float, last: float) -> np.ndarray:
        """Average the force from `first` to `last` windows after each time. Edges may fall between samples."""
        edges = np.clip((times + window * np.array([[first], [last]])) * rate + 0.5, 0, len(force))
        edges[0] = np.minimum(edges[0], len(force) - 1e-3)
        edges[1] = np.maximum(edges[1], edges[0] + 1e-3)
        sums = [np.diff(np.interp(edges, np.arange(len(totals)), total), axis=0)[0] for total in totals.T]
        return (np.array(sums) / (edges[1] - edges[0])).T

    if force.shape[1] == 1:
        change = mean(0.5, 1.5) - 2 * mean(-0.5, 0.5) + mean(-1.5, -0.5)
    else:
        before, after = mean(-1, 0), mean(0, 1)
        change = after - before
        along = after + before
        change -= along * ((change * along).sum(axis=1) / ((along**2).sum(axis=1) + 1e-300))[:, None]
    size = np.linalg.norm(change, axis=1)
    return np.where(size > 1e-6, size, 0)


def against_shifts(marks: np.ndarray, signal: np.ndarray) -> tuple[float, float]:
    """Compare the signal's sum at the `marks` with its sums at all their circular shifts.

    Returns the sum's deviation from the mean of all shifts, as a share of the largest deviation, and the share of
    shifts whose sum is at least as high.
    """
    sums = np.fft.irfft(np.fft.rfft(signal - signal.mean()) * np.fft.rfft(marks).conj(), len(signal))
    extent = np.abs(sums).max()
    if extent <= 1e-9 * np.abs(signal).max():
        return 0.0, 1.0
    return sums[0] / extent, float(np.mean(sums >= sums[0] - 1e-9 * extent))
