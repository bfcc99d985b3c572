"""How much a preprocessing choice changes each measure (Shahsavarani et al. 2020, section 4.1)."""

import functools
import itertools
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError, listing
from cyclicdask.labels.sweeps import sweep_label
from cyclicdask.model.findings import LEVEL, p_text
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import PAIR_MATRIX, Output
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort, Stack
from cyclicdask.model.step import ComparingStep, Context
from cyclicdask.model.validation import Off
from cyclicdask.numerics.gathering import cosine_distance, runs_of
from cyclicdask.numerics.grouped import group_means
from cyclicdask.numerics.missing import frozen
from cyclicdask.steps.cleaning.choice import take_pairs
from cyclicdask.steps.cleaning.features import FeatureMap
from cyclicdask.steps.groups.design.families import FamilyStep


def _distances(centred: bool, pair: tuple[Stack, Stack]) -> list[float]:
    first, second = pair
    runs = runs_of(FeatureMap.of_stack(first, upper=True).entries)
    theirs, ours = second.channels, first.channels
    others = (take_pairs(y, theirs, ours) for y in second.each("matrix"))
    both = zip(first.each("matrix"), others, strict=True)
    return [cosine_distance(frozen(x).ravel(), frozen(y).ravel(), runs, centred) for x, y in both]


class Robustness(ComparingStep, FamilyStep):
    """Each scan's cosine distance between its results at two values of a swept parameter.

    Symmetric measures are centred first. Otherwise one whose entries are all positive, such as DTW, would be close
    even to that of pure noise.

    With several inputs, their distances are compared by a Kruskal-Wallis test, and pair by pair by Mann-Whitney
    tests with Bonferroni's correction. The tests are on the means of subjects, or of families. They treat the measures
    as independent samples, as the paper does.
    """

    kind = "robustness"
    version = 2
    takes = PAIR_MATRIX
    outputs: ClassVar = {
        "distance": Output(("scan", "measure"), "1 − cosine of the upper triangles"),
        "median": Output(("measure",), "Median distance over subjects"),
        "subjects": Output(("measure",), "Subjects with a distance", "int"),
        "h": Output((), "The Kruskal-Wallis statistic", only_with="measures"),
        "p": Output((), "Its p-value", only_with="measures", p_value=True),
        "pairwise_p": Output(
            ("measure_a", "measure_b"), "Corrected Mann-Whitney p-value", only_with="measures", p_value=True
        ),
    }

    parameter: str = Field(description="A parameter that is swept upstream, such as `gsr`.")
    between: Annotated[tuple[Any, Any] | None, Off] = Field(None, description="Its two values, if it has more.")
    centre: bool = Field(True, description="Centre symmetric measures. The paper does not.")

    def compares(self) -> str:
        return self.parameter

    def _two(self, labels: tuple[Any, ...]) -> list[str]:
        known = list(dict.fromkeys(map(sweep_label, labels)))
        chosen = known if self.between is None else list(map(sweep_label, self.between))
        if len(set(chosen)) != 2 or not set(chosen) <= set(known):
            raise JobError("between", f"must name two values of {self.parameter}, which has: {listing(labels)}.")
        return chosen

    def plan(self, outline: Outline) -> Self:
        self._two(outline.compared)
        return self

    def finding(self, result: Result) -> str:
        medians = zip(result.labels["measure"], result["median"], strict=True)
        text = f"median distance across {self.parameter}: " + ", ".join(f"{name} {x:.2f}" for name, x in medians)
        if np.isnan(p := float(result.values.get("p", np.nan))):
            return text
        return f"{text}; the measures {'differ' if p <= LEVEL else 'do not differ significantly'} ({p_text(p)})"

    def compute(self, cohort: Cohort, context: Context) -> Result:
        stacks = {(stack.step, sweep_label(stack.setting)): stack for stack in cohort.inputs}
        first, second = self._two(tuple(stack.setting for stack in cohort.inputs))
        names, columns = tuple(dict.fromkeys(stack.step for stack in cohort.inputs)), []
        for name in names:
            seconds = 1e-5 + 4e-9 * len(stacks[name, first].channels) ** 2
            shares = list(zip(stacks[name, first].shares(seconds), stacks[name, second].shares(seconds), strict=True))
            centred = self.centre and stacks[name, first].variable.symmetric
            columns.append(np.concatenate(list(context.map(functools.partial(_distances, centred), shares))))
        distance = np.stack(columns, axis=1)
        samples = _means(distance, cohort.table.subjects())
        values = {
            "distance": distance,
            "median": np.array([np.median(sample) if len(sample) else np.nan for sample in samples]),
            "subjects": np.array(list(map(len, samples))),
        }
        return Result(
            values | (_tests(_means(distance, self.families(cohort.table))) if self.measures else {}),
            dict.fromkeys(("measure", "measure_a", "measure_b"), names),
        )


def _means(distance: np.ndarray, units: np.ndarray) -> list[np.ndarray]:
    """For each measure, the mean distance of each unit that has one."""
    return [means[~np.isnan(means)] for means in group_means(distance, units).T]


def _tests(samples: list[np.ndarray]) -> dict[str, Any]:
    from scipy import stats

    pairwise, pairs = np.full((len(samples),) * 2, np.nan), list(itertools.combinations(range(len(samples)), 2))
    if not all(map(len, samples)) or np.ptp(np.concatenate(samples)) < 1e-12:
        return {"h": np.nan, "p": np.nan, "pairwise_p": pairwise}
    for i, j in pairs:
        pairwise[i, j] = pairwise[j, i] = min(1, len(pairs) * stats.mannwhitneyu(samples[i], samples[j]).pvalue)
    h, p = stats.kruskal(*samples)
    return {"h": h, "p": p, "pairwise_p": pairwise}
