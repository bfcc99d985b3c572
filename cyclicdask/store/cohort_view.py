"""The stored cohort as xarray."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cyclicdask.labels.coordinates import LabelledArray, attributes, merge_coordinates, scan_coordinates
from cyclicdask.model.extent import AFTER_BREAK, BREAKS
from cyclicdask.model.scan import Events, Sensor
from cyclicdask.store.chosen_chunks import Chunks, chosen_chunks
from cyclicdask.store.folder import Folder
from cyclicdask.store.packs import PackReader
from cyclicdask.store.records import CohortRecord, Pack, StoredBlock
from cyclicdask.store.series import EVENT_COLUMNS, decode_events, series_reader
from cyclicdask.store.tables import channel_coordinates, channel_union, scan_table

CHUNK_VALUES = 2**20
Placed = tuple[StoredBlock, Pack, np.ndarray]
"""A block, its pack, and the place of each of its channels among the cohort's."""


@dataclass(frozen=True)
class _PaddedReader:
    """Reads a run of scans, times and channels from the packs, as (scan, time, channel). What a scan lacks is NaN."""

    folder: Folder
    scans: list[list[Placed]] = field(repr=False)

    def __call__(self, scans: np.ndarray, times: np.ndarray, channels: np.ndarray) -> np.ndarray:
        reader = series_reader(self.folder)
        values = np.full((scans.size, times.size, channels.size), np.nan)
        if not values.size:
            return values
        first = int(times.flat[0])
        for row, scan in enumerate(scans.flat):
            for block, pack, places in self.scans[scan]:
                count = min(max(block.rows - first, 0), times.size)
                columns = places - channels.flat[0]
                inside = (columns >= 0) & (columns < channels.size)
                # A long run of a few channels must not bring all the others into memory at once.
                for start in range(0, count, pack.chunk_rows):
                    rows = reader.rows(pack, block.first + first + start, min(pack.chunk_rows, count - start))
                    values[row][start : start + len(rows), columns[inside]] = rows[:, inside]
        return values


