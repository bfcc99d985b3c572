"""One step's results over a cohort, read in blocks on common axes."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cyclicdask.model.axes import Axes
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.table import Cell, ScanTable

BLOCK_VALUES = 2**18
SECONDS_A_SHARE = 0.01
FEW_SHARES = 64
SECONDS_A_LONG_SHARE = 0.25
"""There are more than `FEW_SHARES` only if each takes this long, since every task costs the scheduler some time."""
MOST_SHARES = 1024


def seconds_to_read(values: int) -> float:
    """Return the rough time that it takes to read a row of so many values."""
    return 2e-5 + 5e-9 * values


@dataclass(frozen=True, slots=True)
class Stack:
    """One step's results for every row of a cohort. A row is a scan, or a segment of one.

    Nothing is read until `read` or `each` is called, so a cohort need not fit in memory.

    Attributes
    ----------
    axes
        The axes on which all the rows are read.
    names
        For each name that the reading step uses, the variable of the results that it stands for.
    rows, load
        An item for each row, and a function that turns such items into results.
    step
        The name of the step that made the results.
    setting
        The results' label on the sweep that the reading step compares across.
    """

    axes: Axes
    names: Mapping[str, str]
    rows: Sequence[Any]
    load: Callable[[Sequence[Any]], Iterable[Result]]
    step: str = ""
    setting: Any = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of all the rows' channels."""
        return tuple(self.axes.labels("channel"))

    @property
    def variable(self) -> Output:
        """The declaration of the first variable that is read."""
        return self.axes.outputs[next(iter(self.names.values()))]

    def take(self, rows: Iterable[int]) -> "Stack":
        """Return the stack of the `rows` at these positions."""
        return replace(self, rows=[self.rows[row] for row in rows])

    def read(self, *names: str) -> list[np.ndarray]:
        """Return an array, with a leading axis of rows, for each of the variables with these `names`."""
        stored = [self.names[name] for name in names]
        arrays = self.axes.gather(stored, len(self), enumerate(self.load(self.rows)))
        return [arrays[name] for name in stored]

    def each(self, name: str) -> Iterator[np.ndarray]:
        """Yield the variable `name` of one row after another."""
        stored = self.names[name]
        for result in self.load(self.rows):
            yield self.axes.gather([stored], 1, [(0, result)])[stored][0, ...]

    def shares(self, seconds_a_row: float) -> list["Stack"]:
        """Return stacks of consecutive rows to hand to workers, given the rough `seconds_a_row` of the work.

        The cuts do not depend on the workers, so sums over the shares do not either.
        """
        most = min(max(len(self) * seconds_a_row // SECONDS_A_LONG_SHARE, FEW_SHARES), MOST_SHARES)
        size = max(math.ceil(SECONDS_A_SHARE / seconds_a_row), math.ceil(len(self) / most))
        return list(self._cut(size))

    def shares_to_read(self) -> list["Stack"]:
        """Return shares for work that is little more than reading. What is read in a moment stays in one share."""
        size = math.ceil(SECONDS_A_LONG_SHARE / seconds_to_read(self._values()))
        return list(self._cut(max(size, math.ceil(len(self) / MOST_SHARES))))

    def blocks(self) -> Iterator["Stack"]:
        """Give stacks of consecutive rows that each fit in memory. The cuts do not depend on the workers."""
        return self._cut(max(1, BLOCK_VALUES // max(self._values(), 1)))

    def _values(self) -> int:
        return sum(math.prod(self.axes.shape(name)) for name in self.names.values())

    def _cut(self, size: int) -> Iterator["Stack"]:
        for first in range(0, len(self), size):
            yield replace(self, rows=self.rows[first : first + size])


@dataclass(frozen=True, slots=True)
class Cohort:
    """What a cohort step reads.

    Attributes
    ----------
    table
        The scans' labels and columns, with a row for each scan or segment.
    inputs
        A stack for each input, with the table's rows. `data` is the first.
    channel_columns
        What the step asked for of the channel table, by column and then by channel.
    """

    table: ScanTable
    inputs: Sequence[Stack]
    channel_columns: Mapping[str, Mapping[str, Cell]] = field(default_factory=dict)

    @property
    def data(self) -> Stack:
        """The first input, which for most steps is the only one."""
        return self.inputs[0]
