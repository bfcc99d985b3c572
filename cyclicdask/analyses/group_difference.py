"""Permutation tests between groups, for every pair or channel."""

import functools
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from cyclicdask.core.feature_step import LEFT_OUT, LIKE_INPUT, FeatureStep
from cyclicdask.core.features import FeatureMap
from cyclicdask.core.outline import Outline
from cyclicdask.core.output import PAIR, Output
from cyclicdask.core.result import Result
from cyclicdask.core.selection import Value
from cyclicdask.core.stack import Cohort
from cyclicdask.core.step import Context
from cyclicdask.core.study_design import Study, study
from cyclicdask.core.table import ScanTable
from cyclicdask.core.validation import Columns, Off, Positive
from cyclicdask.errors import JobError
from cyclicdask.kernels.graphs import component_sizes
from cyclicdask.kernels.grouped import false_discovery_rates
from cyclicdask.kernels.resampling import Outcome, Test, adjusted, resample

EACH = (LIKE_INPUT,)
FEATURES_A_TASK = 1152


class GroupDifference(FeatureStep):
    """Where groups differ, by two-sided permutation tests with the subject as the unit.

    The statistic is Welch's t (HC2 with covariates or a numeric group), for the first level minus the second; for
    more levels it is the root of Welch's F. Residuals of the covariates are both permuted and sign-flipped, and the
    larger p is reported, which holds if errors are either exchangeable or symmetric. `variance = "pooled"` is the
    classical test, by permutation alone. One-sample and paired tests flip signs; a paired test of more than two
    levels permutes within subjects.
    """

    kind = "group_difference"
    outputs: ClassVar = {
        "t": Output(EACH, "The test statistic"),
        "effect_size": Output(EACH, "Hedges' g; Cohen's f for more levels; the partial correlation for a number"),
        "p": Output(EACH, "Uncorrected p-value"),
        "q": Output(EACH, "Benjamini-Hochberg adjusted p-value"),
        "p_fwe": Output(EACH, "Family-wise corrected p-value, by the maximum statistic"),
        "p_network": Output(EACH, "Family-wise p-value of the pair's component", only_with="network_threshold"),
        "subjects": Output(EACH, "Subjects with a value, counted once for each level that they are averaged at"),
        "left_out": LEFT_OUT,
        "note": Output((), "What was tested", "text"),
    }

    group: Annotated[str | None, Off] = Field(
        None, description="A column of levels, or of numbers with over two values. Default: test the mean against zero."
    )
    levels: Annotated[Annotated[tuple[Value, ...], Field(min_length=2)] | None, Off] = Field(
        None, description="The levels to compare, in order. Default: all, sorted."
    )
    paired: bool | None = Field(None, description="Compare within subjects. Default: if a subject has several levels.")
    covariates: Columns = Field((), description="Columns to adjust for. Text is categorical; numbers are linear.")
    blocks: Annotated[str | None, Off] = Field(
        None, description="A column, such as site, within which to permute. It is adjusted for."
    )
    permutations: int = Field(5000, ge=1, le=1_000_000, description="The smallest p is 1 / (1 + permutations).")
    variance: Literal["welch", "pooled"] = Field("welch", description="Whether groups may differ in variance.")
    network_threshold: Annotated[Positive | None, Off] = Field(
        None, description="The |t| over which pairs form components, for the network-based statistic."
    )

    def is_random(self) -> bool:
        return True

    def columns(self) -> list[str]:
        return ["subject", *filter(None, [self.group, self.blocks]), *self.covariates]

    def check(self, table: ScanTable) -> Study:
        return study(
            table, self.group, self.levels or (), self.paired, self.covariates, self.blocks, self.variance == "welch"
        )

    def plan(self, outline: Outline) -> Self:
        if self.network_threshold and self._reads.dims != PAIR:
            raise JobError("network_threshold", "needs a pair matrix as input. Leave it out.")
        if self.group is None and (self.paired or self.levels):
            raise JobError("group", "is required with `paired` or `levels`. Name the column to compare by.")
        return super().plan(outline)

    def compute(self, cohort: Cohort, context: Context) -> Result:
        plan, features = self.check(cohort.table), FeatureMap.of_stack(cohort.data)
        threshold = self.network_threshold and self.network_threshold**2
        test = Test(
            plan.design, plan.schemes, self.permutations, int(context.rng(self.kind).integers(2**62)), threshold
        )
        outcomes: list[Outcome] = []
        for block in plan.units.blocks(cohort.data, features):
            y = block if plan.minus is None else block[plan.minus[0]] - block[plan.minus[1]]
            outcomes += context.map(
                functools.partial(resample, test),
                np.split(y, range(FEATURES_A_TASK, y.shape[1], FEATURES_A_TASK), axis=1),
            )
        t, effect, subjects, exceedances = (
            np.concatenate([outcome[i] for outcome in outcomes], axis=-1) for i in range(4)
        )  # type: ignore[misc]
        p = np.where(np.isnan(t), np.nan, (1 + exceedances.max(axis=0)) / (1 + self.permutations))
        corrected = adjusted(t**2, np.max([outcome.maxima for outcome in outcomes], axis=0))
        unsigned = {"p": p, "q": false_discovery_rates(p), "p_fwe": corrected, "subjects": subjects}
        if threshold:
            unsigned["p_network"] = _network_p(t, threshold, outcomes, features)
        signed = plan.design.tested.shape[1] == 1
        values: dict[str, Any] = {
            "t": features.fold(t, signed=signed),
            "effect_size": features.fold(effect, signed=signed),
        }
        values |= {name: features.fold(value) for name, value in unsigned.items()}
        found = (
            f"{np.count_nonzero(corrected <= 0.05)} of {np.count_nonzero(~np.isnan(t)):,} tests at a family-wise p ≤ "
            "0.05"
        )
        return self.result(cohort, values | {"left_out": plan.left_out, "note": f"{plan.description}: {found}"})


def _network_p(t: np.ndarray, threshold: float, outcomes: list[Outcome], features: FeatureMap) -> np.ndarray:
    """The network-based statistic (Zalesky et al. 2010): a component's size is its number of pairs."""
    ends, nodes = np.stack(np.divmod(features.entries, features.shape[0]), axis=1), features.shape[0]
    parts = np.split(ends, np.cumsum([len(outcome.t) for outcome in outcomes])[:-1])
    padded = np.concatenate([np.pad(part, ((0, -len(part) % 8), (0, 0))) for part in parts])
    null = np.concatenate([outcome.over for outcome in outcomes if outcome.over is not None], axis=-1)
    largest = np.array([component_sizes(scheme, padded, nodes).max(axis=1) for scheme in null])
    sizes = component_sizes(np.packbits(t**2 > threshold)[None], ends, nodes)[0, ends[:, 0]]
    return adjusted(np.where(np.isnan(t), np.nan, sizes * (t**2 > threshold)), largest)
