"""From what a reader reports to a finished scan: its identity, clock, censoring, events, roles and quality."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cyclicdask.errors import ReadError, listing
from cyclicdask.model.scan import Block, Event, Events, Montage, Scan, Sensor
from cyclicdask.model.table import Cell
from cyclicdask.numerics.blocks import VALUES_AT_ONCE
from cyclicdask.readers import companions, marks, volumes
from cyclicdask.readers.clock import Clock, clock_of
from cyclicdask.readers.formats import stem
from cyclicdask.readers.motion import motion_figures
from cyclicdask.readers.quality import quality_figures
from cyclicdask.readers.roles import channel_notes, rows_at_rate, signals_in_file, sort_channels, trigger_channels
from cyclicdask.readers.source import AmbiguityError, Recording, Source


@dataclass(frozen=True, slots=True)
class Assembled:
    """A scan with its row of the scan table. `rate_given` says that its rate came from the user."""

    identity: dict[str, Cell]
    columns: dict[str, Cell]
    scan: Scan
    quality: dict[str, Any]
    notes: list[str]
    rate_given: bool


class _Assembler:
    """Finishes the recordings of one file, with what the files beside it say."""

    def __init__(self, source: Source, earlier_rate: float | None) -> None:
        self.source = source
        self.earlier_rate = earlier_rate
        self.fields, self.sidecar_rate, self.sidecar_name = companions.sidecar(source)
        self.sensors = companions.listed_sensors(source)
        self.table_marks = companions.event_marks(source)
        self.confounds = companions.confounds(source)
        self.outliers = companions.outliers(source)

    def assemble(self, recording: Recording) -> Assembled:
        if not recording.blocks[0].values.size:
            raise ReadError("it holds a scan with no samples. Remove that scan, or export the file again.")
        options = self.source.options
        clock = clock_of(recording, options, {self.sidecar_name: self.sidecar_rate})
        rate_given = bool(options.rate or not clock.rate)
        clock = clock._replace(rate=clock.rate or self.earlier_rate)
        own_rate = recording.blocks[0].rate
        recording.blocks = [
            replace(block, rate=clock.rate) if block.rate in (None, own_rate) else block for block in recording.blocks
        ]
        volumes.restore_censored(recording, self.outliers, self.fields)
        samples = len(recording.blocks[0].values)
        start_time, confounds = self._align(recording, clock, samples)
        montage = self._montage(recording)
        meaning = self._meaning(recording, montage, clock, start_time)
        _censor(recording, montage, meaning.bad_spans, confounds)
        scan = sort_channels(recording.blocks, montage, options.channel_table, recording.is_private)
        joins = rows_at_rate([*clock.joins, *meaning.joins], clock.rate, scan.signal.rate)
        breaks = marks.breaks_among(joins, len(scan.signal.values))
        notes = [*recording.notes, *channel_notes(scan)]
        if breaks:
            notes.append("it has breaks, such as pauses or joins, and each side of one is treated apart")
        motion = motion_figures([self.confounds, *scan.auxiliary] if self.confounds else scan.auxiliary)
        is_long = scan.signal.values.size > VALUES_AT_ONCE
        scan = Scan(
            scan.signal if is_long else replace(scan.signal, values=np.ascontiguousarray(scan.signal.values)),
            (confounds, *scan.auxiliary) if confounds else scan.auxiliary,
            Events.of(meaning.events),
            breaks,
            start_time,
            scan.montage,
        )
        return Assembled(
            _identity(self.source, recording),
            self.source.columns | recording.columns,
            scan,
            quality_figures(scan.signal.values) | motion,
            list(dict.fromkeys(notes)),
            rate_given,
        )

    def _montage(self, recording: Recording) -> Montage:
        """Describe the channels. A data set's own list of types and bad channels outranks the file's header."""
        labels = sum((block.channels for block in recording.blocks), ())
        sensors = tuple(recording.sensors)
        if self.sensors:
            sensors = tuple(
                _overruled(own, self.sensors.get(label.strip()))
                for label, own in zip(labels, sensors or [Sensor()] * len(labels), strict=True)
            )
        blocks = tuple((len(block.channels), block.role) for block in recording.blocks)
        return Montage(labels, blocks, sensors, self.source.options.roles, recording.electrodes)

    def _align(self, recording: Recording, clock: Clock, samples: int) -> tuple[float, Block | None]:
        """Find when the first sample was taken on the events' clock, and give the confounds of the scan's rows."""
        given = self.source.options.start_time
        dropped = volumes.dropped_at_start(self.confounds, self.fields, samples, self.outliers is not None)
        surplus = len(self.confounds.values) - samples if self.confounds else 0
        if given is not None and clock.rate and surplus == int(given * clock.rate + 1e-6):
            dropped = surplus
        confounds = None
        if self.confounds and surplus in (0, dropped):
            confounds = replace(self.confounds, values=self.confounds.values[-samples:], rate=clock.rate)
        elif self.confounds:
            if surplus > 0 and self.table_marks and given is None and not clock.start_time:
                raise AmbiguityError(
                    f"it has {samples} samples and its confounds have {samples + surplus}, so its events cannot be "
                    "placed. Pass --start-time: the seconds that were dropped from its start, or 0 if it was cut at "
                    "the end."
                )
            recording.notes.append(
                "its confounds have another length, so they give motion figures but cannot be regressed out"
            )
        if given is not None:
            return given, confounds
        stated = self.fields.get("StartTime")
        start_time = float(stated) if isinstance(stated, int | float) else 0.0
        return clock.start_time or start_time + (dropped / clock.rate if clock.rate else 0.0), confounds

    def _meaning(self, recording: Recording, montage: Montage, clock: Clock, start_time: float) -> marks.Meaning:
        """Gather bad spans and joins from the file and its table. The table's events replace the file's own."""
        own = marks.interpret(clock.without_pauses(recording.marks), clock.rate)
        listed = marks.interpret(clock.without_pauses(self._table_marks(recording, clock, start_time)), clock.rate)
        events = listed.events or own.events + marks.trigger_events(_triggers(recording, montage), own.events)
        return marks.Meaning(own.bad_spans + listed.bad_spans, own.joins + listed.joins, events)

    def _table_marks(self, recording: Recording, clock: Clock, start_time: float) -> list[Event]:
        """Count the table's onsets from the first sample."""
        shifted = [(onset - start_time, duration, text) for onset, duration, text in self.table_marks]
        if not shifted or not clock.rate:
            return shifted
        paused = clock.join_times[-1] - clock.joins[-1] / clock.rate if len(clock.join_times) else 0
        length = len(recording.blocks[0].values) / clock.rate + paused
        if _any_within(shifted, length):
            return shifted
        if recording.times is not None and _any_within(self.table_marks, length):
            recording.notes.append("its events lie outside its time stamps, so they are counted from its first sample")
            return self.table_marks
        recording.notes.append("none of its events lies within it. Check that they are in seconds, and --start-time")
        return shifted


