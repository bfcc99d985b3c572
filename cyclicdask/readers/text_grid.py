"""Delimited text as a rectangle of cells: the dialect, the header, and lines that do not fit."""

import csv
import functools
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.readers.cells import BLANKS, EMPTY, MISSING, NUMBER, TEXT, sort_lines, split_cells
from cyclicdask.readers.plain_text import MISSING_WORDS, number, read_utf8

_UNIT = re.compile(r"[\[(]?([mµμunkf]?(s|sec|v|t|n|nm|hz)|a\.?u\.?|%|)[\])]?", re.IGNORECASE)
_WORD_OPENING = np.array([chr(byte).lower() in "abcdefghjklmopqrstuvwxyz" for byte in range(256)])
"""First bytes of cells that can be neither numbers nor missing; `i` may start `inf`, and `n` `null`."""
SAMPLE = 600


@dataclass(slots=True)
class TextGrid:
    """`words` holds the cells of kind TEXT, by row and column. `lines` gives each row's line, from 0.

    `first_row` is the first row's text, if there is no header.
    """

    values: np.ndarray
    kinds: np.ndarray
    words: dict[tuple[int, int], str]
    lines: np.ndarray
    header: list[str] | None
    header_is_comment: bool
    first_row: list[str]


def _dialect(text: bytes) -> tuple[str | None, str]:
    """The delimiter, None for blanks, and the decimal mark; from lines with numbers at the middle and the end."""
    middle = text.find(b"\n", len(text) // 2) + 1
    lines = (text[middle : middle + SAMPLE] + b"\n" + text[-SAMPLE:]).decode(errors="ignore").split("\n")
    rich = [
        line
        for line in lines
        if line[:1] not in "#%" and 3 * sum(map(line[:60].count, "0123456789")) > len(line[:60].replace(" ", ""))
    ]
    sample = "\n".join(rich or lines)
    bare = re.sub(r'"[^"\n]*"', "0", sample)
    delimiter = next((mark for mark in "\t;|" if mark in bare), None)
    if delimiter is None and "," in bare and not re.search(r"[0-9],[0-9][-+eE0-9]* +[-+]?[0-9]", bare):
        delimiter = ","
    if "," not in sample:
        return delimiter, "."
    numbers = re.findall(r'"([^"\n]*)"', sample) if delimiter == "," else re.split(r'[\s;|"]+', sample)
    with_comma = [
        cell for cell in numbers if "," in cell and re.fullmatch(r"[-+−]?[0-9.,]*[0-9]([eE][-+]?[0-9]+)?", cell)
    ]
    if not with_comma or any("." in cell.rpartition(",")[2] for cell in with_comma):
        return delimiter, "."
    grouped = all(re.fullmatch(r"-?[1-9][0-9]{0,2}(,[0-9]{3})+", cell) for cell in with_comma)
    return delimiter, "." if grouped and delimiter != ";" and len(with_comma) < len(numbers) - 2 * len(rich) else ","


@functools.lru_cache(maxsize=8)
def _split(line: str, delimiter: str | None) -> tuple[str, ...]:
    line = line.strip("\n") if delimiter else line.strip().replace("\t", " ")
    return tuple(map(str.strip, next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True), [])))


