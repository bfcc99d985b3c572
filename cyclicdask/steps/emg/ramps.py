"""Cut out the EMG of each rise in force (Abraham 2022, section 5.4)."""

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
from cyclicdask.steps.emg.force_channels import read_force, without_moments
from cyclicdask.steps.emg.spikes import spike_size

Share = Annotated[float, Field(gt=0, le=1)]
BURST_SECONDS = 0.2
"""Activity that lasts this long comes from the muscle, and is not a spike."""
FEWEST_BURST_SAMPLES = 40
_SIDE = re.compile(r"left|right|(?<![a-z])[lr]|[lr](?![a-z])")
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}


class Ramps(SegmentStep):
    """Cut a series where the force rises, and drop faulty sensors.

    The force's magnitude is low-passed. Before each prominent peak, a ramp runs from the last crossing of 30% of
    the peak to the first crossing of 90%, cut to its monotonic part; the EMG starts `delay` earlier. A channel with
    large spikes in both directions anywhere in the raw signal is missing in every ramp, and so is its
    contralateral partner.

    It returns the series of each ramp along a new `segment` dimension, with the ramp's times, its peak force and the
    channels that were dropped. Later steps run on each ramp.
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
        None, description="The channels that make up the force. Default: all force channels except moments."
    )
    lowpass: Annotated[Positive | None, Off] = Field(
        2, description="The low-pass cutoff for the force's magnitude, in Hz."
    )
    prominence: Share = Field(0.3, description="A peak's least prominence, as a share of the force's range.")
    levels: tuple[Share, Share] = Field((0.3, 0.9), description="The shares of the peak between which a ramp runs.")
    delay: float = Field(0.05, ge=0, allow_inf_nan=False, description="Seconds by which EMG precedes force.")
    spike: Annotated[Positive | None, Off] = Field(
        7,
        description="The size above which a sample is a spike, in standard deviations of the channel's most active "
        "0.2 s. `false` keeps every sensor.",
    )
    partners: tuple[tuple[ChannelName, ChannelName], ...] = Field(
        (),
        description="Pairs of contralateral channels. Names that differ only in L and R, or left and right, are paired "
        "already.",
    )
    min_kept: float = Field(
        0.5, ge=0, le=1, description="The share of a ramp's samples that must be uncensored, or it is NaN."
    )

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
        """Find the ramps of the scan's force, apart from those that lie mostly in a gap of its recording."""
        names = self.force or without_moments(scan.names("force"))
        if not set(names) & {name for block in scan.auxiliary for name in block.channels}:
            raise ScanError("it has no force channel. Ingest one, as with --variable Force:force, or leave it out.")
        force = read_force(scan, names)
        if force is None:
            raise ScanError(
                f"it has no ramp, as its force ({listing(names)}) is constant or missing. Check the sensor."
            )
        values, rate, recorded = force
        ramps = find_ramps(np.linalg.norm(values, axis=1), rate, self.lowpass, self.prominence, self.levels)
        return [ramp for ramp in ramps if recorded[int(ramp.onset * rate) : int(ramp.end * rate) + 1].mean() > 0.5]

    def _faulty(self, raw: Block) -> set[str]:
        """Return the names of the channels that have spikes in both directions."""
        if not self.spike:
            return set()
        block = max(round(BURST_SECONDS * (raw.rate or 0)), FEWEST_BURST_SAMPLES)
        faulty = set()
        for name, column in zip(raw.channels, raw.values.T, strict=True):
            samples = column[np.isfinite(column)].astype(float)
            if len(samples) and spike_size(samples, block) > self.spike:
                faulty.add(name)
        return faulty

    def _partners(self, name: str) -> set[str]:
        """Return the names that a channel's partner may have, in lower case."""
        own = name.lower()
        mirrored = {own[: side.start()] + _OTHER_SIDE[side[0]] + own[side.end() :] for side in _SIDE.finditer(own)}
        return {other.lower() for pair in self.partners if name in pair for other in pair} or mirrored

    def cut(self, data: Result, context: Context) -> list[Result]:
        assert data.rate and context.scan
        x = usable(data["series"], data.breaks)
        raw = context.scan.signal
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
        kept = np.pad(x.kept, (x.first, 0))
        segments = []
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
