"""The lead matrix (Abraham 2022, section 3.1; Zimmerman et al. 2019, Eq. 4)."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from cyclicdask.core.output import PAIR, Output
from cyclicdask.core.result import Result
from cyclicdask.core.step import Context, ScanStep
from cyclicdask.kernels.areas import enclosed_areas, end_matched
from cyclicdask.kernels.covariance import inverse_root, ledoit_wolf, matrix_function
from cyclicdask.kernels.missing import usable


class LeadMatrix(ScanStep):
    """The signed area that each pair of channels encloses. Positive means that a leads b.

    `A[a,b] = ½ Σ (a[t] b[t+1] − b[t] a[t+1])` over the closed path; one turn of (cos t, sin t) gives +π.
    """

    kind = "lead_matrix"
    outputs: ClassVar = {
        "matrix": Output(PAIR, "Signed area; positive when a leads b", antisymmetric=True, per_rate=True)
    }

    closure: Literal["end_match", "chord"] = Field(
        "end_match",
        description="Subtract the line through the ends, or join them by a chord, which gives the Lévy area.",
    )

    whiten: bool = Field(
        False,
        description="Give `C^(-1/2) A C^(-1/2)` for the standardised channels, with C their Ledoit-Wolf covariance.",
    )

    def seconds(self, samples: int, channels: int) -> float:
        return 5e-5 + samples * channels * (1e-9 + 2e-11 * channels) + 3e-10 * channels**3 * self.whiten

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"])
        areas = enclosed_areas(x.values, x.kept, self.closure == "chord")
        if not self.whiten:
            return data.derive(matrix=x.pairs(areas))
        samples = int(np.count_nonzero(x.kept))
        path = end_matched(x.values, x.kept)
        deviation = np.maximum(np.sqrt(np.einsum("tc,tc->c", path, path) / samples), 1e-9 * x.magnitude)
        whitener = matrix_function(inverse_root, ledoit_wolf(path / deviation, samples)) / deviation
        matrix = whitener @ areas @ whitener.T
        return data.derive(matrix=x.pairs((matrix - matrix.T) / 2))
