"""The task that reads a batch of files and writes their scans as packs."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import NamedTuple

from cyclicdask.errors import ReadError
from cyclicdask.model.hashing import digest
from cyclicdask.model.scan import Scan
from cyclicdask.model.table import scan_label
from cyclicdask.readers.formats import lookup_table, read_recordings
from cyclicdask.readers.source import AmbiguityError, Recording, Source
from cyclicdask.store.records import Origin, Pack, Quality, ScanRecord
from cyclicdask.store.series import write_scans
from cyclicdask.store.store import Store
from cyclicdask.store.tables import QUALITY
from cyclicdask.version import __version__

FLUSH_BYTES, MANY_SCANS = 2**24, 128
"""Many scans are written at half that size: reading them has already repaid the syncs."""


class FileOrder(NamedTuple):
    """`stored` is what the store holds from this file; a scan that is the same is not written again."""

    source: Source
    origin: Origin
    stored: Sequence[ScanRecord]
    rewrite: bool


@dataclass(slots=True)
class Harvest:
    """`failures` and `ambiguous` go by path; `notes` gives the paths for each note."""

    scans: list[ScanRecord] = field(default_factory=list)
    packs: dict[str, Pack] = field(default_factory=dict)
    names: dict[str, tuple[str, ...]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    ambiguous: set[str] = field(default_factory=set)
    notes: dict[str, list[str]] = field(default_factory=dict)

    def add(self, other: "Harvest") -> None:
        self.scans += other.scans
        self.packs |= other.packs
        self.names |= other.names
        self.failures |= other.failures
        self.ambiguous |= other.ambiguous
        for note, paths in other.notes.items():
            self.notes.setdefault(note, []).extend(paths)


def _states(path: Path) -> list[tuple[int, int, int]]:
    try:
        if path.suffix != ".zarr":
            return [((stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns)]
        inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
        return sorted(state for file in inside for state in _states(file))
    except OSError:
        return []


def stamps(sources: Iterable[Source]) -> Iterable[tuple[Origin, int]]:
    """For each source, a key of its files' state and of how it is to be read; and its size in bytes.

    The inode's change time is part of the state, so an edit that restores the modification time is seen.
    """
    settings: dict[int, str] = {}
    for source in sources:
        options, own = source.options, _states(source.path)
        if id(options) not in settings:
            files = [Path(options.atlas), lookup_table(Path(options.atlas))] if options.atlas else []
            settings[id(options)] = digest(__version__, astuple(options), list(map(_states, files)))
        others = {kind: [(path.name, _states(path)) for path in paths] for kind, paths in source.companions.items()}
        stamp = digest(settings[id(options)], own, others, source.identity, source.columns)[:16]
        yield Origin(str(source.path), stamp), sum(size for size, _, _ in own)


class Collector:
    """Turns recordings into scan records, writing packs as they fill. Without a store, nothing is written."""

    def __init__(self, store: Store | None) -> None:
        self.harvest, self._store = Harvest(), store
        self._waiting: list[tuple[ScanRecord, Scan]] = []
        self._size = 0

    def collect(self, order: FileOrder, recordings: Iterable[Recording]) -> None:
        from cyclicdask.readers.assembly import assemble

        path, stored = order.origin.path, {scan.key: scan.blocks for scan in order.stored if not order.rewrite}
        rates = {scan.blocks[0].rate for scan in order.stored}
        try:
            for item in assemble(order.source, recordings, rates.pop() if len(rates) == 1 and path else None):
                key, samples_key = item.scan.keys()
                columns, quality = item.columns | item.identity, Quality(**item.quality)
                if columns.keys() >= set(QUALITY):  # from another store's `open_cohort`
                    columns = {name: cell for name, cell in columns.items() if name not in QUALITY}
                record = ScanRecord(
                    scan_label(item.identity), columns, key, samples_key, stored.get(key, ()), order.origin, quality
                )
                for note in item.notes:
                    self.harvest.notes.setdefault(note, []).append(path or record.label)
                if record.blocks:
                    self.harvest.scans.append(record)
                    continue
                self._waiting.append((record, item.scan))
                self._size += sum(block.values.nbytes for block in (item.scan.signal, *item.scan.auxiliary))
                if self._size > FLUSH_BYTES // (2 if len(self._waiting) >= MANY_SCANS else 1):
                    self.flush()
        except ReadError as error:
            self.harvest.failures[path] = str(error)
            if isinstance(error, AmbiguityError):
                self.harvest.ambiguous.add(path)

    def flush(self) -> Harvest:
        if self._waiting:
            if self._store:
                self._store.initialise()
            written = write_scans(self._store.folder if self._store else None, [scan for _, scan in self._waiting])
            records = [
                record._replace(blocks=own) for (record, _), own in zip(self._waiting, written.blocks, strict=True)
            ]
            self.harvest.add(Harvest(records, written.packs, written.names))
        self._waiting, self._size = [], 0
        return self.harvest


def read_files(store: Store | None, orders: Sequence[FileOrder]) -> Harvest:
    collector = Collector(store)
    for order in orders:
        collector.collect(order, read_recordings(order.source))
    return collector.flush()
