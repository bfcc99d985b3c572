"""Scans in the store, as CF contiguous ragged arrays: a group for each batch and list of channels."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cyclicdask.model.hashing import digest
from cyclicdask.model.scan import Block, Events, Montage, Scan
from cyclicdask.store.arrays import StoredArray, encode_array, encode_group
from cyclicdask.store.folder import File, Folder, new_token
from cyclicdask.store.packs import PackReader, pack_files, plan_pack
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

    def read(self, reader: PackReader, private: bool = False) -> Scan:
        """Read the scan. A `private` one has its signal in a new float64 array, which may be overwritten."""
        blocks: list[Block] = []
        events = None
        for block, source, names in self.blocks:
            values = reader.rows(source, block.first, block.rows, np.float64 if private and not blocks else None)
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
    """List each block's role, values, column names, names to record, and rate. Events are stored as a block too."""
    parts: list[Any] = [
        (block.role, block.values, block.channels, block.channels, block.rate)
        for block in (scan.signal, *scan.auxiliary)
    ]
    if scan.events is not None:
        conditions, codes = np.unique(np.array(scan.events.condition, str), return_inverse=True)
        table = np.stack([scan.events.onset, scan.events.duration, codes], axis=1)
        parts.append(("events", table, EVENT_COLUMNS, tuple(conditions.tolist()), None))
    return parts


class _RaggedGroup:
    """Blocks with the same columns and type, to be stored end to end."""

    def __init__(self, columns: tuple[str, ...]) -> None:
        self.path = f"series/{new_token()}"
        self.columns = np.array(columns, object)
        self.blocks: list[np.ndarray] = []
        self.rows = 0

    def pack(self) -> Pack:
        return plan_pack(f"{self.path}/series", self.blocks)

    def files(self) -> Iterator[File]:
        yield from encode_group(self.path, {"Conventions": "CF-1.11"})
        channels = StoredArray.in_one_chunk(f"{self.path}/channel", self.columns, ("channel",))
        yield from encode_array(channels, self.columns)
        sizes = np.array([len(block) for block in self.blocks])
        row_size = StoredArray.in_one_chunk(f"{self.path}/row_size", sizes, ("scan",), sample_dimension="sample")
        yield from encode_array(row_size, sizes)
        yield from pack_files(self.pack(), self.blocks, ("sample", "channel"))


def write_scans(folder: Folder | None, scans: Sequence[Scan]) -> Written:
    """Write scans into new packs, which nothing refers to until a cohort record does. A dry run gives no folder."""
    written = Written([], {}, {})
    groups: dict[tuple[tuple[str, ...], type], _RaggedGroup] = {}
    for scan in scans:
        blocks = []
        for role, values, columns, names, rate in _parts(scan):
            dtype = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
            if (columns, dtype) not in groups:
                groups[columns, dtype] = _RaggedGroup(columns)
            group = groups[columns, dtype]
            key = digest(names)[:16]
            written.names[key] = names
            blocks.append(StoredBlock(role, f"{group.path}/series", group.rows, len(values), rate, key))
            group.blocks.append(values.astype(dtype, copy=False))
            group.rows += len(values)
        written.blocks.append(tuple(blocks))
    if folder:
        written.packs.update({f"{group.path}/series": group.pack() for group in groups.values()})
        folder.put(file for group in groups.values() for file in group.files())
    return written
