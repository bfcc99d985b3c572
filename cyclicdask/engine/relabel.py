"""Bringing stored scans into line with a new channel table, without their files."""

from collections.abc import Sequence

from cyclicdask.engine.read_task import NewScans, ScanWriter
from cyclicdask.engine.table_changes import as_columns
from cyclicdask.errors import ReadError, UsageError
from cyclicdask.model.scan import Montage
from cyclicdask.readers.motion import motion_figures
from cyclicdask.readers.quality import quality_figures
from cyclicdask.readers.roles import names_and_roles, relabelled
from cyclicdask.store.records import CohortRecord, ScanRecord, Table
from cyclicdask.store.series import StoredScan, series_reader
from cyclicdask.store.store import Store


def _naming(table: Table | None) -> object:
    """Give the parts of a channel table that decide the names and roles of channels."""
    return table and (table.keys, table.columns.get("index"), table.columns.get("role"))


def _montage(scan: ScanRecord, cohort: CohortRecord, old: Table | None, new: Table | None) -> Montage:
    """Give a scan's montage. Store format 1 kept none, so there the stored names stand in for the file's."""
    if scan.montage:
        return cohort.montages[scan.montage]
    blocks = [(cohort.names[block.names], block.role) for block in scan.blocks if block.role != "events"]
    names = tuple(name for own, _ in blocks for name in own)
    if old and _naming(old) != _naming(new) and set(names) & set(old.keys):
        raise UsageError(
            f"{scan.label} was stored by a release that did not keep its file's own channel names, so it cannot be "
            f"renamed. Name its file ({scan.origin.path or 'an xarray object'}) in this ingest too, or remove it."
        )
    return Montage(names, tuple((len(own), role) for own, role in blocks), names=names)


def _is_in_line(scan: ScanRecord, cohort: CohortRecord, montage: Montage, table: Table | None) -> bool:
    names, roles = names_and_roles(montage, as_columns(table))
    stored = {name: block.role for block in scan.blocks if block.role != "events" for name in cohort.names[block.names]}
    return names == montage.names and roles == tuple(map(stored.get, names))


def relabel(
    store: Store, cohort: CohortRecord, scans: Sequence[ScanRecord], old: Table | None, new: Table | None, write: bool
) -> NewScans:
    """Write again those of a cohort's scans whose channels get other names or roles from the `new` table."""
    writer = ScanWriter(store if write else None)
    reader = series_reader(store.folder)
    for record in scans:
        montage = _montage(record, cohort, old, new)
        try:
            if _is_in_line(record, cohort, montage, new):
                continue
            scan = relabelled(StoredScan.of(record, cohort).read(reader), montage, as_columns(new))
        except ReadError as error:
            raise UsageError(f"the channel table does not fit {record.label}, which is stored: {error}") from None
        key, samples_key = scan.keys()
        if key != record.key:
            figures: dict = quality_figures(scan.signal.values) | motion_figures(scan.auxiliary)
            quality = record.quality._replace(**figures)
            writer.add(record._replace(key=key, samples_key=samples_key, blocks=(), quality=quality), scan)
    return writer.flush()
