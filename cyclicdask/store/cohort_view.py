"""The stored cohort as xarray."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from cyclicdask.labels.sheet import Variable, attributes, merge_coordinates, scan_coordinates
from cyclicdask.model.extent import AFTER_BREAK, BREAKS
from cyclicdask.model.hashing import digest
from cyclicdask.model.scan import Events, Sensor
from cyclicdask.store.folder import Folder
from cyclicdask.store.on_demand import lazy_variable
from cyclicdask.store.packs import PackReader
from cyclicdask.store.records import CohortRecord, Pack, StoredBlock
from cyclicdask.store.series import EVENT_COLUMNS, decode_events, series_reader
from cyclicdask.store.tables import channel_coordinates, channel_union, scan_table

CHUNK_VALUES = 2**22
Placed = tuple[StoredBlock, Pack, np.ndarray]


class _Padded:
    """(scan, time, channel), read from the packs on demand. What a scan lacks is NaN."""

    def __init__(self, folder: Folder, scans: list[list[Placed]], channels: int) -> None:
        self._folder, self._scans = folder, scans
        longest = max(block.rows for blocks in scans for block, _, _ in blocks)
        self.shape, self.dtype = (len(scans), longest, channels), np.dtype(float)

    def read(self, *spans: range) -> np.ndarray:
        scans, times, channels = spans
        dense, reader = np.full((len(scans), len(times), self.shape[2]), np.nan), series_reader(self._folder)
        for row, scan in enumerate(scans):
            for block, pack, columns in self._scans[scan]:
                count = max(min(times.stop, block.rows) - times.start, 0)
                dense[row][:count, columns] = reader.rows(pack, block.first + times.start, count)
        return dense[..., channels.start : channels.stop]


def _lazy(folder: Folder, scans: list[list[Placed]], dims: tuple[str, ...], channels: int) -> xr.Variable:
    array = _Padded(folder, scans, channels)
    times = max(1, min(array.shape[1], CHUNK_VALUES // channels))
    chunks = dict(zip(dims, (max(1, CHUNK_VALUES // (times * channels)), times, channels), strict=True))
    name = digest(folder.url(), [[block for block, _, _ in blocks] for blocks in scans])
    return lazy_variable(dims, array).chunk(chunks, name=f"series-{name}")


def _role(folder: Folder, cohort: CohortRecord, role: str) -> tuple[dict[str, xr.Variable], dict[str, Variable]]:
    """One role's variable and coordinates."""
    scans = [[block for block in scan.blocks if block.role == role] for scan in cohort.scans]
    keys = [block.names for blocks in scans for block in blocks]
    if not keys:
        return {}, {}
    channels = channel_union(cohort, keys)
    place = {name: i for i, name in enumerate(channels)}
    columns = {key: np.array([place[name] for name in cohort.names[key]]) for key in set(keys)}
    placed = [[(block, cohort.packs[block.pack], columns[block.names]) for block in blocks] for blocks in scans]
    time, channel = ("time", "channel") if role == "signal" else (f"{role}_time", f"{role}_channel")
    variable = _lazy(folder, placed, ("scan", time, channel), len(channels))
    rates, samples = {block.rate for blocks in scans for block in blocks}, np.arange(variable.shape[1])
    rate = rates.pop() if len(rates) == 1 else None
    coordinates = {
        time: Variable((time,), samples / rate if rate else samples, {"units": "s" if rate else "samples"}),
        channel: Variable((channel,), np.array(channels, object)),
    }
    if role != "signal":
        own = np.full((len(scans), len(channels)), np.nan)
        for row, blocks in enumerate(scans):
            for block in blocks:
                own[row, columns[block.names]] = block.rate or np.nan
        coordinates[f"{role}_rate"] = Variable(("scan", channel), own, {"units": "Hz"})
    return {"series" if role == "signal" else role: variable}, coordinates


def read_events(reader: PackReader, cohort: CohortRecord, block: StoredBlock) -> Events:
    return decode_events(reader.rows(cohort.packs[block.pack], block.first, block.rows), cohort.names[block.names])


def _events(folder: Folder, cohort: CohortRecord) -> dict[str, xr.Variable]:
    found = {row: block for row, scan in enumerate(cohort.scans) for block in scan.blocks if block.role == "events"}
    if not found:
        return {}
    shape, reader = (len(cohort.scans), max(block.rows for block in found.values())), series_reader(folder)
    arrays = np.full(shape, np.nan), np.full(shape, np.nan), np.full(shape, None, object)
    for row, block in found.items():
        events = read_events(reader, cohort, block)
        for array, values in zip(arrays, (events.onset, events.duration, events.condition), strict=True):
            array[row, : block.rows] = values
    return {
        f"event_{name}": xr.Variable(("scan", "event"), array)
        for name, array in zip(EVENT_COLUMNS, arrays, strict=True)
    }


def _clocks(cohort: CohortRecord) -> dict[str, Variable]:
    """Give the scans' breaks and the times of their first samples, if any scan has them."""
    coordinates = {}
    if any(scan.breaks for scan in cohort.scans):
        after_break = np.zeros((len(cohort.scans), max(scan.blocks[0].rows for scan in cohort.scans)), bool)
        for row, scan in enumerate(cohort.scans):
            after_break[row, list(scan.breaks)] = True
        coordinates[AFTER_BREAK] = Variable(("scan", "time"), after_break, attributes(BREAKS[AFTER_BREAK]))
    if any(scan.start_time for scan in cohort.scans):
        times = np.array([scan.start_time for scan in cohort.scans])
        coordinates["start_time"] = Variable(("scan",), times, {"units": "s"})
    return coordinates


def _sensors(cohort: CohortRecord, channels: Sequence[str]) -> dict[str, Variable]:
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
        f"sensor_{name}": Variable(("scan", "channel"), values[own], {"units": "mm"} if name in "xyz" else {})
        for name, values in described.items()
        if pd.notna(values).any()
    }


def open_scans(folder: Folder, cohort: CohortRecord) -> xr.Dataset:
    variables, coordinates = _events(folder, cohort), dict[str, Variable]()
    for role in ("other", "confound", "force", "signal"):
        variable, labels = _role(folder, cohort, role)
        variables, coordinates = variable | variables, labels | coordinates
    if "channel" in coordinates:
        coordinates |= _clocks(cohort) | _sensors(cohort, coordinates["channel"].values.tolist())
    others = scan_coordinates(scan_table(cohort))
    coordinates = merge_coordinates(coordinates, [*variables, "event"], others)
    if "channel" in coordinates:
        described = channel_coordinates(cohort, "channel", coordinates["channel"].values)
        coordinates = merge_coordinates(coordinates, variables, described)
    return xr.Dataset(variables, {name: tuple(coordinate) for name, coordinate in coordinates.items()})
