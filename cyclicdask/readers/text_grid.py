"""Reading delimited text as a rectangle of numbers. pandas parses the numbers."""

import csv
import io
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.readers.plain_text import is_word, number, read_text
from cyclicdask.readers.text_header import NO_NUMBERS, Header, find_header
from cyclicdask.readers.text_lines import Lines

_BATCH = 2**18
"""How many cells are parsed at once. It bounds the memory that parsing takes."""


@dataclass(slots=True)
class TextGrid:
    """The table in a text file.

    `values` has its numbers as (row, column), and NaN elsewhere. `words` marks the cells that hold neither a number nor
    a missing value. `rows` has each row's text, with tabs between its cells, and `lines` its line, counted from 0.
    """

    header: Header
    values: np.ndarray
    words: np.ndarray
    rows: list[str]
    lines: list[int]

    def cells(self, column: int) -> list[str]:
        """Return a column's cells as they are written."""
        return [row.split("\t", column + 1)[column].strip() for row in self.rows]

    def keep_rows(self, kept: np.ndarray) -> None:
        """Remove the rows that are not marked as `kept`."""
        if not kept.all():
            self.values = self.values[kept]
            self.words = self.words[kept]
            self.rows = list(itertools.compress(self.rows, kept))
            self.lines = list(itertools.compress(self.lines, kept))

    def empty_rows(self) -> np.ndarray:
        """Mark the rows that hold neither a number nor a word."""
        return np.isnan(self.values).all(axis=1) & ~self.words.any(axis=1)

    def has_named_rows(self) -> bool:
        """Tell whether most rows open with a word."""
        return bool(self.words[:, 0].any() and 2 * self.words[:, 0].sum() > (~self.empty_rows()).sum())

    def refuse_words(self, text_columns: list[int]) -> None:
        """Raise an error for the first word outside these columns, if there is any."""
        faulty = self.words.copy()
        faulty[:, text_columns] = False
        if faulty.any():
            row, column = divmod(int(faulty.argmax()), faulty.shape[1])
            raise ReadError(
                f"line {self.lines[row] + 1}, cell {column + 1}, holds {self.cells(column)[row][:40]!r} where a "
                "number belongs. Correct it, or write n/a."
            )


def _even_rows(lines: Lines, places: list[int]) -> list[str]:
    """Return the text of these lines, each with the table's number of cells. Only separators are added or removed."""
    width = lines.width
    ends_open = all(lines.tabbed[at].rstrip(" ").endswith("\t") for at in places if lines.sizes[at] == width)

    def evened(at: int) -> str:
        cells = lines.cells(at)
        if len(cells) >= width - ends_open and not any(cells[width:]):
            return "\t".join([*cells, ""][:width])
        cause = "The file may be cut off; complete or remove that line."
        if all(is_word(cell, lines.point) for cell in cells if cell):
            cause = "If a second table or a footer starts there, move it to another file. If not, the file is cut off."
        raise ReadError(f"line {at + 1} has {len(cells)} cells, where the others have {width}. {cause}")

    return [lines.tabbed[at] if lines.sizes[at] == width else evened(at) for at in places]


def _parse_numbers(rows: list[str], point: str) -> np.ndarray:
    """Parse rows that hold only numbers and the usual missing values. Raise ValueError if they hold anything else.

    pandas is given all the cells as one column, because each column costs it as much as 200 cells do.
    """
    import pandas as pd

    # From version 3.1, pandas always rounds correctly, and warns of this option.
    is_old = np.lib.NumpyVersion(pd.__version__) < "3.1.0"
    rounding: dict[str, Any] = {"float_precision": "round_trip"} if is_old else {}
    return pd.read_csv(
        io.BytesIO("\t".join(["cells", *rows, ""]).encode()),
        sep="\x1f",  # which no number holds
        quoting=csv.QUOTE_NONE,
        lineterminator="\t",
        dtype=float,
        decimal=point,
        na_values=["", "n/a", "nan", "NaN", "NA"],
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        **rounding,
    ).to_numpy()


def _parse_batch(rows: list[str], point: str, values: np.ndarray, words: np.ndarray) -> None:
    """Fill in the `values` and the `words` of these rows. Columns that open with a word are read cell by cell."""
    text_columns = [column for column, cell in enumerate(rows[0].split("\t")) if is_word(cell, point)]
    set_aside = []
    numeric_rows = list(rows)
    for row, text in enumerate(rows if text_columns else ()):
        cells = text.split("\t", text_columns[-1] + 1)
        for column in text_columns:
            set_aside.append((row, column, cells[column]))
            cells[column] = ""
        numeric_rows[row] = "\t".join(cells)
    try:
        values[:] = _parse_numbers(numeric_rows, point).reshape(values.shape)
    except ValueError:  # pandas does not say which cell it could not read
        set_aside = [(row, *cell) for row, text in enumerate(rows) for cell in enumerate(text.split("\t"))]
    for row, column, cell in set_aside:
        values[row, column] = value = number(cell, point)  # NumPy stores None as NaN
        words[row, column] = value is None and is_word(cell, point)


def _without_margins(rows: list[str], header: Header) -> list[str]:
    """Remove the empty columns without names that separators at the end or the start of every line make."""
    width = rows[0].count("\t") + 1
    while width > 1 and not any(header.names[width - 1 :]) and not any(row.rpartition("\t")[2].strip() for row in rows):
        rows = [row.rpartition("\t")[0] for row in rows]
        width -= 1
    if not any(header.names[width:]):
        del header.names[width:]
    if width > 1 and not any(header.names[:1]) and not any(row.partition("\t")[0].strip() for row in rows):
        rows = [row.partition("\t")[2] for row in rows]
        del header.names[:1]
        header.units = {column - 1: unit for column, unit in header.units.items()}
        header.rates = {column - 1: rate for column, rate in header.rates.items()}
    return rows


def read_grid(text: str) -> TextGrid:
    """Find the table in a text, and parse it. A header has a name for each column, though some may be empty."""
    lines = Lines(text)
    header, start = find_header(lines)
    end = next(at for at in reversed(lines.content) if not lines.is_empty(at))
    places = [at for at in lines.content if start <= at <= end]
    places = [at for at in places if lines.sizes[at] >= lines.width - 1 or not lines.is_empty(at)]
    if not places:
        raise ReadError(NO_NUMBERS)
    rows = _without_margins(_even_rows(lines, places), header)
    width = rows[0].count("\t") + 1
    grid = TextGrid(header, np.empty((len(rows), width)), np.zeros((len(rows), width), bool), rows, places)
    step = max(1, _BATCH // width)
    for first in range(0, len(rows), step):
        batch = slice(first, first + step)
        _parse_batch(rows[batch], lines.point, grid.values[batch], grid.words[batch])
    names = header.names
    if names and len(names) == width - 1 and (grid.has_named_rows() or (np.diff(grid.values[:, 0]) > 0).all()):
        names.insert(0, "")  # R writes no name above the names of rows
    if names and len(names) != width:
        raise ReadError(f"line {header.line + 1} has {len(names)} names for {width} columns. Give each column one.")
    return grid


def read_numbers(path: Path) -> tuple[np.ndarray, list[str] | None]:
    """Read a table that holds only numbers. Return its values, and its header if it has one."""
    grid = read_grid(read_text(path))
    grid.refuse_words([])
    return grid.values, grid.header.names or None
