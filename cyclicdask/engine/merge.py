"""Changing a cohort: merging in newly read scans, unless they do not belong, and leaving scans out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cyclicdask.engine.read_task import Harvest
from cyclicdask.model.scan import numbered
from cyclicdask.model.table import natural_order
from cyclicdask.store.records import CohortRecord, Origin, ScanRecord, Table

ATLAS_SIZE = 20
"""From this many channels on, lists must share 70% of the longer one; below it, half of the shorter."""


@dataclass(slots=True)
class Merged:
    """Labels by what happened to them, and reasons by the path that was refused."""

    cohort: CohortRecord
    added: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)


def where(scan: ScanRecord) -> str:
    return scan.origin.path or f"{scan.label} of an xarray object"


def _ordered(scans: Sequence[ScanRecord]) -> list[ScanRecord]:
    return [scans[i] for i in natural_order([scan.label for scan in scans])]


def _rebuilt(
    cohort: CohortRecord,
    scans: Sequence[ScanRecord],
    harvest: Harvest,
    participants: Sequence[Table],
    channels: Table | None,
) -> CohortRecord:
    """A cohort of these scans, with only the packs and names that they use."""
    ordered = _ordered(scans)
    packs, names = cohort.packs | harvest.packs, cohort.names | harvest.names
    blocks = [block for scan in ordered for block in scan.blocks]
    return CohortRecord.model_construct(
        scans=ordered,
        packs={block.pack: packs[block.pack] for block in blocks if block.pack in packs},
        names={block.names: names[block.names] for block in blocks},
        participants=list(participants),
        channels=channels,
    )


def _mismatch(ours: tuple[str, ...], theirs: tuple[str, ...]) -> str | None:
    """Why two lists of channels cannot be the same atlas or montage."""
    unnamed = [names == numbered(len(names)) for names in (ours, theirs)]
    shared, (few, many) = len(set(ours) & set(theirs)), sorted([len(ours), len(theirs)])
    if ours == theirs or (not any(unnamed) and shared >= (0.7 * many if many >= ATLAS_SIZE else few / 2)):
        return None
    kinds = [
        f"{len(names)} {'unnamed' if bare else 'named'} channels"
        for names, bare in zip((ours, theirs), unnamed, strict=True)
    ]
    if any(unnamed):
        return (
            f"it has {kinds[0]}, and {{}} has {kinds[1]}, so they cannot be aligned. Check --channels-in, or name the "
            "channels"
        )
    return (
        f"it shares {shared} of its {len(ours)} channels with the {len(theirs)} of {{}}. Keep each atlas in its own "
        "store, or pass --mix-channels"
    )


def _foreign(
    new: Sequence[ScanRecord], staying: Sequence[ScanRecord], names: Mapping[str, tuple[str, ...]], mix: bool
) -> dict[str, str]:
    """Channels are compared with the commonest list in the store, or in this ingest if it is the first."""
    examples = staying or new
    if not examples:
        return {}
    usual = Counter(scan.blocks[0].names for scan in examples).most_common(1)[0][0]
    example = next(scan for scan in examples if scan.blocks[0].names == usual)
    verdicts = {key: _mismatch(names[key], names[usual]) for key in {scan.blocks[0].names for scan in new}}
    return {
        scan.origin.path: verdict.format(where(example)) + "."
        for scan in new
        if (verdict := verdicts[scan.blocks[0].names]) and not (mix and "--mix-channels" in verdict)
    }


def _rivals(new: Sequence[ScanRecord], stored: Mapping[str, ScanRecord], replace: bool) -> dict[str, str]:
    """Files that claim a scan that another file holds. A stored scan yields if its file has gone."""
    refused: dict[str, str] = {}
    first: dict[str, ScanRecord] = {}
    remedy = "Tell them apart with a --pattern that has {session} or {run}, or leave one out"
    for scan in new:
        path, other, old = scan.origin.path, first.setdefault(scan.label, scan), stored.get(scan.label)
        if other is not scan:
            for ours, theirs in ((scan, other), (other, scan)):
                text = f"it and {where(theirs)} are both {scan.label}. {remedy}."
                refused[ours.origin.path] = (
                    text
                    if path != other.origin.path
                    else f"it holds {scan.label} twice. Give each scan its own subject, session, task or run."
                )
        elif old and not replace and old.samples_key != scan.samples_key:
            if path != old.origin.path and (not old.origin.path or Path(old.origin.path).exists()):
                refused[path] = f"{scan.label} is already stored, from {where(old)}. {remedy}; or pass --replace."
            elif not path and not scan.origin.stamp:
                refused[path] = (
                    f"its scans have no labels, and {scan.label} is already stored. Add a `subject` coordinate, "
                    "or pass replace=True."
                )
    return refused


def merge(
    cohort: CohortRecord,
    harvest: Harvest,
    participants: Sequence[Table],
    channels: Table | None,
    replace: bool,
    mix: bool,
) -> Merged:
    """A scan replaces its namesake, and itself under an earlier name. A refused file changes nothing."""
    stored = {scan.label: scan for scan in cohort.scans}
    new = _ordered([scan for scan in harvest.scans if scan.origin.path not in harvest.failures])
    refused = _rivals(new, stored, replace)

    def accepted() -> tuple[list[ScanRecord], list[ScanRecord]]:
        taken = [scan for scan in new if scan.origin.path not in refused]
        if not cohort.scans:
            return taken, []
        labels = {scan.label for scan in taken}
        renamed = {(scan.origin.path, scan.samples_key) for scan in taken if scan.origin.path}
        return taken, [
            scan
            for scan in cohort.scans
            if scan.label not in labels and (scan.origin.path, scan.samples_key) not in renamed
        ]

    refused |= _foreign(*accepted(), cohort.names | harvest.names, mix)
    taken, staying = accepted()
    sources = {table.source for table in participants}
    tables = [*(table for table in cohort.participants if table.source not in sources), *participants]
    if all(table in cohort.participants for table in participants):
        tables = cohort.participants
    merged = Merged(_rebuilt(cohort, [*staying, *taken], harvest, tables, channels or cohort.channels), refused=refused)
    for scan in taken:
        if scan.label not in stored:
            merged.added.append(scan.label)
        elif (scan.columns, scan.key) != (stored[scan.label].columns, stored[scan.label].key):
            merged.replaced.append(scan.label)
    return merged


def without(cohort: CohortRecord, labels: set[str]) -> CohortRecord:
    """Their samples stay on disk, for earlier versions of the cohort.

    A file that also holds other scans must not count as ingested, so that ingesting it brings these back.
    """
    touched = {scan.origin.path for scan in cohort.scans if scan.label in labels and scan.origin.path}
    scans = [
        scan._replace(origin=Origin(scan.origin.path, "")) if scan.origin.path in touched else scan
        for scan in cohort.scans
        if scan.label not in labels
    ]
    return _rebuilt(cohort, scans, Harvest(), cohort.participants, cohort.channels)


def differs(old: CohortRecord, new: CohortRecord) -> bool:
    return (old.scans, old.participants, old.channels) != (new.scans, new.participants, new.channels)
