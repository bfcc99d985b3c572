"""The scan table: one row a scan, with its identity, participant columns and quality figures."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cyclicdask.errors import JobError, suggestion

Cell = str | bool | int | float | None
IDENTITY = {"subject": "sub", "session": "ses", "task": "task", "run": "run"}
MOTION = "mean_displacement"
"""The column of each scan's head motion."""


def natural_key(text: str) -> tuple[list[str | int], str]:
    """Give a key that sorts the numbers within texts by value, so that sub-2 comes before sub-10."""
    parts = re.split("([0-9]+)", text)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], text


def scan_label(fields: Mapping[str, Cell]) -> str:
    """Make a scan's name, such as `sub-07/ses-2`, from the fields that identify it."""
    parts = []
    for name in [*IDENTITY, *sorted(fields.keys() - IDENTITY.keys())]:
        if fields.get(name) is not None:
            prefix = f"{IDENTITY.get(name, name)}-"
            parts.append(prefix + str(fields[name]).removeprefix(prefix))
    return "/".join(parts)


def column_array(cells: Sequence[Cell]) -> np.ndarray:
    """Turn a column into an array: of numbers with NaN for missing, or else of text with None for missing."""
    kinds = set(map(type, cells))
    if kinds in ({int}, {bool}):
        return np.array(cells)
    if kinds <= {int, float, type(None)} and kinds != {type(None)}:
        return np.array(cells, float)
    return np.array([None if cell is None else str(cell) for cell in cells], object)


@dataclass(frozen=True, slots=True)
class ScanTable:
    """A table with a row for each scan, or for each segment of a scan.

    Attributes
    ----------
    labels
        Each row's name, such as `sub-07/ses-2`.
    columns
        Each column's cells, by its name. A cell is text, a number or a boolean, or None where it is missing.
    """

    labels: Sequence[str]
    columns: Mapping[str, Sequence[Cell]]

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Iterable[int]) -> "ScanTable":
        """Return the table of the `rows` at these positions."""
        rows = list(rows)
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        return ScanTable([self.labels[row] for row in rows], columns)

    def with_columns(self, columns: Mapping[str, Sequence[Cell]]) -> "ScanTable":
        """Return the same rows with more `columns`, which replace any of the same name."""
        return ScanTable(self.labels, {**self.columns, **columns})

    def require(self, name: str, parameter: str) -> Sequence[Cell]:
        """Return the column `name`. If it is absent or empty, raise a `JobError` about the step's `parameter`."""
        if name not in self.columns:
            raise JobError(parameter, f"the scans have no column {name!r}. {suggestion(name, self.columns)}")
        if all(cell is None for cell in self.columns[name]):
            raise JobError(parameter, f"no scan has a value for {name!r}. Ingest one, or name another.")
        return self.columns[name]

    def levels(self, name: str) -> tuple[tuple[Cell, ...], np.ndarray]:
        """Return the distinct values of the column `name` in order, and each row's index into them; -1 is missing."""
        levels: list[Any] = [cell for cell in dict.fromkeys(self.columns[name]) if cell is not None]
        if any(isinstance(level, str) for level in levels):
            levels.sort(key=lambda level: natural_key(str(level)))
        else:
            levels.sort()
        codes = {level: code for code, level in enumerate(levels)}
        return tuple(levels), np.array([codes.get(cell, -1) for cell in self.columns[name]], np.int64)

    def groups(self, name: str | None) -> tuple[dict[str, tuple[Cell, ...]], list[np.ndarray]]:
        """Split the rows by the column `name`.

        Return the labels of a dimension named after the column, and a mask of each level's rows. With None, there is
        no dimension, and one mask of all the rows.
        """
        if name is None:
            return {}, [np.ones(len(self), bool)]
        levels, codes = self.levels(name)
        return {name: levels}, [codes == code for code in range(len(levels))]

    def subjects(self) -> np.ndarray:
        """Return a number for each row's subject."""
        return self.levels("subject")[1]
