"""From a source to finished scans: identity, rate, roles, censoring, confounds, events and quality."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.labels.timing import agreed_rate
from cyclicdask.model.confounds import DISPLACEMENT
from cyclicdask.model.scan import Block, Events, Scan
from cyclicdask.model.table import Cell
from cyclicdask.readers import companions
from cyclicdask.readers.formats import stem
from cyclicdask.readers.quality import flaws, framewise_displacement
from cyclicdask.readers.roles import sort_channels
from cyclicdask.readers.source import LONGEST_TR, AmbiguityError, Options, Recording, Source


@dataclass(frozen=True, slots=True)
class Assembled:
    identity: dict[str, Cell]
    columns: dict[str, Cell]
    scan: Scan
    quality: dict[str, Any]
    notes: list[str]


def _row_major(values: np.ndarray) -> np.ndarray:
    """As `np.ascontiguousarray`. A long transposed series is copied in runs of rows that fit a cache."""
    if values.flags.c_contiguous:
        return values
    copy, step = np.empty(values.shape, values.dtype), max(64, 2**15 // values.shape[1])
    for first in range(0, len(values), step):
        copy[first : first + step] = values[first : first + step]
    return copy


def _identity(source: Source, recording: Recording) -> dict[str, Cell]:
    """A file's unnamed scans are runs of its subject if it has one, and else subjects of their own."""
    identity, name = source.identity | recording.identity, stem(source.path.name)
    if recording.part is None:
        return {"subject": name or "0"} | identity
    if "subject" in identity:
        return identity | {"slice" if "run" in identity else "run": str(recording.part)}
    return identity | {"subject": f"{name}_{recording.part}" if name else str(recording.part)}


def _rate(options: Options, found: Mapping[str, float | None]) -> float | None:
    """The one rate on which the option and the files agree. A file's impossible TR yields to any other."""
    if options.rate and options.trust_rate:
        return options.rate
    rate = options.rate
    believable = {where: own for where, own in found.items() if own and own >= 1 / LONGEST_TR}
    for where, own in believable.items():
        try:
            rate = agreed_rate(rate, own, where)
        except ReadError as error:
            raise AmbiguityError(f"{error} To overrule the files, pass --tr or --rate with --trust-rate.") from None
    for where, slow in found.items():
        if slow and not rate:
            raise AmbiguityError(
                f"{where} gives a TR of {1 / slow:g} seconds, which looks like milliseconds. Pass --tr."
            )
    return rate


def _censored(signal: Block, source: Source) -> Block:
    """XCP-D deletes high-motion volumes or interpolates them, by its mode. Either way they become censored rows."""
    if (found := companions.outliers(source)) is None:
        return signal
    outlying, name = found
    if len(signal.values) not in (len(outlying), np.count_nonzero(~outlying)):
        raise ReadError(
            f"it has {len(signal.values)} samples, but {name} lists {len(outlying)} volumes, of which "
            f"{np.count_nonzero(~outlying)} are kept. Take both from the same run of the pipeline."
        )
    values = np.full((len(outlying), len(signal.channels)), np.nan)
    values[~outlying] = signal.values[~outlying] if len(signal.values) == len(outlying) else signal.values
    return replace(signal, values=values)


def _dropped_at_start(confounds: Block | None, fields: Mapping[str, Any], samples: int) -> int:
    """Volumes before the steady state that the scan lacks, by its sidecar or by fMRIPrep's flags."""
    if isinstance(stated := fields.get("NumberOfVolumesDiscardedByNonsteadyStatesDetector"), int):
        return stated
    flagged = sum(name.startswith("non_steady_state_outlier") for name in confounds.channels) if confounds else 0
    return flagged if confounds and len(confounds.values) == samples + flagged else 0


def _motion(blocks: Sequence[Block]) -> dict[str, float]:
    """The largest translation (mm) and rotation (degrees) from the reference, and the mean displacement (mm).

    Without the six parameters, a confound may still give the displacement.
    """
    for block in blocks:
        if set(companions.MOTION) <= set(block.channels):
            motion = block.values[:, [block.channels.index(name) for name in companions.MOTION]]
            motion = motion[np.isfinite(motion).all(axis=1)]
            if len(motion) > 1:
                return {
                    "max_translation": float(np.abs(motion[:, :3]).max()),
                    "max_rotation": float(np.degrees(np.abs(motion[:, 3:]).max())),
                    "mean_displacement": float(framewise_displacement(motion)[1:].mean()),
                }
    for block in blocks:
        if DISPLACEMENT in block.channels:
            displacement = block.values[1:, block.channels.index(DISPLACEMENT)]
            if (known := np.isfinite(displacement)).any():
                return {"mean_displacement": float(displacement[known].mean())}
    return {}


def _quality(signal: Block) -> dict[str, Any]:
    (dead, censored, outlying), samples = flaws(signal.values), len(signal.values)
    return {
        "dead_channels": dead,
        "censored_share": 1 - (samples - censored) / samples,
        "outlier_share": outlying / max(samples - censored, 1),
    }


def assemble(source: Source, recordings: Iterable[Recording], earlier_rate: float | None = None) -> Iterator[Assembled]:
    """`earlier_rate` is what the store has for this file. It holds if nothing else gives a rate."""
    fields, stated, stated_in = companions.sidecar(source)
    roles, events = companions.channel_roles(source), companions.events(source)
    confounds = companions.confounds(source)
    for recording in recordings:
        if not recording.blocks[0].values.size:
            raise ReadError("it holds a scan with no samples. Remove that scan, or export the file again.")
        signal, *auxiliary = sort_channels(recording, source.options, roles)
        rate = _rate(source.options, {stated_in: stated, recording.rate_from: signal.rate}) or earlier_rate
        auxiliary = [replace(block, rate=rate) if block.rate in (None, signal.rate) else block for block in auxiliary]
        signal = _censored(replace(signal, values=_row_major(signal.values), rate=rate), source)
        samples = len(signal.values)
        dropped, own = _dropped_at_start(confounds, fields, samples), events or recording.events
        motion = _motion([confounds, *auxiliary] if confounds else auxiliary)
        if confounds and len(confounds.values) in (samples, samples + dropped):
            auxiliary.insert(0, replace(confounds, values=confounds.values[-samples:], rate=rate))
        elif confounds:
            recording.notes.append(
                "its confounds have another length, so they give motion figures but cannot be regressed out"
            )
        if own and dropped and rate:
            own = Events(own.onset - dropped / rate, own.duration, own.condition)
        if fields.get("NumberOfVolumesDiscardedByMotionScrubbing") and "outliers" not in source.companions:
            raise AmbiguityError(
                f"its sidecar says that {fields['NumberOfVolumesDiscardedByMotionScrubbing']} volumes were "
                "deleted, but not which, so lags would be measured across the gaps. Put an _outliers.tsv beside it, "
                "or denoise without scrubbing."
            )
        scan, columns = Scan(signal, tuple(auxiliary), own), source.columns | recording.columns
        yield Assembled(
            _identity(source, recording), columns, scan, _quality(signal) | motion, list(dict.fromkeys(recording.notes))
        )
