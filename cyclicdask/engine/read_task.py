"""The task that reads a batch of files and writes their scans as packs."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import NamedTuple

from cyclicdask.errors import ReadError
from cyclicdask.model.hashing import digest
from cyclicdask.model.scan import Montage, Scan
from cyclicdask.model.table import scan_label
from cyclicdask.readers.assembly import assemble
from cyclicdask.readers.formats import format_of, lookup_table, read_recordings
from cyclicdask.readers.source import READER_VERSION, AmbiguityError, Recording, Source
from cyclicdask.store.records import Origin, Pack, Quality, ScanRecord
from cyclicdask.store.series import write_scans
from cyclicdask.store.store import Store
from cyclicdask.store.tables import QUALITY

FLUSH_BYTES = 2**24
MANY_SCANS = 128
"""So many scans are written at half that size, as reading them has already repaid the wait for the disk."""


class FileTask(NamedTuple):
    """One file to read. `stored` is what the store holds from it; the same samples are written again if `rewrite`."""

    source: Source
    origin: Origin
    stored: Sequence[ScanRecord]
    rewrite: bool


@dataclass(slots=True)
class NewScans:
    """Scans that were read and written but are not yet in the cohort, and what there is to say about their files.

    `failures` gives the reason for each path, and `ambiguous` the paths that only lack an option. `notes` gives the
    paths for each note.
    """

    scans: list[ScanRecord] = field(default_factory=list)
    packs: dict[str, Pack] = field(default_factory=dict)
    names: dict[str, tuple[str, ...]] = field(default_factory=dict)
    montages: dict[str, Montage] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    ambiguous: set[str] = field(default_factory=set)
    notes: dict[str, list[str]] = field(default_factory=dict)

    def add(self, other: "NewScans") -> None:
        self.scans += other.scans
        self.packs |= other.packs
        self.names |= other.names
        self.montages |= other.montages
        self.failures |= other.failures
        self.ambiguous |= other.ambiguous
        for note, paths in other.notes.items():
            self.notes.setdefault(note, []).extend(paths)


def _states(path: Path) -> list[tuple[int, int, int]]:
    """Give the size and the times of a file, or of each file in a folder that is one recording."""
    try:
        if not format_of(path).is_folder:
            stat = path.stat()
            return [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)]
        inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
        return sorted(state for file in inside for state in _states(file))
    except OSError:
        return []


def stamps(sources: Iterable[Source]) -> Iterable[tuple[Origin, int]]:
    """Give each source's origin, with a key of its files' state and of how it is to be read. Also give its size.

    The inode's change time is part of the state, so an edit that restores the modification time is seen.
    """
    settings: dict[int, str] = {}
    for source in sources:
        options = source.options
        if id(options) not in settings:
            files = [Path(options.atlas), lookup_table(Path(options.atlas))] if options.atlas else []
            settings[id(options)] = digest(READER_VERSION, astuple(options), list(map(_states, files)))
        own = _states(source.path)
        others = {kind: [(path.name, _states(path)) for path in paths] for kind, paths in source.companions.items()}
        stamp = digest(settings[id(options)], own, others, source.identity, source.columns)[:16]
        variables = " ".join(variable.name for variable in options.variables if variable.role == "signal")
        yield Origin(str(source.path), stamp, READER_VERSION, variables), sum(size for size, _, _ in own)


class ScanWriter:
    """Turns scans into records, and writes packs as they fill. Without a store, nothing is written."""

    def __init__(self, store: Store | None) -> None:
        self.new = NewScans()
        self._store = store
        self._waiting: list[tuple[ScanRecord, Scan]] = []
        self._size = 0
        self._montage_keys: dict[Montage | None, str] = {}

    def add_recordings(self, task: FileTask, recordings: Iterable[Recording]) -> None:
        """Finish and add a file's recordings. If one of them cannot be read, the file is recorded as a failure."""
        path = task.origin.path
        stored = {scan.key: scan.blocks for scan in task.stored if not task.rewrite}
        rates = {scan.blocks[0].rate for scan in task.stored if scan.origin.rate_given}
        try:
            for item in assemble(task.source, recordings, rates.pop() if len(rates) == 1 and path else None):
                key, samples_key = item.scan.keys()
                columns = item.columns | item.identity
                if columns.keys() >= set(QUALITY):  # from another store's `open_cohort`
                    columns = {name: cell for name, cell in columns.items() if name not in QUALITY}
                label = scan_label(item.identity)
                origin = task.origin._replace(rate_given=item.rate_given)
                blocks = stored.get(key, ())
                self.add(
                    ScanRecord(label, columns, key, samples_key, blocks, origin, Quality(**item.quality)), item.scan
                )
                for note in item.notes:
                    self.new.notes.setdefault(note, []).append(path or label)
        except ReadError as error:
            self.new.failures[path] = str(error)
            if isinstance(error, AmbiguityError):
                self.new.ambiguous.add(path)

    def add(self, record: ScanRecord, scan: Scan) -> None:
        """Add a scan. Its samples are written unless the record already says where they are stored."""
        assert scan.montage
        if scan.montage not in self._montage_keys:
            self._montage_keys[scan.montage] = digest(scan.montage)[:16]
        montage_key = self._montage_keys[scan.montage]
        self.new.montages[montage_key] = scan.montage
        record = record._replace(breaks=scan.breaks, start_time=scan.start_time, montage=montage_key)
        if record.blocks:
            self.new.scans.append(record)
            return
        self._waiting.append((record, scan))
        self._size += sum(block.values.nbytes for block in (scan.signal, *scan.auxiliary))
        if self._size > FLUSH_BYTES // (2 if len(self._waiting) >= MANY_SCANS else 1):
            self.flush()

    def flush(self) -> NewScans:
        """Write what is waiting, and give all that has been added."""
        if self._waiting:
            if self._store:
                self._store.initialise()
            written = write_scans(self._store.folder if self._store else None, [scan for _, scan in self._waiting])
            records = [
                record._replace(blocks=own) for (record, _), own in zip(self._waiting, written.blocks, strict=True)
            ]
            self.new.add(NewScans(records, written.packs, written.names))
        self._waiting = []
        self._size = 0
        return self.new


def read_files(store: Store | None, tasks: Sequence[FileTask]) -> NewScans:
    writer = ScanWriter(store)
    for task in tasks:
        writer.add_recordings(task, read_recordings(task.source))
    return writer.flush()
