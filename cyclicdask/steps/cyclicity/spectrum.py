"""The eigenstructure of a lead matrix (Abraham 2022, sections 3.1 and 4.3.2)."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError, ScanError
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import PAIR_MATRIX, Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep
from cyclicdask.numerics.missing import frozen
from cyclicdask.steps.cyclicity.order.skew_spectrum import asymmetry, leading_modes


class Spectrum(ScanStep):
    """The leading conjugate pairs of eigenvalues of an antisymmetric matrix, and the cyclic order of the first.

    Each vector is the unit eigenvector for +i|λ|, so phase grows from leader to follower. It is rotated so that
    phase zero lies in the middle of its largest angular gap. Modes are numbered from 0.
    """

    kind = "spectrum"
    takes = PAIR_MATRIX
    outputs: ClassVar = {
        "eigenvalue": Output(("mode",), "Modulus of the eigenvalue pair", per_rate=True),
        "vector": Output(("mode", "channel"), "Unit eigenvector for +i|λ|", "complex"),
        "ratio": Output((), "|λ1|/|λ3|: the first pair over the second; infinite at rank 2"),
        "rank": Output(("channel",), "Position, from 0, in the first mode's order"),
    }

    modes: int = Field(4, ge=1, description="Pairs to keep; at most half the channels are.")

    def seconds(self, samples: int, channels: int) -> float:
        return 8e-5 + 2e-10 * channels**3

    def plan(self, outline: Outline) -> Self:
        if outline.variable and not outline.variable.antisymmetric:
            raise JobError("input", "is not antisymmetric, so it has no cyclic order. Use a lead_matrix step.")
        return self

    def reshape(self, outline: Outline) -> Outline:
        return replace(outline, sizes={"mode": min(self.modes, len(outline.channels) // 2)})

    def compute(self, data: Result, context: Context) -> Result:
        matrix, size = frozen(data["matrix"]), len(data.channels)
        worst, largest, missing = asymmetry(matrix)
        live = np.count_nonzero(np.isfinite(matrix), axis=1) > 1 if missing else None
        if live is not None:
            matrix = frozen(matrix[np.ix_(live, live)])
            worst, largest, missing = asymmetry(matrix)
        if len(matrix) < 2:
            raise ScanError("fewer than two of its channels are live, so it has no spectrum. Check the recording.")
        if missing or worst > 1e-5 * largest:
            raise ScanError("the matrix is not antisymmetric, or lacks single entries. Pass a lead matrix.")
        modes = min(self.modes, size // 2)
        eigenvalue, vector, ratio, rank = leading_modes(matrix, largest, min(modes, len(matrix) // 2))
        if live is not None:
            found = len(eigenvalue)
            full, full_rank = np.full((modes, size), complex(np.nan, np.nan)), np.full(size, np.nan)
            full[:found, live], full_rank[live] = vector, rank
            eigenvalue, vector, rank = np.append(eigenvalue, [np.nan] * (modes - found)), full, full_rank
        return data.derive(eigenvalue=eigenvalue, vector=vector, ratio=ratio, rank=rank)
