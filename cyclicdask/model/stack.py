"""One step's results over a cohort, read in blocks on common axes."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cyclicdask.model.axes import Axes
from cyclicdask.model.output import Output
from cyclicdask.model.result import Run
from cyclicdask.model.table import Cell, ScanTable

BLOCK_VALUES = 2**18
SECONDS_A_SHARE = 0.01
MOST_SHARES = 64


@dataclass(frozen=True, slots=True)
class Stack:
    """A row is a scan, or a segment of one. `load` turns `rows` into runs; `names` maps to their variables."""

    axes: Axes
    names: Mapping[str, str]
    rows: Sequence[Any]
    load: Callable[[Sequence[Any]], Iterable[Run]]
    step: str = ""
    setting: Any = None  # its label on the sweep that the reading step compares

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(self.axes.labels("channel"))

    @property
    def variable(self) -> Output:
        """The declaration of the first variable that is read."""
        return self.axes.outputs[next(iter(self.names.values()))]

    def take(self, rows: Iterable[int]) -> "Stack":
        return replace(self, rows=[self.rows[row] for row in rows])

    def read(self, *names: str) -> list[np.ndarray]:
        """Each variable as one array, with a leading axis of rows."""
        stored = [self.names[name] for name in names]
        arrays, done = [self.axes.unset(name, len(self)) for name in stored], 0
        for run in self.load(self.rows):
            at = np.arange(done, done := done + run.size)
            for name, array in zip(stored, arrays, strict=True):
                self.axes.place(array, at, name, run.stacked)
        return arrays

    def each(self, name: str) -> Iterator[np.ndarray]:
        """A variable of one row at a time, not to be written to."""
        return itertools.chain.from_iterable(self.axes.each(self.names[name], run) for run in self.load(self.rows))

    def shares(self, seconds_a_row: float) -> list["Stack"]:
        """Consecutive parts to hand to workers. They depend on the rows alone, so sums over them do too."""
        size = max(math.ceil(SECONDS_A_SHARE / seconds_a_row), math.ceil(len(self) / MOST_SHARES))
        return [replace(self, rows=self.rows[first : first + size]) for first in range(0, len(self), size)]

    def blocks(self) -> Iterator["Stack"]:
        """Consecutive parts that each fit in memory. They depend on the results alone, not on the workers."""
        values = sum(math.prod(self.axes.shape(name)) for name in self.names.values())
        size = max(1, BLOCK_VALUES // max(values, 1))
        for first in range(0, len(self), size):
            yield replace(self, rows=self.rows[first : first + size])


@dataclass(frozen=True, slots=True)
class Cohort:
    """What a cohort step reads: a table, and for each input a stack with the same rows.

    `channel_columns` holds, by column and then by channel, what the step asked for of the channel table.
    """

    table: ScanTable
    inputs: Sequence[Stack]
    channel_columns: Mapping[str, Mapping[str, Cell]] = field(default_factory=dict)

    @property
    def data(self) -> Stack:
        return self.inputs[0]
