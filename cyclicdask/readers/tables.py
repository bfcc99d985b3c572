"""Reading the small tables that people edit: participants, channels, manifests and events."""

import csv
import io
import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cyclicdask.errors import ReadError, suggestion
from cyclicdask.model.table import Cell
from cyclicdask.readers.plain_text import MISSING_WORDS, number, read_text
from cyclicdask.readers.source import as_read_error

MOST_BYTES = 200 * 10**6
_MISSING = MISSING_WORDS | {"-9999", "-9999.0"}


def _folded(name: str) -> str:
    """Return a name without its case, spaces and punctuation."""
    return re.sub(r"[\s_.-]+", "", name).casefold()


@dataclass(frozen=True, slots=True)
class TextTable:
    """A table's cells as text, by column. A missing cell is None. `lines` has each row's line, counted from 1."""

    columns: dict[str, list[str | None]]
    lines: list[int]

    def find(self, *names: str) -> str | None:
        """Return the column that has one of these names, whatever its case and spacing, or None if none has."""
        for name in names:
            for column in (name, *self.columns):
                if column in self.columns and _folded(column) == _folded(name):
                    return column
        return None

    def require(self, name: str, remedy: str) -> list[str | None]:
        """Return a column's cells. If the table lacks it, raise an error that ends with the `remedy`."""
        column = self.find(name)
        if column is None:
            raise ReadError(f"it has no column {name!r}. {suggestion(name, self.columns)} {remedy}")
        return self.columns[column]


def typed(cells: Sequence[str | None]) -> list[Cell]:
    """Convert a column to numbers if all its cells are numbers, and else leave it as text.

    Identifiers such as `007` stay text. So does a column whose commas could all mark thousands, as in `1,234`.
    """
    given = {cell for cell in cells if cell is not None}
    if any(re.match(r"0[0-9]|[0-9]{16}", cell) for cell in given):
        return list(cells)
    has_decimal_comma = any("," in cell and not re.fullmatch(r"-?[1-9][0-9]{0,2},[0-9]{3}", cell) for cell in given)
    for point in ".," if has_decimal_comma else ".":
        parsed = {cell: number(cell, point) for cell in given}
        values = {cell: value for cell, value in parsed.items() if value is not None and math.isfinite(value)}
        if len(values) == len(given):
            are_whole = all(value.is_integer() and abs(value) < 2**53 for value in values.values())
            kind = int if are_whole else float
            return [None if cell is None else kind(values[cell]) for cell in cells]
    return list(cells)


def _split(text: str, delimiter: str, keys: Sequence[str]) -> tuple[bool, int, list[tuple[int, list[str]]]]:
    """Split a text into numbered rows, from its header on. Before them, say whether it has a key, and give its width.

    The header is the first row that has a key, or else the first that is mostly full.
    """
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    wanted = set(map(_folded, keys))
    for at, (_, row) in enumerate(rows[:50]):
        if wanted.intersection(map(_folded, row)):
            return True, len(row), rows[at:]
    width = statistics.mode([len(row) for _, row in rows] or [0])
    at = next((at for at, (_, row) in enumerate(rows[:50]) if 2 * sum(map(bool, row)) > width), 0)
    return False, width, rows[at:]


def read_table(path: Path, keys: Sequence[str]) -> TextTable:
    """Read a table with a header, from delimited text or a workbook.

    `keys` are names of which the header should have one. They tell it from a title, and they settle the delimiter.
    """
    with as_read_error("a table"):
        text = read_text(path, MOST_BYTES)
        has_key, width, rows = max((_split(text, mark, keys) for mark in "\t;,|"), key=lambda split: split[:2])
        if not has_key and width == 1:
            _, _, rows = _split(text, " ", keys)
    if not rows:
        raise ReadError("it is empty. Export it again.")
    header = rows[0][1]
    body = [(line, row) for line, row in rows[1:] if not row[0].startswith("# ")]
    for line, row in body:
        if any(row[len(header) :]):
            raise ReadError(
                f"line {line} has {len(row)} cells for {len(header)} columns. Quote cells that hold the separator."
            )
    columns: dict[str, list[str | None]] = {}
    for i, name in enumerate(header):
        name = " ".join(name.split())
        if name and not name.startswith("Unnamed: "):
            while name in columns:
                name += "_2"
            columns[name] = [None if i >= len(row) or row[i].casefold() in _MISSING else row[i] for _, row in body]
    return TextTable(columns, [line for line, _ in body])
