"""A series without its dead channels and censored rows, as every step takes it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.numerics.jit import exact_kernel, kernel
from cyclicdask.numerics.lanes import WIDTH, aligned_rows, load, maximum, minimum, splat, store, summed
from cyclicdask.numerics.liveness import screen
from cyclicdask.numerics.sides import NO_BREAKS, breaks_within, by_side, find_sides

FEWEST_SAMPLES = 3


@exact_kernel
def _survey(x: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool, bool]:
    """Over `rows`: the channels that vary, their magnitudes, and the rows that lack a channel which others have.

    Also whether any of those rows has a number, and whether nothing at all is missing.
    """
    channels = x.shape[1]
    low, high, finite = aligned_rows(1, channels, np.inf)[0], aligned_rows(1, channels, -np.inf)[0], np.empty(len(x))
    for t in range(len(x)):
        known = splat(0.0)
        for c in range(0, channels if rows[t] else 0, WIDTH):
            value = load(x, t * channels + c, channels - c)
            nothing = value - value  # or NaN
            store(low, c, WIDTH, minimum(value + nothing, load(low, c, WIDTH)))
            store(high, c, WIDTH, maximum(value + nothing, load(high, c, WIDTH)))
            known = known + maximum(nothing + splat(1.0), splat(0.0))
        finite[t] = summed(known) - (len(low) - channels)
    varies, lacking = np.empty(channels, np.bool_), np.empty(len(x), np.int64)
    present = varying = found = 0
    for c in range(channels):
        varies[c] = high[c] > low[c]
        present, varying = present + (high[c] >= low[c]), varying + varies[c]
        high[c] = max(high[c], -low[c])
    partly = False
    for t in range(len(x)):
        if finite[t] < present:
            lacking[found], found, partly = t, found + 1, partly or finite[t] > 0
    return varies, high[:channels], lacking[:found], partly, varying == channels and not found


def classify(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Live channels, kept rows, each channel's largest magnitude, and whether nothing is missing."""
    kept = np.empty(len(x), bool)
    kept.fill(True)
    live, magnitude, lacking, partly, whole = _survey(x, kept)
    if len(lacking) and np.count_nonzero(live):
        if partly:
            live, kept = screen(x, live, lacking)
            varies, magnitude, *_ = _survey(x, kept)
            live &= varies
        else:
            kept[lacking] = False
    return live, kept, magnitude, whole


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
    x = np.ascontiguousarray(x, np.float64)
    if x.flags.writeable:
        (x := x.view()).setflags(write=False)
    return x


@dataclass(slots=True)
class Usable:
    """The live channels of a series, with its censored ends trimmed.

    Rows of `values` that are not `kept` hold anything. `first` is the row of the series at which it starts.
    `breaks` are the rows of `values` that do not follow on from the row before.
    """

    values: np.ndarray
    kept: np.ndarray
    live: np.ndarray
    first: int
    magnitude: np.ndarray
    breaks: np.ndarray

    def sides(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Give the values and the kept rows of each stretch between breaks."""
        return [(self.values[side], self.kept[side]) for side in find_sides(self.kept, self.breaks)]

    def by_side(self, change: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply `change(values, kept)` to each stretch between breaks, and lay the answers on the same rows."""
        return by_side(change, self.values, self.kept, self.breaks)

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


def usable(series: np.ndarray, breaks: np.ndarray = NO_BREAKS) -> Usable:
    """Find the live channels and the kept rows. A stretch between breaks that is too short to use is censored."""
    x = frozen(series)
    live, kept, magnitude, whole = classify(x)
    for side in find_sides(kept, breaks) if len(breaks) else ():
        if np.count_nonzero(kept[side]) < FEWEST_SAMPLES:
            kept[side] = False
            whole = False
    count = len(x) if whole else np.count_nonzero(kept)
    if count < FEWEST_SAMPLES:
        raise ScanError(
            f"only {count} of its {len(x)} samples are usable, and at least {FEWEST_SAMPLES} are needed. "
            "Check the recording and its orientation."
        )
    if whole:
        return Usable(x, kept, live, 0, magnitude, breaks)
    if not np.count_nonzero(live):
        raise ScanError("every channel is constant or lacks over 10% of its samples. Check the recording.")
    rows, magnitude = slice(int(kept.argmax()), len(x) - int(kept[::-1].argmax())), magnitude[live]
    values = x[rows]
    if len(magnitude) < len(live):
        _move_columns(x[rows], values := np.empty((len(values), len(magnitude))), stretches(live), False)
    return Usable(frozen(values), kept[rows], live, rows.start, magnitude, breaks_within(breaks, rows.start, rows.stop))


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
