"""The EMG of each rise in force (Abraham 2022, section 5.4)."""

import re
from dataclasses import replace
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, field_validator

from cyclicdask.errors import JobError, ScanError, listing
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.scan import Block, Scan
from cyclicdask.model.step import Context, SegmentStep
from cyclicdask.model.validation import ChannelName, Channels, Off, Positive
from cyclicdask.numerics.missing import FEWEST_SAMPLES, usable
from cyclicdask.steps.cleaning.segments import SEGMENT_OUTPUTS, segment
from cyclicdask.steps.emg.force import Ramp, find_ramps
from cyclicdask.steps.emg.forces import force_block, without_moments
from cyclicdask.steps.emg.spikes import spike_sizes

Share = Annotated[float, Field(gt=0, le=1)]
BURST_SECONDS, BURST_SAMPLES = 0.2, 40
"""Activity that lasts this long is the muscle's, and no spike."""
CACHED_VALUES = 2**17
_SIDE = re.compile(r"left|right|(?<![a-z])[lr]|[lr](?![a-z])")
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}


class Ramps(SegmentStep):
    """Cut a series where the force rises, and drop faulty sensors.

    The force's magnitude is low-passed. Before each prominent peak, a ramp runs from the last crossing of 30% of
    the peak to the first crossing of 90%, cut to its monotonic part; the EMG starts `delay` earlier. A channel with
    large spikes in both directions anywhere in the raw signal is missing in every ramp, and so is its
    contralateral partner. Results gain a `segment` dimension.
    """

    kind = "ramps"
    version = 3
    reads_scan = True
    outputs: ClassVar = SEGMENT_OUTPUTS | {
        "onset": Output((), "Time at which the force's ramp begins", units="s"),
        "peak": Output((), "The smoothed force at the peak that follows"),
        "faulty": Output(("channel",), "1 for a channel with spikes in both directions"),
        "dropped": Output(("channel",), "1 for a faulty channel or its partner"),
    }

    force: Annotated[Channels | None, Off] = Field(
        None, description="The channels whose magnitude is taken. Default: the force channels, without moments."
    )
    lowpass: Annotated[Positive | None, Off] = Field(2, description="Smooth the magnitude at this, in Hz.")
    prominence: Share = Field(0.3, description="A peak's least prominence, as a share of the force's range.")
    levels: tuple[Share, Share] = Field((0.3, 0.9), description="The shares of the peak between which a ramp runs.")
    delay: float = Field(0.05, ge=0, allow_inf_nan=False, description="Seconds by which EMG precedes force.")
    spike: Annotated[Positive | None, Off] = Field(
        7, description="A spike's least size, in standard deviations of the channel's most active 0.2 s."
    )
    partners: tuple[tuple[ChannelName, ChannelName], ...] = Field(
        (), description="Contralateral pairs, beside those whose names differ only in L and R, or left and right."
    )
    min_kept: float = Field(0.5, ge=0, le=1, description="A ramp with a smaller share of kept samples gives NaN.")

    @field_validator("levels")
    @classmethod
    def _rising(cls, levels: tuple[float, float]) -> tuple[float, float]:
        if levels[0] >= levels[1]:
            raise ValueError("the first must be below the second")
        return levels

    def plan(self, outline: Outline) -> Self:
        outline.slowest_rate("kind")
        auxiliary = tuple(name for names in outline.auxiliary.values() for name in names)
        replace(outline, channels=auxiliary).require_channels(self.force or (), "force")
        outline.require_channels([name for pair in self.partners for name in pair], "partners")
        if not self.force and not outline.auxiliary.get("force"):
            text = "no scan has a force channel. Ingest one, as with --variable Force:force, or pass force= in a call."
            raise JobError((), text)
        return self

    def _ramps(self, scan: Scan) -> list[Ramp]:
        names = self.force or without_moments(scan.names("force"))
        if not set(names) & {name for block in scan.auxiliary for name in block.channels}:
            raise ScanError("it has no force channel. Ingest one, as with --variable Force:force, or leave it out.")
        found = force_block(scan, names)
        if found is None:
            raise ScanError(
                f"it has no ramp, as its force ({listing(names)}) is constant or missing. Check the sensor."
            )
        force, recorded = found
        rate = force.rate or 1.0
        ramps = find_ramps(np.linalg.norm(force.values, axis=1), rate, self.lowpass, self.prominence, self.levels)
        return [ramp for ramp in ramps if recorded[int(ramp.onset * rate) : int(ramp.end * rate) + 1].mean() > 0.5]

    def _faulty(self, raw: Block) -> set[str]:
        if not self.spike:
            return set()
        block, faulty = max(round(BURST_SECONDS * (raw.rate or 0)), BURST_SAMPLES), set()
        step = max(1, CACHED_VALUES // len(raw.values))
        for first in range(0, len(raw.channels), step):
            rows = np.ascontiguousarray(raw.values[:, first : first + step].T)
            known = np.isfinite(rows)
            sizes = (
                spike_sizes(rows, block)
                if known.all()
                else [
                    spike_sizes(row[None, own], block)[0] if own.any() else 0
                    for row, own in zip(rows, known, strict=True)
                ]
            )
            faulty |= {raw.channels[first + i] for i, size in enumerate(sizes) if size > self.spike}
        return faulty

    def _partners(self, name: str) -> set[str]:
        """In lower case, the names that a channel's partner may have."""
        own = name.lower()
        mirrored = {own[: side.start()] + _OTHER_SIDE[side[0]] + own[side.end() :] for side in _SIDE.finditer(own)}
        return {other.lower() for pair in self.partners if name in pair for other in pair} or mirrored

    def cut(self, data: Result, context: Context) -> list[Result]:
        assert data.rate and context.scan
        x, raw = usable(data["series"], data.breaks), context.scan.signal
        faulty = self._faulty(raw if raw.channels else Block(data["series"], data.channels, data.rate))
        partners = {other for name in faulty for other in self._partners(name)}
        dropped = np.array([name in faulty or name.lower() in partners for name in data.channels])
        if dropped[x.live].all():
            raise ScanError(
                f"no channel is left, as {listing(sorted(faulty))} have spikes. Check them, or raise spike."
            )
        flags = {"faulty": np.isin(data.channels, list(faulty)), "dropped": dropped}
        marks = {name: np.where(x.live | dropped, flag, np.nan) for name, flag in flags.items()}
        clean = replace(data, values={**data.values, "series": np.where(dropped | ~x.live, np.nan, data["series"])})
        kept, segments = np.pad(x.kept, (x.first, 0)), []
        for onset, end, peak in self._ramps(context.scan):
            edges = np.array([onset - self.delay, end]) * data.rate - data.start
            first, stop = np.clip(np.round(edges), x.first, len(kept)).astype(int).tolist()
            if stop - first >= FEWEST_SAMPLES:
                segments.append(segment(clean, first, stop, kept, self.min_kept, onset=onset, peak=peak, **marks))
        if not segments:
            raise ScanError(
                f"it has no ramp: its force has no rise above its noise that covers {FEWEST_SAMPLES} samples of the "
                "series. Check the force channels, or lower prominence."
            )
        return segments
