"""Arrays, DataFrames and xarray objects as plain results."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cyclicdask.errors import UsageError, listing
from cyclicdask.labels.sheet import Variable
from cyclicdask.labels.timing import agreed_rate, rate_of_times
from cyclicdask.model.extent import AFTER_BREAK, CLOSING_AREA, EXTENT
from cyclicdask.model.output import ANY_ARRAY, CHANNEL_DIMS, PAIR, SERIES, Dependence, Shape
from cyclicdask.model.result import Result
from cyclicdask.model.table import Cell, ScanTable

ROW_DIMS = ("scan", "segment")


@dataclass
class Unlabelled:
    """For each scan, its result or those of its segments; and what is needed to label an answer alike.

    Results that came as whole `arrays`, over scans and segments, are split only if someone asks for `scans`.
    """

    counts: list[int]  # of each scan's results
    split: Callable[[int], list[Result]]
    variables: dict[str, tuple[str, ...]]  # the dimensions of each
    dims: tuple[str, ...] = ()
    coordinates: dict[str, Variable] = field(default_factory=dict)
    channels: dict[str, Any] = field(default_factory=dict)  # the caller's own label for each name
    channel_columns: dict[str, dict[str, Cell]] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] | None = None
    duration: Dependence = "other"  # how the first variable depends on the kept duration

    @classmethod
    def of(cls, scans: list[list[Result]], *others: Any, **named: Any) -> "Unlabelled":
        return cls(list(map(len, scans)), scans.__getitem__, *others, **named)

    @functools.cached_property
    def scans(self) -> list[list[Result]]:
        return list(map(self.split, range(len(self.counts))))

    def table(self) -> ScanTable:
        """A row for each scan or segment. Without a `subject` coordinate each scan is its own subject."""
        scan = np.repeat(np.arange(len(self.counts)), self.counts)
        places = {"scan": scan, "segment": np.arange(len(scan)) - (np.cumsum(self.counts) - self.counts)[scan]}
        columns = {"subject": cells(scan)}
        for name, (dims, values, _) in self.coordinates.items():
            columns[name] = cells(values[tuple(places[dim] for dim in dims)])
        return ScanTable(list(map(str, columns.pop("scan", scan.tolist()))), columns)


def cells(values: np.ndarray) -> list[Cell]:
    """A coordinate's values as table cells."""
    if values.dtype.kind in "biuU" or set(map(type, values)) == {str}:
        return values.tolist()
    if values.dtype.kind == "f":
        return [None if value != value else value for value in values.tolist()]
    if values.dtype.kind in "mM":
        values = np.where(pd.isna(values), None, values.astype(str))  # type: ignore[call-overload]
    found = [None if pd.isna(value) else value for value in values.tolist()]
    plain = [value.item() if isinstance(value, np.generic) else value for value in found]
    return [value if isinstance(value, Cell) else str(value) for value in plain]  # type: ignore[arg-type,misc]


def timing(times: np.ndarray | None, units: str | None, stated: float | None) -> tuple[float | None, float]:
    """The rate, and the start in samples, from a time coordinate. Whole numbers without a unit count samples."""
    if times is None or len(times) < 2:
        return stated, 0.0
    if times.dtype.kind in "mM":
        times, units = (times - times[0]) / np.timedelta64(1, "s"), "s"
    per_second = {"s": 1, "sec": 1, "second": 1, "seconds": 1, "ms": 1000, "milliseconds": 1000}.get(units or "")
    if times.dtype.kind not in "iuf":
        return stated, 0.0
    if per_second is None and (units or times.dtype.kind != "f" or np.all(np.diff(times) == 1)):
        return stated, float(times[0]) if units == "samples" else 0.0
    seconds = times / (per_second or 1)
    rate = agreed_rate(stated, rate_of_times(seconds), "the time coordinate")
    assert rate is not None
    start = float(seconds[0] * rate)
    return rate, float(round(start)) if math.isclose(start, round(start), abs_tol=1e-6) else start


def _numbers(values: Any, kind: type) -> np.ndarray:
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(kind), np.nan)
    if kind is float and np.iscomplexobj(values):
        raise UsageError("the data are complex numbers. Pass their real part or their modulus.")
    try:
        return np.asarray(values, kind)
    except (TypeError, ValueError) as error:
        raise UsageError(f"the data are not all numbers ({error}). Drop the columns that hold text.") from None


