"""The variables, dimensions and coordinates that a step's results get, in a job and in a direct call alike.

These descriptions are plain tuples, so that a run can write its results without the import of xarray and pandas.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cyclicdask.model.axes import TYPES, Axes
from cyclicdask.model.output import Output
from cyclicdask.model.table import ScanTable, column_array


class Coordinate(NamedTuple):
    """A coordinate in the tuple form that xarray's constructors accept. Text has the dtype `object`."""

    dims: tuple[str, ...]
    values: np.ndarray
    attrs: Mapping[str, Any] = {}


class VariableSpec(NamedTuple):
    """One of a step's outputs, without its values. With `is_coordinate`, xarray lists it among the coordinates."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype
    attrs: Mapping[str, Any]
    is_coordinate: bool


class DatasetSpec(NamedTuple):
    """A step's labelled results, without the values of its outputs."""

    variables: dict[str, VariableSpec]
    coordinates: dict[str, Coordinate]
    attrs: dict[str, Any]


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


def scan_coordinates(table: ScanTable) -> dict[str, Coordinate]:
    """Return the scans' labels and columns as coordinates along `scan`."""
    columns = {"scan_scan" if name == "scan" else name: cells for name, cells in table.columns.items()}
    columns = {"scan": table.labels, **columns}
    return {name: Coordinate(("scan",), column_array(cells)) for name, cells in columns.items()}


def merge_coordinates(
    own: Mapping[str, Coordinate], variables: Iterable[str], others: Mapping[str, Coordinate]
) -> dict[str, Coordinate]:
    """Add `others` to the coordinates. One whose name is taken gets its dimension as a prefix."""
    merged = dict(own)
    taken = {*own, *variables}
    for name, coordinate in others.items():
        while name in taken and coordinate.dims != (name,):
            name = f"{coordinate.dims[-1]}_{name}"
        merged[name] = coordinate
        taken.add(name)
    return merged


def dataset_spec(
    axes: Axes, leading: Mapping[str, Coordinate], others: Iterable[Mapping[str, Coordinate]]
) -> DatasetSpec:
    """Label the results on `axes`.

    `leading` has the dimensions that come before each output's own, such as `scan`, a sweep and `segment`. `others`
    are groups of further coordinates. Those along a dimension that the results lack are dropped.
    """
    sizes = [len(coordinate.values) for coordinate in leading.values()]
    variables = {
        name: VariableSpec(
            dims=(*leading, *output.dims),
            shape=(*sizes, *axes.shape(name)),
            dtype=np.dtype(TYPES[output.kind]),
            attrs=attributes(output),
            is_coordinate=output.coordinate,
        )
        for name, output in axes.outputs.items()
    }
    coordinates = dict(leading)
    for dim, (labels, attrs) in axes.coordinates().items():
        coordinates[dim] = Coordinate((dim,), labels, attrs)
    dims = set(coordinates)
    for group in others:
        fitting = {name: coordinate for name, coordinate in group.items() if dims.issuperset(coordinate.dims)}
        coordinates = merge_coordinates(coordinates, variables, fitting)
    return DatasetSpec(variables, coordinates, {"rate": axes.rate} if axes.rate else {})
