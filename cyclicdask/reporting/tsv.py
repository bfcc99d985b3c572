"""Tidy tables: a file for each variable, with a row for each value."""

import itertools
from collections.abc import Hashable, Iterator
from pathlib import Path

import xarray as xr

from cyclicdask.model.table import ScanTable
from cyclicdask.reporting.cells import cells, line
from cyclicdask.reporting.files import plain_names, whole, written
from cyclicdask.reporting.publication import along_first_axis


def _key_columns(result: xr.Dataset, dim: Hashable) -> list[Hashable]:
    """Name the columns that identify a place along a dimension."""
    others = ("subject", "session") if dim == "scan" else ()
    return [dim, *(name for name in others if name in result.coords)]


def _keys(result: xr.Dataset, dim: Hashable) -> list[str]:
    """Give the cells that identify each place along a dimension, each followed by a tab."""
    columns = [cells(result[name].values) for name in _key_columns(result, dim)]
    return ["\t".join(row) + "\t" for row in zip(*columns, strict=True)]


def _lines(result: xr.Dataset, name: str) -> Iterator[str]:
    """Write a variable's header and rows. Scans come first, though a cohort step stores its sweeps before them."""
    variable = result.variables[name].transpose("scan", ..., missing_dims="ignore")
    values = [f"{name}_real", f"{name}_imag"] if variable.dtype.kind == "c" else [name]
    yield line([*(column for dim in variable.dims for column in _key_columns(result, dim)), *values])
    keys = [_keys(result, dim) for dim in variable.dims]
    if variable.ndim < 2:
        yield from map("{}{}\n".format, keys[0] if keys else [""], cells(variable.values))
        return
    inner_keys = ["".join(places) for places in itertools.product(*keys[1:])]
    for outer, block in zip(keys[0], along_first_axis(variable), strict=True):
        yield "".join([f"{outer}{inner}{value}\n" for inner, value in zip(inner_keys, cells(block), strict=True)])


def write_step(result: xr.Dataset, folder: Path) -> Iterator[Path]:
    """Write a table for each variable, and for each coordinate, such as a segment's `start`, that is no scan column."""
    others = [name for name, coordinate in result.coords.items() if coordinate.dims not in ((name,), ("scan",))]
    for name, file in plain_names([*result.data_vars, *others], r"\W").items():
        path = folder / f"{file}.tsv"
        with whole(path) as draft, draft.open("w", encoding="utf-8", newline="") as table:
            table.writelines(_lines(result, name))
        yield path


def write_scans(scans: ScanTable, path: Path) -> Path:
    """Write the scan table."""
    rows = zip(scans.labels, *scans.columns.values(), strict=True)
    return written(path, "".join(map(line, [["scan", *scans.columns], *rows])))
