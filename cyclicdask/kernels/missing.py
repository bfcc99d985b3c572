"""The rule for dead channels and censored rows, which every step applies."""

import functools
from dataclasses import dataclass

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.kernels.jit import kernel

MOST_MISSING = 0.1
FEWEST_SAMPLES = 3


@kernel
def _survey(x: np.ndarray, rows: np.ndarray, live: np.ndarray, magnitude: np.ndarray, finite: np.ndarray) -> int:
    """Over `rows`: strike out of `live` what does not vary, and find magnitudes and each row's count of numbers.

    Returns how many channels have any number.
    """
    channels = x.shape[1]
    low, high = np.empty(channels), np.empty(channels)
    for c in range(channels):
        low[c], high[c] = np.inf, -np.inf
    for t in range(len(x)):
        if rows[t]:
            count = 0
            for c in range(channels):
                value = x[t, c]
                known = abs(value) < np.inf
                low[c] = value if known & (value < low[c]) else low[c]
                high[c] = value if known & (value > high[c]) else high[c]
                count += known
            finite[t] = count
    present = 0
    for c in range(channels):
        live[c] &= high[c] > low[c]
        magnitude[c] = max(high[c], -low[c])
        present += high[c] >= low[c]
    return present


@kernel
def classify(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Live channels, kept rows, each channel's largest magnitude, and whether nothing is missing."""
    rows, channels = x.shape
    live, kept = np.empty(channels, np.bool_), np.empty(rows, np.bool_)
    magnitude, lacking, finite = np.empty(channels), np.empty(channels), np.empty(rows)
    for c in range(channels):
        live[c], lacking[c] = True, 0.0
    for t in range(rows):
        kept[t] = True
    present, varying, recorded, whole, again = _survey(x, kept, live, magnitude, finite), 0, 0, True, False
    for c in range(channels):
        varying += live[c]
    for t in range(rows):
        if varying and finite[t] < present:
            known = 0
            for c in range(channels):
                known += live[c] & (abs(x[t, c]) < np.inf)
            kept[t] = known > 0
            for c in range(channels if known else 0):
                lacking[c] += not abs(x[t, c]) < np.inf
        recorded += kept[t]
        whole &= finite[t] == channels
    for c in range(channels):
        live[c] &= lacking[c] <= MOST_MISSING * recorded
    for t in range(rows):
        if finite[t] < present:
            for c in range(channels):
                kept[t] &= abs(x[t, c]) < np.inf or not live[c]
            again |= finite[t] > 0 and not kept[t]
    if again:
        _survey(x, kept, live, magnitude, finite)
    return live, kept, magnitude, whole and varying == channels


@kernel
def _move_columns(source: np.ndarray, target: np.ndarray, runs: np.ndarray, spread: bool) -> None:
    """Copy the `runs` of columns of a wide array into a narrow one, or `spread` them back."""
    for t in range(len(source)):
        done = 0
        for run in range(len(runs)):
            first, size = runs[run, 0], runs[run, 1] - runs[run, 0]
            old, new = source[t, done if spread else first :], target[t, first if spread else done :]
            for c in range(size):
                new[c] = old[c]
            done += size


def frozen(x: np.ndarray) -> np.ndarray:
    """A read-only, contiguous float64 view: one type, so that a kernel is compiled once."""
    view = np.ascontiguousarray(x, dtype=np.float64).view()
    view.setflags(write=False)
    return view


@dataclass(frozen=True, slots=True)
class Usable:
    """The live channels of a series, with its censored ends trimmed.

    Rows of `values` that are not `kept` hold anything. `first` is the row of the series at which it starts.
    """

    values: np.ndarray
    kept: np.ndarray
    live: np.ndarray
    first: int
    magnitude: np.ndarray

    def pairs(self, matrix: np.ndarray) -> np.ndarray:
        """An array with every axis over the live channels as one over all, with NaN for the others."""
        if len(matrix) == len(self.live):
            return matrix
        full = np.full((len(self.live),) * matrix.ndim, np.nan)
        full[functools.reduce(np.logical_and.outer, [self.live] * matrix.ndim)] = matrix.ravel()
        return full

    def channels(self, values: np.ndarray) -> np.ndarray:
        """An array whose last axis is the live channels as one over all, with NaN for the others."""
        if values.shape[-1] == len(self.live):
            return values
        full = np.full((*values.shape[:-1], len(self.live)), np.nan)
        rows = frozen(values).reshape(-1, values.shape[-1])
        _move_columns(rows, full.reshape(-1, len(self.live)), stretches(self.live), True)
        return full


def usable(series: np.ndarray) -> Usable:
    x = frozen(series)
    live, kept, magnitude, whole = classify(x)
    count = len(x) if whole else np.count_nonzero(kept)
    if count < FEWEST_SAMPLES:
        raise ScanError(
            f"only {count} of its {len(x)} samples are usable, and at least {FEWEST_SAMPLES} are needed. "
            "Check the recording and its orientation."
        )
    if whole:
        return Usable(x, kept, live, 0, magnitude)
    if not np.count_nonzero(live):
        raise ScanError("every channel is constant or lacks over 10% of its samples. Check the recording.")
    rows, magnitude = slice(int(kept.argmax()), len(x) - int(kept[::-1].argmax())), magnitude[live]
    values = x[rows]
    if len(magnitude) < len(live):
        _move_columns(x[rows], values := np.empty((len(values), len(magnitude))), stretches(live), False)
    return Usable(frozen(values), kept[rows], live, rows.start, magnitude)


def stretches(kept: np.ndarray) -> np.ndarray:
    """The (start, stop) rows of each unbroken run of kept samples."""
    padded = np.zeros(len(kept) + 2, bool)
    padded[1:-1] = kept
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)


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
