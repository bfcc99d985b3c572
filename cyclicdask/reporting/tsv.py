"""Tidy tables: a file for each variable, with a row for each value."""

import itertools
import math
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from cyclicdask.core.table import ScanTable
from cyclicdask.reporting.files import plain_names, whole, written

MISSING = "n/a"
BLOCK_VALUES = 2**21
_NEEDS_QUOTES = re.compile('[\t\r\n"]')


def cell(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not isinstance(value, str):
        return MISSING if value is None or value != value else str(value)
    text = f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


def line(values: Iterable[object]) -> str:
    return "\t".join(map(cell, values)) + "\n"


def cells(values: np.ndarray) -> list[str]:
    """Numbers keep every digit. A complex one fills two columns."""
    if values.dtype.kind == "c":
        imaginary = np.where(np.isnan(values), np.nan, values.imag)
        return list(map("{}\t{}".format, cells(values.real), cells(imaginary)))
    if values.dtype.kind != "f":
        return list(map(cell, values.ravel().tolist()))
    texts = list(map(repr, values.ravel().tolist()))
    for place in np.flatnonzero(np.isnan(values)).tolist():
        texts[place] = MISSING
    return texts


def by_first_axis(variable: xr.DataArray) -> Iterator[np.ndarray]:
    """Its slices in order, with few in memory at a time."""
    step = max(1, BLOCK_VALUES // max(1, math.prod(variable.shape[1:])))
    for first in range(0, len(variable), step):
        yield from variable.variable[first : first + step].values


def _keys(variable: xr.DataArray, dim: Any) -> tuple[Sequence[Any], list[str]]:
    """The columns that identify a place along a dimension, and each place's cells."""
    names = [dim, *(name for name in ("subject", "session") if dim == "scan" and name in variable.coords)]
    return names, ["\t".join(row) + "\t" for row in zip(*(cells(variable[name].values) for name in names), strict=True)]


def _lines(variable: xr.DataArray) -> Iterator[str]:
    variable = variable.transpose("scan", ..., missing_dims="ignore")
    keys = [_keys(variable, dim) for dim in variable.dims]
    values = [f"{variable.name}_{part}" for part in ("real", "imag")] if variable.dtype.kind == "c" else [variable.name]
    yield line([*(name for names, _ in keys for name in names), *values])
    if not keys:
        yield cells(variable.values)[0] + "\n"
    elif variable.size:
        inner = list(map("".join, itertools.product(*(places for _, places in keys[1:]))))
        for start, part in zip(keys[0][1], by_first_axis(variable), strict=True):
            yield start + f"\n{start}".join(map(operator.add, inner, cells(np.asarray(part)))) + "\n"


def write_step(result: xr.Dataset, folder: Path) -> Iterator[Path]:
    """Coordinates that are not scan columns, such as each scan's `seconds`, get a table too."""
    others = [name for name, own in result.coords.items() if name not in result.dims and own.dims != ("scan",)]
    files = plain_names([*result.data_vars, *others], r"\W")
    for name, file in files.items():
        path = folder / f"{file}.tsv"
        with whole(path) as draft, draft.open("w", encoding="utf-8", newline="") as table:
            table.writelines(_lines(result[name]))
        yield path


def write_scans(scans: ScanTable, path: Path) -> Path:
    rows = zip(scans.labels, *scans.columns.values(), strict=True)
    return written(path, "".join(map(line, [["scan", *scans.columns], *rows])))
