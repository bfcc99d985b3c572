"""Reading delimited text as a rectangle of numbers. pandas parses the numbers."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.readers.plain_text import MISSING_WORDS, is_word, number, read_utf8
from cyclicdask.readers.text_header import Header, find_first_row, find_header, find_stated_rate
from cyclicdask.readers.text_lines import Lines

_BATCH = 2**18
"""How many cells are parsed at once. It bounds the memory that parsing takes."""
_MISSING = [*MISSING_WORDS, "NaN", "NA", "N/A"]
Words = dict[int, dict[int, str]]


@dataclass(slots=True)
class TextGrid:
    """The rows of a table in a text file.

    Attributes
    ----------
    values
        The numbers, as (row, column). Words and missing values are NaN.
    words
        The cells that hold neither a number nor a missing value, by column and then by row.
    rows
        The text of each row, with tabs between its cells.
    lines
        The line of the file that each row is on, counted from 0.
    header
        The columns' names, units and rates, if the file has a header.
    stated_rate
        The sampling rate, if a remark above the table gives one.
    """

    values: np.ndarray
    words: Words
    rows: list[str]
    lines: list[int]
    header: Header | None
    stated_rate: float | None

    def first_column(self) -> list[str]:
        """Return the first cell of each row, as it is written."""
        return [row.partition("\t")[0].strip() for row in self.rows]

    def has_named_rows(self) -> bool:
        """Tell whether most rows open with a word."""
        return 0 in self.words and 2 * len(self.words[0]) > sum(not row.isspace() for row in self.rows)

    def is_blank(self, column: int) -> bool:
        """Tell whether a column has neither a name nor anything in it, as when every line ends in a separator."""
        if self.header and any(self.header.names[column : column + 1]):
            return False
        return not any(row.split("\t", column + 1)[column].strip() for row in self.rows)

    def refuse_words(self, columns: list[int]) -> None:
        """Raise an error for the first word in these columns, if they have any."""
        places = [(min(self.words[column]), column) for column in self.words.keys() & columns]
        if places:
            row, column = min(places)
            raise ReadError(
                f"line {self.lines[row] + 1}, cell {column + 1}, holds {self.words[column][row][:40]!r} where a "
                "number belongs. Correct it, or write n/a."
            )


def _find_rows(lines: Lines, first: int, header: Header | None) -> list[int]:
    """Return the lines that hold samples, given the position in `lines.content` of the first that has numbers."""
    content = lines.content
    while first and (header is None or content[first - 1] > header.line):
        if any(is_word(cell, lines.point) for cell in lines.cells(content[first - 1])):
            break
        first -= 1  # an empty line of cells at the top is a missing sample
    if header and first + 1 < len(content) and set("".join(lines.cells(content[first]))) == {"-"}:
        first += 1  # a row of units, where no column has one
    end = len(content)
    while end - first > 1 and lines.is_empty(content[end - 1]):
        end -= 1
    return [at for at in content[first:end] if lines.sizes[at] >= lines.width - 1 or not lines.is_empty(at)]


def _even_rows(lines: Lines, rows: list[int]) -> list[str]:
    """Return the text of these lines, each with the table's number of cells. Only separators are added or removed."""
    width = lines.width
    ends_open = all(lines.tabbed[at].rstrip(" ").endswith("\t") for at in rows if lines.sizes[at] == width)
    texts = []
    for at in rows:
        text = lines.tabbed[at]
        if lines.sizes[at] != width:
            cells = lines.cells(at)
            if any(cells[width:]) or len(cells) < width - ends_open:
                raise ReadError(_uneven_line(lines, at))
            text = "\t".join([*cells, ""][:width])
        texts.append(text)
    return texts


def _uneven_line(lines: Lines, at: int) -> str:
    """Explain why a line has another number of cells than the table."""
    cause = "The file may be cut off; complete or remove that line."
    if lines.is_empty(at - 1) and all(is_word(cell, lines.point) for cell in lines.cells(at) if cell):
        cause = "If a second table or a footer starts there, move it to another file."
    return f"line {at + 1} has {lines.sizes[at]} cells, where the others have {lines.width}. {cause}"


def _parse_numbers(rows: list[str], point: str) -> np.ndarray:
    """Parse rows that hold only numbers and missing values. Raise ValueError if they hold anything else.

    pandas is given all the cells as one column, because each column costs it as much as 200 cells do.
    """
    import pandas as pd

    # From version 3.1, pandas always rounds correctly, and warns of this option.
    is_old = np.lib.NumpyVersion(pd.__version__) < "3.1.0"
    rounding: dict[str, Any] = {"float_precision": "round_trip"} if is_old else {}
    cells = io.BytesIO("\t".join(["cells", *rows, ""]).encode())
    return pd.read_csv(
        cells,
        sep="\x1f",  # which no number holds
        quoting=csv.QUOTE_NONE,
        lineterminator="\t",
        dtype=float,
        decimal=point,
        na_values=_MISSING,
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        **rounding,
    ).to_numpy()


def _parse_batch(rows: list[str], point: str, values: np.ndarray) -> Words:
    """Fill `values` with the numbers of these rows, and return their words."""
    words: Words = {}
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
        value = number(cell, point)
        values[row, column] = np.nan if value is None else value
        if value is None and is_word(cell, point):
            words.setdefault(column, {})[row] = cell.strip()
    return words


def _fit_header(header: Header, grid: TextGrid) -> None:
    """Give the header exactly one name for each column."""
    names = header.names
    width = grid.values.shape[1]
    while len(names) > width and not names[-1]:
        names.pop()
    if all(grid.is_blank(column) for column in range(len(names), width)):
        names += [""] * (width - len(names))
    elif len(names) == width - 1 and (grid.has_named_rows() or (np.diff(grid.values[:, 0]) > 0).all()):
        names.insert(0, "")  # R writes no name above the names of rows
    if len(names) != width:
        raise ReadError(f"line {header.line + 1} has {len(names)} names for {width} columns. Give each column one.")


def read_grid(text: bytes) -> TextGrid:
    """Find the table in UTF-8 text, and parse it."""
    lines = Lines(text.decode())
    first = find_first_row(lines)
    header = find_header(lines, lines.content[first])
    places = _find_rows(lines, first, header)
    rows = _even_rows(lines, places)
    values = np.empty((len(rows), lines.width))
    grid = TextGrid(values, {}, rows, places, header, find_stated_rate(lines, places[0]))
    step = max(1, _BATCH // lines.width)
    for start in range(0, len(rows), step):
        batch = slice(start, start + step)
        for column, words in _parse_batch(rows[batch], lines.point, values[batch]).items():
            grid.words.setdefault(column, {}).update({start + row: word for row, word in words.items()})
    if header:
        _fit_header(header, grid)
    return grid


def read_numbers(path: Path) -> tuple[np.ndarray, list[str] | None]:
    """Read a table that holds only numbers. Return its values, and its header if it has one."""
    grid = read_grid(read_utf8(path))
    grid.refuse_words(list(grid.words))
    return grid.values, grid.header.names if grid.header else None
