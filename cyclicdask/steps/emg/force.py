"""Ramps in a force, and the moments at which its profile changes."""

from typing import NamedTuple

import numpy as np

from cyclicdask.numerics.filter_design import band_sections
from cyclicdask.numerics.filtering import filter_both_ways
from cyclicdask.numerics.jit import exact_kernel
from cyclicdask.steps.emg.spikes import NORMAL_MEDIAN

ABOVE_NOISE = 5
DIP = 0.01
"""A fall of this share of the peak does not interrupt a rise."""


class Ramp(NamedTuple):
    """Times are seconds."""

    onset: float
    end: float
    peak: float


def _noise(x: np.ndarray) -> np.ndarray:
    """The standard deviation of the white noise on slow channels."""
    return np.median(np.abs(np.diff(x, axis=0)), axis=0) / (NORMAL_MEDIAN * np.sqrt(2))


@exact_kernel
def prominent_peaks(x: np.ndarray, least: float) -> np.ndarray:
    """The first sample of each summit from which `x` falls by `least` on both sides before it is any higher."""
    peaks, count, low, top = np.empty(len(x), np.int64), 0, x[0], -1
    for t, value in enumerate(x):
        if top < 0:
            low, top = min(low, value), t if value > low and value - low >= least else -1
        elif value > x[top]:
            top = t
        elif x[top] - value >= least:
            peaks[count], count, low, top = top, count + 1, value, -1
    return peaks[:count]


@exact_kernel
def _monotonic_part(rise: np.ndarray, dip: float) -> tuple[int, int]:
    """The first and last sample of the largest gain that no fall of over `dip` interrupts."""
    best, foot, top = (0, 0), 0, 0
    for t, value in enumerate(rise):
        if value < rise[top] - dip or value < rise[foot]:
            foot = top = t
        elif value > rise[top]:
            top = t
            if value - rise[foot] > rise[best[1]] - rise[best[0]]:
                best = foot, top
    return best


def find_ramps(
    magnitude: np.ndarray, rate: float, lowpass: float | None, prominence: float, levels: tuple[float, float]
) -> list[Ramp]:
    """Before each prominent peak, the rise from its last crossing of one share of it to the first of the other.

    Where the force does not fall to the lower share between peaks, the shares are of the rise from the trough.
    """
    smooth = magnitude[:, None].copy()
    if lowpass and lowpass < rate / 2:
        filter_both_ways(band_sections("butterworth", 4, None, lowpass, rate), smooth)
    force = smooth[:, 0]
    least = max(prominence * np.ptp(force), ABOVE_NOISE * float(_noise(magnitude)), 1e-9 * force.max())
    ramps, previous = [], 0
    for top in prominent_peaks(np.append(force, force.min()), least):  # a hold may last to the end
        before, peak = force[previous : top + 1], force[top]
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
    """How much (time, channel) forces and moments change across each of `times`, other than by growing in step.

    It is the part of the difference between the `window` after and the one before that is at right angles to their
    mean. Channels count in units of their noise, as forces and moments have no other in common. A single channel
    has no direction, so there it is the change of slope.
    """
    force = force / (_noise(force) + 0.02 * np.sqrt(np.mean(force**2, axis=0)))
    totals = np.vstack([np.zeros(force.shape[1]), np.cumsum(force, axis=0)])

    def mean(first: float, last: float) -> np.ndarray:
        edges = np.clip((times + window * np.array([[first], [last]])) * rate + 0.5, 0, len(force))
        edges[0] = np.minimum(edges[0], len(force) - 1e-3)
        edges[1] = np.maximum(edges[1], edges[0] + 1e-3)
        sums = [np.diff(np.interp(edges, np.arange(len(totals)), total), axis=0)[0] for total in totals.T]
        return (np.array(sums) / (edges[1] - edges[0])).T

    if force.shape[1] == 1:
        change = mean(0.5, 1.5) - 2 * mean(-0.5, 0.5) + mean(-1.5, -0.5)
    else:
        before, after = mean(-1, 0), mean(0, 1)
        change, along = after - before, after + before
        change -= along * ((change * along).sum(axis=1) / ((along**2).sum(axis=1) + 1e-300))[:, None]
    size = np.linalg.norm(change, axis=1)
    return np.where(size > 1e-6, size, 0)


def against_shifts(marks: np.ndarray, signal: np.ndarray) -> tuple[float, float]:
    """The signal's sum at the `marks`, from -1 to 1 about its mean over all circular shifts of them; and its p."""
    sums = np.fft.irfft(np.fft.rfft(signal - signal.mean()) * np.fft.rfft(marks).conj(), len(signal))
    extent = np.abs(sums).max()
    if extent <= 1e-9 * np.abs(signal).max():
        return 0.0, 1.0
    return sums[0] / extent, float(np.mean(sums >= sums[0] - 1e-9 * extent))
