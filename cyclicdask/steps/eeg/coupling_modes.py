"""Dominant coupling modes, after the method that Dimitriadis et al. 2023 build on."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, field_validator

from cyclicdask.errors import JobError, ScanError, count
from cyclicdask.model.breaks import centre_sides
from cyclicdask.model.outline import Outline, describe_rate
from cyclicdask.model.output import CHANNEL_DIMS, PAIR, Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep
from cyclicdask.model.validation import Positive
from cyclicdask.numerics.bands import BANDS, band_pairs, mode_names
from cyclicdask.numerics.conditioning import bridged
from cyclicdask.numerics.missing import Usable, usable
from cyclicdask.steps.cleaning.sliding import SlidingWindows, require_samples, slowed
from cyclicdask.steps.eeg.mode_dynamics import mode_dynamics

DYNAMIC = ("time", *PAIR)
FEWEST_WINDOWS = 3
FEWEST_IN_WINDOW = 8
PHASES_A_WINDOW = 32
NULL_MARGIN = 2
"""The smallest p-value that the surrogates allow is this many times below the strictest threshold."""
VALUES_A_PART = 12_000_000
CHANNELS_A_PART = 24


class CouplingModes(ScanStep):
    """Find how each pair is coupled in each sliding window: within a band, across two bands, or not at all.

    Locking is `|Im mean exp(iΔφ)|`. Within a band, Δφ is the difference of the two channels' phases. Across bands, it
    compares one channel's phase in the slow band with the phase, in that band, of the other's envelope in the fast one.

    Each locking is tested against surrogates in which one channel is cut in two and its parts are swapped. Of those
    that pass at a false discovery rate of `alpha`, the mode is the one that lies the most standard deviations above its
    surrogates. Modes are numbered along `coupling`, and 0 is none. Nothing corrects over pairs and windows, so noise
    too has a mode in about `alpha` of them: read `coupled` first.

    If the recording has breaks, each side is filtered apart, and a window that spans a break gives NaN.

    Only the supplement of the source was at hand, so this follows its first author's other published work.
    """

    kind = "coupling_modes"
    at_breaks = (centre_sides,)
    version = 3
    splits = True
    outputs: ClassVar = {
        "mode": Output(DYNAMIC, "The dominant mode, as a position along `coupling`"),
        "strength": Output(DYNAMIC, "Its imaginary phase locking; 0 for none"),
        "z": Output(DYNAMIC, "Its standard deviations above the surrogates; 0 for none"),
        "direction": Output(DYNAMIC, "1 if a leads b or gives the slow phase, -1 if b does; 0 for none"),
        "channel_mode": Output(("time", "channel"), "The commonest mode among a channel's coupled pairs"),
        "share": Output(("coupling", *PAIR), "Share of windows in each mode"),
        "dwell_time": Output(("coupling", *PAIR), "Mean length of a stay in each mode", units="s"),
        "flexibility": Output(PAIR, "Share of consecutive windows whose modes differ", symmetric=True),
        "transition": Output(("channel", "coupling", "next_coupling"), "Chance of the next mode, over its pairs"),
        "coupled": Output((), "Share of pairs and windows that have a mode; noise gives about `alpha`"),
    }

    bands: Annotated[tuple[tuple[Positive, Positive], ...], Field(min_length=1, max_length=16)] = Field(
        BANDS, description="Each band's [low, high] in Hz."
    )
    cross_frequency: bool = Field(True, description="Also test each band against the envelopes of those above it.")
    window: Positive = Field(6.0, description="The length of a window in seconds. Its time is its middle.")
    step: Positive = Field(
        default_factory=lambda settings: settings.get("window", 6.0) / 6,
        description="The seconds between windows. Default: a sixth of the window.",
    )
    surrogates: int = Field(
        200,
        ge=10,
        le=100_000,
        description="The number of random cuts. Each is measured in as many windows as `alpha` needs.",
    )
    alpha: float = Field(
        0.05, ge=0.001, lt=1, description="The false discovery rate over the modes of one pair in one window."
    )
    transition_width: Positive = Field(
        1.0, description="The greatest width, in Hz, over which a filter's gain falls at an edge."
    )
    leakage_guard: bool = Field(
        True, description="Reject a cross-band mode that holds both ways while the slow band is shared at zero lag."
    )
    min_kept: float = Field(0.8, gt=0, le=1, description="A window with a smaller share of kept samples gives NaN.")

    @field_validator("bands")
    @classmethod
    def _ordered(cls, bands: tuple[tuple[float, float], ...]) -> Any:
        if any(low >= high for low, high in bands) or len(set(bands)) < len(bands):
            raise ValueError("each band must be listed once, with its low edge first")
        return bands

    def is_random(self) -> bool:
        return True

    def declared(self) -> dict[str, Output]:
        outputs = super().declared()
        names = mode_names(self.bands, self.cross_frequency)
        key = ", ".join(f"{number} {name}" for number, name in enumerate(names))
        return outputs | {"mode": replace(outputs["mode"], description=f"The dominant mode: {key}")}

    def _tests(self) -> int:
        """Count the tests of one pair in one window. A mode across bands is tested in both directions."""
        return 2 * len(band_pairs(self.bands, self.cross_frequency)) - len(self.bands)

    def _draws(self) -> int:
        return max(self.surrogates, math.ceil(NULL_MARGIN * self._tests() / self.alpha))

    def seconds(self, samples: int, channels: int) -> float:
        return self._tests() * (1e-8 * samples * channels + self._draws() * (2e-6 + 1e-8 * channels**2))

    def plan(self, outline: Outline) -> Self:
        rate, scan = outline.slowest_rate("bands")
        top = max(high for _, high in self.bands)
        if top >= rate / 2:
            text = (
                f"{scan}the edge at {top:g} Hz is not below the Nyquist frequency ({rate / 2:.4g} Hz at "
                f"{describe_rate(rate)}). Give lower bands."
            )
            raise JobError("bands", text)
        require_samples(outline, "window", self.window, FEWEST_IN_WINDOW)
        require_samples(outline, "step", self.step, 1 - 1e-6)
        return self

    def reshape(self, outline: Outline) -> Outline:
        return slowed(outline, self.step)

    def finding(self, read: Callable[[str], np.ndarray], unit: str) -> str:
        shares = read("coupled")
        shares = shares[~np.isnan(shares)]
        if not len(shares):
            return f"no {unit} could be tested"
        return (
            f"a mode in {shares.mean():.1%} of pairs and windows, on average over {count(len(shares), unit)}, "
            f"where chance gives about {100 * self.alpha:g}%"
        )

    def compute(self, data: Result, context: Context) -> Result:
        assert data.rate
        x = usable(data["series"], data.breaks)
        needed = FEWEST_WINDOWS * round(self.window * data.rate)
        if len(x.kept) < needed:
            raise ScanError(
                f"its {len(x.kept)} samples are too short: surrogates need {FEWEST_WINDOWS} windows, or {needed} "
                "samples. Lower the window."
            )
        if x.values.shape[1] < 2:
            raise ScanError("only one of its channels is live, and coupling needs two. Check the recording.")
        sliding = SlidingWindows.over(
            x.kept, data.start + x.first, data.rate, self.window, self.step, self.min_kept, x.breaks
        )
        found = dict(zip(self.outputs, self._couple(x, data.rate, sliding, context), strict=False))
        names = mode_names(self.bands, self.cross_frequency)
        found |= mode_dynamics(found["mode"], len(names), self.step)
        values: dict[str, Any] = {
            name: _on_all_channels(found[name], self.outputs[name].dims, x.live) for name in found
        }
        values["coupled"] = float(1 - found["share"][0][np.triu_indices(x.values.shape[1], 1)].mean())
        return sliding.series(values, {"channel": data.channels, "coupling": names, "next_coupling": names})

    def _couple(self, x: Usable, rate: float, sliding: SlidingWindows, context: Context) -> np.ndarray:
        """Compute the first four outputs. Each task takes the pairs between two sets of channels, or within one."""
        from cyclicdask.steps.eeg.band_phases import Spectra  # scipy.fft is slow to import
        from cyclicdask.steps.eeg.phase_locking import LockingTest, cut_and_swap

        null = cut_and_swap(context.rng(self.kind), sliding.enough, sliding.length, self.surrogates, self._draws())
        modes = band_pairs(self.bands, self.cross_frequency)
        test = LockingTest(self.bands, modes, sliding.firsts, sliding.length, null, self.alpha, self.leakage_guard)
        bounds = itertools.pairwise([0, *x.breaks.tolist(), len(x.kept)])
        sides = [slice(first, stop) for first, stop in bounds if stop - first >= sliding.length]
        least_rate = PHASES_A_WINDOW / self.window
        spectra = Spectra.of(x.by_side(bridged), sides, rate, self.bands, self.transition_width, least_rate)
        values_a_pair = max(len(sliding.firsts) * self._tests(), self._draws())
        width = min(CHANNELS_A_PART, max(2, math.isqrt(VALUES_A_PART // values_a_pair)))
        sets = [slice(first, first + width) for first in range(0, spectra.channels, width)]
        parts = [*itertools.combinations(sets, 2), *((channels,) for channels in sets)]
        found = np.zeros((4, len(sliding.firsts), spectra.channels, spectra.channels))
        blocks = context.map(test, [tuple(map(spectra.take, part)) for part in parts])
        for part, block in zip(parts, blocks, strict=True):
            found[:, :, part[0], part[-1]] = block
        for array, sign in zip(found, (1, 1, 1, -1), strict=True):
            upper = np.triu(array, 1)
            np.add(upper, sign * upper.swapaxes(1, 2), out=array)
        found[:, ~sliding.valid] = np.nan
        return found


def _on_all_channels(values: np.ndarray, dims: tuple[str, ...], live: np.ndarray) -> np.ndarray:
    """Spread an array over the live channels over all the channels, with NaN for the dead ones."""
    if live.all():
        return values
    masks = [live if dim in CHANNEL_DIMS else np.ones(size, bool) for dim, size in zip(dims, values.shape, strict=True)]
    full = np.full([len(mask) for mask in masks], np.nan)
    full[np.ix_(*masks)] = values
    return full
