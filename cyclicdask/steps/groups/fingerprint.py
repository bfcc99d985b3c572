"""Identifying people across sessions (Zimmerman et al. 2019; Shahsavarani et al. 2020, section 3.4)."""

import itertools
from typing import ClassVar, Self

import numpy as np

from cyclicdask.errors import UsageError
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import PAIR, PAIR_MATRIX, Output
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort, Stack
from cyclicdask.model.step import ComparingStep, Context
from cyclicdask.steps.cleaning.choice import take_pairs
from cyclicdask.steps.cleaning.durations import per_second
from cyclicdask.steps.cleaning.features import FeatureMap, Units
from cyclicdask.steps.groups.identification import Cosines, intraclass_correlations
from cyclicdask.steps.groups.matching import MATCHING_OUTPUTS, Guesses, MatchingStep, accuracy

MOST_UNITS = 12_000
Similarities = dict[tuple[int, int], np.ndarray]
"""For each two levels of `across`, the similarity of each unit of the first to each unit of the second."""


class Fingerprint(ComparingStep, MatchingStep):
    """Measure how well a pair matrix tells people apart.

    Each scan is taken for the subject whose scan at another value of `across` is most similar to it. The similarity is
    the cosine between the upper triangles, over the pairs that both scans have. Each value of `across` serves in turn
    as the gallery for every other, and a subject's scans at one value are averaged.

    With several inputs, each one's matrix of similarities is z-scored as a whole, and these are averaged.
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
            self.matched_units(outline.table, MOST_UNITS)
        return self

    def compute(self, cohort: Cohort, context: Context) -> Result:
        units = self.matched_units(cohort.table, MOST_UNITS)
        levels, level = units.levels(self.across)
        names, subject = units.levels("subject")
        people = [subject[level == i] for i in range(len(levels))]
        channels = cohort.data.channels
        measured = [_measure(per_second(stack), units, level, subject, channels) for stack in cohort.inputs]
        similarities = measured[0][0]
        if self.measures:
            similarities = {key: np.mean([_z_scored(own[key]) for own, _ in measured], axis=0) for key in similarities}
        guesses = _guesses(similarities, people)
        if not guesses:
            raise UsageError("no two scans of one subject have a pair of channels in common. Check the recordings.")
        icc = np.array([own for _, own in measured])
        values = self.matching_outputs(guesses, units, context) | {
            "differential": _differential(similarities, people, len(names)),
            "icc": icc if self.measures else icc[0],
        }
        if self.measures:
            values["accuracy_alone"] = np.array([accuracy(_guesses(own, people)) for own, _ in measured])
        labels = {"channel": channels, "true": names, "predicted": names, "train": levels, "test": levels}
        return Result(values, labels | {"measure": tuple(stack.step for stack in cohort.inputs)})


def _measure(
    stack: Stack, units: Units, level: np.ndarray, subject: np.ndarray, channels: tuple[str, ...]
) -> tuple[Similarities, np.ndarray]:
    """Compute one input's similarities and its intraclass correlations, in one pass over its results."""
    features = FeatureMap.of_stack(stack, upper=True)
    sizes = np.bincount(level)
    cosines = {(i, j): Cosines(sizes[i], sizes[j]) for i, j in itertools.combinations(range(len(sizes)), 2)}
    iccs = []
    for block in units.blocks(stack, features):
        iccs.append(intraclass_correlations(block, subject))
        for columns in np.array_split(block, 1 + block.size // 2**23, axis=1):
            for (i, j), cosine in cosines.items():
                cosine.add(columns[level == i], columns[level == j])
    icc = take_pairs(features.fold(np.concatenate(iccs)), stack.channels, channels)
    return {key: cosine.finish() for key, cosine in cosines.items()}, icc


def _z_scored(similarity: np.ndarray) -> np.ndarray:
    known = similarity[~np.isnan(similarity)]
    return (similarity - known.mean()) / (known.std() or 1) if known.size else similarity


def _guesses(similarities: Similarities, people: list[np.ndarray]) -> Guesses:
    """Take each unit for its nearest neighbour. A subject is tested if its two units can be compared at all."""
    guesses = {}
    for (i, j), similarity in similarities.items():
        both, rows, columns = np.intersect1d(people[i], people[j], return_indices=True)
        tested = ~np.isnan(similarity[rows, columns])
        if tested.any():
            ranked = np.nan_to_num(similarity, nan=-np.inf) if np.isnan(similarity.sum()) else similarity
            guesses[i, j] = both[tested], people[i][ranked.argmax(axis=0)[columns[tested]]]
            guesses[j, i] = both[tested], people[j][ranked.argmax(axis=1)[rows[tested]]]
    return guesses


def _differential(similarities: Similarities, people: list[np.ndarray], count: int) -> np.ndarray:
    """Return each subject's similarity to itself, less its mean similarity to the others."""
    total, times = np.zeros((2, count))
    for (i, j), similarity in similarities.items():
        both, rows, columns = np.intersect1d(people[i], people[j], return_indices=True)
        own = similarity[rows, columns]
        known = ~np.isnan(similarity)
        sums = similarity.sum(axis=1, where=known)[rows] + similarity.sum(axis=0, where=known)[columns]
        counts = known.sum(axis=1)[rows] + known.sum(axis=0)[columns]
        valid = ~np.isnan(own) & (counts > 2)
        total[both[valid]] += own[valid] - (sums - 2 * own)[valid] / (counts - 2)[valid]
        times[both[valid]] += 1
    return total / np.where(times > 0, times, np.nan)
