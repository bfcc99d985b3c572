"""Splitting delimited text into lines and cells, whatever its delimiter and its decimal mark."""

import csv
import re
from collections import Counter

from cyclicdask.readers.plain_text import is_word

_SAMPLE = 600
"""How many characters, from the middle of the text and from its end, are looked at to find the dialect."""


def _is_mostly_digits(line: str) -> bool:
    """Tell whether a line opens as a row of numbers does."""
    start = line[:60].replace(" ", "")
    return not line.startswith(("#", "%")) and 3 * sum(map(start.count, "0123456789")) > len(start)


def _find_delimiter(sample: str) -> str:
    """Return the character that separates cells. A space stands for any run of blanks."""
    unquoted = re.sub(r'"[^"\n]*"', "0", sample)
    for mark in "\t;|":
        if mark in unquoted:
            return mark
    spaced_decimal_commas = re.search(r"(?<![^\s])[-+]?[0-9]+,[0-9][-+eE0-9]* +[-+]?[0-9]", unquoted)
    return "," if "," in unquoted and not spaced_decimal_commas else " "


def _find_decimal_mark(sample: str, delimiter: str) -> str:
    """Return a comma if the numbers in the sample have decimal commas, and else a point."""
    if "," not in sample:
        return "."
    cells = re.findall(r'"([^"\n]*)"', sample) if delimiter == "," else re.split(r'[\s;|"]+', sample)
    with_comma = [cell for cell in cells if re.fullmatch(r"[-+−]?[0-9.]*,[0-9.,]*[0-9]([eE][-+]?[0-9]+)?", cell)]
    if not with_comma or any("." in cell.rpartition(",")[2] for cell in with_comma):
        return "."
    # Where only some numbers have a comma, and each of those reads like 1,234, the commas mark thousands.
    like_thousands = all(re.fullmatch(r"-?[1-9][0-9]{0,2}(,[0-9]{3})+", cell) for cell in with_comma)
    only_some = len(with_comma) < len(cells) - 2 * len(sample.splitlines())
    return "." if like_thousands and only_some and delimiter != ";" else ","


def with_tabs(line: str, delimiter: str) -> str:
    """Rewrite a line so that tabs, and nothing else, separate its cells, and no cell is quoted."""
    if '"' in line:
        line = line.strip().replace("\t", " ") if delimiter == " " else line
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        return "\t".join(cell.replace("\t", " ") for cell in cells)
    if delimiter == " ":
        return "\t".join(line.split())
    return line if delimiter == "\t" else line.replace("\t", " ").replace(delimiter, "\t")


def split_cells(line: str) -> list[str]:
    """Return the cells of a line that is separated by tabs, without their padding."""
    return [cell.strip() for cell in line.split("\t")]


def _split_lines(text: str) -> list[str]:
    """Split text into lines. A line that a quoted cell breaks is joined again, and blank lines keep the count."""
    lines = text.split("\n")
    if '"' not in text:
        return lines
    for at, line in enumerate(lines):
        if line.count('"') % 2 and re.search(r'(^|[\t,;|]) *"[^"]*$', line):
            end = next((below for below in range(at + 1, min(at + 10, len(lines))) if '"' in lines[below]), at)
            lines[at : end + 1] = [" ".join(lines[at : end + 1])] + [""] * (end - at)
    return lines


class Lines:
    """The lines of a delimited text, as they are `written` and with tabs between their cells (`tabbed`).

    `content` has the numbers, from 0, of the lines that are neither blank nor comments. `sizes` counts each line's
    cells, and `width` is the commonest count. `point` is the decimal mark.
    """

    def __init__(self, text: str) -> None:
        middle = text.find("\n", len(text) // 2) + 1
        sampled = f"{text[middle : middle + _SAMPLE]}\n{text[-_SAMPLE:]}".split("\n")
        sample = "\n".join([line for line in sampled if _is_mostly_digits(line)] or sampled)
        self.delimiter = _find_delimiter(sample)
        self.point = _find_decimal_mark(sample, self.delimiter)
        self.written = _split_lines(text)
        self.tabbed = [with_tabs(line, self.delimiter) for line in self.written]
        self.sizes = [line.count("\t") + 1 for line in self.tabbed]
        comments = {at for at, line in enumerate(self.written) if line[:1] in "#%" and self.is_comment(at)}
        self.content = [at for at, line in enumerate(self.tabbed) if line.strip(" ") and at not in comments]
        counts = Counter([self.sizes[at] for at in self.content])
        self.width = max(counts, key=lambda size: (counts[size], size), default=0)

    def cells(self, at: int) -> list[str]:
        """Return the cells of a line."""
        return split_cells(self.tabbed[at])

    def is_empty(self, at: int) -> bool:
        """Tell whether a line has nothing but separators."""
        return not self.tabbed[at].strip()

    def is_comment(self, at: int) -> bool:
        """Tell whether a line is a comment. `#N/A` opens none, and nor does a name such as `#10` before numbers."""
        if not self.written[at].startswith(("#", "%")):
            return False
        first, *rest = self.cells(at)
        is_name = re.fullmatch(r"#\w+", first) and len(rest) > 2
        if is_name and all(cell and not is_word(cell, self.point) for cell in rest):
            return False
        return is_word(first, self.point)
