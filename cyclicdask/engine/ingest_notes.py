"""What an ingest tells the user about the cohort that it leaves."""

from collections.abc import Iterator, Mapping, Sequence

from cyclicdask.errors import count, listing
from cyclicdask.readers.participants import doubts
from cyclicdask.readers.source import READER_VERSION
from cyclicdask.store.records import CohortRecord, Table
from cyclicdask.store.tables import participant_rows

MOST_DUPLICATES_NAMED = 10


def file_notes(paths_by_note: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Give each note once, with the first of the files that it is about."""
    for note, paths in sorted(paths_by_note.items()):
        others = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
        yield f"{min(paths)}{others}: {note}"


def participant_notes(cohort: CohortRecord, given: Sequence[Table]) -> Iterator[str]:
    """Name subjects without a row, and the rows without a scan and the likely slips in the tables that were given."""
    rows = [participant_rows(cohort, table) for table in cohort.participants]
    lacking = dict.fromkeys(
        str(scan.columns["subject"])
        for scan, *found in zip(cohort.scans, *rows, strict=True)
        if rows and set(found) == {None}
    )
    if lacking:
        yield f"{len(lacking):,} subjects have no row in the participants table: {listing(lacking)}"
    sources = {table.source for table in given}
    for table, found in zip(cohort.participants, rows, strict=True):
        if table.source in sources:
            matched = {table.keys[row] for row in found if row is not None}
            if spare := [key for key in dict.fromkeys(table.keys) if key not in matched]:
                yield f"{len(spare):,} participants in {table.source} have no scan: {listing(spare)}"
            yield from (f"{table.source}: {doubt}" for doubt in doubts(table.columns))


def duplicate_notes(cohort: CohortRecord, changed: set[str]) -> Iterator[str]:
    """Name the scans that have the same samples as one that was just added or replaced."""
    by_samples: dict[str, list[str]] = {}
    for scan in cohort.scans:
        by_samples.setdefault(scan.samples_key, []).append(scan.label)
    twins = [labels for labels in by_samples.values() if len(labels) > 1 and changed.intersection(labels)]
    for labels in twins[:MOST_DUPLICATES_NAMED]:
        yield f"one recording is stored as {len(labels)} scans: {listing(labels)}"
    if len(twins) > MOST_DUPLICATES_NAMED:
        yield f"and so are {len(twins) - MOST_DUPLICATES_NAMED:,} more; see `duplicate_of`"


def change_notes(before: CohortRecord, after: CohortRecord) -> Iterator[str]:
    """Name the scans and tables that have gone, and the scans that an older reader left."""
    labels = {scan.label for scan in after.scans}
    if gone := [scan.label for scan in before.scans if scan.label not in labels]:
        yield f"the store no longer has {count(len(gone), 'scan')} that the files no longer hold: {listing(gone)}"
    sources = {table.source for table in after.participants}
    if dropped := [table.source for table in before.participants if table.source not in sources]:
        yield f"participants tables that were replaced or withdrawn no longer count: {listing(dropped)}"
    if stale := [scan.label for scan in after.scans if scan.origin.path and scan.origin.reader < READER_VERSION]:
        yield (
            f"an older release read {count(len(stale), 'scan')}, and may have missed bad spans, joins or events: "
            f"{listing(stale)}. Ingest their files again"
        )
