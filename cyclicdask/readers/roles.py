"""Sorting a recording's channels by role, so that only signals reach a measure."""

import functools
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cyclicdask.errors import ReadError, listing
from cyclicdask.model.confounds import named_like
from cyclicdask.model.scan import Block, Montage, Role, Scan, Sensor
from cyclicdask.readers.channel_table import named_by
from cyclicdask.readers.source import ChannelTable

_BRAIN = {"eeg", "mag", "grad", "seeg", "ecog", "dbs", "csd", "hbo", "hbr", "fnirs_cw_amplitude", "fnirs_od"}
_SIGNAL_TYPES: tuple[set[str | None], ...] = ({*_BRAIN}, {"emg"}, {None, "misc"}, {"motion"})
"""A recording's signals are of the first of these kinds that it has. Channels of no stated type join them."""


def _word(alternatives: str) -> str:
    return rf"(.*[^a-z])?({alternatives})([^a-z].*)?"


_BY_NAME: dict[Role, str] = {
    "other": _word("e[ck]g[lr]?|[hvlri]?eog[a-z]{0,2}|trig|triggers?|spo2|sao2")
    + r"|(status|markers?|events?|sync|resp|respiration|pulse|ppg|total|sum|sti ?[0-9]+|stim)[ _]?[0-9]*"
    + r"|(eeg )?(a2-a1|a1-a2|m2-m1|m1-m2)",
    "force": _word("force|torque|moment") + r"|force[a-z]|load ?cell.*",
}
_FMRIPREP = re.compile(r"global_signal|white_matter|csf|framewise_displacement|(trans|rot)_[xyz]")
_BESIDE_ELECTRODES = _word(
    "resp|temp|gsr|eda|pleth|ergo|erg|exg|photic|airflow|snore|thor|abdo|hr|acc|accel|gyro|ibi|light|sound"
)
_TRIGGER = re.compile(_word("trig|triggers?") + r"|(status|markers?|events?|sti ?|stim)[ _]?[0-9]*", re.IGNORECASE)
_COMPONENT = re.compile(r"[fm][xyz] ?[0-9]*")


@functools.lru_cache(maxsize=32)
def _customary(names: tuple[str, ...], electrodes: bool) -> tuple[Role, ...]:
    """Give roles by the usual spelling. `Fz` is a force only beside an `Fx`; EMG is no signal beside more EEG."""
    folded = [name.casefold() for name in names]
    has_plate = any(re.fullmatch(r"fx ?[0-9]*", name) for name in folded)
    muscles = {name for name in folded if re.fullmatch(_word("emg"), name)}
    roles: list[Role] = []
    for spelt, name in zip(names, folded, strict=True):
        role: Role = next((role for role, pattern in _BY_NAME.items() if re.fullmatch(pattern, name)), "signal")
        if _FMRIPREP.fullmatch(spelt):
            role = "confound"
        elif has_plate and _COMPONENT.fullmatch(name):
            role = "force"
        elif electrodes and role == "signal" and name not in muscles and re.fullmatch(_BESIDE_ELECTRODES, name):
            role = "other"
        roles.append(role)
    if electrodes and 2 * len(muscles) <= roles.count("signal"):
        roles = ["other" if name in muscles else role for name, role in zip(folded, roles, strict=True)]
    return tuple(roles)