def _padded(
    folder: Folder, scans: list[list[Placed]], time: str, channel: str, channels: int, chunks: Chunks
) -> xr.Variable:
    """Make a Dask array of the scans. By default, a chunk has about `CHUNK_VALUES` values."""
    longest = max(block.rows for blocks in scans for block, _, _ in blocks)
    sizes = {"scan": len(scans), time: longest, channel: channels}

    def in_chunks(lengths: Mapping[str, Any]) -> xr.Variable:
        indices = [xr.Variable(dim, np.arange(size)).chunk({dim: lengths[dim]}) for dim, size in sizes.items()]
        padded: xr.Variable = xr.apply_ufunc(
            _PaddedReader(folder, scans),
            *indices,
            dask="parallelized",
            dask_gufunc_kwargs={"meta": np.empty((0, 0, 0))},
        )
        return padded

    times_per_chunk = max(1, min(longest, CHUNK_VALUES // channels))
    scans_per_chunk = max(1, CHUNK_VALUES // (times_per_chunk * channels))
    usual = in_chunks({"scan": scans_per_chunk, time: times_per_chunk, channel: channels})
    return usual if chunks is None else in_chunks(chosen_chunks(usual, chunks))


def _role(
    folder: Folder, cohort: CohortRecord, role: str, chunks: Chunks
) -> tuple[dict[str, xr.Variable], dict[str, LabelledArray]]:
    """Give the variable and the coordinates for the channels of one role."""
    scans = [[block for block in scan.blocks if block.role == role] for scan in cohort.scans]
    keys = [block.names for blocks in scans for block in blocks]
    if not keys:
        return {}, {}
    channels = channel_union(cohort, keys)
    place = {name: i for i, name in enumerate(channels)}
    columns = {key: np.array([place[name] for name in cohort.names[key]]) for key in set(keys)}
    placed = [[(block, cohort.packs[block.pack], columns[block.names]) for block in blocks] for blocks in scans]
    time, channel = ("time", "channel") if role == "signal" else (f"{role}_time", f"{role}_channel")
    variable = _padded(folder, placed, time, channel, len(channels), chunks)
    samples = np.arange(variable.shape[1])
    rates = {block.rate for blocks in scans for block in blocks}
    rate = rates.pop() if len(rates) == 1 else None
    coordinates = {
        time: LabelledArray((time,), samples / rate if rate else samples, {"units": "s" if rate else "samples"}),
        channel: LabelledArray((channel,), np.array(channels, object)),
    }
    if role != "signal":
        own = np.full((len(scans), len(channels)), np.nan)
        for row, blocks in enumerate(scans):
            for block in blocks:
                own[row, columns[block.names]] = block.rate or np.nan
        coordinates[f"{role}_rate"] = LabelledArray(("scan", channel), own, {"units": "Hz"})
    return {"series" if role == "signal" else role: variable}, coordinates


def read_events(reader: PackReader, cohort: CohortRecord, block: StoredBlock) -> Events:
    return decode_events(reader.rows(cohort.packs[block.pack], block.first, block.rows), cohort.names[block.names])


def _events(folder: Folder, cohort: CohortRecord) -> dict[str, xr.Variable]:
    found = {row: block for row, scan in enumerate(cohort.scans) for block in scan.blocks if block.role == "events"}
    if not found:
        return {}
    reader = series_reader(folder)
    shape = (len(cohort.scans), max(block.rows for block in found.values()))
    arrays = np.full(shape, np.nan), np.full(shape, np.nan), np.full(shape, None, object)
    for row, block in found.items():
        events = read_events(reader, cohort, block)
        for array, values in zip(arrays, (events.onset, events.duration, events.condition), strict=True):
            array[row, : block.rows] = values
    return {
        f"event_{name}": xr.Variable(("scan", "event"), array)
        for name, array in zip(EVENT_COLUMNS, arrays, strict=True)
    }


def _clocks(cohort: CohortRecord) -> dict[str, LabelledArray]:
    """Give the scans' breaks and the times of their first samples, if any scan has them."""
    coordinates = {}
    if any(scan.breaks for scan in cohort.scans):
        after_break = np.zeros((len(cohort.scans), max(scan.blocks[0].rows for scan in cohort.scans)), bool)
        for row, scan in enumerate(cohort.scans):
            after_break[row, list(scan.breaks)] = True
        coordinates[AFTER_BREAK] = LabelledArray(("scan", "time"), after_break, attributes(BREAKS[AFTER_BREAK]))
    if any(scan.start_time for scan in cohort.scans):
        times = np.array([scan.start_time for scan in cohort.scans])
        coordinates["start_time"] = LabelledArray(("scan",), times, {"units": "s"})
    return coordinates


def _sensors(cohort: CohortRecord, channels: Sequence[str]) -> dict[str, LabelledArray]:
    """Give what the files say about each scan's signals: `sensor_type`, `sensor_unit` and `sensor_x` to `sensor_z`."""
    if not any(montage.sensors for montage in cohort.montages.values()):
        return {}
    rows = {key: row for row, key in enumerate(cohort.montages)}
    words = np.full((2, len(rows) + 1, len(channels)), None, object)
    places = np.full((3, len(rows) + 1, len(channels)), np.nan)
    for row, montage in enumerate(cohort.montages.values()):
        sensors = montage.sensors_by_name()
        for column, name in enumerate(channels):
            sensor = sensors.get(name, Sensor())
            words[:, row, column] = sensor.type, sensor.unit
            places[:, row, column] = sensor.position or np.nan
    own = [rows.get(scan.montage or "", -1) for scan in cohort.scans]
    described = dict(zip(("type", "unit", "x", "y", "z"), [*words, *places], strict=True))
    return {
        f"sensor_{name}": LabelledArray(("scan", "channel"), values[own], {"units": "mm"} if name in "xyz" else {})
        for name, values in described.items()
        if pd.notna(values).any()
    }


def open_scans(folder: Folder, cohort: CohortRecord, chunks: Chunks = None) -> xr.Dataset:
    """Open a cohort's series, auxiliary channels and events, with the scan and channel tables as coordinates."""
    variables = _events(folder, cohort)
    coordinates: dict[str, LabelledArray] = {}
    for role in ("other", "confound", "force", "signal"):
        variable, labels = _role(folder, cohort, role, chunks)
        variables = variable | variables
        coordinates = labels | coordinates
    if "channel" in coordinates:
        coordinates |= _clocks(cohort) | _sensors(cohort, coordinates["channel"].values.tolist())
    others = scan_coordinates(scan_table(cohort))
    coordinates = merge_coordinates(coordinates, [*variables, "event"], others)
    if "channel" in coordinates:
        described = channel_coordinates(cohort, "channel", coordinates["channel"].values)
        coordinates = merge_coordinates(coordinates, variables, described)
    return xr.Dataset(variables, {name: tuple(coordinate) for name, coordinate in coordinates.items()})
