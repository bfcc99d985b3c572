"""Values as the cells of a tab-separated file."""

import re
from collections.abc import Iterable

import numpy as np
from pydantic_core import to_json

from cyclicdask.store.arrays import MISSING_TEXT

_NEEDS_QUOTES = re.compile('[\t\r\n"]')


def cell(value: object) -> str:
    """Format one value. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not isinstance(value, str):
        return MISSING_TEXT if value is None or value != value else str(value)
    text = f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


def line(values: Iterable[object]) -> str:
    """Format one row."""
    return "\t".join(map(cell, values)) + "\n"


def _as_json(numbers: np.ndarray) -> str:
    """Format numbers with the shortest digits that read back exactly. `repr` takes several times as long."""
    text = to_json(numbers.tolist(), inf_nan_mode="constants").decode()
    return text if np.isfinite(numbers).all() else text.replace("NaN", MISSING_TEXT).replace("Infinity", "inf")


def cells(values: np.ndarray) -> list[str]:
    """Format an array in row-major order. Numbers keep every digit, and a complex one fills two columns."""
    if values.dtype.kind == "c":
        imaginary = np.where(np.isnan(values), np.nan, values.imag)
        return list(map("{}\t{}".format, cells(values.real), cells(imaginary)))
    if values.dtype.kind in "fi" and values.size:
        return _as_json(values.ravel())[1:-1].split(",")
    return list(map(cell, values.ravel().tolist()))


def rows(matrix: np.ndarray) -> list[str]:
    """Format each row of a real matrix, with tabs between its cells."""
    return _as_json(matrix)[2:-2].replace(",", "\t").split("]\t[")
