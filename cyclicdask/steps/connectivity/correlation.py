"""Zero-lag correlation (Shahsavarani et al. 2020, section 2)."""

import contextlib
from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from cyclicdask.errors import ScanError
from cyclicdask.model.breaks import centre_sides
from cyclicdask.model.output import PAIR, Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep
from cyclicdask.numerics.conditioning import centred
from cyclicdask.numerics.covariance import ledoit_wolf
from cyclicdask.numerics.missing import usable


class Correlation(ScanStep):
    """Compute Pearson's correlation of each pair, or their partial correlation given all the other channels.

    The partial correlation is `−P[a,b] / √(P[a,a] P[b,b])`, where P is the inverse of the covariance. With Ledoit-Wolf
    shrinkage both measures equal nilearn's: the correlation shrinks the covariance of the standardised channels, and
    the partial correlation shrinks that of the series as it is scaled.
    """

    kind = "correlation"
    at_breaks = (centre_sides,)
    outputs: ClassVar = {"matrix": Output(PAIR, "Correlation", symmetric=True)}

    partial: bool = Field(False, description="Give partial correlations, without what the other channels explain.")
    shrinkage: bool = Field(
        default_factory=lambda settings: settings.get("partial", False),
        description="Use the Ledoit-Wolf covariance. Default: only with `partial`, which is unstable without it.",
    )

    def declared(self) -> dict[str, Output]:
        """Declare plain correlation independent of the duration, except in task blocks, where its bias matters."""
        if self.partial or self.shrinkage or self._blocks:
            return dict(self.outputs)
        return {"matrix": replace(self.outputs["matrix"], duration="independent")}

    def seconds(self, samples: int, channels: int) -> float:
        return 5e-5 + samples * channels * (1e-9 + 2e-11 * channels) + 1e-10 * channels**3 * self.partial

    def compute(self, data: Result, context: Context) -> Result:
        series = usable(data["series"])
        x = centred(series.values, series.kept)
        samples = int(np.count_nonzero(series.kept))
        matrix = _normalised(ledoit_wolf(x, samples, standardise=not self.partial) if self.shrinkage else x.T @ x)
        if self.partial:
            matrix = -_normalised(self._precision(matrix))
        np.fill_diagonal(matrix, 1)
        return data.derive(matrix=series.pairs(matrix))

    def _precision(self, correlation: np.ndarray) -> np.ndarray:
        from scipy import linalg

        with contextlib.suppress(linalg.LinAlgError):
            precision = linalg.cho_solve(linalg.cho_factor(correlation), np.eye(len(correlation)))
            if self.shrinkage or precision.diagonal().max() <= 1e10:
                return (precision + precision.T) / 2
        raise ScanError("its channels are collinear, so it has no partial correlations. Set shrinkage = true.")


def _normalised(matrix: np.ndarray) -> np.ndarray:
    """Scale a symmetric matrix in place, so that its diagonal is one."""
    scale = matrix.diagonal() ** -0.5
    matrix *= np.outer(scale, scale)
    return matrix.clip(-1, 1, out=matrix)
