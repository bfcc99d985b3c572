"""Scans in the store, as CF contiguous ragged arrays: a group for each batch and list of channels."""

import functools
import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cyclicdask.model.hashing import digest
from cyclicdask.model.scan import Block, Events, Montage, Scan
from cyclicdask.store.arrays import Files, array_metadata, chunk_files, group_metadata, metadata_file, whole_grid
from cyclicdask.store.folder import Folder, new_token
from cyclicdask.store.packs import PackReader, pack
from cyclicdask.store.records import CohortRecord, Pack, ScanRecord, StoredBlock

EVENT_COLUMNS = ("onset", "duration", "condition")
REMEDY = "Ingest the recording again with --replace."


class Written(NamedTuple):
    """The blocks of each scan, and the packs and names that they refer to."""

    blocks: list[tuple[StoredBlock, ...]]
    packs: dict[str, Pack]
    names: dict[str, tuple[str, ...]]


class StoredScan(NamedTuple):
    """All that a worker needs in order to read one scan."""

    blocks: tuple[tuple[StoredBlock, Pack, tuple[str, ...]], ...]
    breaks: tuple[int, ...]
    start_time: float
    montage: Montage | None

    @classmethod
    def of(cls, scan: ScanRecord, cohort: CohortRecord) -> "StoredScan":
        blocks = tuple((block, cohort.packs[block.pack], cohort.names[block.names]) for block in scan.blocks)
        return cls(blocks, scan.breaks, scan.start_time, cohort.montages.get(scan.montage or ""))

    def read(self, reader: PackReader) -> Scan:
        blocks, events = [], None
        for block, source, names in self.blocks:
            values = reader.rows(source, block.first, block.rows)
            if block.role == "events":
                events = decode_events(values, names)
            else:
                blocks.append(Block(values, names, block.rate, block.role))
        return Scan(blocks[0], tuple(blocks[1:]), events, self.breaks, self.start_time, self.montage)


def decode_events(rows: np.ndarray, conditions: Sequence[str]) -> Events:
    return Events(rows[:, 0], rows[:, 1], tuple(conditions[int(code)] for code in rows[:, 2]))


def series_reader(folder: Folder) -> PackReader:
    return PackReader(folder, REMEDY)


def _parts(scan: Scan) -> list[tuple[Any, np.ndarray, tuple[str, ...], tuple[str, ...], float | None]]:
    """Each block's role, values, column names, names to record, and rate."""
    parts: list[Any] = [
        (block.role, block.values, block.channels, block.channels, block.rate)
        for block in (scan.signal, *scan.auxiliary)
    ]
    if scan.events is not None:
        conditions, codes = np.unique(np.array(scan.events.condition, str), return_inverse=True)
        table = np.stack([scan.events.onset, scan.events.duration, codes], axis=1)
        parts.append(("events", table, EVENT_COLUMNS, tuple(conditions.tolist()), None))
    return parts


@functools.lru_cache(maxsize=32)
def _names_key(names: tuple[str, ...]) -> str:
    return digest(names)[:16]


def _small_array(path: str, values: np.ndarray, dim: str, attrs: dict[str, str]) -> Files:
    grid = whole_grid(values)
    yield metadata_file(path, array_metadata(grid, values.dtype, [dim], attrs))
    yield from chunk_files(path, values, grid.chunks)


def write_scans(folder: Folder | None, scans: Sequence[Scan]) -> Written:
    """Nothing refers to the new packs until a cohort record does. Without a folder, nothing is written."""
    written = Written([], {}, {})
    groups: dict[tuple[tuple[str, ...], str], tuple[str, list[np.ndarray], list[int]]]
    groups = defaultdict(lambda: (f"series/{new_token()}", [], [0]))
    for scan in scans:
        blocks = []
        for role, values, columns, names, rate in _parts(scan):
            values = values.astype(np.float32 if np.can_cast(values.dtype, np.float32) else np.float64, copy=False)
            (path, items, ends), key = groups[columns, values.dtype.char], _names_key(names)
            blocks.append(StoredBlock(role, sys.intern(f"{path}/series"), ends[-1], len(values), rate, key))
            written.names[key] = names
            items.append(values)
            ends.append(ends[-1] + len(values))
        written.blocks.append(tuple(blocks))

    def files() -> Files:
        for (columns, _), (path, items, ends) in groups.items():
            yield metadata_file(path, group_metadata({"Conventions": "CF-1.11"}))
            yield from _small_array(f"{path}/channel", np.array(columns, object), "channel", {})
            yield from _small_array(f"{path}/row_size", np.diff(ends), "scan", {"sample_dimension": "sample"})
            written.packs[f"{path}/series"], chunks = pack(f"{path}/series", items, ["sample", "channel"])
            yield from chunks

    if folder:
        folder.put(files())
    return written
