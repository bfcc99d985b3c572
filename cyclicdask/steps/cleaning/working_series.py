"""A series while it is being cleaned. Each operation treats the sides of a break apart."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.numerics.conditioning import bridge_gaps, centred
from cyclicdask.numerics.filtering import resample
from cyclicdask.numerics.missing import FEWEST_SAMPLES, censor_short_sides
from cyclicdask.numerics.sides import breaks_within, by_side, find_sides, follows_on
from cyclicdask.steps.cleaning.durations import rows_for
from cyclicdask.steps.cleaning.scaling import moments


@dataclass(slots=True)
class WorkingSeries:
    """The (time, channel) `values`, with their kept rows and breaks. The first row is `start` samples into the scan."""

    values: np.ndarray
    kept: np.ndarray
    breaks: np.ndarray
    rate: float | None
    start: float

    def change(self, function: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        """Replace each side by `function(values, kept)`."""
        self.values = by_side(function, self.values, self.kept, self.breaks)

    def centre(self, detrend: bool) -> None:
        """Take away each side's mean and, if asked, its least-squares line."""
        self.change(lambda values, kept: centred(values, kept, detrend))

    def filter(self, filter_in_place: Callable[[np.ndarray], None]) -> None:
        """Bridge the gaps and filter. A side that is too short for the filter is censored, unless they all are."""
        refusals = []
        for side in find_sides(self.kept, self.breaks):
            bridge_gaps(self.values[side], self.kept[side])
            try:
                filter_in_place(self.values[side])
            except ScanError as refusal:
                refusals.append(refusal)
                self.kept[side] = False
        if not self.kept.any():
            raise refusals[0]

    def resample(self, rate: float) -> None:
        """Go to another rate. Each side begins at the first new sample that is not before it."""
        assert self.rate
        ratio = rate / self.rate
        if math.isclose(ratio, 1, rel_tol=1e-6):
            return
        parts = []
        for side in find_sides(self.kept, self.breaks):
            bridge_gaps(self.values[side], self.kept[side])
            parts.append((math.ceil(side.start * ratio - 1e-6), *resample(self.values[side], self.kept[side], ratio)))
        rows = max(first + len(kept) for first, _, kept in parts)
        self.values = np.zeros((rows, self.values.shape[1]))
        self.kept = np.zeros(rows, bool)
        for first, values, kept in parts:
            self.values[first : first + len(kept)] = values
            self.kept[first : first + len(kept)] = kept
        self.breaks = breaks_within(np.unique(np.ceil(self.breaks * ratio - 1e-6).astype(int)), 0, rows)
        self.start *= ratio
        self.rate = rate
        self._censor_short_sides()

    def shorten(self, seconds: float) -> None:
        """Keep the first rows, up to so many seconds of kept samples."""
        assert self.rate
        rows = rows_for(self.kept, math.floor(seconds * self.rate + 1e-6))
        self.values = self.values[:rows]
        self.kept = self.kept[:rows]
        self.breaks = breaks_within(self.breaks, 0, rows)
        self._censor_short_sides()

    def moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give each channel's mean, standard deviation and root quadratic variation."""
        return moments(self.values, self.kept, follows_on(self.kept, self.breaks))

    def _censor_short_sides(self) -> None:
        censor_short_sides(self.kept, self.breaks)
        if len(self.breaks) and not self.kept.any():
            raise ScanError(f"no stretch between its breaks has {FEWEST_SAMPLES} samples left. Raise `resample`.")