class _Lines:
    """`content` is the lines that are neither blank nor `comments`. Most have `width` cells, and `odd` ones do not."""

    def __init__(self, text: bytes) -> None:
        self.delimiter, point = _dialect(text)
        self._data, data = text, np.frombuffer(text or b"\n", np.uint8)
        self.values, self.kinds, starts, self.spans = split_cells(data, ord(self.delimiter or chr(BLANKS)), ord(point))
        self.first, self._bytes = starts.T
        for cell, start, end in self.spans[~_WORD_OPENING[data[self.spans[:, 1]]]].tolist():
            word = self.word(start, end)
            if word[:1].isalpha() and len(word) > 8:
                continue
            if (value := number(word, point)) is not None:
                self.values[cell], self.kinds[cell] = value, NUMBER
            elif word.casefold() in MISSING_WORDS or word == "None":
                self.kinds[cell] = MISSING
        self.comments, self.content, self.width, self.odd = sort_lines(data, self.kinds, starts, np.empty(0, int))
        if spared := [line for line in self.comments.tolist() if self._is_sample(line)]:
            self.comments, self.content, self.width, self.odd = sort_lines(data, self.kinds, starts, np.array(spared))

    def _is_sample(self, line: int) -> bool:
        """Of a line that opens like a comment: `#N/A` is a cell, and `#10` before numbers is a name."""
        own = self.kinds_of(line)
        named = len(own) > 3 and (own[1:] <= MISSING).all() and re.fullmatch(r"#\w+", self.cells(line)[0])
        return bool(own[0] != TEXT or named)

    def word(self, start: int, end: int) -> str:
        return self._data[start:end].decode(errors="replace").replace('""', '"').strip()

    def kinds_of(self, line: int) -> np.ndarray:
        return self.kinds[self.first[line] : self.first[line + 1]]

    def sizes(self, lines: np.ndarray) -> np.ndarray:
        return self.first[lines + 1] - self.first[lines]

    def text(self, line: int) -> str:
        return self._data[self._bytes[line] : self._bytes[line + 1]].decode()

    def cells(self, line: int) -> list[str]:
        return list(_split(self.text(line), self.delimiter))


def _header(lines: _Lines, start: int) -> tuple[int, list[str]] | None:
    """The last line above the numbers that names at least half of the columns, unless it gives their units."""
    found, width = None, lines.width
    content, comments = (own[: own.searchsorted(start)][-40:].tolist() for own in (lines.content, lines.comments))
    for line in sorted(content + comments, reverse=True)[:40]:
        cells, is_comment = lines.cells(line), line in comments
        if is_comment and not all(cell.startswith("#") for cell in cells if cell):
            cells = list(_split(lines.text(line).lstrip("#% "), lines.delimiter))
        if lines.delimiter is None and len(cells) > width:
            cells = re.split(r"\s{2,}", lines.text(line).strip())
        named = sum(map(bool, cells))
        loose = lines.delimiter is None or is_comment
        if (lines.kinds_of(line) != TEXT).all() or (2 * named <= width and (width > 2 or cells[:1] != [""])):
            continue
        if loose and len(cells) not in (width, width - (not is_comment)):
            continue
        found = line, cells
        if not all(_UNIT.fullmatch(cell) for cell in cells):
            break
    return found


def _first_data_line(lines: _Lines) -> int:
    candidates, width = lines.content, lines.width
    for line in candidates[:5000]:
        kinds = lines.kinds_of(line)
        numbers, texts = np.count_nonzero(kinds <= MISSING), np.count_nonzero(kinds == TEXT)
        starts_with_number = kinds[0] <= MISSING and numbers >= texts
        if (
            starts_with_number
            or (2 * numbers > width and len(kinds) >= width - 1)
            or (numbers and kinds[0] == EMPTY and not texts)
        ):
            return int(line)
    if len(candidates) > 1 and (last := lines.kinds_of(candidates[-1])).tolist().count(NUMBER):
        wrong = lines.cells(candidates[-1])[int(np.argmax(last[1:] == TEXT)) + 1 :][:1]
        raise ReadError(
            f"line {candidates[-1] + 1} has text such as {wrong} where numbers belong. Is it a time series?"
        )
    raise ReadError("it has no lines of numbers. It may be empty or cut off; export it again.")


def _ends_open(lines: _Lines, rows: np.ndarray) -> bool:
    """Whether the full lines all end in a separator, which a shorter line may then lack."""
    full = rows[lines.sizes(rows) == lines.width]
    return bool((lines.kinds[lines.first[full + 1] - 1] == EMPTY).all())


