"""Sorting a recording's channels by role, so that only signals reach a measure."""

import functools
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

from cyclicdask.errors import ReadError, listing
from cyclicdask.model.confounds import named_like
from cyclicdask.model.scan import Block, Role
from cyclicdask.readers.channel_table import named_by
from cyclicdask.readers.source import Options, Recording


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
_COMPONENT = re.compile(r"[fm][xyz] ?[0-9]*")


@functools.lru_cache(maxsize=32)
def _customary(names: tuple[str, ...], electrodes: bool) -> tuple[Role, ...]:
    """Roles by the usual spelling. `Fz` is a force only beside an `Fx`; EMG is no signal beside more EEG."""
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
    """Names without padding, with `_2` and so on for repeats; and the names that repeated."""
    clean = [unicodedata.normalize("NFC", " ".join(name.split())) or str(i) for i, name in enumerate(names)]
    taken, seen, distinct = set(clean), Counter[str](), []
    for name in clean:
        seen[name] += 1
        if seen[name] > 1:
            name = next(new for k in range(2, len(names) + 2) if (new := f"{name}_{k}") not in taken)
            taken.add(name)
        distinct.append(name)
    return tuple(distinct), tuple(name for name, count in seen.items() if count > 1)


def _chosen(names: Sequence[str], options: Options, described: Mapping[str, Role]) -> dict[str, Role]:
    """Roles that were stated. An option outranks the channel table, which outranks the data set's own."""
    table = options.channel_table or {}
    stated: dict = {
        **described,
        **{name: role for name, role in zip(table.get("name", ()), table.get("role", ()), strict=False) if role},
    }
    for pattern, role in options.roles:
        stated |= dict.fromkeys(named_like(names, pattern), role)
    return stated


def sort_channels(recording: Recording, options: Options, described: Mapping[str, Role]) -> list[Block]:
    """The signal, then the auxiliary blocks. Of signals at several rates, the commonest rate's are the signal."""
    blocks = recording.blocks
    given = [block.channels for block in blocks]
    if options.channel_table:
        given[0] = named_by(options.channel_table, given[0])
    names, repeated = _distinct(tuple(itertools.chain(*given)))
    if repeated:
        recording.notes.append(f"repeated channel names are kept apart with a suffix: {listing(repeated)}")
    stated, customary = _chosen(names, options, described), _customary(names, recording.electrodes)
    sorted_blocks, first = [], 0
    for block in blocks:
        own = slice(first, first := first + len(block.channels))
        roles = customary[own] if block.role == "signal" else (block.role,) * len(block.channels)
        if stated:
            roles = tuple(map(stated.get, names[own], roles))
        sorted_blocks += Block(block.values, names[own], block.rate).split(roles)
    signals = [block for block in sorted_blocks if block.role == "signal"]
    if not signals:
        raise ReadError(f"none of its channels ({listing(names)}) is a signal. Name some with --role 'NAME:signal'.")
    rate = max(
        signals, key=lambda block: (sum(len(b.channels) for b in signals if b.rate == block.rate), block.rate or 0)
    ).rate
    same = [block for block in signals if block.rate == rate]
    auxiliary = [
        Block(block.values, block.channels, block.rate, "other") if block.role == "signal" else block
        for block in sorted_blocks
        if block.role != "signal" or block.rate != rate
    ]
    for role in dict.fromkeys(block.role for block in auxiliary):
        kept_out = [name for block in auxiliary if block.role == role for name in block.channels]
        recording.notes.append(f"kept out of the signal, as {role}: {listing(kept_out)}")
    return [Block.joined(same), *auxiliary]
