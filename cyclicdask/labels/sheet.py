"""The labelled form of one step's results: which variables and coordinates, on which dimensions."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cyclicdask.model.axes import Axes
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.table import ScanTable, column_array


class Variable(NamedTuple):
    dims: tuple[str, ...]
    values: np.ndarray
    attrs: Mapping[str, Any] = {}


def attributes(output: Output) -> dict[str, Any]:
    """What a labelled variable keeps of its declaration, for readers and for the steps that are called on it."""
    notes = {
        "long_name": output.description,
        "units": output.units,
        "fitted": output.fitted and "on all the scans",
        "with_duration": output.duration != "other" and output.duration,
        "needs_p": output.needs_p and "a finding only where p is 0.05 or less",
    }
    return {name: note for name, note in notes.items() if note}


def axis_coordinates(axes: Axes) -> dict[str, Variable]:
    return {dim: Variable((dim,), *labelled) for dim, labelled in axes.coordinates().items()}


def scan_coordinates(table: ScanTable) -> dict[str, Variable]:
    cells = {"scan_scan" if name == "scan" else name: column for name, column in table.columns.items()}
    return {name: Variable(("scan",), column_array(column)) for name, column in {"scan": table.labels, **cells}.items()}


def merge_coordinates(
    own: Mapping[str, Variable], variables: Iterable[str], others: Mapping[str, Variable]
) -> dict[str, Variable]:
    """Join a step's coordinates with others; one whose name is taken gets its dimension as a prefix."""
    merged, taken = dict(own), {*own, *variables}
    for name, coordinate in others.items():
        while name in taken and coordinate.dims != (name,):
            name = f"{coordinate.dims[-1]}_{name}"
        merged[name] = coordinate
        taken.add(name)
    return merged


def by_segment(outputs: Mapping[str, Output]) -> dict[str, Output]:
    """A cohort step's outputs when its rows were segments: `scan` becomes `scan, segment`."""
    return {
        name: replace(output, dims=("scan", "segment", *output.dims[1:])) if "scan" in output.dims else output
        for name, output in outputs.items()
    }


def fold_segments(result: Result, outputs: Mapping[str, Output], counts: list[int]) -> Result:
    """Reshape a cohort result to match `by_segment`, given how many rows each scan had."""
    values = dict(result.values)
    filled = np.arange(max(counts)) < np.array(counts)[:, None]
    for name in values:
        if "scan" in outputs[name].dims:
            rows = result[name]
            values[name] = np.zeros((*filled.shape, *rows.shape[1:]), rows.dtype)
            if rows.dtype.kind in "fc":
                values[name][:] = np.nan
            values[name][filled] = rows
    return replace(result, values=values)
