"""A test for lags in a scan."""

import functools
from typing import ClassVar

import numpy as np
from pydantic import Field

from cyclicdask.core.output import Output
from cyclicdask.core.result import Result
from cyclicdask.core.step import Context, ScanStep
from cyclicdask.errors import ScanError
from cyclicdask.kernels.missing import frozen, usable
from cyclicdask.kernels.skew_spectrum import leading_modes, reaching
from cyclicdask.kernels.surrogates import area_factors, cycle_spectrum, flipped_areas

PART_VALUES = 2**23
SINGLE_BIN_SHARE = 0.9


def _exceedances(u: np.ndarray, v: np.ndarray, modulus: float, part: tuple[np.random.Generator, int]) -> int:
    rng, count = part
    bits = np.unpackbits(rng.integers(256, size=(count, -(-len(u) // 8)), dtype=np.uint8), axis=1, count=len(u))
    return reaching(flipped_areas(u, v, bits), u.shape[1], modulus)


class CyclicityTest(ScanStep):
    """Whether the lead matrix's largest eigenvalue is larger than channels without any lag would give.

    Surrogates keep every spectrum and every zero-lag covariance: at each frequency, all channels' Fourier
    coefficients are conjugated or none is. `p = (1 + exceedances) / (1 + surrogates)`. A spectrum's `ratio` is no
    such evidence, since a shared zero-lag signal raises it too. The test has no power when one Fourier bin holds
    all the area, as in a pure tone; such a scan is flagged.
    """

    kind = "cyclicity_test"
    splits = True
    outputs: ClassVar = {
        "p": Output((), "Share of surrogates with as large an eigenvalue"),
        "eigenvalue": Output((), "|λ1|, with gaps interpolated", per_rate=True),
        "single_bin": Output((), "1 when one Fourier bin holds over 90% of the squared area"),
    }

    surrogates: int = Field(999, ge=19, le=1_000_000, description="The smallest p is 1 / (1 + surrogates).")

    def is_random(self) -> bool:
        return True

    def seconds(self, samples: int, channels: int) -> float:
        return 1e-3 + self.surrogates * channels**2 * (1e-11 * samples + 1e-10 * channels)

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"])
        size = x.values.shape[1]
        if size < 2:
            raise ScanError("fewer than two of its channels are live, so it has no lags. Check the recording.")
        u, v = area_factors(cycle_spectrum(x.values, x.kept), len(x.values) - 1)
        matrix = u.T @ v - v.T @ u
        modulus = leading_modes(frozen(matrix), np.abs(matrix).max(), 1)[0][0]
        squares = (u * u).sum(axis=1) * (v * v).sum(axis=1)
        if modulus <= 1e-11 * np.sqrt(squares).sum():  # no area but rounding error
            return Result({"p": 1.0, "eigenvalue": 0.0, "single_bin": 0.0})
        count = max(16, PART_VALUES // max(size**2, len(u) // 4))
        firsts = range(0, self.surrogates, count)
        parts = [(context.rng(self.kind, first), min(count, self.surrogates - first)) for first in firsts]
        exceedances = sum(context.map(functools.partial(_exceedances, u, v, modulus * (1 - 1e-10)), parts))
        areas = squares - (u * v).sum(axis=1) ** 2
        return Result({
            "p": (1 + exceedances) / (1 + self.surrogates),
            "eigenvalue": modulus,
            "single_bin": float(areas.max() > SINGLE_BIN_SHARE * areas.sum()),
        })  # fmt: skip
