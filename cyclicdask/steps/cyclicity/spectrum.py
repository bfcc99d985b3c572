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
from cyclicdask.steps.cyclicity.order.phases import phase, positions
from cyclicdask.steps.cyclicity.order.skew_spectrum import asymmetry, leading_modes


class Spectrum(ScanStep):
    """Find the leading modes of a lead matrix, and the cyclic order of the first.

    The eigenvalues of an antisymmetric matrix come in conjugate pairs ±i|λ|, and each pair is a mode.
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

    modes: int = Field(4, ge=1, description="The number of modes to keep. There are at most half as many as channels.")

    def seconds(self, samples: int, channels: int) -> float:
        return 8e-5 + 2e-10 * channels**3

    def plan(self, outline: Outline) -> Self:
        if outline.variable and not outline.variable.antisymmetric:
            raise JobError("input", "is not antisymmetric, so it has no cyclic order. Use a lead_matrix step.")
        return self

    def reshape(self, outline: Outline) -> Outline:
        return replace(outline, sizes={"mode": min(self.modes, len(outline.channels) // 2)})

    def compute(self, data: Result, context: Context) -> Result:
        matrix = frozen(data["matrix"])
        worst, largest, missing = asymmetry(matrix)
        live = np.ones(len(matrix), bool)
        if missing:
            live = np.count_nonzero(np.isfinite(matrix), axis=1) > 1
            matrix = frozen(matrix[np.ix_(live, live)])
            worst, largest, missing = asymmetry(matrix)
        if len(matrix) < 2:
            raise ScanError("fewer than two of its channels are live, so it has no spectrum. Check the recording.")
        if missing or worst > 1e-5 * largest:
            raise ScanError("the matrix is not antisymmetric, or lacks single entries. Pass a lead matrix.")
        moduli, vectors = leading_modes(matrix, min(max(self.modes, 2), len(matrix) // 2))
        modes = min(self.modes, len(live) // 2)
        eigenvalue = np.full(modes, np.nan)
        eigenvalue[: len(moduli)] = moduli[:modes]
        vector = np.full((modes, len(live)), complex(np.nan, np.nan))
        vector[: len(moduli), live] = vectors[:modes]
        rank = np.full(len(live), np.nan)
        ratio = np.nan
        if moduli[0]:
            rank[live] = positions(phase(vectors[0]))
            ratio = moduli[0] / moduli[1] if moduli[1:2].any() else np.inf
        return data.derive(eigenvalue=eigenvalue, vector=vector, ratio=ratio, rank=rank)
