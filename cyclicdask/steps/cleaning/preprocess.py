"""Cleaning a series (Shahsavarani et al. 2020, section 3.2; Abraham 2022, section 5.4)."""

import math
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from cyclicdask.errors import JobError, ScanError
from cyclicdask.model.confounds import DISPLACEMENT, Confounds, require_confounds
from cyclicdask.model.extent import KEPT_DURATION, SCALED_DURATION
from cyclicdask.model.kept_rows import extent_of, extent_of_rows
from cyclicdask.model.outline import Outline, describe_rate
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.scan import Scan
from cyclicdask.model.selection import Selection
from cyclicdask.model.step import Context, ScanStep, Use
from cyclicdask.model.validation import Channels, Off, Positive
from cyclicdask.numerics.blocks import VALUES_AT_ONCE, blocks, take_columns_in_place
from cyclicdask.numerics.conditioning import end_matched
from cyclicdask.numerics.filter_design import Family, band_sections
from cyclicdask.numerics.missing import Usable, usable
from cyclicdask.numerics.sides import breaks_within
from cyclicdask.steps.cleaning.band_filters import Edge, Filters, NamedBand, require_below_nyquist
from cyclicdask.steps.cleaning.choice import take_channels
from cyclicdask.steps.cleaning.durations import expected_extents, rows_for, settled_duration, shortened
from cyclicdask.steps.cleaning.envelopes import envelope
from cyclicdask.steps.cleaning.nuisance import censored_rows, regress_out, regressors_of, require_flags
from cyclicdask.steps.cleaning.scaling import standardise
from cyclicdask.steps.cleaning.working_series import WorkingSeries

ROUNDING = 1e-12
"""What is left of a channel is rounding error when it is this small beside the raw values."""
BLOCK_ENLARGEMENT = 16
"""Blocks of channels hold this many times the usual number of values, as narrow blocks are slow to filter."""


