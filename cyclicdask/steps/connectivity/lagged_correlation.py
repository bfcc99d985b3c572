"""Lagged correlation and time delays (Abraham 2022, Eq. 4.2; Shahsavarani et al. 2020, section 2.2)."""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError, ScanError
from cyclicdask.model.breaks import centre_sides
from cyclicdask.model.outline import Outline, describe_rate
from cyclicdask.model.output import PAIR, Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep
from cyclicdask.model.validation import Positive
from cyclicdask.numerics.conditioning import centred
from cyclicdask.numerics.missing import usable
from cyclicdask.steps.connectivity.lags import correlation_peaks


class LaggedCorrelation(ScanStep):
    """Find each pair's strongest correlation within a range of lags, and the lag at which it occurs.

    The correlation at lag τ is `C(τ) = Σ a[t] b[t+τ] / (T σ_a σ_b)`. The peak is where |C| is largest, and it keeps its
    sign. A peak on the edge of the range is flagged, since the true one may lie beyond.

    With censoring, each lag uses the pairs of kept samples that are truly that far apart, and is scaled up for the
    pairs that it has lost. No pair spans a break.
    """

    kind = "lagged_correlation"
    at_breaks = (centre_sides,)
    outputs: ClassVar = {
        "matrix": Output(PAIR, "Correlation at the peak", symmetric=True),
        "delay": Output(PAIR, "Lag of the peak; positive when a leads b", units="s", antisymmetric=True),
        "at_edge": Output(PAIR, "1 when the peak is at ±max_lag", symmetric=True),
    }

    max_lag: Positive = Field(description="The longest lag to search, in seconds.")
    interpolate: bool = Field(True, description="Refine the peak by a parabola through three lags.")

    def _lags(self, rate: float) -> int:
        return int(self.max_lag * rate + 1e-9)

    def seconds(self, samples: int, channels: int) -> float:
        return 2e-4 + 4e-10 * samples * channels**2

    def plan(self, outline: Outline) -> Self:
        rate, scan = outline.slowest_rate("max_lag")
        if not self._lags(rate):
            raise JobError(
                "max_lag", f"{scan}{self.max_lag:g} s is under one sample at {describe_rate(rate)}. Raise it."
            )
        return self

    def compute(self, data: Result, context: Context) -> Result:
        assert data.rate
        x = usable(data["series"], data.breaks)
        lags = self._lags(data.rate)
        longest = max(len(kept) for _, kept in x.sides())
        if lags >= longest:
            raise ScanError(f"its {longest} samples are too short for lags of {lags} samples. Lower max_lag.")
        z = centred(x.values, x.kept)
        z /= np.sqrt(np.einsum("tc,tc->c", z, z))
        kept = x.kept
        if len(x.breaks):  # censored rows hold the sides further apart than the longest lag
            spacers = np.repeat(x.breaks, lags)
            z = np.insert(z, spacers, 0, axis=0)
            kept = np.insert(kept, spacers, False)
        peak, lag, edge = correlation_peaks(z, kept, lags, self.interpolate)
        return data.derive(matrix=x.pairs(peak), delay=x.pairs(lag / data.rate), at_edge=x.pairs(edge))
