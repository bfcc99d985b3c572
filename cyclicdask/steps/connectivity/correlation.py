"""Zero-lag correlation (Shahsavarani et al. 2020, section 2)."""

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
from cyclicdask.numerics.covariance import ledoit_wolf, normalised
from cyclicdask.numerics.missing import usable


class Correlation(ScanStep):
    """Pearson's correlation of each pair, or their partial correlation given all other channels.

    With Ledoit-Wolf shrinkage both equal nilearn's: correlation shrinks the standardised channels, and partial
    correlation shrinks the series as it is scaled.
    """

    kind = "correlation"
    at_breaks = (centre_sides,)
    outputs: ClassVar = {"matrix": Output(PAIR, "Correlation", symmetric=True)}

    partial: bool = Field(False, description="Remove what the other channels explain.")
    shrinkage: bool = Field(
        default_factory=lambda settings: settings.get("partial", False),
        description="Use the Ledoit-Wolf covariance. Default: only with `partial`, which is unstable without it.",
    )

    def declared(self) -> dict[str, Output]:
        """Shrinkage depends on the length. Pearson's own bias is too small to matter, except in short task blocks."""
        if self.partial or self.shrinkage or self._blocks:
            return dict(self.outputs)
        return {"matrix": replace(self.outputs["matrix"], duration="independent")}

    def seconds(self, samples: int, channels: int) -> float:
        return 5e-5 + samples * channels * (1e-9 + 2e-11 * channels) + 1e-10 * channels**3 * self.partial

    def compute(self, data: Result, context: Context) -> Result:
        series = usable(data["series"])
        x, samples = centred(series.values, series.kept, False), int(np.count_nonzero(series.kept))
        matrix = ledoit_wolf(x, samples, standardise=not self.partial) if self.shrinkage else np.matmul(x.T, x)
        normalised(matrix, 1.0)
        if self.partial:
            from cyclicdask.numerics.inversion import invert

            if not invert(matrix) or (not self.shrinkage and matrix.diagonal().max() > 1e10):
                raise ScanError("its channels are collinear, so it has no partial correlations. Set shrinkage = true.")
            normalised(matrix, -1.0)
        return data.derive(matrix=series.pairs(matrix))
