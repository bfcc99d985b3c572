"""What a direct call is given, read and checked by the rules of an ingest."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cyclicdask.errors import ReadError, UsageError, listing
from cyclicdask.labels.timing import time_unit
from cyclicdask.model.extent import AFTER_BREAK
from cyclicdask.model.scan import MOST_CHANNELS, MOST_VALUES, Block, Scan
from cyclicdask.readers import mne_objects
from cyclicdask.readers.assembly import assemble
from cyclicdask.readers.clock import clock_of
from cyclicdask.readers.marks import ELECTRICAL_RATE
from cyclicdask.readers.source import AmbiguityError, Options, Recording, Source

LATEST_START = 86_400
"""Seconds. A time column that begins later holds dates, so a series counts from its first sample instead."""
_NAME_THE_AXES = 'If it is right as it is, say so with xarray.DataArray(x, dims=("time", "channel")).'


def scan_of(instance: Any, rate: float | None = None) -> Scan:
    """Read one of MNE-Python's objects as an ingest would."""
    source = Source(Path(), Options(rate=rate))
    try:
        [assembled] = assemble(source, mne_objects.recordings(instance, source))
    except AmbiguityError:
        raise UsageError(f"rate is {rate:g}, but the data say {instance.info['sfreq']:g} Hz. Leave it out.") from None
    except ReadError as error:
        raise UsageError(f"the {type(instance).__name__} cannot be used: {error}") from None
    return assembled.scan


def labelled(block: Block, first_time: float = 0.0) -> xr.DataArray:
    """Label a block with its channels and its seconds."""
    seconds = first_time + np.arange(len(block.values)) / (block.rate or 1)
    coordinates = {"time": ("time", seconds, {"units": "s"}), "channel": list(block.channels)}
    return xr.DataArray(block.values, coordinates, ("time", "channel"))


def _from_mne(instance: Any, rate: float | None) -> xr.Dataset:
    """Give the signals, without their bad spans and with their breaks. Each epoch becomes a segment."""
    scan = scan_of(instance, rate)
    samples = len(instance.times)
    after_break = np.isin(np.arange(len(scan.signal.values)), scan.breaks)
    series = labelled(scan.signal).assign_coords({AFTER_BREAK: ("time", after_break)})
    if not mne_objects.is_epochs(instance):
        forces = [block for block in scan.auxiliary if block.role == "force"]
        data = series.to_dataset(name="series")
        if forces:
            data["force"] = labelled(Block.joined(forces)).rename(channel="force_channel")
        return data
    assert scan.events
    epochs = series.coarsen(time=samples).construct(time=("segment", "sample"))
    starts = epochs["time"].values[:, 0]
    conditions = [scan.events.condition[i] for i in np.searchsorted(scan.events.onset, starts - 1e-9)]
    epochs = epochs.drop_vars("time").rename(sample="time")
    return epochs.to_dataset(name="series").assign_coords(
        time=series["time"].variable[:samples], segment=np.arange(len(starts)), condition=("segment", conditions)
    )


def _time_column(frame: pd.DataFrame) -> Any:
    """Find the column that is named like time and that never runs backwards."""
    for name, column in frame.items():
        if time_unit(str(name)) and column.dtype.kind in "iufmM" and column.is_monotonic_increasing:
            return name
    return None