@functools.lru_cache(maxsize=16)
def _numbered(count: int) -> dict[str, Any]:
    return {str(label): label for label in range(count)}


@functools.lru_cache(maxsize=16, typed=True)
def _names(*labels: Any) -> dict[str, Any]:
    names = {str(label): label for label in labels}
    if len(names) < len(labels):
        repeated = pd.Index(labels)[pd.Index(labels).duplicated()]
        raise UsageError(f"channel names repeat: {listing(repeated)}. Give each channel its own name.")
    return names


def _from_plain(data: Any, shape: Shape, rate: float | None) -> Unlabelled:
    (name, dims), *others = shape.variables.items()
    if others:
        raise UsageError(f"this step takes {shape.description}. Pass the Dataset that the step before it returns.")
    frame = data if isinstance(data, pd.DataFrame) else None
    values = _numbers(data if frame is None else frame.to_numpy(na_value=np.nan), float)
    if values.ndim == 3:
        return unlabel(list(values), shape, rate)
    if values.ndim == 2 and dims == ("...",):
        dims = PAIR if values.shape[0] == values.shape[1] else ("time", "channel")
    if values.ndim != 2 or (dims == PAIR and values.shape[0] != values.shape[1]):
        raise UsageError(f"this step takes {shape.description}, but got an array of shape {values.shape}.")
    channels, start = _numbered(values.shape[1]) if frame is None else _names(*frame.columns.tolist()), 0.0
    if frame is not None and dims != PAIR and (frame.index.name == "time" or frame.index.dtype.kind in "mM"):
        rate, start = timing(frame.index.to_numpy(), None, rate)
    return Unlabelled.of(
        [[Result({name: values}, {"channel": tuple(channels)}, rate, start)]], {name: dims}, channels=channels
    )


def _as_dataset(array: xr.DataArray, shape: Shape) -> xr.Dataset:
    """Dimensions with other names take the expected ones by position."""
    name, dims = next(iter(shape.variables.items()))
    unknown = [dim for dim in array.dims if dim not in (*dims, *ROW_DIMS)]
    absent = [dim for dim in dims if dim not in array.dims]
    if len(unknown) == len(absent) and dims != ("...",):
        array = array.rename(dict(zip(unknown, absent, strict=True)))
    return array.to_dataset(name=name).assign_attrs(array.attrs)


def _segment_starts(data: xr.Dataset, row_dims: tuple[str, ...]) -> np.ndarray:
    """Seconds from the scan's beginning to each segment's, from which its `time` counts; 0 for whole scans."""
    sizes = {dim: data.sizes[dim] for dim in row_dims}
    start = data.variables.get("start")
    if start is None or "segment" not in data.variables or start.dtype.kind != "f" or not set(start.dims) <= set(sizes):
        return np.zeros(tuple(sizes.values()))
    return np.nan_to_num(start.set_dims(sizes).values)


def _carried(data: xr.Dataset, sizes: dict[str, int], rows: tuple[int, int]) -> dict[str, np.ndarray]:
    """The coordinates that a step gave its results, laid out like those. `sizes` are of the variable that is read."""
    row_sizes = {dim: size for dim, size in sizes.items() if dim in ROW_DIMS}
    arrays = {}
    carried = {**dict.fromkeys(EXTENT, row_sizes), CLOSING_AREA: sizes}
    if list(sizes)[len(row_sizes) :] == ["time", "channel"]:
        carried[AFTER_BREAK] = row_sizes | {"time": sizes["time"]}
    for name, own in carried.items():
        if name in data.coords and set(data.variables[name].dims) <= set(own):
            values = data.variables[name].set_dims(own).values
            arrays[name] = values.reshape(*rows, *values.shape[len(row_sizes) :])
    return arrays


