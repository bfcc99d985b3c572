"""Changing a cohort: merging in newly read scans, unless they do not belong, and leaving scans out."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from pathlib import Path

from cyclicdask.engine.read_task import NewScans
from cyclicdask.model.scan import numbered
from cyclicdask.model.table import natural_key
from cyclicdask.store.records import CohortRecord, ScanRecord

ATLAS_SIZE = 20
"""From this many channels on, lists must share 70% of the longer one; below it, half of the shorter."""


def where(scan: ScanRecord) -> str:
    """Say where a scan came from, for a message."""
    return scan.origin.path or f"{scan.label} from memory"


def _ordered(scans: Sequence[ScanRecord]) -> list[ScanRecord]:
    return sorted(scans, key=lambda scan: natural_key(scan.label))


def _rebuilt(cohort: CohortRecord, scans: Sequence[ScanRecord], new: NewScans) -> CohortRecord:
    """Make a cohort of these scans, with only the packs, names and montages that they use."""
    ordered = _ordered(scans)
    packs = cohort.packs | new.packs
    names = cohort.names | new.names
    montages = cohort.montages | new.montages
    blocks = [block for scan in ordered for block in scan.blocks]
    return CohortRecord.model_construct(
        scans=ordered,
        packs={block.pack: packs[block.pack] for block in blocks if block.pack in packs},
        names={block.names: names[block.names] for block in blocks},
        montages={scan.montage: montages[scan.montage] for scan in ordered if scan.montage},
        participants=cohort.participants,
        channels=cohort.channels,
    )


def with_scans(cohort: CohortRecord, new: NewScans) -> CohortRecord:
    """Put new scans in the place of those with the same labels."""
    return _rebuilt(cohort, list({scan.label: scan for scan in (*cohort.scans, *new.scans)}.values()), new)


def _mismatch(ours: tuple[str, ...], theirs: tuple[str, ...]) -> str | None:
    """Say why two lists of channels cannot be the same atlas or montage."""
    unnamed = [names == numbered(len(names)) for names in (ours, theirs)]
    shared = len(set(ours) & set(theirs))
    few, many = sorted([len(ours), len(theirs)])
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
    """Refuse files of another atlas. Channels are compared with the commonest list that stays, or else is new."""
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
    """Refuse files that claim a scan that another file holds. A stored scan yields if its file has gone."""
    refused: dict[str, str] = {}
    first: dict[str, ScanRecord] = {}
    remedy = "Tell them apart with a --pattern that has {session} or {run}, or leave one out"
    for scan in new:
        path = scan.origin.path
        other = first.setdefault(scan.label, scan)
        old = stored.get(scan.label)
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
                    "give MNE's objects as a dict by subject, or pass replace=True."
                )
    return refused


def _outdated(
    cohort: CohortRecord, taken: Sequence[ScanRecord], current: Set[str], absorbed: Mapping[str, str]
) -> set[str]:
    """Give the labels of the stored scans that the `taken` ones replace.

    These are their namesakes, all that came from an earlier reading of the same variables in the same files, and
    those from files that now turn out to be later parts of them.
    """
    readings = {(scan.origin.path, scan.origin.variables) for scan in taken if scan.origin.path}
    samples = {(scan.origin.path, scan.samples_key) for scan in taken if scan.origin.path}
    paths = {path for path, _ in readings}
    earlier = {
        scan.label
        for scan in cohort.scans
        if (scan.origin.path, scan.origin.variables) in readings
        or (scan.origin.path, scan.samples_key) in samples
        or absorbed.get(scan.origin.path) in paths
    }
    return {scan.label for scan in taken} | (earlier - current)


def merge(
    cohort: CohortRecord,
    new: NewScans,
    *,
    current: Set[str],
    absorbed: Mapping[str, str],
    replace: bool,
    mix_channels: bool,
) -> tuple[CohortRecord, dict[str, str]]:
    """Merge in new scans. Also give the reason for each file that is refused, which changes nothing.

    `current` are the labels of stored scans whose files were found unchanged. `absorbed` gives the first part for
    each later part of a split file.
    """
    candidates = _ordered([scan for scan in new.scans if scan.origin.path not in new.failures])
    refused = _rivals(candidates, {scan.label: scan for scan in cohort.scans}, replace)

    def taken_and_staying() -> tuple[list[ScanRecord], list[ScanRecord]]:
        taken = [scan for scan in candidates if scan.origin.path not in refused]
        outdated = _outdated(cohort, taken, current, absorbed)
        return taken, [scan for scan in cohort.scans if scan.label not in outdated]

    refused |= _foreign(*taken_and_staying(), cohort.names | new.names, mix_channels)
    taken, staying = taken_and_staying()
    return _rebuilt(cohort, [*staying, *taken], new), refused


def without(cohort: CohortRecord, labels: set[str]) -> CohortRecord:
    """Leave scans out. Their samples stay on disk, for earlier versions of the cohort.

    A file that also holds other scans must not count as ingested, so that ingesting it brings these back.
    """
    touched = {scan.origin.path for scan in cohort.scans if scan.label in labels and scan.origin.path}
    scans = [
        scan._replace(origin=scan.origin._replace(stamp="")) if scan.origin.path in touched else scan
        for scan in cohort.scans
        if scan.label not in labels
    ]
    return _rebuilt(cohort, scans, NewScans())


def differs(old: CohortRecord, new: CohortRecord) -> bool:
    return (old.scans, old.participants, old.channels) != (new.scans, new.participants, new.channels)
