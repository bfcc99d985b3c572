"""The dimensions, coordinates and attributes that a step's results get, in a job and in a direct call alike."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cyclicdask.model.axes import TYPES, Axes
from cyclicdask.model.output import Output
from cyclicdask.model.table import ScanTable, column_array


class LabelledArray(NamedTuple):
    """A variable or a coordinate in the tuple form that xarray accepts. Text has the dtype `object`.

    With these, a run writes its results without waiting for xarray and pandas to be imported.
    """

    dims: tuple[str, ...]
    values: np.ndarray
    attrs: Mapping[str, Any] = {}


def attributes(output: Output) -> dict[str, Any]:
    """Return the parts of an output's declaration that readers and later steps need, as attributes."""
    notes = {
        "long_name": output.description,
        "units": output.units,
        "fitted": output.fitted and "on all the scans",
        "with_duration": output.duration != "other" and output.duration,
        "needs_p": output.needs_p and "a finding only where p is 0.05 or less",
    }
    return {name: note for name, note in notes.items() if note}


def scan_coordinates(table: ScanTable) -> dict[str, LabelledArray]:
    """Return the scans' labels and columns as coordinates along `scan`."""
    columns = {"scan_scan" if name == "scan" else name: cells for name, cells in table.columns.items()}
    columns = {"scan": table.labels, **columns}
    return {name: LabelledArray(("scan",), column_array(cells)) for name, cells in columns.items()}


def merge_coordinates(
    own: Mapping[str, LabelledArray], variables: Iterable[str], others: Mapping[str, LabelledArray]
) -> dict[str, LabelledArray]:
    """Add `others` to the coordinates. One whose name is taken gets its dimension as a prefix."""
    merged = dict(own)
    taken = {*own, *variables}
    for name, coordinate in others.items():
        while name in taken and coordinate.dims != (name,):
            name = f"{coordinate.dims[-1]}_{name}"
        merged[name] = coordinate
        taken.add(name)
    return merged


def label_axes(
    axes: Axes, leading: Mapping[str, LabelledArray], others: Iterable[Mapping[str, LabelledArray]]
) -> tuple[dict[str, LabelledArray], dict[str, LabelledArray]]:
    """Return the variables and the coordinates of the results on `axes`.

    The variables have their shapes and types, but only placeholders for values. `leading` has the dimensions that come
    before each output's own, such as `scan`, a sweep and `segment`. `others` are groups of further coordinates, of
    which those along a dimension that the results lack are dropped.
    """
    sizes = [len(coordinate.values) for coordinate in leading.values()]
    variables = {}
    for name, output in axes.outputs.items():
        placeholder: np.ndarray = np.broadcast_to(np.zeros((), TYPES[output.kind]), (*sizes, *axes.shape(name)))
        variables[name] = LabelledArray((*leading, *output.dims), placeholder, attributes(output))
    coordinates = dict(leading)
    for dim, (labels, attrs) in axes.coordinates().items():
        coordinates[dim] = LabelledArray((dim,), labels, attrs)
    dims = set(coordinates)
    for group in others:
        fitting = {name: coordinate for name, coordinate in group.items() if dims.issuperset(coordinate.dims)}
        coordinates = merge_coordinates(coordinates, variables, fitting)
    return variables, coordinates
