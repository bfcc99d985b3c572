"""A test for lags in a scan."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from cyclicdask.errors import ScanError, count
from cyclicdask.model.breaks import centre_sides
from cyclicdask.model.findings import tests_passed
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep
from cyclicdask.numerics.conditioning import centred
from cyclicdask.numerics.missing import usable
from cyclicdask.steps.cyclicity.nulls.flattening import flattened, has_enough_cycles, time_scales_of, z_scores
from cyclicdask.steps.cyclicity.nulls.gap_filling import filled
from cyclicdask.steps.cyclicity.nulls.surrogates import area_factors, cycle_spectrum, flipped_areas
from cyclicdask.steps.cyclicity.order.skew_spectrum import leading_modes, reaching

PART_VALUES = 2**23
SINGLE_BIN_SHARE = 0.9
FEWEST_SAMPLES = 13
"""No time scale is under half a sample, so no shorter series could be tested."""
STEP_WEIGHT = 3.0
"""An area is a product of values and steps, so the envelope follows both. Steps reveal noise on a slow wave."""


@dataclass(frozen=True, slots=True)
class _Areas:
    """A lead matrix as `Σ u vᵀ − v uᵀ` over frequencies, with its |λ1| and the eigenvector of that.

    The modulus is zero if it is only rounding error.
    """

    u: np.ndarray
    v: np.ndarray
    modulus: float
    vector: np.ndarray

    @classmethod
    def of(cls, sides: Sequence[tuple[np.ndarray, np.ndarray]]) -> Self:
        """Add up the sides of a series, given as their values and kept rows. Each has frequencies of its own."""
        factors = [area_factors(cycle_spectrum(x, kept), len(x) - 1) for x, kept in sides]
        u, v = map(np.concatenate, zip(*factors, strict=True))
        product = u.T @ v
        moduli, vectors = leading_modes(product - product.T, 1)
        rounding = 1e-11 * np.sqrt(np.vecdot(u, u) * np.vecdot(v, v)).sum()
        return cls(u, v, moduli[0] if moduli[0] > rounding else 0.0, vectors[0])

    def in_plane(self, vector: np.ndarray) -> np.ndarray:
        """Return each frequency's area in the plane of a complex vector."""
        return ((self.u @ vector).conj() * (self.v @ vector)).imag

    def largest_share(self) -> float:
        """Return the largest share of the squared area that one frequency holds."""
        squares = np.vecdot(self.u, self.u) * np.vecdot(self.v, self.v) - np.vecdot(self.u, self.v) ** 2
        return squares.max() / squares.sum() if squares.sum() > 0 else 0.0

    def exceedances(self, part: tuple[np.random.Generator, int]) -> int:
        """Draw so many surrogates from a generator, and count those that have as large an eigenvalue."""
        rng, size = part
        frequencies, channels = self.u.shape
        octets = rng.integers(256, size=(size, -(-frequencies // 8)), dtype=np.uint8)
        flips = np.unpackbits(octets, axis=1, count=frequencies)
        return reaching(flipped_areas(self.u, self.v, flips), channels, self.modulus * (1 - 1e-10))


def _p_of_same_turn(raw: _Areas, flat: _Areas) -> float:
    """Test whether the raw series turns in the plane of the flattened one's leading cycle, and the same way.

    The p-value is the normal tail of the frequencies' sum over their root sum of squares. With over two channels the
    data have chosen the plane, and the tail is doubled to allow for that.
    """
    areas = raw.in_plane(flat.vector) * np.sign(flat.in_plane(flat.vector).sum())
    if not areas.sum() > 0:
        return 1.0
    tail = math.erfc(areas.sum() / (math.sqrt(2) * np.linalg.norm(areas))) / 2
    return 2 * tail if len(flat.vector) > 2 else tail


def _steady(x: np.ndarray, kept: np.ndarray) -> np.ndarray | None:
    """Take the trend, the gaps and the changes of amplitude out of a series. Return None if it has too few cycles.

    Rows that repeat the one before, as padding does, are dropped. Each channel keeps its standard deviation.
    """
    moving = np.append(True, (x[1:] != x[:-1]).any(axis=1))
    kept = kept[moving]
    if np.count_nonzero(kept) < FEWEST_SAMPLES:
        return None
    scores, deviations = z_scores(centred(x[moving], kept, detrend=True), kept)
    time_scales = time_scales_of(scores, kept)
    if not has_enough_cycles(kept, time_scales):
        return None
    flat, _ = z_scores(flattened(scores, kept, time_scales, STEP_WEIGHT), kept)
    return filled(flat, kept, time_scales)[0] * deviations


class CyclicityTest(ScanStep):
    """Test whether the lead matrix's largest eigenvalue is larger than channels without any lag would give.

    Surrogates keep every spectrum and every zero-lag covariance: at each frequency, either all the channels' Fourier
    coefficients are conjugated or none is. Then `p = (1 + exceedances) / (1 + surrogates)`.

    Such surrogates have a steady amplitude, so each channel is first detrended, divided by its envelope and scaled back
    to its standard deviation. That division gives small lags to a shared wave that rises faster than it falls, such as
    a blink. So `p` is at least that of a second test, which asks whether the series as it came turns the same way in
    the plane of the leading cycle.

    A spectrum's `ratio` is not evidence of lags, since a shared zero-lag signal raises it too. This test has no power
    when one Fourier bin holds all the area, as in a pure tone, and such a scan is flagged. It cannot hold its level on
    under four cycles of the signal, so there `p` is NaN. If the recording has breaks, each side is a path of its own,
    and only the sides that have four cycles are tested.
    """

    kind = "cyclicity_test"
    version = 3
    splits = True
    at_breaks = (centre_sides,)
    outputs: ClassVar = {
        "p": Output((), "P-value for lags between any channels; NaN under four cycles", p_value=True),
        "eigenvalue": Output((), "|λ1| of the series as it came, with gaps interpolated", per_rate=True),
        "single_bin": Output((), "1 when one Fourier bin holds over 90% of the squared area"),
    }

    surrogates: int = Field(
        999, ge=19, le=1_000_000, description="The number of surrogates. The smallest p is 1 / (1 + surrogates)."
    )
    flatten: bool = Field(
        True, description="Divide each channel by its envelope first. Without this, changes of amplitude pass for lags."
    )

    def is_random(self) -> bool:
        return True

    def seconds(self, samples: int, channels: int) -> float:
        return 1e-3 + self.surrogates * channels**2 * (1e-11 * samples + 1e-10 * channels)

    def finding(self, read: Callable[[str], np.ndarray], unit: str) -> str:
        p = read("p")
        line = tests_passed(p, unit)
        untested = int(np.count_nonzero(np.isnan(p) & ~np.isnan(read("eigenvalue"))))
        return f"{line}; {count(untested, unit)} had under four cycles, too few to test" if untested else line

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"], data.breaks)
        if x.values.shape[1] < 2:
            raise ScanError("fewer than two of its channels are live, so it has no lags. Check the recording.")
        samples = np.count_nonzero(x.kept)
        if self.flatten and samples < FEWEST_SAMPLES:
            raise ScanError(f"it has {samples} usable samples, and the test needs {FEWEST_SAMPLES}. Leave it out.")
        raw = _Areas.of(x.sides())
        if not raw.modulus:
            return Result({"p": 1.0, "eigenvalue": 0.0, "single_bin": 0.0})
        if not self.flatten:
            p = self._p(raw, context)
        elif steady := [side for side in itertools.starmap(_steady, x.sides()) if side is not None]:
            flat = _Areas.of([(side, np.ones(len(side), bool)) for side in steady])
            p = max(self._p(flat, context), _p_of_same_turn(raw, flat))
        else:
            p = np.nan
        return Result({"p": p, "eigenvalue": raw.modulus, "single_bin": float(raw.largest_share() > SINGLE_BIN_SHARE)})

    def _p(self, areas: _Areas, context: Context) -> float:
        """Draw the surrogates in parts, which workers can share, and count those that reach the eigenvalue."""
        if not areas.modulus:
            return 1.0
        frequencies, channels = areas.u.shape
        size = max(16, PART_VALUES // max(channels**2, frequencies // 4))
        firsts = range(0, self.surrogates, size)
        parts = [(context.rng(self.kind, first), min(size, self.surrogates - first)) for first in firsts]
        return (1 + sum(context.map(areas.exceedances, parts))) / (1 + self.surrogates)
