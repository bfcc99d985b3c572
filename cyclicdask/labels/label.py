"""Plain results as an xarray Dataset, labelled like the input that they came from."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.indexes import PandasIndex

from cyclicdask.labels.sheet import Variable, attributes, axis_coordinates, merge_coordinates
from cyclicdask.labels.unlabel import Unlabelled
from cyclicdask.model.axes import Axes
from cyclicdask.model.output import CHANNEL_DIMS, Output
from cyclicdask.model.result import Result

NOTHING = Result({})
MOST_REMEMBERED = 200


def _indexed(labels: pd.Index) -> tuple[PandasIndex, xr.Variable]:
    index = PandasIndex(labels, labels.name)
    return index, index.create_variables()[labels.name]


@functools.lru_cache(maxsize=128, typed=True)
def _remembered(dim: str, *labels: Any) -> tuple[PandasIndex, xr.Variable]:
    """An index takes longer to make than a lead matrix."""
    return _indexed(pd.Index(labels, object if isinstance(labels[0], str) else None, name=dim, tupleize_cols=False))


def _dense(axes: Axes, name: str, scans: Sequence[Sequence[Result]], most: int) -> np.ndarray:
    if len(scans) == most == 1:
        dense = axes.dense(name, scans[0][0])
        return dense if dense.flags.owndata else dense.copy()
    dense = axes.unset(name, len(scans) * most)
    for i, pieces in enumerate(scans):
        for j in range(most):
            axes.place(dense, i * most + j, name, pieces[j] if j < len(pieces) else NOTHING)
    return dense


def label(
    outputs: Mapping[str, Output], scans: Sequence[Sequence[Result]], dims: tuple[str, ...], source: Unlabelled
) -> xr.Dataset:
    """`dims` are those of `scan` and `segment` that the answer has."""
    if "segment" in dims:
        scans = [[piece.on_own_clock() for piece in pieces] for pieces in scans]
    axes, most = Axes(outputs, {piece.layout(): None for pieces in scans for piece in pieces}), max(map(len, scans))
    leading, variables = {dim: len(scans) if dim == "scan" else most for dim in dims}, {}
    for name, output in axes.outputs.items():
        dense = _dense(axes, name, scans, most).reshape((*leading.values(), *axes.shape(name)))
        variables[name] = xr.Variable((*dims, *output.dims), dense, attributes(output), fastpath=True)
    own = axis_coordinates(axes) | {dim: Variable((dim,), np.arange(size)) for dim, size in leading.items()}
    described = {name for name, output in axes.outputs.items() if output.coordinate}
    others = {
        name: value
        for name, value in source.coordinates.items()
        if set(value.dims) <= own.keys() and name not in described
    }
    coordinates, indexes = {}, {}
    for name, (along, values, attrs) in merge_coordinates(own, variables, others).items():
        if along != (name,):
            coordinates[name] = xr.Variable(along, values, attrs)
            continue
        if name in CHANNEL_DIMS and (labels := values.tolist()):
            indexes[name], variable = _remembered(name, *map(source.channels.get, labels, labels))
        elif values.dtype == np.int64 and 0 < len(values) <= MOST_REMEMBERED:
            indexes[name], variable = _remembered(name, *values.tolist())
        else:
            indexes[name], variable = _indexed(pd.Index(values, values.dtype, name=name))
        coordinates[name] = variable.copy(deep=False)
        coordinates[name].attrs = attrs
    # The parts are consistent by construction, and the public constructor takes longer than most steps.
    sizes = {dim: len(coordinate.values) for dim, coordinate in own.items()}
    rate = {"rate": axes.rate} if axes.rate else None
    names = described | coordinates.keys()
    return xr.Dataset._construct_direct(variables | coordinates, names, sizes, rate, indexes)  # type: ignore[arg-type]
