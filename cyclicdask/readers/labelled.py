"""xarray objects, and the NetCDF and Zarr files that hold them."""

import math
import threading
from collections.abc import Iterator
from itertools import chain, compress
from typing import Any

import numpy as np
import xarray as xr

from cyclicdask.errors import ReadError
from cyclicdask.labels.timing import rate_and_start
from cyclicdask.labels.unlabel import cells
from cyclicdask.model.extent import AFTER_BREAK
from cyclicdask.model.scan import ROLES, Block, Event, Sensor, numbered
from cyclicdask.model.table import IDENTITY, Cell
from cyclicdask.readers.arrays import chosen_variables, variable_channels
from cyclicdask.readers.source import AmbiguityError, Recording, Source, Variable

_TIME = ("time", "t", "sample", "timepoint", "volume", "frame", "tr")
_CHANNEL = ("channel", "region", "roi", "parcel", "node", "electrode", "sensor", "muscle")
_SCAN = ("scan", *IDENTITY)
BLOCK_VALUES = 2**23
_NETCDF_LOCK = threading.RLock()
"""The netCDF4 library crashes if two threads use it at once, and xarray's own lock does not cover opening a file."""


def _axes(array: xr.DataArray, source: Source) -> tuple[list[str], str, str | None]:
    """Find the dimensions of scans, of time and of channels."""
    dims = list(map(str, array.dims))
    nouns = {dim: dim.lower().rpartition("_")[2].removesuffix("s") for dim in dims}
    time = next((dim for dim in dims if nouns[dim] in _TIME), None)
    channel = next((dim for dim in dims if nouns[dim] in _CHANNEL), None)
    free = [dim for dim in dims if dim not in (time, channel, *_SCAN)]
    if time is None and channel is None and len(free) >= 2:
        if source.options.channels_in is None:
            raise AmbiguityError(
                f"the dimensions of {array.name!r} are {dims}. Name them time and channel, or pass --channels-in."
            )
        time, channel = free[-2:] if source.options.channels_in == "columns" else free[:-3:-1]
    time = time or (free.pop() if free else None)
    channel = channel or next((dim for dim in reversed(free) if dim != time), None)
    if time is None or array.dtype.kind not in "biuf":
        raise ReadError(
            f"{array.name!r} is not a series of real numbers with a time dimension. Pass (scan, time, channel)."
        )
    return [dim for dim in dims if dim not in (time, channel)], time, channel


def _text(cell: Cell) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _describe(array: xr.DataArray, dims: list[str]) -> list[tuple[dict[str, Cell], dict[str, Cell]]]:
    """Give each scan's identity and other columns. If identities repeat, the dimensions' labels join them."""
    sizes = {dim: array.sizes[dim] for dim in dims}
    columns = {
        str(name): cells(coordinate.set_dims(sizes).values.ravel())
        for name, coordinate in array.coords.variables.items()
        if set(coordinate.dims) <= set(dims)
    }
    count = math.prod(sizes.values())
    identity = {name: columns.pop(name) for name in IDENTITY if name in columns}
    labels = {dim: columns.pop(dim) for dim in dims if dim in columns}
    if "subject" not in identity and labels:
        identity["subject"] = labels.pop(next(iter(labels)))
    if len(set(zip(*identity.values(), strict=True))) < count:
        identity |= {"label" if dim == "scan" else dim: values for dim, values in labels.items()}
    return [
        (
            {name: _text(values[i]) for name, values in identity.items() if values[i] not in (None, "")},
            {name: values[i] for name, values in columns.items()},
        )
        for i in range(count)
    ]


def _unpadded(x: np.ndarray) -> np.ndarray:
    if len(x) and np.isnan(x[-1]).all():
        return x[: np.flatnonzero(~np.isnan(x).all(axis=1)).max(initial=-1) + 1]
    return x


def _clock(array: xr.DataArray, time: str) -> tuple[float | None, float]:
    """Give the rate of a time coordinate, and the second at which it begins."""
    if time not in array.coords:
        return None, 0.0
    rate, start = rate_and_start(array[time].values, array[time].attrs.get("units"), None)
    return rate, start / rate if rate else 0.0


