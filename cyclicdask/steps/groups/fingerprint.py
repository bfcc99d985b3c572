"""Identifying people across sessions (Zimmerman et al. 2019; Shahsavarani et al. 2020, section 3.4)."""

from typing import ClassVar, Self

import numpy as np

from cyclicdask.errors import UsageError
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import PAIR, PAIR_MATRIX, Output
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort, seconds_to_read
from cyclicdask.model.step import ComparingStep, Context
from cyclicdask.steps.cleaning.choice import take_pairs
from cyclicdask.steps.cleaning.durations import per_second
from cyclicdask.steps.cleaning.features import FeatureMap
from cyclicdask.steps.groups.matching import MATCHING_OUTPUTS, MOST_IN_CONFUSION, Guesses, MatchingStep, accuracy
from cyclicdask.steps.groups.similarity_tiles import COMBINED, UNITS_A_BLOCK, Nearest, Tiling

Matches = dict[tuple[int, int], Nearest]
"""What the probes are nearest to, by the level of the gallery and that of the probes."""


class Fingerprint(ComparingStep, MatchingStep):
    """Measure how well a pair matrix tells people apart.

    Each scan is taken for the subject whose scan at another value of `across` is most similar to it. The similarity is
    the cosine between the upper triangles, over the pairs that both scans have. Each value of `across` serves in turn
    as the gallery for every other, and a subject's scans at one value are averaged.

    With several inputs, each one's matrix of similarities is z-scored as a whole, and these are averaged.

    With over 12,000 scans of over 6,000 subjects, `confusion` has no columns. `taken_for` holds the same guesses.
    """

    kind = "fingerprint"
    version = 3
    takes = PAIR_MATRIX
    outputs: ClassVar = MATCHING_OUTPUTS | {
        "accuracy_alone": Output(("measure",), "Accuracy of each input by itself", only_with="measures"),
        "differential": Output(("true",), "Similarity to oneself less the mean similarity to others"),
        "icc": Output(("{measures}", *PAIR), "Intraclass correlation, ICC(1,1)", symmetric=True),
    }

    def plan(self, outline: Outline) -> Self:
        if self.across not in outline.pending:
            self.matched_units(outline.table)
        return self

    def seconds(self, scans: int, values: int) -> float:
        blocks = -(-scans // UNITS_A_BLOCK)
        passes = 2 if self.measures and blocks > 1 else 1
        reading = scans * (blocks + 1) * seconds_to_read(values)
        return 0.01 + passes * (reading + scans**2 * (5e-9 + 8e-12 * values)) + 2e-8 * scans * self.permutations

    def memory(self, scans: int, values: int) -> int:
        side = min(scans, UNITS_A_BLOCK)
        return min(10 * side * values, 2**29) + 10 * side**2 + 4 * min(scans, MOST_IN_CONFUSION) ** 2

    def compute(self, cohort: Cohort, context: Context) -> Result:
        units = self.matched_units(cohort.table)
        levels, level = units.levels(self.across)
        names, subject = units.levels("subject")
        people = [subject[level == i] for i in range(len(levels))]
        channels = cohort.data.channels
        stacks = [per_second(stack, context) for stack in cohort.inputs]
        nearest, iccs = Tiling.of(stacks, units, level, subject).compare(context)

        def matches(measure: int) -> Matches:
            return {(train, test): own for (of, train, test), own in nearest.items() if of == measure}

        overall = matches(COMBINED if self.measures else 0)
        guesses = _guesses(overall, people)
        if not guesses:
            raise UsageError("no two scans of one subject have a pair of channels in common. Check the recordings.")
        folded = (FeatureMap.of_stack(stack, upper=True).fold(own) for stack, own in zip(stacks, iccs, strict=True))
        icc = np.array([take_pairs(own, stack.channels, channels) for stack, own in zip(stacks, folded, strict=True)])
        values = self.matching_outputs(guesses, units, context) | {
            "differential": _differential(overall, people, len(names)),
            "icc": icc if self.measures else icc[0],
        }
        if self.measures:
            values["accuracy_alone"] = np.array([accuracy(_guesses(matches(i), people)) for i in range(len(stacks))])
        labels = self.matching_labels(units) | {"channel": channels}
        return Result(values, labels | {"measure": tuple(stack.step for stack in cohort.inputs)})


def _guesses(matches: Matches, people: list[np.ndarray]) -> Guesses:
    """Take each unit for its nearest neighbour. A subject is tested if its two units can be compared at all."""
    guesses = {}
    for (train, test), nearest in matches.items():
        tested = ~np.isnan(nearest.own)
        if tested.any():
            guesses[train, test] = people[test][tested], nearest.subject[tested]
    return guesses


def _differential(matches: Matches, people: list[np.ndarray], count: int) -> np.ndarray:
    """Return each subject's similarity to itself, less its mean similarity to the others."""
    total, times = np.zeros((2, count))
    for i, j in (levels for levels in matches if levels[0] < levels[1]):
        both, rows, columns = np.intersect1d(people[i], people[j], return_indices=True)
        first = matches[j, i]
        second = matches[i, j]
        own = first.own[rows]
        sums = first.total[rows] + second.total[columns]
        counts = first.known[rows] + second.known[columns]
        valid = ~np.isnan(own) & (counts > 2)
        total[both[valid]] += own[valid] - (sums - 2 * own)[valid] / (counts - 2)[valid]
        times[both[valid]] += 1
    return total / np.where(times > 0, times, np.nan)
