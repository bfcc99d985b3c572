"""Reading a file's text, and telling numbers and missing values from words."""

import csv
import gzip
import io
import re
import unicodedata
from pathlib import Path

from cyclicdask.errors import ReadError

MOST_BYTES = 16 * 10**9
_SPREADSHEET_ERRORS = {"#n/a", "#nv", "#div/0!", "#num!", "#value!", "#ref!", "#name?", "#null!"}
_DASHES = {"-", "--", "\N{EN DASH}", "\N{EM DASH}"}
MISSING_WORDS = frozenset({"", ".", "n/a", "na", "nan", "-nan", "null", "<na>"} | _SPREADSHEET_ERRORS | _DASHES)
"""The spellings of a missing value, in lower case."""

_GROUPED = {
    point: re.compile(rf"[-+]?[0-9]{{1,3}}(([ '’][0-9]{{3}})+([{point}][0-9]*)?|([{other}][0-9]{{3}})+[{point}][0-9]+)")
    for point, other in (".,", ",.")
}
"""For each decimal mark, the numbers whose thousands are marked, such as `1 234` and `1,234.5`."""


def read_utf8(path: Path, most_bytes: int = MOST_BYTES) -> bytes:
    """Read a file's text as UTF-8, with `\\n` for line ends. A workbook gives its first sheet, separated by tabs."""
    if path.suffix.lower() == ".xlsx":
        return _sheet_text(path).encode()
    content = _read_bytes(path, min(most_bytes, MOST_BYTES))
    if not content.isascii():
        from bs4.dammit import UnicodeDammit

        text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup
        content = (text or "").encode()
    if b"\0" in content:
        raise ReadError("it is not text. Save it as CSV or TSV, or give it the extension of its format.")
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content


def _read_bytes(path: Path, most_bytes: int) -> bytes:
    """Read a file, which may be gzipped. Refuse it as soon as it is known to be too large."""

    def check(size: int) -> None:
        if size > most_bytes:
            raise ReadError(
                f"it holds {size / 1e9:.3g} GB of text or more, and the limit here is {most_bytes / 1e9:.3g} GB. "
                "Split it, or save it as .npy."
            )

    check(path.stat().st_size)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    pieces = []
    with gzip.open(path) as unpacked:
        for piece in iter(lambda: unpacked.read(2**24), b""):
            check(unpacked.tell())
            pieces.append(piece)
    return b"".join(pieces)


def _sheet_text(path: Path) -> str:
    """Write the first sheet of a workbook as text that is separated by tabs."""
    import openpyxl

    book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    try:
        book.worksheets[0].reset_dimensions()
        rows = list(book.worksheets[0].iter_rows(values_only=True))
    finally:
        book.close()
    width = max(map(len, rows), default=0)
    text = io.StringIO()
    csv.writer(text, "excel-tab", lineterminator="\n").writerows([*row, *[None] * (width - len(row))] for row in rows)
    return text.getvalue()


def number(cell: str, point: str) -> float | None:
    """Return the number in a cell whose decimal mark is `point`, or None if the cell holds none.

    `1,234` is not a number where the mark is a point, as its comma could be a decimal mark too.
    """
    cell = unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-").lower()
    other = "," if point == "." else "."
    if _GROUPED[point].fullmatch(cell):
        cell = re.sub(f"[ '’{other}]", "", cell)
    if other in cell or "_" in cell or "nan" in cell:
        return None
    try:
        return float(cell.replace(",", ".").replace("d", "e"))  # Fortran writes 1D+03
    except ValueError:
        return None


def is_word(cell: str, point: str) -> bool:
    """Tell whether a cell holds something other than a number or a missing value."""
    cell = cell.strip()
    return number(cell, point) is None and cell.casefold() not in MISSING_WORDS and cell != "None"
