"""The answer of a direct call: plain results as an xarray Dataset, labelled like the input."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cyclicdask.labels.coordinates import LabelledArray, label_axes
from cyclicdask.labels.unlabel import Unlabelled
from cyclicdask.model.axes import Axes
from cyclicdask.model.output import CHANNEL_DIMS, Output
from cyclicdask.model.result import Result


def label(
    outputs: Mapping[str, Output], scans: Sequence[Sequence[Result]], dims: tuple[str, ...], source: Unlabelled
) -> xr.Dataset:
    """Make a Dataset of each scan's results. `dims` says which of `scan` and `segment` it has."""
    if "segment" in dims:
        scans = [[piece.on_own_clock() for piece in pieces] for pieces in scans]
    axes = Axes(outputs, (piece.layout() for pieces in scans for piece in pieces))
    sizes = {"scan": len(scans), "segment": max(map(len, scans))}
    leading = {dim: LabelledArray((dim,), np.arange(sizes[dim])) for dim in dims}
    recomputed = {name for name, output in axes.outputs.items() if output.coordinate}
    inherited = {name: coordinate for name, coordinate in source.coordinates.items() if name not in recomputed}
    placeholders, labels = label_axes(axes, leading, [inherited])

    coordinates = {}
    for name, (along, values, attrs) in labels.items():
        if name in CHANNEL_DIMS and len(values):  # steps know channels by text, but the caller's labels may be numbers
            channels = [source.channels.get(channel, channel) for channel in values.tolist()]
            values = pd.Index(channels, tupleize_cols=False).to_numpy()
        elif values.dtype.kind == "T":  # scikit-learn does not accept NumPy's StringDType
            values = values.astype(object)
        coordinates[name] = (along, values, attrs)
    placed = [(i * sizes["segment"] + j, piece) for i, pieces in enumerate(scans) for j, piece in enumerate(pieces)]
    arrays = axes.gather(placeholders, sizes["scan"] * sizes["segment"], placed)
    variables: dict[str, Any] = {}
    for name, variable in placeholders.items():
        group = coordinates if name in recomputed else variables
        group[name] = (variable.dims, arrays[name].reshape(variable.values.shape), variable.attrs)
    return xr.Dataset(variables, coordinates, {"rate": axes.rate} if axes.rate else {})
