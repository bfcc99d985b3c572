"""Tidy tables: a file for each variable, with a row for each value."""

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from cyclicdask.model.table import ScanTable
from cyclicdask.reporting.cells import cells, line
from cyclicdask.reporting.files import plain_names, whole, written
from cyclicdask.store.published import PublishedArray, PublishedStep


class _Key(NamedTuple):
    """The columns that identify a place along a dimension, and each place's cells."""

    columns: list[str]
    places: list[str]


def _key(step: PublishedStep, dim: str) -> _Key:
    columns = [dim, *(name for name in ("subject", "session") if dim == "scan" and name in step.coordinates)]
    rows = zip(*(cells(step.coordinates[name].read()) for name in columns), strict=True)
    return _Key(columns, ["\t".join(row) + "\t" for row in rows])


def _lines(name: str, array: PublishedArray, keys: Mapping[str, _Key]) -> Iterator[str]:
    """Scans come first, though a cohort step stores its sweeps before them."""
    axes = sorted(range(len(array.dims)), key=lambda axis: array.dims[axis] != "scan")
    own = [keys[array.dims[axis]] for axis in axes]
    values = [f"{name}_real", f"{name}_imag"] if array.dtype.kind == "c" else [name]
    yield line([*(column for key in own for column in key.columns), *values])
    if len(own) < 2:
        places = own[0].places if own else [""]
        yield from map("{}{}\n".format, places, cells(array.read()))
    elif size := math.prod(len(key.places) for key in own[1:]):
        pieces = ["\n"] * (4 * size)  # of each line: the first axis's key, the others', the value and the end
        pieces[1::4] = map("".join, itertools.product(*(key.places for key in own[1:])))
        parts = array.parts() if axes[0] == 0 else [array.read().transpose(axes)]
        for start, part in zip(own[0].places, itertools.chain.from_iterable(parts), strict=True):
            pieces[0::4], pieces[2::4] = [start] * size, cells(part)
            yield "".join(pieces)


def write_step(step: PublishedStep, folder: Path) -> Iterator[Path]:
    """Coordinates that are not scan columns, such as each segment's `start`, get a table too."""
    keys = {name: _key(step, name) for name, own in step.coordinates.items() if own.dims == (name,)}
    others = [name for name, own in step.coordinates.items() if name not in keys and own.dims != ("scan",)]
    for name, file in plain_names([*step.variables, *others], r"\W").items():
        path = folder / f"{file}.tsv"
        with whole(path) as draft, draft.open("w", encoding="utf-8", newline="") as table:
            table.writelines(_lines(name, step.arrays[name], keys))
        yield path


def write_scans(scans: ScanTable, path: Path) -> Path:
    rows = zip(scans.labels, *scans.columns.values(), strict=True)
    return written(path, "".join(map(line, [["scan", *scans.columns], *rows])))
