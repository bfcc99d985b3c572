"""The scan table: one row a scan, with its identity, participant columns and quality figures."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cyclicdask.errors import JobError, suggestion

Cell = str | bool | int | float | None
IDENTITY = {"subject": "sub", "session": "ses", "task": "task", "run": "run"}
MOTION = "mean_displacement"
"""The column of each scan's head motion."""
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_DIGITS = re.compile(r"([0-9]+)")


def _natural(text: str) -> str:
    """Each number is preceded by its length."""
    parts = _DIGITS.split(text)
    for i in range(1, len(parts), 2):
        digits = parts[i].lstrip("0")
        parts[i] = f"\0{chr(len(digits) + 1)}{digits}"
    return f"{''.join(parts)}\0\0{text}"


def natural_order(texts: Sequence[str]) -> list[int]:
    """The indices that sort texts, with sub-2 before sub-10. Texts whose digits line up sort as they are."""
    aligned = len(set("\0".join(texts).encode(errors="replace").translate(_ZEROS).split(b"\0"))) == 1
    return sorted(range(len(texts)), key=(texts if aligned else list(map(_natural, texts))).__getitem__)


def scan_label(fields: Mapping[str, Cell]) -> str:
    """A scan's name, such as `sub-07/ses-2`, from the fields that identify it."""
    parts = []
    for name in [*IDENTITY, *sorted(fields.keys() - IDENTITY.keys())]:
        if fields.get(name) is not None:
            prefix, text = f"{IDENTITY.get(name, name)}-", str(fields[name])
            parts.append(prefix + text.removeprefix(prefix))
    return "/".join(parts)


def column_array(cells: Sequence[Cell]) -> np.ndarray:
    """Numbers as a numeric array with NaN for missing; anything else as text, with None for missing."""
    kinds = set(map(type, cells))
    if kinds in ({int}, {bool}):
        return np.array(cells)
    if kinds <= {int, float, type(None)} and kinds != {type(None)}:
        return np.array(cells, float)
    return np.array(cells if kinds == {str} else [None if cell is None else str(cell) for cell in cells], object)


@dataclass(frozen=True, slots=True)
class ScanTable:
    """A table with a row for each scan.

    Attributes
    ----------
    labels
        Each scan's name, such as `sub-07/ses-2`.
    columns
        Each column's cells by its name. A missing value is None.
    """

    labels: Sequence[str]
    columns: Mapping[str, Sequence[Cell]]
    _levels: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Iterable[int]) -> "ScanTable":
        """Return the table of these `rows`."""
        if (rows := list(rows)) == list(range(len(self))):
            return self
        columns = {name: list(map(cells.__getitem__, rows)) for name, cells in self.columns.items()}
        taken = ScanTable(list(map(self.labels.__getitem__, rows)), columns)
        for name, (levels, codes) in self._levels.items():  # sorting them again would take longer
            present, own = np.unique(np.append(-1, codes[rows]), return_inverse=True)
            taken._levels[name] = tuple(map(levels.__getitem__, present[1:].tolist())), own[1:] - 1
        return taken

    def with_columns(self, columns: Mapping[str, Sequence[Cell]]) -> "ScanTable":
        """Return the same rows with more `columns`, which replace any of the same name."""
        return ScanTable(self.labels, {**self.columns, **columns})

    def require(self, name: str, parameter: str) -> Sequence[Cell]:
        """Return the column `name`, or refuse the `parameter` that names it."""
        if name not in self.columns:
            raise JobError(parameter, f"the scans have no column {name!r}. {suggestion(name, self.columns)}")
        if all(cell is None for cell in self.columns[name]):
            raise JobError(parameter, f"no scan has a value for {name!r}. Ingest one, or name another.")
        return self.columns[name]

    def levels(self, name: str) -> tuple[tuple[Cell, ...], np.ndarray]:
        """Return the distinct values of the column `name` in order, and each row's index into them or -1."""
        if name not in self._levels:
            distinct: list[Any] = [cell for cell in dict.fromkeys(self.columns[name]) if cell is not None]
            if any(issubclass(kind, str) for kind in set(map(type, distinct))):
                levels = tuple(map(distinct.__getitem__, natural_order(list(map(str, distinct)))))
            else:
                levels = tuple(sorted(distinct))
            index = dict(zip(levels, range(len(levels)), strict=True)) | {None: -1}
            self._levels[name] = levels, np.fromiter(map(index.__getitem__, self.columns[name]), np.int64, len(self))
        levels, codes = self._levels[name]
        return levels, codes.copy()

    def groups(self, name: str | None) -> tuple[dict[str, tuple[Cell, ...]], list[np.ndarray]]:
        """Return the labels of a dimension for the column `name`, and a mask of each value's rows. None masks all."""
        if name is None:
            return {}, [np.ones(len(self), bool)]
        levels, codes = self.levels(name)
        return {name: levels}, [codes == code for code in range(len(levels))]

    def subjects(self) -> np.ndarray:
        """Return a number for each row's subject."""
        return self.levels("subject")[1]