def _blocks(array: xr.DataArray, variable: Variable, source: Source, alone: bool) -> Iterator[list[Block]]:
    """Give each scan's blocks, one for each rate among its channels. Lazy data are loaded some scans at a time."""
    dims, time, channel = _axes(array, source)
    width = array.sizes[channel] if channel else 1
    source.check_size(array.sizes[time], width)
    if channel and channel in array.coords:
        names = tuple(
            name.decode() if isinstance(name, bytes) else str(name)
            for name in array.coords.variables[channel].values.tolist()
        )
    else:
        names = numbered(width) if alone else variable_channels(variable.name, width)
    tr = array.attrs.get("tr")
    rate = variable.rate or _clock(array, time)[0] or array.attrs.get("rate") or (1 / tr if tr else None)
    data = array.variable.transpose(*dims, time, *filter(None, [channel]))
    count = data.shape[0] if dims else 1
    step = max(1, BLOCK_VALUES * count // max(data.size, 1))
    if dims and data.chunks:  # whole chunks, so that none is computed twice
        step = max(1, step // data.chunks[0][0]) * data.chunks[0][0]
    stated = None if variable.rate else array.coords.variables.get(f"{variable.name}_rate")  # from `open_cohort`
    rates = iter(() if stated is None else stated.set_dims([*dims, channel]).values.reshape(-1, width))
    for first in range(0, count, step):
        for x in (data[first : first + step] if dims else data).values.reshape(-1, array.sizes[time], width):
            own = np.nan_to_num(next(rates, ()))
            if not own.any():
                yield [Block(_unpadded(x), names, rate and float(rate), variable.role)]
                continue
            yield [
                Block(_unpadded(x[:, own == one]), tuple(compress(names, own == one)), one or None, variable.role)
                for one in dict.fromkeys(own.tolist())
            ]


def _of_scans(data: xr.Dataset, name: str, count: int) -> np.ndarray | None:
    """Give a variable with a row for each scan, if the data have it."""
    if name not in data.variables:
        return None
    variable = data.variables[name]
    own = [dim for dim in variable.dims if dim not in _SCAN]
    values = variable.transpose(..., *own).values
    return np.broadcast_to(values.reshape(-1, values.shape[-1]), (count, values.shape[-1]))


def _marks(data: xr.Dataset, count: int, start_time: float) -> Iterator[list[Event]]:
    """Give each scan's events, counted from its first sample."""
    columns = [_of_scans(data, f"event_{name}", count) for name in ("onset", "duration", "condition")]
    for scan in range(count):
        rows = zip(*(column[scan].tolist() for column in columns if column is not None), strict=True)
        yield [(onset - start_time, duration, str(text)) for onset, duration, text in rows if onset == onset]


def _sensors(data: xr.Dataset, count: int) -> Iterator[list[Sensor]]:
    """Give the sensors of each scan's signals, from the coordinates that `open_cohort` has."""
    columns = {name: _of_scans(data, f"sensor_{name}", count) for name in ("type", "unit", *"xyz")}
    for scan in range(count):
        own = {name: cells(column[scan]) for name, column in columns.items() if column is not None}
        sensors = []
        for row in zip(*own.values(), strict=True):
            said: dict[str, Any] = dict(zip(own, row, strict=True))
            position = None if said.get("x") is None else (said["x"], said["y"], said["z"])
            sensors.append(Sensor(said.get("type") or None, said.get("unit") or None, position))
        yield sensors


def recordings(data: xr.Dataset | xr.DataArray, source: Source) -> Iterator[Recording]:
    """Report each scan. Variables called `series`, `force`, `confound` and `other` have those roles unasked."""
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(name="series")
    arrays = {str(name): array.assign_attrs(data.attrs | array.attrs) for name, array in data.data_vars.items()}
    fitting = [
        name for name, array in arrays.items() if array.ndim >= 2 and array.dtype.kind in "biuf" and name not in ROLES
    ]
    chosen = chosen_variables(source, ["series"] if "series" in arrays else fitting, arrays)
    if not source.options.variables:
        chosen += tuple(Variable(role, role) for role in ROLES[1:] if role in arrays)
    alone = sum(variable.role == "signal" for variable in chosen) == 1
    first = arrays[chosen[0].name]
    dims, time, _ = _axes(first, source)
    described = _describe(first, dims)
    streams = [_blocks(arrays[v.name], v, source, alone and v.role == "signal") for v in chosen]
    _, first_time = _clock(first, time)
    marks = _marks(data, len(described), first_time)
    sensors = _sensors(data, len(described))
    after_break = _of_scans(data, AFTER_BREAK, len(described))
    for part, ((identity, columns), *parts) in enumerate(zip(described, *streams, strict=True)):
        blocks = list(chain(*parts))
        rate = columns.pop("rate", None)
        tr = columns.pop("tr", None)
        if blocks[0].rate is None and (rate or tr):
            blocks[0] = Block(blocks[0].values, blocks[0].channels, float(rate or 1 / float(tr or 1)))
        blocks = [blocks[0], *(block for block in blocks[1:] if len(block.values))]
        recording = Recording(blocks, "its metadata", marks=next(marks), identity=identity, columns=columns)
        recording.start_time = first_time
        if isinstance(stated := columns.get("start_time"), float):
            recording.start_time += stated
            del columns["start_time"]
        if own := next(sensors):
            recording.sensors = own + [Sensor()] * (sum(len(block.channels) for block in blocks) - len(own))
        if after_break is not None:
            recording.joins = np.flatnonzero(after_break[part]).tolist()
        if len(described) > 1 and "subject" not in identity:
            recording.part = part
        if len(blocks[0].values) or len(first.dims) < 4:  # a grid of subjects and sessions may have holes
            yield recording


def read(source: Source) -> Iterator[Recording]:
    options: dict[str, Any] = {"cache": False, "decode_timedelta": False, "create_default_indexes": False}
    if source.path.is_dir():
        with xr.open_dataset(source.path, engine="zarr", consolidated=False, **options) as data:
            yield from recordings(data, source)
        return
    with _NETCDF_LOCK:
        data = xr.open_dataset(source.path, lock=_NETCDF_LOCK, **options)
    try:
        yield from recordings(data, source)
    finally:
        with _NETCDF_LOCK:
            data.close()
