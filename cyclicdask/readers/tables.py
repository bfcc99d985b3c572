"""Small tables that people edit: participants, channels, manifests, events."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cyclicdask.errors import ReadError, suggestion
from cyclicdask.model.table import Cell
from cyclicdask.readers.plain_text import MISSING_WORDS, number, read_utf8
from cyclicdask.readers.source import as_read_error

MOST_BYTES = 200 * 10**6
_MISSING = MISSING_WORDS | {"-9999", "-9999.0"}


def _folded(name: str) -> str:
    return re.sub(r"[\s_.-]+", "", name).casefold()


@dataclass(frozen=True, slots=True)
class TextTable:
    """Cells as written, without padding; None where missing."""

    columns: dict[str, list[str | None]]
    lines: list[int]

    def find(self, *names: str) -> str | None:
        """The column that is called one of `names`, whatever its case and spacing."""
        for name in names:
            for column in (name, *self.columns):
                if column in self.columns and _folded(column) == _folded(name):
                    return column
        return None

    def require(self, name: str, remedy: str) -> list[str | None]:
        if (column := self.find(name)) is None:
            raise ReadError(f"it has no column {name!r}. {suggestion(name, self.columns)} {remedy}")
        return self.columns[column]


def typed(cells: Sequence[str | None]) -> list[Cell]:
    """Numbers if all the cells are, and none has the leading zero of an identifier; else text."""
    given = [cell for cell in cells if cell is not None]
    if not any(re.match(r"0[0-9]|[0-9]{16}", cell) for cell in given):
        for point in ".,":
            values = {cell: number(cell, point) for cell in set(given)}
            if all(value is not None and abs(value) < float("inf") for value in values.values()):
                whole = all(
                    value is not None and value.is_integer() and abs(value) < 2**53 for value in values.values()
                )
                return [None if cell is None else int(values[cell] or 0) if whole else values[cell] for cell in cells]
    return list(cells)


def _rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return [(line, row) for line, row in rows if any(row)]


def _header_of(rows: list[tuple[int, list[str]]], keys: Iterable[str]) -> tuple[tuple[bool, int], int]:
    """How well the rows form a table, and which is its header: the first with a key, else the first full one."""
    wanted = {_folded(key) for key in keys}
    for i, (_, row) in enumerate(rows[:50]):
        if wanted & set(map(_folded, row)):
            return (True, len(row)), i
    width = Counter(len(row) for _, row in rows).most_common(1)[0][0]
    return (False, width), next((i for i, (_, row) in enumerate(rows[:50]) if 2 * sum(map(bool, row)) > width), 0)


def read_table(path: Path, keys: Sequence[str]) -> TextTable:
    """`keys` are names of which the header has one. They tell it from a title, and settle the delimiter."""
    with as_read_error("a table"):
        text = read_utf8(path, MOST_BYTES).decode()
        splits = [rows for delimiter in "\t;,|" if (rows := _rows(text, delimiter))]
        if not splits:
            raise ReadError("it is empty. Export it again.")
        rows = max(splits, key=lambda rows: _header_of(rows, keys)[0])
        if _header_of(rows, keys)[0] == (False, 1):
            rows = _rows(text, " ")
    at = _header_of(rows, keys)[1]
    header, body = rows[at][1], [(line, row) for line, row in rows[at + 1 :] if not row[0].startswith("# ")]
    columns: dict[str, list[str | None]] = {}
    for line, row in body:
        if any(row[len(header) :]):
            raise ReadError(
                f"line {line} has {len(row)} cells for {len(header)} columns. Quote cells that hold the separator."
            )
    for i, name in enumerate(header):
        name = " ".join(name.split())
        if name and not name.startswith("Unnamed: "):
            while name in columns:
                name += "_2"
            columns[name] = [None if i >= len(row) or row[i].casefold() in _MISSING else row[i] for _, row in body]
    return TextTable(columns, [line for line, _ in body])
