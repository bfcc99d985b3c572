"""Finding a series' dead channels and censored rows, which every step leaves out in the same way."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.numerics.jit import exact_kernel, kernel
from cyclicdask.numerics.liveness import screen
from cyclicdask.numerics.sides import NO_BREAKS, breaks_within, by_side, find_sides

FEWEST_SAMPLES = 3


@exact_kernel
def _survey(x: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Over the marked `rows`, find each channel's least and greatest finite value, and count each row's."""
    low = np.full(x.shape[1], np.inf)
    high = np.full(x.shape[1], -np.inf)
    counts = np.zeros(len(x), np.int64)
    for t in range(len(x)):
        count = 0
        for c in range(x.shape[1] if rows[t] else 0):
            value = x[t, c]
            finite = abs(value) < np.inf
            low[c] = min(low[c], value if finite else np.inf)
            high[c] = max(high[c], value if finite else -np.inf)
            count += finite
        counts[t] = count
    return low, high, counts


def classify(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Return the live channels, the kept rows, each channel's largest magnitude, and whether nothing is missing."""
    kept = np.ones(len(x), bool)
    low, high, counts = _survey(x, kept)
    live = high > low
    lacking = np.flatnonzero(counts < np.count_nonzero(high >= low))
    whole = not len(lacking) and bool(live.all())
    if len(lacking) and live.any():
        if counts[lacking].any():
            live, kept = screen(x, live, lacking)
            low, high, _ = _survey(x, kept)
            live &= high > low
        else:
            kept[lacking] = False
    return live, kept, np.maximum(high, -low), whole


def frozen(x: np.ndarray) -> np.ndarray:
    """Return a read-only, contiguous float64 view, so that a kernel sees one type and is compiled once."""
    view = np.ascontiguousarray(x, np.float64).view()
    view.setflags(write=False)
    return view


@dataclass(slots=True)
class Usable:
    """The live channels of a series, with its censored ends trimmed.

    Rows of `values` that are not `kept` may hold anything. `first` is the row of the series at which `values` starts.
    `live` marks which of the series' channels these are, and `magnitude` is the largest absolute value of each.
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
        """Spread an array whose every axis is the live channels over all the channels, with NaN for the dead ones."""
        if len(matrix) == len(self.live):
            return matrix
        full = np.full((len(self.live),) * matrix.ndim, np.nan)
        full[functools.reduce(np.logical_and.outer, [self.live] * matrix.ndim)] = matrix.ravel()
        return full

    def channels(self, values: np.ndarray) -> np.ndarray:
        """Spread an array whose last axis is the live channels over all the channels, with NaN for the dead ones."""
        if values.shape[-1] == len(self.live):
            return values
        full = np.full((*values.shape[:-1], len(self.live)), np.nan)
        full[..., self.live] = values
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
    first = int(kept.argmax())
    stop = len(x) - int(kept[::-1].argmax())
    values = x[first:stop] if live.all() else x[first:stop].compress(live, axis=1)
    return Usable(frozen(values), kept[first:stop], live, first, magnitude[live], breaks_within(breaks, first, stop))


def stretches(kept: np.ndarray) -> np.ndarray:
    """Return the (start, stop) rows of each unbroken run of kept samples."""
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
