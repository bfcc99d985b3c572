"""Reading a file's text, and telling numbers and missing values from words."""

import functools
import gzip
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


def read_text(path: Path, most_bytes: int = MOST_BYTES) -> str:
    """Read a file, which may be gzipped, with `\\n` for line ends. A workbook gives its first sheet, with tabs."""
    if path.suffix.lower() == ".xlsx":
        import pandas as pd

        sheet = pd.read_excel(path, header=None, dtype=object, keep_default_na=False, engine="openpyxl")
        return unicodedata.normalize("NFC", sheet.to_csv(sep="\t", header=False, index=False, lineterminator="\n"))
    content = _read_bytes(path, min(most_bytes, MOST_BYTES))
    if content.isascii():
        text = content.decode()
    else:
        from bs4.dammit import UnicodeDammit

        text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
        text = unicodedata.normalize("NFC", text)  # so that an accented letter has one spelling
    if "\0" in text:
        raise ReadError("it is not text. Save it as CSV or TSV, or give it the extension of its format.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _read_bytes(path: Path, most_bytes: int) -> bytes:
    """Read a file's bytes, and refuse it as soon as it is known to be too large."""
    size = path.stat().st_size
    pieces = []
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        while size <= most_bytes and (piece := stream.read(min(size + 1, 2**24))):
            pieces.append(piece)
            size = stream.tell()
    if size > most_bytes:
        raise ReadError(
            f"it holds {size / 1e9:.3g} GB of text or more, and the limit here is {most_bytes / 1e9:.3g} GB. "
            "Split it, or save it as .npy."
        )
    return b"".join(pieces)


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


@functools.lru_cache(maxsize=2**13)  # the first lines are looked at several times, and files share their names
@functools.lru_cache(maxsize=4096)  # The files of a cohort repeat their names.
def is_word(cell: str, point: str) -> bool:
    """Tell whether a cell holds something other than a number or a missing value."""
    cell = cell.strip()
    return number(cell, point) is None and cell.casefold() not in MISSING_WORDS and cell != "None"