def _from_frame(frame: pd.DataFrame, rate: float | None) -> pd.DataFrame | xr.DataArray:
    """Make a table's time column its clock."""
    if _are_names(frame.index) and not _are_names(frame.columns):
        raise UsageError(
            f"the table's rows have names ({listing(frame.index, 3)}) and its columns have none, so its channels "
            "seem to lie in rows. Pass its transpose, x.T, or else drop its index."
        )
    name = _time_column(frame)
    if name is None:
        return frame
    stamps = frame[name]
    frame = frame.drop(columns=name)
    if stamps.dtype.kind in "mM":
        seconds = (stamps - stamps.iloc[0]).dt.total_seconds().to_numpy()
    elif (stamps.diff()[1:] == 1).all() and rate != 1:
        return frame  # The column counts samples.
    else:
        seconds = stamps.to_numpy(float) * (time_unit(str(name)) or 1)
    try:
        clock = clock_of(Recording([Block(seconds, ())], times=seconds), Options(rate=rate), {})
    except ReadError as error:
        cause = str(error).split(". ")[0]
        raise UsageError(
            f"the column {name!r} cannot be the table's clock: {cause}. Pass the device's rate=, put in empty rows "
            "for missing samples, or drop the column."
        ) from None
    first_time = clock.start_time if abs(clock.start_time) < LATEST_START else 0.0
    block = Block(frame.to_numpy(na_value=np.nan), tuple(frame.columns), clock.rate)
    return labelled(block, first_time)


def _are_names(labels: pd.Index) -> bool:
    return labels.inferred_type == "string" and bool(pd.to_numeric(labels, errors="coerce").isna().all())


def _roughness(values: np.ndarray, axis: int) -> float:
    """Give the typical change between neighbours along an axis, once each line along it is standardised."""
    lines = np.moveaxis(values, axis, 0)[:2000, :2000].astype(float)
    lines = lines[:, np.isfinite(lines).all(axis=0)]
    lines = lines[:, lines.std(axis=0) > 0]
    return float(np.median(np.diff(lines, axis=0).var(axis=0) / lines.var(axis=0))) if lines.size else np.nan


def _check_orientation(values: Any, rate: float | None) -> None:
    """Refuse an array without labels that is most likely (channel, time).

    Functional MRI often has more regions than volumes, so the shape alone decides only when it is extreme.
    """
    samples, channels = values.shape[-2:]
    if channels < 100 or channels <= 3 * samples:
        return
    first = np.asarray(values[0] if values.ndim == 3 else values)
    if first.dtype.kind not in "iuf":
        return
    is_electrical = (rate or 0) >= ELECTRICAL_RATE
    if is_electrical or channels > 20 * samples or 4 * _roughness(first, 1) < _roughness(first, 0):
        raise UsageError(
            f"an array of shape {values.shape} would be {channels:,} channels of {samples:,} samples each, so it seems "
            f"to be (channel, time). Pass its transpose, or MNE's own Raw or Epochs. {_NAME_THE_AXES}"
        )


def _check_size(samples: int, channels: int) -> None:
    if channels > MOST_CHANNELS or samples * channels > MOST_VALUES:
        raise UsageError(
            f"the series has {channels:,} channels of {samples:,} samples, and the limits are {MOST_CHANNELS:,} "
            f"channels and {MOST_VALUES:,} values. Check that it is (time, channel), or average or split it."
        )


def as_series(data: Any, rate: float | None) -> Any:
    """Turn MNE's objects and tables with a time column into labelled series, and check the axes of all others."""
    if isinstance(data, list | tuple):
        is_one_matrix = data and isinstance(data[0], list | tuple | np.ndarray) and np.ndim(data[0]) == 1
        return as_series(np.asarray(data), rate) if is_one_matrix else [as_series(item, rate) for item in data]
    if mne_objects.is_mne_object(data):
        return _from_mne(data, rate)
    if isinstance(data, pd.DataFrame):
        data = _from_frame(data, rate)
    if isinstance(data, xr.DataArray | xr.Dataset) and {"time", "channel"} & set(data.dims):
        others = [size for dim, size in data.sizes.items() if dim not in ("time", "channel", "scan", "segment")]
        _check_size(*(data.sizes.get(dim, max(others, default=1)) for dim in ("time", "channel")))
    elif isinstance(data, np.ndarray | pd.DataFrame | xr.DataArray) and data.ndim in (2, 3):
        if not (isinstance(data, pd.DataFrame) and (_are_names(data.columns) or data.index.name == "time")):
            _check_orientation(data, rate)
        _check_size(*data.shape[-2:])
    return data
