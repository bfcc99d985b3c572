"""Turning the data of a direct call (arrays, DataFrames and xarray objects) into the plain results that steps read."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cyclicdask.errors import UsageError, listing
from cyclicdask.labels.coordinates import LabelledArray
from cyclicdask.labels.timing import rate_and_start
from cyclicdask.model.extent import AFTER_BREAK, CLOSING_AREA, EXTENT
from cyclicdask.model.output import ANY_ARRAY, CHANNEL_DIMS, PAIR, SERIES, Dependence, Shape
from cyclicdask.model.result import Result
from cyclicdask.model.table import Cell, ScanTable

ROW_DIMS = ("scan", "segment")


@dataclass
class Unlabelled:
    """A caller's data as plain results, with the labels that the answer is to get back.

    Attributes
    ----------
    scans
        For each scan, a list that holds its one result, or a result for each of its segments.
    variables
        The dimensions of each variable in those results.
    dims
        Which of `scan` and `segment` the data had.
    coordinates
        The data's coordinates along those two dimensions.
    channels
        The caller's own label for each channel, which may be a number, by its name as text.
    channel_columns
        The other coordinates along the channels, by coordinate and then by channel.
    duration
        How the first variable depends on the kept duration.
    """

    scans: list[list[Result]]
    variables: dict[str, tuple[str, ...]]
    dims: tuple[str, ...] = ()
    coordinates: dict[str, LabelledArray] = field(default_factory=dict)
    channels: dict[str, Any] = field(default_factory=dict)
    channel_columns: dict[str, dict[str, Cell]] = field(default_factory=dict)
    duration: Dependence = "other"

    @property
    def counts(self) -> list[int]:
        """The number of each scan's results."""
        return [len(results) for results in self.scans]

    def table(self) -> ScanTable:
        """Make a table with a row for each scan or segment. Without a `subject` coordinate, each scan is a subject."""
        scan = np.repeat(np.arange(len(self.scans)), self.counts)
        places = {"scan": scan, "segment": np.concatenate([np.arange(count) for count in self.counts])}
        columns = {"subject": cells(scan)}
        for name, (dims, values, _) in self.coordinates.items():
            columns[name] = cells(values[tuple(places[dim] for dim in dims)])
        labels = columns.pop("scan", scan.tolist())
        return ScanTable([str(label) for label in labels], columns)


def _cell(value: Any) -> Cell:
    if pd.isna(value):
        return None
    if isinstance(value, np.generic):
        value = value.item()
    return value if isinstance(value, str | bool | int | float) else str(value)


def cells(values: np.ndarray) -> list[Cell]:
    """Turn a coordinate's values into table cells. Missing values become None, and dates become text."""
    if values.dtype.kind in "mM":
        return [None if np.isnat(value) else str(value) for value in values]
    return [_cell(value) for value in values.tolist()]


def _numbers(values: Any, kind: type) -> np.ndarray:
    """Convert values to `float` or `complex`, with NaN where they are masked."""
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(kind), np.nan)
    if kind is float and np.iscomplexobj(values):
        raise UsageError("the data are complex numbers. Pass their real part or their modulus.")
    try:
        return np.asarray(values, kind)
    except (TypeError, ValueError) as error:
        raise UsageError(f"the data are not all numbers ({error}). Drop the columns that hold text.") from None


def _channels_by_name(labels: list[Any]) -> dict[str, Any]:
    channels = {str(label): label for label in labels}
    if len(channels) < len(labels):
        repeated = pd.Index(labels)[pd.Index(labels).duplicated()]
        raise UsageError(f"channel names repeat: {listing(repeated)}. Give each channel its own name.")
    return channels