@functools.lru_cache(maxsize=32)
def _distinct(names: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Give the names without padding, with `_2` and so on for repeats. Also give the names that repeated."""
    clean = [unicodedata.normalize("NFC", " ".join(name.split())) or str(i) for i, name in enumerate(names)]
    taken, seen, distinct = set(clean), Counter[str](), []
    for name in clean:
        seen[name] += 1
        if seen[name] > 1:
            name = next(new for k in range(2, len(names) + 2) if (new := f"{name}_{k}") not in taken)
            taken.add(name)
        distinct.append(name)
    return tuple(distinct), tuple(name for name, count in seen.items() if count > 1)


@functools.lru_cache(maxsize=32)
def _usual_roles(montage: Montage, names: tuple[str, ...]) -> tuple[Role, ...]:
    """Give the roles that follow from the file alone: from its blocks, then its types, then the channels' names."""
    of_blocks = [role for size, role in montage.blocks for _ in range(size)]
    sensors = montage.sensors or (Sensor(),) * len(names)
    types = {sensor.type for sensor, role in zip(sensors, of_blocks, strict=True) if role == "signal"}
    wanted = next((kind for kind in _SIGNAL_TYPES if kind & types), types - {"stim"})
    roles: list[Role] = []
    for of_block, sensor, by_name in zip(of_blocks, sensors, _customary(names, montage.electrodes), strict=True):
        if of_block != "signal":
            roles.append(of_block)
        elif sensor.bad:
            roles.append("other")
        elif sensor.type == "force":
            roles.append("force")
        elif sensor.type in (None, *wanted):
            roles.append(by_name)
        else:
            roles.append("force" if by_name == "force" else "other")
    return tuple(roles)


def signals_in_file(montage: Montage) -> np.ndarray:
    """Mark the channels that are signals before any table or option has its say."""
    return np.array([role == "signal" for role in _usual_roles(montage, _distinct(montage.labels)[0])])


@functools.lru_cache(maxsize=32)
def trigger_channels(montage: Montage) -> tuple[int, ...]:
    """Give the places of the channels that hold trigger codes, by their type or their name."""
    sensors = montage.sensors or (Sensor(),) * len(montage.labels)
    return tuple(
        place
        for place, (label, sensor) in enumerate(zip(montage.labels, sensors, strict=True))
        if sensor.type == "stim" or _TRIGGER.fullmatch(label.strip())
    )


def names_and_roles(montage: Montage, table: ChannelTable | None) -> tuple[tuple[str, ...], tuple[Role, ...]]:
    """Name the channels and give their roles. An option outranks the channel table, which outranks the file."""
    labels = montage.labels
    if table:
        size = montage.blocks[0][0]
        labels = (*named_by(table, labels[:size]), *labels[size:])
    names, _ = _distinct(labels)
    stated: dict = {}
    if table:
        stated = {name: role for name, role in zip(table["name"], table.get("role", ()), strict=False) if role}
    for pattern, role in montage.chosen:
        stated |= dict.fromkeys(named_like(names, pattern), role)
    usual = _usual_roles(montage, names)
    return names, tuple(map(stated.get, names, usual)) if stated else usual


def sort_channels(
    blocks: Sequence[Block], montage: Montage, table: ChannelTable | None, overwrite: bool = False
) -> Scan:
    """Sort a file's blocks into the signal and the rest. Of signals at several rates, the commonest rate's stay.

    With `overwrite`, the blocks' own memory is used for that.
    """
    names, roles = names_and_roles(montage, table)
    by_role = []
    ends = [0, *itertools.accumulate(len(block.channels) for block in blocks)]
    for block, (first, stop) in zip(blocks, itertools.pairwise(ends), strict=True):
        by_role += Block(block.values, names[first:stop], block.rate).split(roles[first:stop], overwrite)
    counts: Counter[float | None] = Counter()
    for block in by_role:
        if block.role == "signal":
            counts[block.rate] += len(block.channels)
    if not counts:
        raise ReadError(f"none of its channels ({listing(names)}) is a signal. Name some with --role 'NAME:signal'.")
    rate = max(counts, key=lambda rate: (counts[rate], rate or 0))
    signal = Block.joined([block for block in by_role if block.role == "signal" and block.rate == rate])
    auxiliary = tuple(
        replace(block, role="other") if block.role == "signal" else block
        for block in by_role
        if block.role != "signal" or block.rate != rate
    )
    return Scan(signal, auxiliary, montage=montage._replace(names=names))


def channel_notes(scan: Scan) -> list[str]:
    """Tell the user which channels were renamed or kept out of the signal."""
    assert scan.montage
    notes = []
    if repeated := _distinct(scan.montage.labels)[1]:
        notes.append(f"repeated channel names are kept apart with a suffix: {listing(repeated)}")
    for role in dict.fromkeys(block.role for block in scan.auxiliary):
        notes.append(f"kept out of the signal, as {role}: {listing(scan.names(role))}")
    return notes


def relabelled(scan: Scan, montage: Montage, table: ChannelTable | None) -> Scan:
    """Give a stored scan as it would be if its file were read with this channel table."""
    stored = [scan.signal, *scan.auxiliary]
    attached = []
    if sum(len(block.channels) for block in stored) > len(montage.names):
        attached.append(stored.pop(1))  # confounds from a file of their own
    columns = {name: (block, i) for block in stored for i, name in enumerate(block.channels)}
    names = iter(montage.names)
    blocks = []
    for size, _ in montage.blocks:
        own = tuple(itertools.islice(names, size))
        values = np.column_stack([block.values[:, i] for block, i in map(columns.__getitem__, own)])
        blocks.append(Block(values, own, columns[own[0]][0].rate))
    again = sort_channels(blocks, montage, table)
    breaks = rows_at_rate(scan.breaks, scan.signal.rate, again.signal.rate)
    return replace(
        again, auxiliary=(*attached, *again.auxiliary), events=scan.events, breaks=breaks, start_time=scan.start_time
    )


def rows_at_rate(rows: Sequence[int], old: float | None, new: float | None) -> tuple[int, ...]:
    """Give the rows of a block at the rate `new` that lie at the same times."""
    return tuple(round(row * new / old) for row in rows) if old and new else tuple(rows)
