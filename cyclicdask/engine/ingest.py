"""Ingest: read what is new or changed, then commit the cohort in one step."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from cyclicdask.engine.batching import Progress, run_batches
from cyclicdask.engine.executors import Executor
from cyclicdask.engine.merge import Merged, differs, merge
from cyclicdask.engine.read_task import Collector, FileOrder, Harvest, read_files, stamps
from cyclicdask.errors import UsageError, count, listing
from cyclicdask.model.outline import describe_rate
from cyclicdask.readers.formats import format_of
from cyclicdask.readers.participants import doubts
from cyclicdask.readers.source import Recording, Source
from cyclicdask.store.records import CohortRecord, Origin, ScanRecord, Table
from cyclicdask.store.store import Store
from cyclicdask.store.tables import participant_rows

FILES_AT_ONCE = 4000
"""What describes these files is then let go, so memory holds a file's description or its record, and not both."""


@dataclass(frozen=True, slots=True)
class IngestSummary:
    """Counts are of scans, but `failed` is of files, whose reasons are in `left_out`.

    After a dry run, `readings` says how each file would be read.
    """

    added: int
    replaced: int
    unchanged: int
    failed: int
    scans: int
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    readings: list[dict[str, Any]] = field(default_factory=list)

    def sentence(self) -> str:
        return (
            f"{count(self.added, 'scan')} added, {self.replaced:,} replaced, {self.unchanged:,} unchanged; "
            f"{count(self.failed, 'file')} left out. The store has {count(self.scans, 'scan')}."
        )


@dataclass(slots=True)
class Request:
    """`harvest` starts with whatever went wrong, or was noted, while the sources were found."""

    sources: Sequence[Source]
    participants: Sequence[Table]
    channels: Table | None
    replace: bool
    mix_channels: bool
    dry_run: bool
    harvest: Harvest


def _participant_notes(cohort: CohortRecord, tables: Sequence[Table]) -> list[str]:
    rows = [participant_rows(cohort, table) for table in cohort.participants]
    lacking = dict.fromkeys(
        str(scan.columns["subject"])
        for scan, *found in zip(cohort.scans, *rows, strict=True)
        if rows and set(found) == {None}
    )
    notes = [f"{len(lacking):,} subjects have no row in the participants table: {listing(lacking)}"] if lacking else []
    for table, found in zip(cohort.participants, rows, strict=True):
        matched = {table.keys[row] for row in found if row is not None}
        if table in tables and (spare := [key for key in dict.fromkeys(table.keys) if key not in matched]):
            notes.append(f"{len(spare):,} participants in {table.source} have no scan: {listing(spare)}")
    return notes + [f"{table.source}: {doubt}" for table in tables for doubt in doubts(table.columns)]


def _duplicate_notes(cohort: CohortRecord, fresh: set[str]) -> list[str]:
    twins: dict[str, list[str]] = {}
    for scan in cohort.scans:
        twins.setdefault(scan.samples_key, []).append(scan.label)
    notes = [
        f"one recording is stored as {len(labels)} scans: {listing(labels)}"
        for labels in twins.values()
        if len(labels) > 1 and fresh.intersection(labels)
    ]
    return notes if len(notes) <= 10 else [*notes[:10], f"and so are {len(notes) - 10:,} more; see `duplicate_of`"]


def _reading(scan: ScanRecord, cohort: CohortRecord) -> dict[str, object]:
    signal, *others = scan.blocks
    return {
        "path": scan.origin.path,
        "scan": scan.label,
        "samples": signal.rows,
        "channels": list(cohort.names[signal.names]),
        "rate": signal.rate and describe_rate(signal.rate),
        "attached": [
            f"{block.rows if block.role == 'events' else len(cohort.names[block.names])} {block.role}"
            for block in others
        ],
    }