def _from_array(data: Any, shape: Shape, rate: float | None) -> Unlabelled:
    """Read an array or a DataFrame."""
    (name, dims), *others = shape.variables.items()
    if others:
        raise UsageError(f"this step takes {shape.description}. Pass the Dataset that the step before it returns.")
    is_frame = isinstance(data, pd.DataFrame)
    values = _numbers(data.to_numpy(na_value=np.nan) if is_frame else data, float)
    if values.ndim == 3:
        return unlabel(list(values), shape, rate)
    if values.ndim == 2 and dims == ("...",):
        dims = PAIR if values.shape[0] == values.shape[1] else ("time", "channel")
    if values.ndim != 2 or (dims == PAIR and values.shape[0] != values.shape[1]):
        raise UsageError(f"this step takes {shape.description}, but got an array of shape {values.shape}.")
    channels = _channels_by_name(data.columns.tolist() if is_frame else list(range(values.shape[1])))
    start = 0.0
    if is_frame and dims != PAIR and (data.index.name == "time" or data.index.dtype.kind in "mM"):
        rate, start = rate_and_start(data.index.to_numpy(), None, rate)
    result = Result({name: values}, {"channel": tuple(channels)}, rate, start)
    return Unlabelled([[result]], {name: dims}, channels=channels)


def _as_dataset(array: xr.DataArray, shape: Shape) -> xr.Dataset:
    """Name an array as the step expects. Dimensions with other names take the expected ones by position."""
    name, dims = next(iter(shape.variables.items()))
    unknown = [dim for dim in array.dims if dim not in (*dims, *ROW_DIMS)]
    absent = [dim for dim in dims if dim not in array.dims]
    if len(unknown) == len(absent) and dims != ("...",):
        array = array.rename(dict(zip(unknown, absent, strict=True)))
    return array.to_dataset(name=name).assign_attrs(array.attrs)


def _matching_variables(data: xr.Dataset, shape: Shape) -> dict[str, xr.Variable]:
    """Find the variables that a step reads, under the step's names and with their dimensions in the step's order."""
    offered = {}
    for name, variable in data.data_vars.variables.items():
        own = tuple(str(dim) for dim in variable.dims if dim not in ROW_DIMS)
        offered[str(name)] = next((dims for dims in shape.variables.values() if set(dims) == set(own)), own)
    names = shape.match(offered)
    if names is None:
        has = listing(f"{name} ({', '.join(dims)})" for name, dims in offered.items())
        raise UsageError(f"this step takes {shape.description}, but got {has}. Select along any other dimension.")
    return {name: data.variables[source].transpose(..., *offered[source]) for name, source in names.items()}


def _by_row(variable: xr.Variable, rows: dict[str, int], own: dict[str, int]) -> np.ndarray:
    """Lay a variable out as (scan, segment, *own), repeating it along any of those that it lacks."""
    return variable.set_dims(rows | own).values


def _carried_arrays(data: xr.Dataset, rows: dict[str, int], own: dict[str, int]) -> dict[str, np.ndarray]:
    """Find the coordinates that an earlier step gave its results and later steps read, such as the kept duration."""
    expected: dict[str, dict[str, int]] = {name: {} for name in EXTENT} | {CLOSING_AREA: own}
    if list(own) == ["time", "channel"]:
        expected[AFTER_BREAK] = {"time": own["time"]}
    return {
        name: _by_row(data.variables[name], rows, sizes)
        for name, sizes in expected.items()
        if name in data.coords and data.variables[name].sizes.items() <= (rows | sizes).items()
    }


def _channels(data: xr.Dataset) -> tuple[dict[str, Any], dict[str, dict[str, Cell]]]:
    """Give the `channels` and the `channel_columns` of an `Unlabelled`."""
    dim = next((dim for dim in ("channel", *PAIR) if dim in data.dims), None)
    if dim is None:
        return {}, {}
    labels = data.get_index(dim).tolist()
    if dim == PAIR[0] and PAIR[1] in data.indexes and data.indexes[PAIR[1]].tolist() != labels:
        raise UsageError("channel_a and channel_b differ. Select the same channels, in the same order, on both.")
    channels = _channels_by_name(labels)
    columns = {
        str(name).removesuffix(dim.removeprefix("channel")): dict(zip(channels, cells(column.values), strict=True))
        for name, column in data.coords.variables.items()
        if name != dim and column.dims == (dim,)
    }
    return channels, columns


