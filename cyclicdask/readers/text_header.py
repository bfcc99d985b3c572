"""Finding where a table's numbers start, and reading its header among the titles and remarks above them."""

import re
from collections import Counter
from dataclasses import dataclass

from cyclicdask.errors import ReadError
from cyclicdask.readers.plain_text import is_word, number
from cyclicdask.readers.text_lines import Lines, split_cells, with_tabs

_UNIT = (
    r"([mµμunkfpc]?(s|secs?|v|t|n|m|hz|g)|(micro|milli)?(volts?|seconds?)|deg|degrees?|°|rad|dps|a\.?u\.?|%"
    r"|n[.·* ]?mm?)(/(s|sec|c?m)(\^?2|²|/s)?)?"
)
_DESCRIPTION = re.compile(rf"\[.*\]|\(.*\)|units?|-+|([0-9][-+0-9.,e]* ?)?{_UNIT}", re.IGNORECASE)
"""A cell that describes its column instead of naming it, such as `mV`, `[deg/s]` or `1000 Hz`."""
_HERTZ = re.compile(r"([0-9][0-9.,]*) ?hz", re.IGNORECASE)
_STATED_RATE = re.compile(r"\W*sampl(?:e|ing)[ _]?(?:rate|frequency)\W*([0-9]+(?:\.[0-9]+)?) ?hz\W*", re.IGNORECASE)
_MISSPELT_NUMBER = re.compile(r"\W*[0-9]+[.,][0-9]+\W*")
"""A number with marks around it, such as `(1.5)`. It is an error in a row of samples, and never a name."""
_FIRST_CELLS = 20
"""How many of a line's cells are looked at to tell what kind of line it is."""
_MOST_LINES = 40
"""How far above the numbers a header may be."""


@dataclass(slots=True)
class Header:
    """What the lines above a table's numbers say about its columns.

    `line` is where the names are, counted from 0. `units` and `rates` (in Hz) go by column, for those that have one.
    """

    line: int
    names: list[str]
    is_comment: bool
    units: dict[int, str]
    rates: dict[int, float]


def _count_cells(lines: Lines, at: int) -> tuple[int, int]:
    """Count the numbers and the words among a line's first cells. A missing value counts as a number."""
    filled = [cell for cell in lines.tabbed[at].lstrip().split("\t", _FIRST_CELLS)[:_FIRST_CELLS] if cell.strip()]
    words = sum(is_word(cell, lines.point) and not _MISSPELT_NUMBER.fullmatch(cell) for cell in filled)
    return len(filled) - words, words


def _header_follows(lines: Lines, position: int, half: float) -> bool:
    """Tell whether a line of names comes after this position, before any line with over `half` numbers."""
    for at in lines.content[position : position + _MOST_LINES]:
        numbers, words = _count_cells(lines, at)
        if numbers > half:
            break
        if 2 * words > min(lines.width, _FIRST_CELLS) and not numbers:
            return True
    return False


def find_first_row(lines: Lines) -> int:
    """Return the position, in `lines.content`, of the first line of samples.

    That is a line that has most of a row's numbers, or one that opens with a number. But a line with only a few
    numbers is a setting, such as a lone rate, if a header follows it.
    """
    if not lines.content:
        raise ReadError("it is empty. Export it again.")
    last = lines.content[-1]
    last_numbers, last_words = _count_cells(lines, last)
    text_columns = last_words if last_numbers and lines.sizes[last] == lines.width else 0
    half = (min(lines.width, _FIRST_CELLS) - text_columns) / 2
    for position, at in enumerate(lines.content[:5000]):
        numbers, words = _count_cells(lines, at)
        if numbers > half and lines.sizes[at] >= lines.width - 1:
            return position
        first = lines.tabbed[at].partition("\t")[0]
        opens_with_number = not is_word(first, lines.point) if first.strip() else not words
        if opens_with_number and numbers >= max(words, 1) and not _header_follows(lines, position, half):
            return position
    raise ReadError("it has no lines of numbers. It may be cut off; export it again.")


def _names_in(lines: Lines, at: int, filled_width: int) -> list[str] | None:
    """Return a line's cells if they could be the header, which names over half of the columns."""
    cells = lines.cells(at)
    is_comment = lines.is_comment(at)
    if is_comment and not all(cell.startswith("#") for cell in cells if cell):
        cells = split_cells(with_tabs(lines.written[at].lstrip("#% "), lines.delimiter))
    if lines.delimiter == " " and len(cells) > lines.width:  # names that hold spaces, with wider gaps between them
        cells = re.split(r"\s{2,}", lines.written[at].strip())
    if is_comment and len(cells) != lines.width:
        return None
    if lines.delimiter == " " and len(cells) not in (lines.width, lines.width - 1):
        return None
    has_index_and_one_name = lines.width == 2 and not cells[0]
    if 2 * sum(map(bool, cells)) <= filled_width and not has_index_and_one_name:
        return None
    return cells if is_comment or any(is_word(cell, lines.point) for cell in cells) else None


def _describes_columns(cells: list[str]) -> bool:
    """Tell whether most of a line's cells are units or rates."""
    filled = [cell for cell in cells if cell][:_FIRST_CELLS]
    return 2 * sum(bool(_DESCRIPTION.fullmatch(cell)) for cell in filled) > len(filled)


def _with_groups(names: list[str], above: list[list[str]]) -> list[str]:
    """Put its group's title before each repeated name, if a line above the header has a title for each group."""
    counts = Counter(filter(None, names))
    if len(counts) == counts.total():
        return names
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


def find_header(lines: Lines, start: int) -> Header | None:
    """Read the header of the table whose samples begin on the line `start`.

    It is the nearest line above them that names the columns. Lines of units or rates may come between.
    """
    filled_width = max(lines.tabbed[at].rstrip().count("\t") + 1 for at in (start, lines.content[-1]))
    above = [at for at in range(start) if not lines.is_empty(at)][-_MOST_LINES:]
    header = None
    for at in reversed(above):
        names = _names_in(lines, at, min(filled_width, lines.width))
        if names:
            header = Header(at, names, lines.is_comment(at), {}, {})
            if not _describes_columns(names):
                break
    if header is None:
        return None
    header.names = _with_groups(header.names, [lines.cells(at) for at in above if at < header.line])
    for cells in [lines.cells(at) for at in above if at > header.line and not lines.is_comment(at)]:
        for column, cell in enumerate(cells):
            hertz = _HERTZ.fullmatch(cell)
            rate = number(hertz[1], lines.point) if hertz else None
            if rate:
                header.rates[column] = rate
            elif _describes_columns(cells) and cell.strip("-[]()") and not cell[0].isdigit():
                header.units.setdefault(column, cell.strip("[]()"))
    return header


def find_stated_rate(lines: Lines, start: int) -> float | None:
    """Return the rate that a remark above the samples gives, such as `%Sample Rate = 250 Hz`."""
    for line in lines.written[:start]:
        stated = _STATED_RATE.fullmatch(line)
        if stated:
            return float(stated[1]) or None
    return None