def _body(lines: _Lines, start: int, header_line: int | None) -> np.ndarray:
    """The lines that are samples, from about `start` on. One that has another width is refused."""
    content, width = lines.content, lines.width
    first, end = int(content.searchsorted(start)), len(content)
    # Lines of empty or numeric cells between the header and the first full line are samples too.
    while first and (header_line is None or content[first - 1] > header_line):
        if (lines.kinds_of(content[first - 1]) == TEXT).any():
            break
        first -= 1
    if header_line is not None and end - first > 1 and lines.kinds_of(content[first])[0] == MISSING:
        first += set(lines.cells(content[first])) <= {"-", "--"}  # units, where there are none
    while end - first > 1 and (lines.kinds_of(content[end - 1]) == EMPTY).all():
        end -= 1
    rows = content[first:end]
    for line in lines.odd[lines.odd.searchsorted(rows[0]) : lines.odd.searchsorted(rows[-1], "right")].tolist():
        kinds = lines.kinds_of(line)
        if (kinds == EMPTY).all() and len(kinds) < width - 1:
            rows = rows[rows != line]
        elif (
            (kinds[width:] != EMPTY).any()
            or len(kinds) < width - 1
            or (len(kinds) < width and not _ends_open(lines, rows))
        ):
            raise ReadError(
                f"line {line + 1} has {len(kinds)} cells, where the others have {width}. "
                "The file may be cut off; complete or remove that line."
            )
    return rows


def _rectangle(lines: _Lines, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values and kinds of these lines, filled up with empty cells."""
    cells, width = slice(lines.first[rows[0]], lines.first[rows[-1] + 1]), lines.width
    if cells.stop - cells.start == len(rows) * width and not (len(lines.odd) and lines.odd[-1] >= rows[0]):
        return lines.values[cells].reshape(-1, width), lines.kinds[cells].reshape(-1, width)
    cell, beyond = lines.first[rows, None] + np.arange(width), np.arange(width) >= lines.sizes(rows)[:, None]
    return (
        np.where(beyond, np.nan, lines.values.take(cell, mode="clip")),
        np.where(beyond, EMPTY, lines.kinds.take(cell, mode="clip")),
    )


def _words(lines: _Lines, rows: np.ndarray, kinds: np.ndarray) -> dict[tuple[int, int], str]:
    if not len(lines.spans) or lines.spans[-1, 0] < lines.first[rows[0]]:
        return {}
    at = np.argwhere(kinds == TEXT)
    spans = lines.spans[lines.spans[:, 0].searchsorted(lines.first[rows[at[:, 0]]] + at[:, 1]), 1:]
    return {(row, column): lines.word(start, end) for row, column, start, end in np.hstack([at, spans]).tolist()}


def _fitted(line: int, names: list[str], values: np.ndarray, kinds: np.ndarray) -> list[str]:
    """A header's names, one for each column."""
    width = values.shape[1]
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) == width - 1:  # a trailing separator, or R's way of writing row names
        if (kinds[:, -1] == EMPTY).all():
            names = [*names, ""]
        elif (kinds[:, 0] == TEXT).all() or (np.diff(values[:, 0]) > 0).all():
            names = ["", *names]
    if len(names) != width:
        raise ReadError(f"line {line + 1} has {len(names)} names for {width} columns. Give each column one.")
    return names


def read_grid(text: bytes) -> TextGrid:
    """From UTF-8."""
    lines = _Lines(text)
    start = _first_data_line(lines)
    header = _header(lines, start)
    rows = _body(lines, start, header[0] if header else None)
    values, kinds = _rectangle(lines, rows)
    words = _words(lines, rows, kinds)
    if header is None:
        return TextGrid(values, kinds, words, rows, None, False, lines.cells(rows[0]))
    return TextGrid(values, kinds, words, rows, _fitted(*header, values, kinds), header[0] in lines.comments, [])


def read_numbers(path: Path) -> tuple[np.ndarray, list[str] | None]:
    """Read a table that holds only numbers. Return its values, and its header if it has one."""
    grid = read_grid(read_utf8(path))
    for (row, _), word in grid.words.items():
        raise ReadError(f"line {grid.lines[row] + 1} holds {word[:40]!r} where a number belongs. Correct it.")
    return grid.values, grid.header