def _from_dataset(data: xr.Dataset, shape: Shape, rate: float | None) -> Unlabelled:
    variables = _matching_variables(data, shape)
    first = next(iter(variables.values()))
    row_dims = tuple(dim for dim in ROW_DIMS if dim in first.dims)
    rows = {dim: first.sizes.get(dim, 1) for dim in ROW_DIMS}
    sizes = {
        name: {str(dim): size for dim, size in variable.sizes.items() if dim not in ROW_DIMS}
        for name, variable in variables.items()
    }
    own = next(iter(sizes.values()))
    arrays = {
        name: _numbers(_by_row(variable, rows, sizes[name]), complex if name == "vector" else float)
        for name, variable in variables.items()
    }
    arrays |= _carried_arrays(data, rows, own)

    channels, channel_columns = _channels(data)
    labels: dict[str, tuple[Any, ...]] = {"channel": tuple(channels)}
    for dim in own:
        if dim in data.coords and dim not in (*CHANNEL_DIMS, "time"):
            labels[dim] = tuple(cells(data.variables[dim].values))
    coordinates = {
        str(name): LabelledArray(tuple(map(str, variable.dims)), variable.values)
        for name, variable in data.coords.variables.items()
        if variable.dims and set(variable.dims) <= set(row_dims)
    }

    start = 0.0
    origins = np.zeros(tuple(rows.values()))
    if "time" in data.indexes:
        time = data.variables["time"]
        rate, start = rate_and_start(time.values, time.attrs.get("units"), rate)
        # Each segment's `time` counts from its own `start`, which is in seconds from the scan's beginning.
        starts = data.variables.get("start", xr.Variable((), 0))
        if "segment" in data.coords and starts.dtype.kind == "f" and set(starts.dims) <= set(row_dims):
            origins = np.nan_to_num(_by_row(starts, rows, {}))
    rates: list[Any] = [rate or data.attrs.get("rate")] * rows["scan"]
    if not any(rates) and "rate" in coordinates:
        rates = cells(coordinates["rate"].values)

    scans: list[list[Result]] = [[] for _ in range(rows["scan"])]
    for scan, segment in np.ndindex(origins.shape):
        values = {name: array[scan, segment] for name, array in arrays.items()}
        origin = float(origins[scan, segment])
        shift = round(origin * (rates[scan] or 0), 6)
        scans[scan].append(Result(values, labels, rates[scan], start + shift, origin))
    dims = {name: tuple(own) for name, own in sizes.items()}
    duration = first.attrs.get("with_duration", "other")
    return Unlabelled(scans, dims, row_dims, coordinates, channels, channel_columns, duration)


def _from_list(items: list[Any] | tuple[Any, ...], shape: Shape, rate: float | None) -> Unlabelled:
    """Read a list that has an array, a DataFrame or an xarray object for each scan."""
    parts = [
        unlabel(item, shape, rate) if isinstance(item, xr.Dataset | xr.DataArray) else _from_array(item, shape, rate)
        for item in items
    ]
    scans = [scan for part in parts for scan in part.scans]
    channels = {name: label for part in parts for name, label in part.channels.items()}
    dims = ROW_DIMS if "segment" in parts[0].dims else ("scan",)
    return Unlabelled(scans, parts[0].variables, dims, channels=channels, duration=parts[0].duration)


def unlabel(data: Any, shape: Shape, rate: float | None) -> Unlabelled:
    """Read data as the `shape` that a step takes. Several scans come as a list, a 3-D array or along `scan`."""
    if isinstance(data, xr.DataTree):
        data = data.to_dataset()
    if isinstance(data, xr.DataArray):
        data = _as_dataset(data, shape)
    if isinstance(data, xr.Dataset):
        return _from_dataset(data, shape, rate)
    if isinstance(data, list | tuple) and data and (isinstance(data[0], xr.Dataset) or np.ndim(data[0]) == 2):
        return _from_list(data, shape, rate)
    if shape == ANY_ARRAY and np.ndim(data) == 2:  # a table of features, with a row for each scan
        table = _from_array(data, SERIES, None)
        [[whole]] = table.scans
        rows = [[whole.derive(values=row)] for row in whole["series"]]
        return Unlabelled(rows, {"values": ("channel",)}, ("scan",), channels=table.channels)
    return _from_array(data, shape, rate)
