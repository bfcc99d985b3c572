"""The rule for dead channels and censored rows, which every step applies."""

from dataclasses import dataclass

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.kernels.jit import kernel

MOST_MISSING = 0.1
FEWEST_SAMPLES = 3


@kernel
def _survey(x: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool, bool]:
    """Which channels vary over `rows`, their largest magnitude, and whether all is finite and all vary."""
    channels = x.shape[1]
    low, high, bad = np.empty(channels), np.empty(channels), np.zeros(channels)
    low[:] = np.inf
    high[:] = -np.inf
    for t in range(len(x)):
        if rows[t]:
            for c in range(channels):
                value = x[t, c]
                finite = abs(value) < np.inf
                low[c] = value if finite & (value < low[c]) else low[c]
                high[c] = value if finite & (value > high[c]) else high[c]
                bad[c] += 0.0 if finite else 1.0
    varies = np.empty(channels, np.bool_)
    all_finite = all_vary = True
    for c in range(channels):
        varies[c] = high[c] > low[c]
        all_finite &= bad[c] == 0
        all_vary &= varies[c]
        high[c] = max(high[c], -low[c])
    return varies, high, all_finite, all_vary


def classify(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Live channels, kept rows, each channel's largest magnitude, and whether nothing is missing."""
    kept = np.ones(len(x), bool)
    live, magnitude, all_finite, all_vary = _survey(x, kept)
    if all_finite or not live.any():
        return live, kept, magnitude, all_finite and all_vary
    finite = np.isfinite(x)
    recorded = finite[:, live].any(axis=1)
    rows = np.count_nonzero(recorded)
    live &= rows - np.count_nonzero(finite[recorded], axis=0) <= MOST_MISSING * rows
    kept = recorded & finite[:, live].all(axis=1)
    varies, magnitude, _, _ = _survey(x, kept)
    return live & varies, kept, magnitude, False


def frozen(x: np.ndarray) -> np.ndarray:
    """A read-only, contiguous float64 view: one type, so that a kernel is compiled once."""
    view = np.ascontiguousarray(x, dtype=np.float64).view()
    view.flags.writeable = False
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
        full[np.ix_(*[self.live] * matrix.ndim)] = matrix
        return full

    def channels(self, values: np.ndarray) -> np.ndarray:
        """An array whose last axis is the live channels as one over all, with NaN for the others."""
        if values.shape[-1] == len(self.live):
            return values
        full = np.full((*values.shape[:-1], len(self.live)), np.nan)
        full[..., self.live] = values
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
    if not live.any():
        raise ScanError("every channel is constant or lacks over 10% of its samples. Check the recording.")
    first, last = np.flatnonzero(kept)[[0, -1]]
    rows = slice(first, last + 1)
    values = x[rows] if live.all() else np.compress(live, x[rows], axis=1)
    return Usable(frozen(values), kept[rows], live, int(first), magnitude[live])


def stretches(kept: np.ndarray) -> np.ndarray:
    """The (start, stop) rows of each unbroken run of kept samples."""
    return np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2)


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
