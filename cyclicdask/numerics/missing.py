"""The one rule for missing data, which ingest and every step follow.

1. A row in which every varying channel is missing is censored.
2. A channel that is constant, or that lacks over a tenth of the other rows, is dead.
3. A row that a live channel lacks is censored too. A channel that is constant over the kept rows is dead as well.

NaN and the infinities count as missing. `live_and_kept` needs NumPy alone, so that ingest does not wait for numba.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.numerics.blocks import blocks
from cyclicdask.numerics.sides import NO_BREAKS, breaks_within, by_side, find_sides

MOST_MISSING = 0.1
FEWEST_SAMPLES = 3


def _varying(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Mark the channels that have two different finite values in the kept rows. Two rows settle that for most."""
    two = x[np.flatnonzero(kept)[:2]]
    varies = (two[:1] != two[1:]).any(axis=0) & np.isfinite(two).all(axis=0)
    if not varies.all():
        doubtful = np.flatnonzero(~varies)
        highest = np.full(len(doubtful), -np.inf)
        lowest = np.full(len(doubtful), np.inf)
        for rows in blocks(len(x), len(doubtful)):
            rest = x[rows, doubtful][kept[rows]].astype(float, copy=False)
            rest[np.isinf(rest)] = np.nan
            highest = np.fmax(highest, np.fmax.reduce(rest, initial=-np.inf))
            lowest = np.fmin(lowest, np.fmin.reduce(rest, initial=np.inf))
            if (highest > lowest).all():
                break
        varies[doubtful] = highest > lowest
    return varies


def live_and_kept(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Apply the rule to a (time, channel) array. Return a mask of the live channels and a mask of the kept rows."""
    kept = np.ones(len(x), bool)
    live = _varying(x, kept)
    incomplete = [rows for rows in blocks(*x.shape) if not np.isfinite(x[rows]).all()]
    if not incomplete or not live.any():
        return live, kept
    lacks = np.zeros(len(live), int)
    patchy = []
    for rows in incomplete:
        lacking = ~np.isfinite(x[rows]) & live
        kept[rows] = (lacking != live).any(axis=1)
        partly = kept[rows] & lacking.any(axis=1)
        if partly.any():
            lacks += lacking[partly].sum(axis=0)
            patchy.append(rows)
    live &= lacks <= MOST_MISSING * np.count_nonzero(kept)
    for rows in patchy:
        kept[rows] &= (np.isfinite(x[rows]) | ~live).all(axis=1)
    return live & _varying(x, kept), kept


def censor_short_sides(kept: np.ndarray, breaks: np.ndarray) -> None:
    """Censor, in place, each stretch between breaks that has too few samples to use."""
    for side in find_sides(kept, breaks) if len(breaks) else ():
        if np.count_nonzero(kept[side]) < FEWEST_SAMPLES:
            kept[side] = False


def frozen(x: np.ndarray) -> np.ndarray:
    """Return a read-only, contiguous float64 view, so that a kernel sees one type and is compiled once."""
    view = np.ascontiguousarray(x, np.float64).view()
    view.setflags(write=False)
    return view


@dataclass(slots=True)
class Usable:
    """The live channels of a series, with its censored ends trimmed.

    Rows of `values` that are not `kept` may hold anything. `first` is the row of the series at which `values` starts.
    `live` marks which of the series' channels these are, and `all_channels` has the same rows with the dead ones too.
    `breaks` are the rows of `values` that do not follow on from the row before.
    """

    all_channels: np.ndarray
    kept: np.ndarray
    live: np.ndarray
    first: int
    breaks: np.ndarray
    _values: np.ndarray | None = field(default=None, init=False)

    @property
    def values(self) -> np.ndarray:
        """The live channels. If some channels are dead, this is a copy, which is made when it is first needed."""
        if self._values is None:
            self._values = frozen(self.all_channels if self.live.all() else self.all_channels.compress(self.live, 1))
        return self._values

    def only(self, channels: np.ndarray) -> "Usable":
        """Give the same rows, with only these of the series' channels counted as live."""
        live = np.zeros_like(self.live)
        live[channels] = True
        return replace(self, live=live)

    def magnitudes(self) -> np.ndarray:
        """Give each channel's largest absolute value over the kept rows."""
        from cyclicdask.numerics.complete import largest_magnitudes

        return largest_magnitudes(self.values, self.kept)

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
        full[np.ix_(*[self.live] * matrix.ndim)] = matrix
        return full

    def channels(self, values: np.ndarray) -> np.ndarray:
        """Spread an array whose last axis is the live channels over all the channels, with NaN for the dead ones."""
        if values.shape[-1] == len(self.live):
            return values
        full = np.full((*values.shape[:-1], len(self.live)), np.nan)
        full[..., self.live] = values
        return full

    def series(self, values: np.ndarray, rows: int) -> np.ndarray:
        """Put an array like `values` back into a series of so many `rows`, with NaN wherever data are missing."""
        full = np.full((rows, len(self.live)), np.nan)
        full[self.first + np.flatnonzero(self.kept)] = self.channels(values[self.kept])
        return full


def usable(series: np.ndarray, breaks: np.ndarray = NO_BREAKS) -> Usable:
    """Find the live channels and the kept rows. A stretch between breaks that is too short to use is censored."""
    from cyclicdask.numerics.complete import is_complete

    x = frozen(series)
    if len(x) >= FEWEST_SAMPLES and x.shape[1] and not len(breaks) and is_complete(x):
        return Usable(x, np.ones(len(x), bool), np.ones(x.shape[1], bool), 0, NO_BREAKS)
    live, kept = live_and_kept(x)
    censor_short_sides(kept, breaks)
    count = np.count_nonzero(kept)
    if count < FEWEST_SAMPLES:
        raise ScanError(
            f"only {count} of its {len(x)} samples are usable, and at least {FEWEST_SAMPLES} are needed. "
            "Check the recording and its orientation."
        )
    if not live.any():
        raise ScanError("every channel is constant or lacks over 10% of its samples. Check the recording.")
    first = int(kept.argmax())
    stop = len(x) - int(kept[::-1].argmax())
    return Usable(x[first:stop], kept[first:stop], live, first, breaks_within(breaks, first, stop))


def stretches(kept: np.ndarray) -> np.ndarray:
    """Return the (start, stop) rows of each unbroken run of kept samples."""
    padded = np.zeros(len(kept) + 2, bool)
    padded[1:-1] = kept
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)
