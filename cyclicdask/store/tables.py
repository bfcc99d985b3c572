"""The scan and channel tables of a cohort record."""

from collections.abc import Sequence

import numpy as np

from cyclicdask.labels.coordinates import LabelledArray
from cyclicdask.model.table import IDENTITY, Cell, ScanTable, column_array
from cyclicdask.store.participants import match_identifiers
from cyclicdask.store.records import CohortRecord, Quality, Table

QUALITY = ("samples", "duration", "channels", *Quality._fields, "duplicate_of")
"""Columns that describe a scan's quality. Jobs can select on them; results carry only the mean displacement."""
RESERVED = (*IDENTITY, "scan", "rate", *QUALITY)


def participant_rows(cohort: CohortRecord, table: Table) -> list[int | None]:
    """Find each scan's row in a participants table: that of its subject and session, or else that of its subject."""
    subjects = [str(scan.columns["subject"]) for scan in cohort.scans]
    people = match_identifiers(subjects, table.keys)
    sessions = [scan.columns.get("session") for scan in cohort.scans]
    visits = match_identifiers(map(str, filter(None, sessions)), filter(None, table.sessions or ()))
    listed = table.sessions or [None] * len(table.keys)
    rows = {(key, session): row for row, (key, session) in enumerate(zip(table.keys, listed, strict=True))}
    found = [
        (people.get(subject, ""), visits.get(str(session))) for subject, session in zip(subjects, sessions, strict=True)
    ]
    return [rows.get((person, visit), rows.get((person, None))) for person, visit in found]


def _quality(cohort: CohortRecord) -> dict[str, list[Cell]]:
    signals = [scan.blocks[0] for scan in cohort.scans]
    firsts: dict[str, str] = {}
    twins = [firsts.setdefault(scan.samples_key, scan.label) for scan in cohort.scans]
    columns: dict[str, list[Cell]] = {
        "rate": [block.rate for block in signals],
        "samples": [block.rows for block in signals],
        "duration": [block.rows / block.rate if block.rate else None for block in signals],
        "channels": [len(cohort.names[block.names]) for block in signals],
    }
    columns |= {name: [scan.quality[i] for scan in cohort.scans] for i, name in enumerate(Quality._fields)}
    columns["duplicate_of"] = [
        None if twin == scan.label else twin for twin, scan in zip(twins, cohort.scans, strict=True)
    ]
    return columns


def scan_table(cohort: CohortRecord) -> ScanTable:
    """Join each scan's identity, metadata, participant columns and quality. A reserved name gets a prefix."""
    columns = {}
    present = dict.fromkeys(name for scan in cohort.scans for name in scan.columns)
    for name in dict.fromkeys(["subject", "session", *(name for name in IDENTITY if name in present), *present]):
        shown = f"given_{name}" if name in RESERVED and name not in IDENTITY else name
        columns[shown] = [scan.columns.get(name) for scan in cohort.scans]
    for table in cohort.participants:
        rows = participant_rows(cohort, table)
        for name, cells in table.columns.items():
            shown = f"participant_{name}" if name in RESERVED else name
            before = columns.get(shown, [None] * len(rows))
            columns[shown] = [old if row is None else cells[row] for old, row in zip(before, rows, strict=True)]
    return ScanTable([scan.label for scan in cohort.scans], columns | _quality(cohort))


def channel_union(cohort: CohortRecord, keys: list[str]) -> tuple[str, ...]:
    """Join the lists of channels with these keys, in order of first appearance."""
    return tuple(dict.fromkeys(name for key in dict.fromkeys(keys) for name in cohort.names[key]))


def channel_coordinates(
    cohort: CohortRecord, dim: str, channels: Sequence[str] | np.ndarray
) -> dict[str, LabelledArray]:
    """Give the channel table's columns as coordinates along `dim`. Along `channel_a` their names end in `_a`."""
    if cohort.channels is None:
        return {}
    rows = {key: row for row, key in enumerate(cohort.channels.keys)}
    return {
        name + dim.removeprefix("channel"): LabelledArray(
            (dim,), column_array([cells[rows[channel]] if channel in rows else None for channel in channels])
        )
        for name, cells in cohort.channels.columns.items()
    }