def _from_xarray(data: xr.Dataset, shape: Shape, rate: float | None) -> Unlabelled:
    variables, offered = data.variables, {}
    for name in map(str, data.data_vars):
        own = tuple(str(dim) for dim in variables[name].dims if dim not in ROW_DIMS)
        offered[name] = next((dims for dims in shape.variables.values() if set(dims) == set(own)), own)
    names = shape.match(offered)
    if names is None:
        has = listing(f"{name} ({', '.join(dims)})" for name, dims in offered.items())
        raise UsageError(f"this step takes {shape.description}, but got {has}. Select along any other dimension.")
    row_dims = tuple(dim for dim in ROW_DIMS if dim in variables[next(iter(names.values()))].dims)
    scans, pieces = (data.sizes[dim] if dim in row_dims else 1 for dim in ROW_DIMS)
    arrays = {}
    for name, source in names.items():
        order = [variables[source].dims.index(dim) for dim in (*row_dims, *offered[source])]
        values = _numbers(variables[source].values, complex if name == "vector" else float).transpose(order)
        arrays[name] = values.reshape(scans, pieces, *values.shape[len(row_dims) :])
    first = next(iter(names.values()))
    arrays |= _carried(data, {dim: data.sizes[dim] for dim in (*row_dims, *offered[first])}, (scans, pieces))
    dim = next((dim for dim in ("channel", *PAIR) if dim in data.dims), "")
    along = {str(name): tuple(map(str, variables[name].dims)) for name in data.coords if variables[name].dims}
    coordinate = {
        name: variables[name].values
        for name, own in along.items()
        if own in ((dim,), PAIR[1:]) or set(own) <= set(row_dims)
    }
    channels = _names(*coordinate[dim].tolist()) if dim in coordinate else _numbered(data.sizes.get(dim, 0))
    if dim == PAIR[0] and PAIR[1] in coordinate and coordinate[PAIR[1]].tolist() != list(channels.values()):
        raise UsageError("channel_a and channel_b differ. Select the same channels, in the same order, on both.")
    clock = variables.get("time") if "time" in data.dims else None
    rate, start = timing(None if clock is None else clock.values, getattr(clock, "attrs", {}).get("units"), rate)
    coordinates = {name: Variable(own, coordinate[name]) for name, own in along.items() if set(own) <= set(row_dims)}
    rates: list[Any] = [rate or data.attrs.get("rate")] * scans
    if rates[0] is None and "rate" in coordinates:
        rates = cells(coordinates["rate"].values)
    labels: dict[str, tuple[Any, ...]] = {"channel": tuple(channels)}
    for other in offered[first]:
        if other in along and other not in (*CHANNEL_DIMS, "time"):
            labels[other] = tuple(cells(variables[other].values))
    offsets = _segment_starts(data, row_dims).reshape(scans, pieces) if clock is not None else np.zeros((scans, pieces))

    def split(i: int) -> list[Result]:
        return [
            Result({name: array[i, j] for name, array in arrays.items()}, labels, rates[i], start + shift, origin)
            for j, origin in enumerate(offsets[i].tolist())
            for shift in [round(origin * (rates[i] or 0), 6)]
        ]

    described = {
        name.removesuffix(dim.removeprefix("channel")): dict(zip(channels, cells(coordinate[name]), strict=True))
        for name, own in along.items()
        if name != dim and own == (dim,)
    }
    dims = {name: offered[source] for name, source in names.items()}
    duration = variables[first].attrs.get("with_duration", "other")
    return Unlabelled([pieces] * scans, split, dims, row_dims, coordinates, channels, described, arrays, duration)


def unlabel(data: Any, shape: Shape, rate: float | None) -> Unlabelled:
    """Take one scan, or several as a list, a 3-D array or along a `scan` dimension."""
    if isinstance(data, xr.DataTree):
        data = data.to_dataset()
    if isinstance(data, xr.DataArray):
        data = _as_dataset(data, shape)
    if isinstance(data, xr.Dataset):
        return _from_xarray(data, shape, rate)
    if isinstance(data, list | tuple) and data and (isinstance(data[0], xr.Dataset) or np.ndim(data[0]) == 2):
        parts = [
            (unlabel if isinstance(item, xr.Dataset | xr.DataArray) else _from_plain)(item, shape, rate)
            for item in data
        ]
        distinct = {id(part.channels): part.channels for part in parts}.values()
        channels = {name: label for own in distinct for name, label in own.items()}
        dims = ("scan", "segment") if "segment" in parts[0].dims else ("scan",)
        return Unlabelled.of(
            [scan for part in parts for scan in map(part.split, range(len(part.counts)))],
            parts[0].variables,
            dims,
            channels=channels,
            duration=parts[0].duration,
        )
    if shape == ANY_ARRAY and np.ndim(data) == 2:  # a table of features, with a row for each scan
        table = _from_plain(data, SERIES, None)
        [[whole]] = table.scans
        rows = [[whole.derive(values=row)] for row in whole["series"]]
        return Unlabelled.of(rows, {"values": ("channel",)}, ("scan",), channels=table.channels)
    return _from_plain(data, shape, rate)
