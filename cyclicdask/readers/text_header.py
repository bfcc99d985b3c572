"""Finding where a table's numbers start, and reading its header among the titles and remarks above them."""

import re
from collections import Counter
from dataclasses import dataclass, field

from cyclicdask.errors import ReadError
from cyclicdask.readers.plain_text import is_word, number
from cyclicdask.readers.text_lines import Lines, split_cells, with_tabs
from cyclicdask.readers.units import UNIT

_DESCRIPTION = re.compile(rf"\[.*\]|\(.*\)|units?|-+|([0-9][-+0-9.,e]* ?)?({UNIT})", re.IGNORECASE)
"""A cell that describes its column instead of naming it, such as `mV`, `[deg/s]` or `1000 Hz`."""
_HERTZ = re.compile(r"([0-9][0-9.,]*) ?hz", re.IGNORECASE)
_STATED_RATE = re.compile(r"\W*sampl(?:e|ing)[ _]?(?:rate|frequency)\W*([0-9]+(?:\.[0-9]+)?) ?hz\W*", re.IGNORECASE)
_MISSPELT_NUMBER = re.compile(r"\W*[0-9]+[.,][0-9]+\W*")
"""A number with marks around it, such as `(1.5)`. It is an error in a row of samples, and never a name."""
NO_NUMBERS = "it has no lines of numbers. It may be cut off; export it again. Of a workbook, the first sheet is read."
_FIRST_CELLS = 20
"""How many of a line's cells are looked at to tell what kind of line it is."""


@dataclass(slots=True)
class Header:
    """What the lines above a table's numbers say. `units` and `rates` go by column, and `rate` is for all columns."""

    names: list[str] = field(default_factory=list)
    line: int = -1
    is_comment: bool = False
    units: dict[int, str] = field(default_factory=dict)
    rates: dict[int, float] = field(default_factory=dict)
    rate: float | None = None


def _count_cells(lines: Lines, at: int) -> tuple[int, int]:
    """Count the numbers and the words among a line's first cells. A missing value counts as a number."""
    filled = [cell for cell in lines.tabbed[at].lstrip().split("\t", _FIRST_CELLS)[:_FIRST_CELLS] if cell.strip()]
    words = sum(is_word(cell, lines.point) and not _MISSPELT_NUMBER.fullmatch(cell) for cell in filled)
    return len(filled) - words, words


def _word_columns(lines: Lines, at: int) -> set[int]:
    """Find the columns in which a line has a word."""
    return {column for column, cell in enumerate(lines.cells(at)) if cell and is_word(cell, lines.point)}


def _is_row(lines: Lines, at: int, text_columns: set[int]) -> bool:
    """Tell whether a line with few numbers is a faulty or an empty row, and not a title or a header."""
    first = lines.cells(at)[0]
    numbers, words = _count_cells(lines, at)
    if number(first, lines.point) is not None and numbers >= words:
        return True
    return not (first[:1].isalpha() and words) and _word_columns(lines, at) <= text_columns


def _first_row(lines: Lines) -> int:
    """Return the first line of samples.

    That is the first with most of a row's numbers, or the first of the faulty or empty rows just above that one.
    """
    content = lines.content
    if not content:
        raise ReadError("it is empty. Export it again.")
    usual = max(_count_cells(lines, at)[0] for at in (content[len(content) // 2], content[-1]))
    wide = (position for position, at in enumerate(content) if lines.sizes[at] >= lines.width - 1)
    position = next((position for position in wide if 2 * _count_cells(lines, content[position])[0] > usual), None)
    if position is None:
        raise ReadError(NO_NUMBERS)
    text_columns = _word_columns(lines, content[position])
    while position and _is_row(lines, content[position - 1], text_columns):
        position -= 1
    return content[position]


def _names_in(lines: Lines, at: int, filled_width: int) -> list[str]:
    """Return a line's cells if they could be the header, which names over half of the columns."""
    cells = lines.cells(at)
    is_comment = lines.is_comment(at)
    if is_comment and not all(cell.startswith("#") for cell in cells if cell):
        cells = split_cells(with_tabs(lines.written[at].lstrip("#% "), lines.delimiter))
    if lines.delimiter == " " and len(cells) > lines.width:  # names that hold spaces, with wider gaps between them
        cells = re.split(r"\s{2,}", lines.written[at].strip())
    if is_comment:
        fits = len(cells) == lines.width
    else:
        fits = lines.delimiter != " " or len(cells) in (lines.width, lines.width - 1)
    has_index_and_one_name = lines.width == 2 and not cells[0]
    return cells if fits and (2 * sum(map(bool, cells)) > filled_width or has_index_and_one_name) else []


def _describes_columns(cells: list[str]) -> bool:
    """Tell whether most of a line's cells are units or rates."""
    filled = [cell for cell in cells if cell][:_FIRST_CELLS]
    return 2 * sum(bool(_DESCRIPTION.fullmatch(cell)) for cell in filled) > len(filled)


def _with_groups(names: list[str], above: list[list[str]]) -> list[str]:
    """Put its group's title before each repeated name, if a line above the header has a title for each group."""
    counts = Counter(filter(None, names))
    for titles in above:
        if "" not in titles[: max((i for i, title in enumerate(titles) if title), default=0)]:
            continue  # titles that span several columns leave gaps
        title = ""
        full_names = []
        for name, own in zip(names, titles + [""] * len(names), strict=False):
            title = own or title
            full_names.append(f"{title} {name}".strip() if counts[name] > 1 else name)
        if len(set(filter(None, full_names))) == counts.total():
            return full_names
    return names


def find_header(lines: Lines) -> tuple[Header, int]:
    """Read the header, and give the line on which the samples start.

    The header is the nearest line above the samples that names the columns. Lines of units or rates may come between.
    """
    start = _first_row(lines)
    filled_width = max(lines.tabbed[at].rstrip().count("\t") + 1 for at in (start, lines.content[-1]))
    above = [at for at in range(start) if not lines.is_empty(at)]
    header = Header()
    for at in reversed(above[-40:]):
        names = _names_in(lines, at, min(filled_width, lines.width))
        if names and (lines.is_comment(at) or any(is_word(name, lines.point) for name in names)):
            titles = [lines.cells(higher) for higher in above if higher < at]
            header = Header(_with_groups(names, titles), at, lines.is_comment(at))
            if not _describes_columns(names):
                break
    for at in above:
        if stated := _STATED_RATE.fullmatch(lines.written[at]):
            header.rate = float(stated[1]) or None
        cells = lines.cells(at) if at > header.line >= 0 and not lines.is_comment(at) else []
        for column, cell in enumerate(cells):
            hertz = _HERTZ.fullmatch(cell)
            if hertz and (rate := number(hertz[1], lines.point)):
                header.rates[column] = rate
            elif _describes_columns(cells) and cell.strip("-[]()") and not cell[0].isdigit():
                header.units.setdefault(column, cell.strip("[]()"))
    has_dashes_for_units = header.names and set("".join(lines.cells(start))) == {"-"}
    return header, start + bool(has_dashes_for_units)