def _any_within(events: Sequence[Event], seconds: float) -> bool:
    return any(onset < seconds and onset + duration >= 0 for onset, duration, _ in events)


def _overruled(own: Sensor, listed: Sensor | None) -> Sensor:
    return own._replace(type=listed.type, bad=own.bad or listed.bad) if listed else own


def _triggers(recording: Recording, montage: Montage) -> Mapping[str, tuple[np.ndarray, float]]:
    """Give each trigger channel's codes and rate."""
    rate = recording.blocks[0].rate
    if recording.triggers is not None and rate:
        return {"trigger": (recording.triggers, rate)}
    places = trigger_channels(montage)
    columns = [(block, i) for block in recording.blocks for i in range(len(block.channels))] if places else []
    return {
        block.channels[i]: (block.values[:, i], block.rate)
        for block, i in map(columns.__getitem__, places)
        if block.rate
    }


def _censor(recording: Recording, montage: Montage, bad_spans: Sequence[Event], confounds: Block | None) -> None:
    """Blank the rows that are marked as bad in any way, in all channels but confounds and forces of their own."""
    first = recording.blocks[0]
    reasons = {}
    if recording.censored is not None:
        reasons["rows that the file marks as unused are censored"] = recording.censored
    if bad_spans and first.rate:
        note = f"spans marked as bad are censored ({listing(sorted({text for _, _, text in bad_spans}), 4)})"
        reasons[note] = marks.rows_in(bad_spans, len(first.values), first.rate)
    if confounds:
        reasons["volumes before the steady state are censored"] = volumes.before_steady_state(confounds)
    signals = signals_in_file(montage)[: len(first.channels)]
    reasons["rows in which every signal is zero are censored"] = volumes.zeroed_rows(first.values, signals)
    reasons = {note: rows for note, rows in reasons.items() if rows.any()}
    if not reasons:
        return
    recording.notes += reasons
    censored = np.any(list(reasons.values()), axis=0)
    for i, block in enumerate(recording.blocks):
        if block.role == "signal":
            ratio = first.rate / block.rate if first.rate and block.rate else 1
            rows = np.minimum((np.arange(len(block.values)) * ratio + 1e-9).astype(int), len(censored) - 1)
            dtype = np.promote_types(block.values.dtype, np.float32)
            values = block.values.astype(dtype, order="C", copy=not recording.is_private)
            values[censored[rows]] = np.nan
            recording.blocks[i] = replace(block, values=values)


def _identity(source: Source, recording: Recording) -> dict[str, Cell]:
    """Name the scan. A file's unnamed scans are runs of its subject if it has one, and else subjects of their own."""
    identity = source.identity | recording.identity
    name = stem(source.path.name)
    if recording.part is None:
        return {"subject": name or "0"} | identity
    if "subject" in identity:
        return identity | {"slice" if "run" in identity else "run": str(recording.part)}
    return identity | {"subject": f"{name}_{recording.part}" if name else str(recording.part)}


def assemble(source: Source, recordings: Iterable[Recording], earlier_rate: float | None = None) -> Iterator[Assembled]:
    """Finish a file's recordings. `earlier_rate` is one that the user gave before. It holds if there is no other."""
    assembler = _Assembler(source, earlier_rate)
    return map(assembler.assemble, recordings)
