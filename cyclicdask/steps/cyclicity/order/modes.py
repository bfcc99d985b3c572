"""What the steps that read one mode of a cohort's spectra have in common."""

from typing import Self

from pydantic import Field

from cyclicdask.errors import JobError, UsageError
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import SPECTRUM
from cyclicdask.model.step import Context
from cyclicdask.steps.cyclicity.order.order_test import order_p, seconds_of_test
from cyclicdask.steps.cyclicity.order.vectors import Vectors
from cyclicdask.steps.groups.design.families import FamilyStep

VALUES_A_CHANNEL = 8
"""A spectrum is taken to have four complex modes, when its size is estimated."""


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

    def seconds(self, scans: int, values: int) -> float:
        channels = values // VALUES_A_CHANNEL
        return 0.01 + scans * (1e-4 + 1e-6 * channels) + seconds_of_test(scans, channels, self.permutations)

    def memory(self, scans: int, values: int) -> int:
        return min(40 * scans**2, 80_000_000) + scans * (500 + values + self.permutations // 8)

    def test_order(self, shares: list[Vectors], context: Context) -> float:
        """Test for a shared order. Every step draws the same flips, so that they agree on the same scans."""
        return order_p(shares, self.permutations, context.rng("order test"), context)

    def lacking_mode(self) -> UsageError:
        """Return the error for a cohort in which no scan has the mode."""
        return UsageError(
            f"no scan has a mode {self.mode}: their lead matrices are of lower rank. Check the recordings."
        )


def check_mode(mode: int, modes: int | None) -> None:
    if modes and mode >= modes:
        raise JobError("mode", f"is {mode}, but the spectrum has modes 0 to {modes - 1}. Lower it, or raise `modes`.")
