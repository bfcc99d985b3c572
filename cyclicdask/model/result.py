"""What a step computes for one scan, one segment or one cohort: plain arrays and their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cyclicdask.model.extent import AFTER_BREAK, EXTENT
from cyclicdask.model.scan import Scan
from cyclicdask.numerics.sides import NO_BREAKS

Label = str | int | float


class Layout(NamedTuple):
    """A result without its numbers. Each variable is a name, a NumPy type string and a shape."""

    variables: tuple[tuple[str, str, tuple[int, ...]], ...]
    labels: tuple[tuple[str, tuple[Label, ...]], ...]
    rate: float | None
    start: float


@dataclass(slots=True)  # never changed, but a frozen one takes four times as long to make
class Result:
    """What a step reads or computes for one scan, segment or cohort. `result[name]` gives a variable as an array.

    Parameters
    ----------
    values
        The variables by name, as plain arrays or numbers.
    labels
        The labels of each dimension. Those of `channel` also serve `channel_a` and `channel_b`, and a dimension without
        labels is numbered.
    rate
        The samples a second of a `time` dimension.
    start
        How many such samples into the scan that dimension begins.
    origin
        The second at which the segment begins, if the result is of one.
    """

    values: Mapping[str, Any]
    labels: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    rate: float | None = None
    start: float = 0.0
    origin: float = 0.0

    @classmethod
    def of_scan(cls, scan: Scan) -> "Result":
        """Return the signal of a `scan` as the input of a step."""
        signal = scan.signal
        return cls({"series": signal.values}, {"channel": signal.channels}, signal.rate).with_breaks(scan.breaks)

    def __getitem__(self, name: str) -> np.ndarray:
        return np.asarray(self.values[name])

    @property
    def channels(self) -> tuple[str, ...]:
        return self.labels["channel"]

    @property
    def breaks(self) -> np.ndarray:
        """The rows of the series that do not follow on from the row before, as after a pause or a join."""
        if AFTER_BREAK not in self.values:
            return NO_BREAKS
        return 1 + np.flatnonzero(self.values[AFTER_BREAK][1:])

    def with_breaks(self, rows: Sequence[int] | np.ndarray) -> "Result":
        """Return this result with breaks before these `rows` of its series."""
        if not len(rows):
            return self
        after_break = np.zeros(len(self.values["series"]), bool)
        after_break[[*self.breaks, *rows]] = True
        return self.holding({**self.values, AFTER_BREAK: after_break})

    def derive(self, **values: Any) -> "Result":
        """Return a result with other `values` over the same channels, and with no time."""
        return Result(values, {"channel": self.channels})

    def holding(self, values: Mapping[str, Any]) -> "Result":
        """Return a result with other `values`, and with the same labels and clock."""
        return Result(values, self.labels, self.rate, self.start, self.origin)

    def renamed(self, names: Mapping[str, str]) -> "Result":
        """Return the variables that `names` maps to, under its keys, with the extent that they rest on."""
        values = {new: self.values[old] for new, old in names.items() if old in self.values}
        if values:
            values |= {name: self.values[name] for name in EXTENT if name in self.values}
        if AFTER_BREAK in self.values and names.get("series") == "series":
            values[AFTER_BREAK] = self.values[AFTER_BREAK]
        return self.holding(values)

    def within(self, segment: "Result") -> "Result":
        """Return this result as one of that `segment`."""
        return Result(self.values, self.labels, self.rate, self.start, segment.origin)

    def on_own_clock(self) -> "Result":
        """Return this result with `start` counted from `origin`, and rounded so that segments share a layout."""
        start = round(self.start / self.rate - self.origin, 9) * self.rate + 0.0 if self.rate else self.start
        return Result(self.values, self.labels, self.rate, start)

    def layout(self) -> Layout:
        """Return all about this result but its numbers."""
        variables = []
        for name, value in self.values.items():
            array = np.asarray(value)
            variables.append((name, array.dtype.str, array.shape))
        return Layout(tuple(variables), tuple(self.labels.items()), self.rate, float(self.start))
