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
from cyclicdask.model.stack import Cohort, Stack, seconds_to_read
from cyclicdask.model.step import ComparingStep, Context
from cyclicdask.model.validation import Off
from cyclicdask.numerics.grouped import group_means
from cyclicdask.steps.cleaning.choice import take_pairs
from cyclicdask.steps.cleaning.features import FeatureMap
from cyclicdask.steps.groups.design.families import FamilyStep


class Robustness(ComparingStep, FamilyStep):
    """Measure how far each scan's matrix moves between two values of a swept parameter.

    The distance is `1 − cos(x, y)`, for the upper triangles x and y of the two matrices. Symmetric measures are centred
    first. Otherwise a measure whose entries are all positive, such as DTW, would stay close even to that of pure noise.

    With several inputs, a Kruskal-Wallis test compares their distances, and Mann-Whitney tests with Bonferroni's
    correction compare them two by two. The tests use the mean of each subject, or of each family. As in the paper, they
    treat the measures as independent samples.
    """

    kind = "robustness"
    version = 2
    takes = PAIR_MATRIX
    outputs: ClassVar = {
        "distance": Output(("scan", "measure"), "1 − cosine of the upper triangles"),
        "median": Output(("measure",), "Median distance over subjects"),
        "subjects": Output(("measure",), "Subjects with a distance", "int"),
        "h": Output((), "The Kruskal-Wallis statistic", only_with="measures"),
        "p": Output((), "P-value of the Kruskal-Wallis test", only_with="measures", p_value=True),
        "pairwise_p": Output(
            ("measure_a", "measure_b"), "Corrected Mann-Whitney p-value", only_with="measures", p_value=True
        ),
    }

    parameter: str = Field(description="A parameter that is swept upstream, such as `gsr`.")
    between: Annotated[tuple[Any, Any] | None, Off] = Field(
        None, description="The two values to compare, if the sweep has more than two."
    )
    centre: bool = Field(True, description="Subtract the mean from symmetric measures, which the paper does not.")

    def compares(self) -> str:
        return self.parameter

    def _compared_values(self, labels: tuple[Any, ...]) -> list[str]:
        known = list(dict.fromkeys(map(sweep_label, labels)))
        chosen = known if self.between is None else list(map(sweep_label, self.between))
        if len(set(chosen)) != 2 or not set(chosen) <= set(known):
            raise JobError("between", f"must name two values of {self.parameter}, which has: {listing(labels)}.")
        return chosen

    def plan(self, outline: Outline) -> Self:
        self._compared_values(outline.compared)
        return self

    def finding(self, result: Result) -> str:
        medians = zip(result.labels["measure"], result["median"], strict=True)
        text = f"median distance across {self.parameter}: " + ", ".join(f"{name} {x:.2f}" for name, x in medians)
        p = float(result.values.get("p", np.nan))
        if np.isnan(p):
            return text
        return f"{text}; the measures {'differ' if p <= LEVEL else 'do not differ significantly'} ({p_text(p)})"

    def seconds(self, scans: int, values: int) -> float:
        return 0.01 + scans * (5e-5 + seconds_to_read(values))

    def memory(self, scans: int, values: int) -> int:
        return 40 * values + 500 * scans

    def compute(self, cohort: Cohort, context: Context) -> Result:
        stacks = {(stack.step, sweep_label(stack.setting)): stack for stack in cohort.inputs}
        first, second = self._compared_values(tuple(stack.setting for stack in cohort.inputs))
        names = tuple(dict.fromkeys(stack.step for stack in cohort.inputs))
        columns = []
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
        if self.measures:
            values |= _rank_tests(_means(distance, self.families(cohort.table)))
        return Result(values, dict.fromkeys(("measure", "measure_a", "measure_b"), names))


def _distances(centred: bool, stacks: tuple[Stack, Stack]) -> list[float]:
    """Return each scan's cosine distance over the pairs that it has in both stacks, or NaN if either is all zero."""
    first, second = stacks
    entries = FeatureMap.of_stack(first, upper=True).entries
    distances = []
    for ours, theirs in zip(first.each("matrix"), second.each("matrix"), strict=True):
        theirs = take_pairs(theirs, second.channels, first.channels)
        both = np.array([ours.take(entries), theirs.take(entries)], float)
        both = both.compress(np.isfinite(both).all(axis=0), axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):
            x, y = both - both.sum(axis=1, keepdims=True) / both.shape[1] if centred else both
            distances.append(1 - x @ y / (np.linalg.norm(x) * np.linalg.norm(y)))
    return distances


def _means(distance: np.ndarray, units: np.ndarray) -> list[np.ndarray]:
    """For each measure, return the mean distance of each unit that has one."""
    return [means[~np.isnan(means)] for means in group_means(distance, units).T]


def _rank_tests(samples: list[np.ndarray]) -> dict[str, Any]:
    from scipy import stats

    pairwise = np.full((len(samples),) * 2, np.nan)
    pairs = list(itertools.combinations(range(len(samples)), 2))
    if not all(map(len, samples)) or np.ptp(np.concatenate(samples)) < 1e-12:
        return {"h": np.nan, "p": np.nan, "pairwise_p": pairwise}
    for i, j in pairs:
        pairwise[i, j] = pairwise[j, i] = min(1, len(pairs) * stats.mannwhitneyu(samples[i], samples[j]).pvalue)
    h, p = stats.kruskal(*samples)
    return {"h": h, "p": p, "pairwise_p": pairwise}
