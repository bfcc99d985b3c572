"""What the steps that read one mode of a cohort's spectra have in common."""

from typing import Self

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError, UsageError
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import SPECTRUM
from cyclicdask.model.stack import Stack
from cyclicdask.model.step import Context
from cyclicdask.steps.cyclicity.order.order_test import order_p
from cyclicdask.steps.groups.design.families import FamilyStep


class ModeStep(FamilyStep):
    """A step that reads one mode, and tests whether the subjects share its order."""

    takes = SPECTRUM

    mode: int = Field(0, ge=0, description="The mode of the spectrum to use, counted from 0.")
    permutations: int = Field(
        999,
        ge=19,
        le=100_000,
        description="The number of random sign flips, for `p`. Up to 13 subjects, all flips are tried.",
    )

    def is_random(self) -> bool:
        return True

    def plan(self, outline: Outline) -> Self:
        check_mode(self.mode, outline.sizes.get("mode"))
        self.families(outline.table)
        return self

    def test_order(self, vectors: np.ndarray, families: np.ndarray, context: Context) -> float:
        """Test for a shared order. Every step draws the same flips, so that they agree on the same scans."""
        return order_p(vectors, families, self.permutations, context.rng("order test"))


def check_mode(mode: int, modes: int | None) -> None:
    if modes and mode >= modes:
        raise JobError("mode", f"is {mode}, but the spectrum has modes 0 to {modes - 1}. Lower it, or raise `modes`.")


def read_mode(spectra: Stack, mode: int) -> tuple[np.ndarray, np.ndarray]:
    """Read each scan's vector for `mode`, and its ratio."""
    check_mode(mode, len(spectra.axes.labels("mode")))
    vectors = np.empty((len(spectra), len(spectra.channels)), complex)
    ratios = np.empty(len(spectra))
    done = 0
    for block in spectra.blocks():
        rows = slice(done, done + len(block))
        done = rows.stop
        every_mode, ratios[rows] = block.read("vector", "ratio")
        vectors[rows] = every_mode[:, mode]
    if np.isnan(vectors).all():
        raise UsageError(f"no scan has a mode {mode}: their lead matrices are of lower rank. Check the recordings.")
    return vectors, ratios