class Preprocess(ScanStep):
    """Clean a series. By default it is detrended, centred, and scaled by its quadratic variation.

    The work is done in this order:

    1. Drop the initial samples, choose the channels, censor rows, and cut to a duration.
    2. Centre, detrend, filter and resample. Censored rows are interpolated for this, and then censored again.
    3. Regress out the confounds and the global signal, both of which are filtered like the data.
    4. Centre, take the envelope, and scale. A channel of which nothing is left becomes missing.

    With `envelope`, each filter is padded so that steady activity stays flat to both ends.

    If the recording has breaks, each side is detrended, filtered and resampled apart, and a side that is too short
    for the filter is censored. The regression and the scale are shared by all sides.
    """

    kind = "preprocess"
    version = 3
    reads_scan = True
    overwrites = True
    at_breaks = ()
    outputs: ClassVar = {
        "series": Output(("time", "channel"), "The cleaned series", bulky=True, duration="independent"),
        "kept_samples": Output((), "Samples that are not censored"),
        "live_channels": Output((), "Channels that are not missing"),
        "global_signal": Output((), "What was regressed out: confound or channel mean", "text", only_with="gsr"),
        "skipped": Output((), "Filters that the rate did not allow", "text", only_with="skip_above_nyquist"),
    }

    recipe: Literal["default", "published"] = Field(
        "default",
        description="The order of the work. `published` follows the papers: it closes the path and scales first, and "
        "filters last, with a Bessel filter that is normalised by phase.",
    )
    drop_initial: int = Field(0, ge=0, description="The number of samples to drop from the start.")
    channels: Annotated[Channels | None, Off] = Field(None, description="The channels to use. Default: all signals.")
    exclude: Annotated[Channels | None, Off] = Field(None, description="The channels to leave out.")
    censor: bool | Channels = Field(
        False,
        description="Censor rows that these confounds flag; `true` means all of fMRIPrep's outlier columns.",
    )
    max_displacement: Annotated[Positive | None, Off] = Field(
        None, description="Censor rows whose `framewise_displacement` confound is over this, in millimetres."
    )
    duration: Annotated[Positive | Literal["shortest"] | None, Off] = Field(
        None,
        description="Use at most this many seconds of kept samples, or as many as the `shortest` selected scan has.",
    )
    detrend: bool = Field(True, description="Remove each channel's least-squares line.")
    band: Annotated[tuple[Edge, Edge] | None, Off, NamedBand] = Field(
        None,
        description="The pass band [low, high] in Hz; `false` for one edge leaves it open. "
        "`emg` is the usual 20-450 Hz, and `dissertation` is Abraham's EMG band, all below 100 Hz.",
    )
    notch: Annotated[Positive | tuple[Positive, ...] | None, Off] = Field(
        None, description="A frequency to remove, in Hz, or several."
    )
    skip_above_nyquist: bool = Field(
        False, description="Leave out, and record, a high edge or a notch that a scan's rate does not allow."
    )
    filter: Literal["bessel", "butterworth"] = Field(
        "bessel",
        description="The kind of filter. It runs forward and backward, and each pass is 3 dB down at the edges.",
    )
    order: int = Field(
        default_factory=lambda settings: 9 if settings.get("recipe") == "published" else 4,
        ge=1,
        le=12,
        description="The filter's order. Default: 4, or 9 under the published recipe.",
    )
    resample: Annotated[Positive | Literal["slowest"] | None, Off] = Field(
        None, description="A new rate in Hz, or `slowest` for the lowest among the selected scans."
    )
    confounds: Annotated[Channels | None, Off] = Field(
        None, description="The confound channels to regress out. `*` is a wildcard."
    )
    gsr: bool = Field(False, description="Regress out the `global_signal` confound, or else the channel mean.")
    envelope: Annotated[Positive | None, Off] = Field(
        None, description="Take the amplitude envelope: rectify, then low-pass at this frequency, in Hz."
    )
    scale: Literal["quadratic_variation", "norm", "std", "max", "mvc", "none"] = Field(
        "quadratic_variation",
        description="What each channel is divided by: the root of its summed squared steps, its norm, its standard "
        "deviation, its largest magnitude, or its peak in the subject's maximum voluntary contraction.",
    )
    mvc: Annotated[Selection | None, Off] = Field(
        None, description='Selects the subject\'s maximum-contraction scans, such as `{ task = "mvc" }`.'
    )

    @field_validator("scale", mode="before")
    @classmethod
    def _scale_off(cls, scale: Any) -> Any:
        return "none" if scale is False or scale is None else scale

    @field_validator("band")
    @classmethod
    def _ordered(cls, band: tuple[float | None, float | None] | None) -> Any:
        if band and band[1] is not None and (band[0] or 0) >= band[1]:
            raise ValueError("the low edge must be below the high one")
        return (band[0] or None, band[1]) if band and any(band) else None

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.recipe == "published" and (self.envelope or self.scale == "mvc"):
            raise ValueError('the published recipe has no envelope or mvc scaling. Use recipe = "default".')
        return self

    def _filters(self, rate: float | None) -> tuple[Filters, str]:
        """Give the filters to run at a rate, and the names of those that are skipped."""
        family: Family = "bessel_phase" if (self.recipe, self.filter) == ("published", "bessel") else self.filter
        low, high = self.band or (None, None)
        notches = (self.notch,) if isinstance(self.notch, float | int) else self.notch or ()
        filters = Filters(family, self.order, low, high, notches)
        return filters.below(rate / 2) if self.skip_above_nyquist and rate else (filters, "")

    def uses(self) -> dict[str, Use]:
        return {"mvc": Use(self.mvc or {})} if self.scale == "mvc" else {}

    def declared(self) -> dict[str, Output]:
        """Declare that a task block depends on its length, over which it is detrended and scaled."""
        outputs = super().declared()
        if self._blocks:
            outputs["series"] = replace(outputs["series"], duration="other")
        return outputs

    def seconds(self, samples: int, channels: int) -> float:
        in_blocks = len(_channel_blocks(samples, channels)) > 1
        return 1e-4 + (3e-8 if in_blocks else 3e-9) * samples * channels

    def memory(self, samples: int, channels: int) -> int:
        """Count the cleaned series, the copies of one block of channels with the regressors, and the masks of rows."""
        if samples * channels <= VALUES_AT_ONCE:
            return super().memory(samples, channels)
        first, *others = _channel_blocks(samples, channels)
        width = first.stop + len(self.confounds or ()) + self.gsr
        copies = (5 if others else 2) + (2 if self.envelope else 0)
        return 8 * samples * (channels + copies * width + 2)

    def plan(self, outline: Outline) -> Self:
        others = [name for names in outline.auxiliary.values() for name in names]
        outline.require_channels(self.channels or (), "channels", others)
        outline.require_channels(self.exclude or (), "exclude", others)
        require_confounds(outline, self.confounds or (), "confounds")
        require_flags(outline, self.censor)
        require_confounds(outline, [DISPLACEMENT] if self.max_displacement else (), "max_displacement")
        if self.scale == "mvc" and "mvc" not in outline.given and (not self.mvc or self.input):
            raise JobError("mvc", 'needs the stored series as input, and a selector such as { task = "mvc" }.')
        step = self
        if self.resample == "slowest" and set(outline.rates) == {None}:
            step = self.model_copy(update={"resample": None})
        elif self.resample:
            slowest, _ = outline.slowest_rate("resample")
            step = self.model_copy(update={"resample": slowest}) if self.resample == "slowest" else self
        if self.duration:
            step = step.model_copy(update={"duration": settled_duration(self.duration, outline, self.drop_initial)})
        if self.band or self.notch:
            filters, _ = self._filters(outline.slowest_rate("band" if self.band else "notch")[0])
            require_below_nyquist(outline, "band", "band edge", filters.edges)
            require_below_nyquist(outline, "notch", "notch", list(filters.notches))
        require_below_nyquist(step.reshape(outline), "envelope", "envelope", [self.envelope] if self.envelope else [])
        if not step.reshape(outline).channels:
            raise JobError("exclude", "leaves no channel. Exclude fewer.")
        return step

    def remark(self, outline: Outline) -> str | None:
        remarks = []
        if self.resample == "slowest" and len(outline.rates) > 1:
            slowest, _ = outline.slowest_rate("resample")
            remarks.append(
                f"every scan is resampled to {describe_rate(slowest)}, the rate of {outline.rates[slowest]}, which is "
                "the slowest. A slower scan would change everyone's results; give `resample` in Hz to fix the rate."
            )
        if self.duration == "shortest":
            seconds = settled_duration(self.duration, outline, self.drop_initial)
            shortest = outline.table.labels[int(expected_extents(outline.table)[0].argmin())]
            remarks.append(f"every scan is cut to {seconds:.6g} s, the duration of {shortest}, which is the shortest.")
        return " Also, ".join(remarks) or None

    def reshape(self, outline: Outline) -> Outline:
        if isinstance(self.duration, float):
            outline = shortened(outline, self.duration)
        rates = outline.rates
        if isinstance(self.resample, float):
            rates = {self.resample: next(iter(rates.values()))}
        return replace(outline, channels=self._chosen(outline.channels), rates=rates)

    def _chosen(self, channels: tuple[str, ...]) -> tuple[str, ...]:
        chosen = tuple(dict.fromkeys(self.channels)) if self.channels else channels
        return tuple(name for name in chosen if name not in self.exclude) if self.exclude else chosen

    def compute(self, data: Result, context: Context) -> Result:
        assert context.scan is not None
        channels = self._chosen(data.channels)
        scaled_duration = extent_of(data)[SCALED_DURATION] if self.scale == "none" else np.nan
        samples, is_spare = self._chosen_samples(data, channels, context)
        raw = self._usable(samples, data)
        start = data.start + self.drop_initial + raw.first
        confounds = Confounds(context.scan, len(raw.kept), data.rate, start)
        nuisance, source = regressors_of(raw, confounds, self.confounds or (), self.gsr)
        peaks = self._contraction(channels, context) if self.scale == "mvc" else np.ones(len(channels))

        # No channel depends on another from here on, so a long recording is cleaned a few channels at a time.
        places = np.flatnonzero(raw.live)
        series = None
        for block in _channel_blocks(len(raw.kept), len(places)):
            x = self._cleaned(raw.only(places[block]), nuisance, peaks[places[block]], data.rate, start)
            if x.values.shape[1] == len(channels):
                series = x.values
                break
            if series is None:
                rows = len(x.values)
                # A short series gets its own array, so that it does not keep the whole input in memory.
                in_place = is_spare and VALUES_AT_ONCE < rows * len(channels) <= samples.size
                series = samples[:rows] if in_place else np.empty((rows, len(channels)))
                series[:, ~raw.live] = np.nan
            series[:, places[block]] = x.values

        assert series is not None
        live = np.count_nonzero(~np.isnan(series[x.kept.argmax()]))
        if not live:
            raise ScanError("nothing is left of any channel after detrending and regression. Regress out less.")
        values: dict[str, Any] = {
            "series": series,
            "kept_samples": np.count_nonzero(x.kept),
            "live_channels": live,
            **self._extent(x, scaled_duration),
        }
        if self.skip_above_nyquist:
            values["skipped"] = self._filters(data.rate)[1]
        if self.gsr:
            values["global_signal"] = source
        return Result(values, {"channel": channels}, x.rate, x.start).with_breaks(x.breaks)

    def _cleaned(
        self, raw: Usable, nuisance: np.ndarray | None, peaks: np.ndarray, rate: float | None, start: float
    ) -> WorkingSeries:
        """Clean the live channels of `raw`. `peaks` are their maximum contractions, if they are scaled by those."""
        floor = ROUNDING * raw.magnitudes()
        x = WorkingSeries(raw.values, raw.kept.copy(), raw.breaks, rate, start)
        if nuisance is not None:  # it is detrended, filtered and resampled with the channels
            x.values = np.concatenate([x.values, nuisance], axis=1)
        x.centre(self.detrend)
        if self.recipe == "default":
            self._filter(x)
        if x.rate and isinstance(self.resample, float):
            x.resample(self.resample)
        if x.rate and isinstance(self.duration, float):
            x.shorten(self.duration)
        if nuisance is not None:
            signals, regressors = np.split(x.values, [raw.values.shape[1]], axis=1)
            x.values = regress_out(signals, regressors, x.kept, ROUNDING * np.abs(nuisance[raw.kept]).max(axis=0))
        if self.recipe == "published":
            x.change(end_matched)
        self._scale(x, floor, peaks)
        if self.recipe == "published":
            self._filter(x)
            x.values[~x.kept] = np.nan
        return x

    def _chosen_samples(self, data: Result, channels: tuple[str, ...], context: Context) -> tuple[np.ndarray, bool]:
        """Choose the channels, censor, and drop the initial samples. Also tell whether they may be overwritten."""
        assert context.scan is not None
        x = _columns(data, channels, context.scan, context.owns_input)
        is_spare = context.owns_input or channels != data.channels
        rows = censored_rows(Confounds(context.scan, len(x), data.rate, data.start), self.censor, self.max_displacement)
        if len(rows):
            x = x.astype(float, order="C", copy=not is_spare)
            x[rows] = np.nan
            is_spare = True
        return x[self.drop_initial :], is_spare

    def _usable(self, x: np.ndarray, data: Result) -> Usable:
        """Find the usable part of the chosen samples, and cut it to the duration."""
        breaks = breaks_within(data.breaks, self.drop_initial, self.drop_initial + len(x))
        raw = usable(x, breaks)
        if isinstance(self.duration, float) and data.rate:
            stop = raw.first + rows_for(raw.kept, math.ceil(self.duration * data.rate - 1e-6))
            return usable(x[:stop], breaks_within(breaks, 0, stop))
        return raw

    def _extent(self, x: WorkingSeries, scaled_duration: float) -> dict[str, float]:
        """Give the extent of the cleaned series. An unscaled one keeps the `scaled_duration` of its input."""
        extent = extent_of_rows(x.kept, x.rate, x.breaks)
        summed_over = {"quadratic_variation": extent[KEPT_DURATION], "norm": np.count_nonzero(x.kept) / (x.rate or 1)}
        extent[SCALED_DURATION] = summed_over.get(self.scale, scaled_duration)
        return extent

    def _filter(self, x: WorkingSeries) -> None:
        rate = x.rate
        filters, _ = self._filters(rate)
        if rate and (filters.edges or filters.notches):
            x.filter(lambda side: filters.apply(side, rate, bool(self.envelope)))

    def _scale(self, x: WorkingSeries, floor: np.ndarray, peaks: np.ndarray) -> None:
        """Centre, take the envelope and scale. A channel whose deviation is under its `floor` becomes missing."""
        if len(x.breaks):
            x.centre(False)
        offset, deviation, variation = x.moments()
        if x.rate and self.envelope:
            low_pass = band_sections(self.filter, self.order, None, self.envelope, x.rate)
            period = x.rate / self.envelope
            x.change(lambda values, kept: envelope(values - offset, kept, low_pass, period))
            offset = np.zeros_like(offset)
            _, deviation, variation = x.moments()
        match self.scale:
            case "quadratic_variation":
                size = variation
            case "std":
                size = deviation
            case "norm":
                size = np.linalg.norm(x.values[x.kept] - offset, axis=0)
            case "max":
                size = np.abs(x.values[x.kept] - offset).max(axis=0)
            case "mvc":
                size = peaks
            case "none":
                size = np.ones_like(offset)
        standardise(x.values, x.kept, offset, 1 / np.where((deviation > floor) & (size > 0), size, np.nan))

    def _contraction(self, channels: tuple[str, ...], context: Context) -> np.ndarray:
        """Find each channel's peak over the subject's maximum-contraction scans, cleaned in the same way."""
        unscaled = self.vary(scale="none")
        peaks = []
        for scan in context.given["mvc"]:
            cleaned = unscaled.compute(Result.of_scan(scan), Context(scan=scan))
            peaks.append(take_channels(np.fmax.reduce(np.abs(cleaned["series"])), cleaned.channels, channels))
        if not peaks:
            raise ScanError(f"its subject has no scan with {self.mvc}. Ingest the maximum contraction.")
        return np.fmax.reduce(peaks)


def _channel_blocks(samples: int, channels: int) -> list[slice]:
    """Give the blocks of channels that are cleaned one after another."""
    return blocks(channels, samples // BLOCK_ENLARGEMENT, few=True)


def _columns(data: Result, chosen: tuple[str, ...], scan: Scan, overwrite: bool) -> np.ndarray:
    """Take the chosen channels, which may include auxiliary ones. With `overwrite`, the series' own memory is used."""
    if chosen == data.channels:
        return data["series"]
    if overwrite and len(chosen) <= len(data.channels):
        place = {name: i for i, name in enumerate(data.channels)}
        x = take_columns_in_place(data["series"], [place.get(name, 0) for name in chosen])
    else:
        x = take_channels(data["series"].astype(float, copy=False), data.channels, chosen)
    for i, name in enumerate(chosen):
        if name not in data.channels:
            x[:, i] = scan.sampled(name, len(x), data.rate, data.start)
    return x