def _commit(store: Store, cohort: CohortRecord, request: Request) -> Merged:
    """`cohort` is the one that the ingest started from."""
    merged = Merged(cohort)

    def change(newest: CohortRecord) -> CohortRecord | None:
        nonlocal merged
        merged = merge(
            newest, request.harvest, request.participants, request.channels, request.replace, request.mix_channels
        )
        useful = not request.dry_run and merged.cohort.scans
        return merged.cohort if useful and differs(newest, merged.cohort) else None

    new_tables = any(table not in cohort.participants for table in request.participants)
    if request.harvest.scans or new_tables or request.channels not in (None, cohort.channels):
        store.change_cohort(change)
    return merged


def _finish(store: Store, cohort: CohortRecord, request: Request, skipped: Sequence[ScanRecord]) -> IngestSummary:
    harvest = request.harvest
    if harvest.failures and harvest.ambiguous == harvest.failures.keys() and not harvest.scans and not skipped:
        path, reason = min(harvest.failures.items())
        others = f" The same goes for {len(harvest.failures) - 1:,} more files." if len(harvest.failures) > 1 else ""
        raise UsageError(f"{path or 'the xarray object'}: {reason}{others}")
    merged = _commit(store, cohort, request)
    left_out = dict(sorted((harvest.failures | merged.refused).items()))
    if "" in left_out:
        raise UsageError(f"the xarray object: {left_out['']}")
    read = [*(scan for scan in harvest.scans if scan.origin.path not in left_out), *skipped]
    notes = [
        f"{min(paths)}{f' and {len(paths) - 1:,} more' if len(paths) > 1 else ''}: {note}"
        for note, paths in sorted(harvest.notes.items())
    ]
    notes += _duplicate_notes(merged.cohort, {*merged.added, *merged.replaced}) + _participant_notes(
        merged.cohort, request.participants
    )
    return IngestSummary(
        len(merged.added),
        len(merged.replaced),
        len(read) - len(merged.added) - len(merged.replaced),
        len(left_out),
        len(merged.cohort.scans),
        left_out,
        notes,
        [_reading(scan, merged.cohort) for scan in sorted(read, key=lambda scan: scan.origin.path)]
        if request.dry_run
        else [],
    )


def ingest_files(
    store: Store, cohort: CohortRecord, request: Request, executor: Executor, progress: Progress
) -> IngestSummary:
    by_path: dict[str, list[ScanRecord]] = {}
    for scan in cohort.scans:
        by_path.setdefault(scan.origin.path, []).append(scan)
    orders, seconds, skipped = [], [], []
    for source, (origin, size) in zip(request.sources, stamps(request.sources), strict=True):
        stored = by_path.get(origin.path, [])
        if not request.replace and (same := [scan for scan in stored if scan.origin == origin]):
            skipped += same
        else:
            source.memory = executor.memory
            orders.append(FileOrder(source, origin, stored, request.replace))
            seconds.append(3e-4 + size * format_of(source.path).seconds_a_byte)
    task = functools.partial(read_files, None if request.dry_run else store)
    request.sources, total = [], len(orders)
    for first in range(0, total, FILES_AT_ONCE):
        wave, orders = orders[:FILES_AT_ONCE], orders[FILES_AT_ONCE:]

        def shown(done: int, _: int, first: int = first) -> None:
            progress("reading", first + done, total)

        costs = seconds[first : first + FILES_AT_ONCE]
        for order, reason in run_batches(executor, task, wave, costs, request.harvest.add, shown):
            request.harvest.failures[order.origin.path] = reason
    return _finish(store, cohort, request, skipped)


def ingest_recordings(
    store: Store, cohort: CohortRecord, request: Request, recordings: Iterable[Recording], labelled: bool
) -> IngestSummary:
    """Scans that are in memory, or lazily computed by whichever scheduler their owner has set."""
    order = FileOrder(request.sources[0], Origin("", "labelled" * labelled), cohort.scans, request.replace)
    collector = Collector(None if request.dry_run else store)
    collector.collect(order, recordings)
    request.harvest.add(collector.flush())
    return _finish(store, cohort, request, [])
