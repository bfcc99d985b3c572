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
    filled = [cell for cell in lines.tabbed[at].lstrip().split("\t", 20)[:20] if cell.strip()]
    words = sum(is_word(cell, lines.point) for cell in filled)
    return len(filled) - words, words


def _holds_samples(lines: Lines, at: int) -> bool:
    """Tell whether a line is a row of the table, as opposed to a title or a header."""
    numbers, words = _count_cells(lines, at)
    first = lines.tabbed[at].partition("\t")[0]
    if numbers and numbers >= words and not is_word(first, lines.point) and (first.strip() or not words):
        return True
    return 2 * numbers > min(lines.width, 20) and lines.sizes[at] >= lines.width - 1


def _opens_preamble(lines: Lines, position: int) -> bool:
    """Tell whether a line that looks like samples is a setting, such as a lone rate, with a header still to come."""
    at, *following = lines.content[position : position + _MOST_LINES]
    if 2 * _count_cells(lines, at)[0] > min(lines.width, 20):
        return False
    for below in following:
        numbers, words = _count_cells(lines, below)
        if 2 * words > min(lines.width, 20) and not numbers:
            return True
        if 2 * numbers > min(lines.width, 20):
            break
    return False


def find_first_row(lines: Lines) -> int:
    """Return the position, in `lines.content`, of the first line of samples."""
    for position, at in enumerate(lines.content[:5000]):
        if _holds_samples(lines, at) and not _opens_preamble(lines, position):
            return position
    if len(lines.content) > 1 and _count_cells(lines, lines.content[-1])[0]:
        last = lines.content[-1]
        wrong = [cell for cell in lines.cells(last)[1:] if is_word(cell, lines.point)][:1]
        raise ReadError(f"line {last + 1} has text such as {wrong} where numbers belong. Is it a time series?")
    raise ReadError("it has no lines of numbers. It may be empty or cut off; export it again.")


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
    filled = [cell for cell in cells if cell][:20]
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
