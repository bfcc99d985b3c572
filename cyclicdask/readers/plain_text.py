"""The text of a file, and the spelling of numbers and missing values in it."""

import csv
import gzip
import io
import re
import unicodedata
from pathlib import Path

from cyclicdask.errors import ReadError

MOST_BYTES = 16 * 10**9
MISSING_WORDS = frozenset(
    {
        "",
        "n/a",
        "na",
        "nan",
        "-nan",
        "null",
        "#n/a",
        "<na>",
        "#nv",
        "#div/0!",
        "#num!",
        "#value!",
        "-",
        "--",
        ".",
        "–",
        "—",
    }
)
_NUMBER = {
    point: re.compile(
        rf"[-+]?(?:(?:[0-9]+|[0-9]{{1,3}}(?:[ '’\xa0\u202f][0-9]{{3}})+)(?:[{point}][0-9]*)?|[{point}][0-9]+"
        rf"|[0-9]{{1,3}}(?:[{other}][0-9]{{3}})+[{point}][0-9]+)(?:[eEdD][-+]?[0-9]+)?"
    )
    for point, other in (".,", ",.")
}


def read_utf8(path: Path, most_bytes: int = MOST_BYTES) -> bytes:
    """With `\\n` for line ends. A workbook gives its first sheet, tab-separated."""
    suffix, most_bytes, content = path.suffix.lower(), min(most_bytes, MOST_BYTES), b""
    if suffix == ".xlsx":
        return _sheet_text(path).encode()
    size = path.stat().st_size
    if size <= most_bytes and suffix == ".gz":
        with gzip.open(path) as unpacked:
            content = b"".join(iter(lambda: unpacked.read(2**24) if unpacked.tell() <= most_bytes else b"", b""))
    elif size <= most_bytes:
        with path.open("rb", buffering=0) as file:
            content = file.read(size + 1)  # in one call, as each lets another thread take the GIL
            content += b"" if len(content) == size else file.readall()
    if (size := max(len(content), size)) > most_bytes:
        raise ReadError(
            f"it holds {size / 1e9:.3g} GB of text or more, and the limit here is {most_bytes / 1e9:.3g} GB. "
            "Split it, or save it as .npy."
        )
    if not content.isascii():
        from bs4.dammit import UnicodeDammit

        text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup
        content = (text or "").encode()
    if 0 in content:
        raise ReadError("it is not text. Save it as CSV or TSV, or give it the extension of its format.")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _sheet_text(path: Path) -> str:
    import openpyxl

    text, book = io.StringIO(), openpyxl.load_workbook(path, read_only=True, data_only=True)
    try:
        book.worksheets[0].reset_dimensions()
        rows = list(book.worksheets[0].iter_rows(values_only=True))
    finally:
        book.close()
    width = max(map(len, rows), default=0)
    csv.writer(text, "excel-tab", lineterminator="\n").writerows([*row, *[None] * (width - len(row))] for row in rows)
    return text.getvalue()


def number(cell: str, point: str) -> float | None:
    """The value of a cell, or None if it is not a number. `1,234` is none where the decimal mark is a point."""
    cell = unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-")
    if cell.casefold().lstrip("+-") in ("inf", "infinity"):
        return float(cell)
    if not _NUMBER[point].fullmatch(cell):
        return None
    return float(re.sub(rf"[^-+0-9eE{point}]", "", re.sub("[dD]", "e", cell)).replace(",", "."))
