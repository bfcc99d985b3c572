"""Sliding windows inside one step, whose results form a slower series."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cyclicdask.errors import JobError, ScanError
from cyclicdask.model.outline import Outline, describe_rate
from cyclicdask.model.result import Result
from cyclicdask.numerics.sides import NO_BREAKS


def require_samples(outline: Outline, parameter: str, seconds: float, fewest: float) -> None:
    """Refuse a parameter whose seconds are under `fewest` samples of the slowest scan."""
    rate, scan = outline.slowest_rate(parameter)
    if seconds * rate < fewest:
        text = f"{scan}{seconds:g} s is only {seconds * rate:.2g} samples at {describe_rate(rate)}. Raise it."
        raise JobError(parameter, text)


def slowed(outline: Outline, step: float) -> Outline:
    """Describe a series that has a sample every `step` seconds."""
    return replace(outline, rates={1 / step: next(iter(outline.rates.values()))})


def window_starts(samples: int, length: int, hop: float) -> np.ndarray:
    """Return the first row of each whole window. They are `hop` samples apart."""
    if length > samples:
        raise ScanError(f"its {samples} samples are too short for a window of {length}. Lower the length.")
    firsts = np.floor(np.arange(0, samples, hop) + 0.5).astype(int)
    return firsts[firsts + length <= samples]


@dataclass(frozen=True, slots=True)
class SlidingWindows:
    """Windows of `length` rows that begin at the rows `firsts`. `rate` and `start` are the clock of their results.

    `enough` says, for every row at which a window could start, whether enough of that window is kept.
    """

    firsts: np.ndarray
    length: int
    enough: np.ndarray
    rate: float
    start: float

    @classmethod
    def over(
        cls,
        kept: np.ndarray,
        start: float,
        rate: float,
        window: float,
        step: float,
        least: float,
        breaks: np.ndarray = NO_BREAKS,
    ) -> "SlidingWindows":
        """Lay windows over a series whose first row is `start` rows into the scan.

        A window's time is its middle. It is not valid if under `least` of it is kept, or if it spans one of `breaks`.
        """
        length = round(window * rate)
        firsts = window_starts(len(kept), length, step * rate)
        counts = np.concatenate([[0], np.cumsum(kept)])
        enough = counts[length:] - counts[:-length] >= least * length
        if not enough[firsts].any():
            raise ScanError("too many samples are censored in every one of its windows. Lower min_kept.")
        for row in breaks.tolist():
            enough[max(row - length + 1, 0) : row] = False
        if not enough[firsts].any():
            raise ScanError("every one of its windows spans a break in the recording. Shorten the window.")
        return cls(firsts, length, enough, 1 / step, (start / rate + window / 2) / step)

    @property
    def valid(self) -> np.ndarray:
        """Whether each window can be used."""
        return self.enough[self.firsts]

    def series(self, values: dict[str, Any], labels: dict[str, tuple[Any, ...]]) -> Result:
        """Make a result in which each window is one sample."""
        return Result(values, labels, self.rate, self.start)
