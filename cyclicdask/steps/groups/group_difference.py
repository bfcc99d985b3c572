"""Permutation tests between groups, for every pair or channel."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError, count
from cyclicdask.model.findings import LEVEL, p_text
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import PAIR, Output
from cyclicdask.model.result import Result
from cyclicdask.model.selection import Value
from cyclicdask.model.stack import Cohort
from cyclicdask.model.step import Context
from cyclicdask.model.table import ScanTable
from cyclicdask.model.validation import Off, Positive
from cyclicdask.numerics.grouped import false_discovery_rates
from cyclicdask.steps.cleaning.features import FeatureMap
from cyclicdask.steps.groups.design.adjustment import ADJUSTED_FOR, AdjustingStep
from cyclicdask.steps.groups.design.feature_step import LEFT_OUT, LIKE_INPUT, FeatureStep
from cyclicdask.steps.groups.design.study_design import Study, study
from cyclicdask.steps.groups.permutation.permutation_test import (
    Significance,
    memory_of_test,
    permutation_test,
    seconds_of_test,
)
from cyclicdask.steps.groups.permutation.resampling import PermutationTest

EACH = (LIKE_INPUT,)


class GroupDifference(AdjustingStep, FeatureStep):
    """Test where groups differ, with two-sided permutation tests in which the subject is the unit.

    The statistic is Welch's t, for the first level minus the second. With covariates or a numeric group it uses the HC2
    variance, and with more than two levels it is the square root of Welch's F.

    The residuals of the covariates are resampled in up to three ways, and the largest p-value is reported. Permuting
    them is valid if the groups' errors are alike. Flipping their signs is valid if they are symmetric. Where they are
    skewed, they are also drawn from a model that has each group's own scale and skew. `variance = "pooled"` gives the
    classical test instead, by permutation alone.

    One-sample tests and paired tests of two levels flip signs and do not permute. A paired test of more levels, or of a
    number, uses the classical statistic and permutes within subjects.
    """

    kind = "group_difference"
    version = 2
    outputs: ClassVar = {
        "t": Output(EACH, "The test statistic"),
        "effect_size": Output(EACH, "Hedges' g; Cohen's f for more levels; the partial correlation for a number"),
        "p": Output(EACH, "Uncorrected p-value", p_value=True),
        "q": Output(EACH, "Benjamini-Hochberg adjusted p-value", p_value=True),
        "p_fwe": Output(EACH, "Family-wise corrected p-value, by the maximum statistic", p_value=True),
        "p_network": Output(
            EACH, "Family-wise p-value of the pair's component", only_with="network_threshold", p_value=True
        ),
        "subjects": Output(EACH, "Subjects with a value, counted once for each level that they are averaged at"),
        "adjusted_for": ADJUSTED_FOR,
        "left_out": LEFT_OUT,
        "note": Output((), "What was tested", "text"),
    }

    group: Annotated[str | None, Off] = Field(
        None, description="A column of levels, or of numbers with over two values. Default: test the mean against zero."
    )
    levels: Annotated[Annotated[tuple[Value, ...], Field(min_length=2)] | None, Off] = Field(
        None, description="The levels to compare, in order. Default: all, sorted."
    )
    paired: bool | None = Field(
        None,
        description="Compare within subjects. Default: do so if any subject has several levels, or if half of the "
        "subjects have several values of a numeric group.",
    )
    permutations: int = Field(
        5000,
        ge=1,
        le=1_000_000,
        description="The number of resamples. The smallest possible p is 1 / (1 + permutations).",
    )
    variance: Literal["welch", "pooled"] = Field(
        "welch", description="`welch` lets the groups differ in variance and in skew, and `pooled` does not."
    )
    network_threshold: Annotated[Positive | None, Off] = Field(
        None, description="For the network-based statistic: pairs with |t| above this form the components."
    )

    def is_random(self) -> bool:
        return True

    def label_column(self) -> str | None:
        return self.group

    def check(self, table: ScanTable) -> Study:
        return study(self, table, self.levels or (), self.paired, self.variance == "welch")

    def plan(self, outline: Outline) -> Self:
        if self.network_threshold and self._reads.dims != PAIR:
            raise JobError("network_threshold", "needs a pair matrix as input. Leave it out.")
        if self.group is None and (self.paired or self.levels):
            raise JobError("group", "is required with `paired` or `levels`. Name the column to compare by.")
        return super().plan(outline)

    def seconds(self, scans: int, values: int) -> float:
        return seconds_of_test(scans, values, self.permutations)

    def memory(self, scans: int, values: int) -> int:
        return memory_of_test(scans, values, self.permutations)

    def compute(self, cohort: Cohort, context: Context) -> Result:
        cohort = self.comparable(cohort, context)
        plan = self.check(cohort.table)
        features = FeatureMap.of_stack(cohort.data)
        seed = int(context.rng(self.kind).integers(2**62))
        threshold = self.network_threshold and self.network_threshold**2
        test = PermutationTest(plan.design, plan.schemes, self.permutations, seed, threshold, self.variance == "welch")
        found = permutation_test(test, plan.responses(cohort.data, features), context, features)
        q = false_discovery_rates(found.p)
        signed = plan.design.tested.shape[1] == 1
        values: dict[str, Any] = {
            "t": features.fold(found.t, signed=signed),
            "effect_size": features.fold(found.effect, signed=signed),
            "p": features.fold(found.p),
            "q": features.fold(q),
            "p_fwe": features.fold(found.p_fwe),
            "subjects": features.fold(found.subjects),
            "adjusted_for": ", ".join(plan.nuisance.names()),
            "left_out": plan.left_out,
            "note": f"{plan.description}: {_summary(found, q)}",
        }
        if found.p_network is not None:
            values["p_network"] = features.fold(found.p_network)
        return self.result(cohort, values)


def _summary(found: Significance, q: np.ndarray) -> str:
    """Say how many tests pass under each correction."""
    tests = np.count_nonzero(~np.isnan(found.t))
    text = f"{np.count_nonzero(found.p_fwe <= LEVEL):,} of {tests:,} tests at a family-wise p ≤ {LEVEL}"
    if not tests:
        return text
    text += f" (smallest {p_text(np.nanmin(found.p_fwe))}); {np.count_nonzero(q <= LEVEL):,} at q ≤ {LEVEL}"
    if found.p_network is None:
        return text
    smallest = np.nanmin(found.p_network)
    if smallest > LEVEL:
        return f"{text}; no significant network component (smallest {p_text(smallest)})"
    pairs = count(int(np.count_nonzero(found.p_network <= LEVEL)), "pair")
    return f"{text}; {pairs} in a significant network component ({p_text(smallest)})"
