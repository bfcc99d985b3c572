"""Ingest: read what is new or changed, then commit the cohort in one step."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from cyclicdask.engine import ingest_notes
from cyclicdask.engine.batching import batch_tasks, run_batches
from cyclicdask.engine.merge import differs, merge, with_scans
from cyclicdask.engine.read_task import FileTask, NewScans, ScanWriter, read_files, stamps
from cyclicdask.engine.relabel import relabel
from cyclicdask.engine.table_changes import TableChanges
from cyclicdask.engine.tasks import Executor
from cyclicdask.errors import UsageError, count
from cyclicdask.model.outline import describe_rate
from cyclicdask.readers.formats import format_of
from cyclicdask.readers.source import READER_VERSION, Recording, Source
from cyclicdask.store.records import CohortRecord, Origin, ScanRecord
from cyclicdask.store.store import Store

MEMORY_A_BYTE = 8
"""The memory that reading is assumed to take for each byte of a file, so that large files wait for one another."""
FILES_AT_ONCE = 4000
"""What describes these files is then let go, so memory holds a file's description or its record, and not both."""


@dataclass(frozen=True, slots=True)
class IngestSummary:
    """What an ingest did.

    Attributes
    ----------
    added, replaced, unchanged
        Counts of scans.
    failed
        The number of files that were left out.
    scans
        The number of scans that the store now has.
    left_out
        The reason for each file that was left out, by its path.
    notes
        Remarks, such as which channels were kept out and which files were skipped.
    readings
        After a dry run, how each file would be read.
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
        """Give the counts as the sentence that the command line prints."""
        return (
            f"{count(self.added, 'scan')} added, {self.replaced:,} replaced, {self.unchanged:,} unchanged; "
            f"{count(self.failed, 'file')} left out. The store has {count(self.scans, 'scan')}."
        )


def _reading(scan: ScanRecord, cohort: CohortRecord) -> dict[str, object]:
    signal, *others = scan.blocks
    attached = [
        f"{block.rows if block.role == 'events' else len(cohort.names[block.names])} {block.role}" for block in others
    ]
    if scan.breaks:
        attached.append(count(len(scan.breaks), "break"))
    return {
        "path": scan.origin.path,
        "scan": scan.label,
        "samples": signal.rows,
        "channels": list(cohort.names[signal.names]),
        "rate": signal.rate and describe_rate(signal.rate),
        "attached": attached,
    }


@dataclass(slots=True)
class Ingest:
    """One ingest into a store, whose newest record was `cohort` when it began.

    `new` starts with whatever went wrong, or was noted, while the sources were found.
    """

    store: Store
    cohort: CohortRecord
    tables: TableChanges
    replace: bool
    mix_channels: bool
    dry_run: bool
    new: NewScans = field(default_factory=NewScans)
    _unchanged: list[ScanRecord] = field(default_factory=list)
    _absorbed: dict[str, str] = field(default_factory=dict)

    def read_files(self, sources: list[Source], executor: Executor) -> None:
        """Read the sources that are new or changed. The list is emptied, to free its memory."""
        by_path: dict[str, list[ScanRecord]] = {}
        for scan in self.cohort.scans:
            by_path.setdefault(scan.origin.path, []).append(scan)
        tasks = []
        costs = []
        for source, (origin, size) in zip(sources, stamps(sources), strict=True):
            self._absorbed |= {str(part): origin.path for part in source.companions.get("parts", ())}
            stored = by_path.get(origin.path, [])
            same = [scan for scan in stored if scan.origin.stamp == origin.stamp]
            if same and not self.replace:
                self._unchanged += same
            else:
                source.memory = executor.memory
                tasks.append(FileTask(source, origin, stored, self.replace))
                costs.append((3e-4 + size * format_of(source.path).seconds_a_byte, MEMORY_A_BYTE * size))
        sources.clear()
        read = functools.partial(read_files, None if self.dry_run else self.store)
        total = len(tasks)
        for first in range(0, total, FILES_AT_ONCE):

            def shown(what: str, done: int, _: int, first: int = first) -> None:
                executor.progress(what, first + done, total)

            own_costs = costs[first : first + FILES_AT_ONCE]
            batches = batch_tasks("reading", read, tasks[:FILES_AT_ONCE], own_costs, executor.slots)
            finished, fatal = run_batches(executor, batches, shown)
            for scans in finished:
                self.new.add(scans)
            self.new.failures |= {task.origin.path: reason for task, reason in fatal}
            del tasks[:FILES_AT_ONCE]

    def read_memory(self, source: Source, recordings: Iterable[Recording], labelled: bool) -> None:
        """Take scans that are in memory, or lazily computed by whichever scheduler their owner has set."""
        origin = Origin("", "labelled" if labelled else "", READER_VERSION)
        writer = ScanWriter(None if self.dry_run else self.store)
        writer.add_recordings(FileTask(source, origin, self.cohort.scans, self.replace), recordings)
        self.new.add(writer.flush())

    def _changed(self, cohort: CohortRecord) -> tuple[CohortRecord, dict[str, str]]:
        """Make this ingest's changes to a cohort. Also give the reason for each file that is refused."""
        old_table = cohort.channels
        table = self.tables.channels_after(old_table)
        if table != old_table:  # first, so that new scans are compared with the new names
            read = {scan.origin.path or scan.label for scan in self.new.scans} - self.new.failures.keys()
            others = [scan for scan in cohort.scans if (scan.origin.path or scan.label) not in read]
            cohort = with_scans(cohort, relabel(self.store, cohort, others, old_table, table, not self.dry_run))
        cohort, refused = merge(
            cohort,
            self.new,
            current={scan.label for scan in self._unchanged},
            absorbed=self._absorbed,
            replace=self.replace,
            mix_channels=self.mix_channels,
        )
        # A refused file leaves its old scan, and a rival ingest may have brought another table since these were read.
        is_uneven = (refused and table != old_table) or table != self.tables.channels_after(self.cohort.channels)
        if is_uneven and not self.dry_run:
            cohort = with_scans(cohort, relabel(self.store, cohort, cohort.scans, old_table, table, True))
        participants = self.tables.participants_after(cohort.participants)
        return cohort.model_copy(update={"participants": participants, "channels": table}), refused

    def commit(self) -> IngestSummary:
        """Commit all that was read, in one step, and say what changed."""
        self._refuse_if_only_an_option_is_lacking()
        before = after = self.cohort
        refused: dict[str, str] = {}

        def change(newest: CohortRecord) -> CohortRecord | None:
            nonlocal before, after, refused
            before = newest
            after, refused = self._changed(newest)
            if "" in refused:
                raise UsageError(f"the data in memory: {refused['']}")
            return after if after.scans and not self.dry_run and differs(before, after) else None

        tables = self.tables.participants_after(before.participants), self.tables.channels_after(before.channels)
        if self.new.scans or tables != (before.participants, before.channels):
            self.store.change_cohort(change)
        return self._summary(before, after, dict(sorted((self.new.failures | refused).items())))

    def _refuse_if_only_an_option_is_lacking(self) -> None:
        failures = self.new.failures
        if "" in failures:
            raise UsageError(f"the data in memory: {failures['']}")
        if failures and self.new.ambiguous == failures.keys() and not self.new.scans and not self._unchanged:
            path, reason = min(failures.items())
            others = f" The same goes for {len(failures) - 1:,} more files." if len(failures) > 1 else ""
            raise UsageError(f"{path}: {reason}{others}")

    def _summary(self, before: CohortRecord, after: CohortRecord, left_out: dict[str, str]) -> IngestSummary:
        earlier = {scan.label: (scan.columns, scan.key) for scan in before.scans}
        changed = {scan.label for scan in after.scans if earlier.get(scan.label) != (scan.columns, scan.key)}
        read = {scan.label for scan in (*self.new.scans, *self._unchanged) if scan.origin.path not in left_out}
        notes = [
            *ingest_notes.file_notes(self.new.notes),
            *ingest_notes.change_notes(before, after),
            *ingest_notes.duplicate_notes(after, changed),
            *ingest_notes.participant_notes(after, self.tables.participants),
        ]
        shown = [scan for scan in after.scans if scan.label in read] if self.dry_run else []
        return IngestSummary(
            added=len(changed - earlier.keys()),
            replaced=len(changed & earlier.keys()),
            unchanged=len(read - changed),
            failed=len(left_out),
            scans=len(after.scans),
            left_out=left_out,
            notes=notes,
            readings=[_reading(scan, after) for scan in sorted(shown, key=lambda scan: scan.origin.path)],
        )
