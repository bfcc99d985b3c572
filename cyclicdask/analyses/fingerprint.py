"""Identifying people across sessions (Zimmerman et al. 2019; Shahsavarani et al. 2020, section 3.4)."""

import itertools
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from cyclicdask.core.choice import take_pairs
from cyclicdask.core.features import FeatureMap, Units
from cyclicdask.core.outline import Outline
from cyclicdask.core.output import PAIR, PAIR_MATRIX, Output
from cyclicdask.core.result import Result
from cyclicdask.core.stack import Cohort, Stack
from cyclicdask.core.step import ComparingStep, Context
from cyclicdask.core.table import ScanTable
from cyclicdask.errors import JobError, UsageError
from cyclicdask.kernels.identification import Cosines, intraclass_correlations, matthews

MOST_UNITS = 12_000
Similarities = dict[tuple[int, int], np.ndarray]
"""For each two levels, the first's units against the second's."""


class Fingerprint(ComparingStep):
    """How well a measure tells people apart, by nearest neighbour on the cosine of its upper triangle.

    Each value of `across` is the gallery for each other one. A subject's scans at one value are averaged, and two
    scans are compared on the pairs that both have. With several inputs, their similarity matrices are each
    z-scored as a whole, and averaged.
    """

    kind = "fingerprint"
    takes = PAIR_MATRIX
    headline = "accuracy"
    outputs: ClassVar = {
        "accuracy": Output((), "Share of correct identifications"),
        "chance": Output((), "The share expected by chance"),
        "rk": Output((), "Multi-class Matthews coefficient of the confusion matrix"),
        "p": Output((), "Share of permuted identities with as many correct"),
        "confusion": Output(("true", "predicted"), "Times that one subject was taken for another", "int"),
        "accuracy_between": Output(("train", "test"), "Accuracy for each gallery and probe"),
        "accuracy_alone": Output(("measure",), "Accuracy of each input by itself", only_with="measures"),
        "differential": Output(("true",), "Similarity to oneself less the mean similarity to others"),
        "icc": Output(("{measures}", *PAIR), "Intraclass correlation, ICC(1,1)", symmetric=True),
        "subjects": Output((), "Subjects that were tested", "int"),
    }

    across: str = Field("session", description="The column whose values are matched against each other.")
    permutations: int = Field(999, ge=1, le=1_000_000, description="For `p`.")

    def is_random(self) -> bool:
        return True

    def columns(self) -> list[str]:
        return ["subject", self.across]

    def _units(self, table: ScanTable) -> Units:
        table.require(self.across, "across")
        units = Units.by(table, [self.across])
        repeated = np.count_nonzero(np.bincount(units.table.subjects()) > 1)
        if repeated < 2:
            text = (
                f"{repeated} subjects have scans at two values of {self.across!r}, and two are needed. Name another "
                "column."
            )
            raise JobError([(("across",), text)])
        if len(units) > MOST_UNITS:
            raise JobError(
                [((), f"there are {len(units):,} scans to match, and the limit is {MOST_UNITS:,}. Select fewer.")]
            )
        return units

    def plan(self, outline: Outline) -> Self:
        if self.across not in outline.pending:
            self._units(outline.table)
        return self

    def compute(self, cohort: Cohort, context: Context) -> Result:
        units = self._units(cohort.table)
        (levels, level), (names, subject) = units.levels(self.across), units.levels("subject")
        people = [subject[level == i] for i in range(len(levels))]
        channels = cohort.data.channels
        measured = [_measure(stack, units, level, subject, channels) for stack in cohort.inputs]
        similarities = measured[0][0]
        if self.measures:
            similarities = {key: np.mean([_z_scored(own[key]) for own, _ in measured], axis=0) for key in similarities}
        guesses = _guesses(similarities, people)
        if not guesses:
            raise UsageError("no two scans of one subject have a pair of channels in common. Check the recordings.")
        confusion, between = np.zeros((len(names), len(names)), np.int64), np.full((len(levels),) * 2, np.nan)
        for (train, test), (true, predicted) in guesses.items():
            confusion[true, predicted] += 1
            between[train, test] = np.mean(true == predicted)
        icc = np.array([own for _, own in measured])
        values = {
            "accuracy": _accuracy(guesses),
            "chance": sum(len(true) / len(people[train]) for (train, _), (true, _) in guesses.items())
            / confusion.sum(),
            "rk": matthews(confusion),
            "p": self._p(guesses, people, len(names), context),
            "confusion": confusion,
            "accuracy_between": between,
            "differential": _differential(similarities, people, len(names)),
            "icc": icc if self.measures else icc[0],
            "subjects": np.count_nonzero(confusion.sum(axis=1)),
        }
        if self.measures:
            values["accuracy_alone"] = np.array([_accuracy(_guesses(own, people)) for own, _ in measured])
        labels = {"channel": channels, "true": names, "predicted": names, "train": levels, "test": levels}
        return Result(values, labels | {"measure": tuple(stack.step for stack in cohort.inputs)})

    def _p(self, guesses: "Guesses", people: list[np.ndarray], count: int, context: Context) -> float:
        """Identities are permuted within each level, once for both directions, as these are not independent."""
        rng, observed, reached = context.rng(self.kind), sum(np.sum(a == b) for a, b in guesses.values()), 0
        for size in np.diff([*range(0, self.permutations, 250), self.permutations]):
            renamed = np.empty((len(people), size, count), np.int32)
            for names, own in zip(renamed, people, strict=True):
                names[:, own] = rng.permuted(np.tile(own, (size, 1)), axis=1)
            hits = sum(
                (renamed[test][:, true] == renamed[train][:, guess]).sum(axis=1)
                for (train, test), (true, guess) in guesses.items()
            )
            reached += int(np.count_nonzero(hits >= observed))
        return (1 + reached) / (1 + self.permutations)


Guesses = dict[tuple[int, int], tuple[np.ndarray, np.ndarray]]
"""For each gallery and probe level: the subjects that were tested, and whom each was taken for."""


def _measure(
    stack: Stack, units: Units, level: np.ndarray, subject: np.ndarray, channels: tuple[str, ...]
) -> tuple[Similarities, np.ndarray]:
    features, sizes = FeatureMap.of_stack(stack, upper=True), np.bincount(level)
    cosines = {(i, j): Cosines(sizes[i], sizes[j]) for i, j in itertools.combinations(range(len(sizes)), 2)}
    iccs = []
    for block in units.blocks(stack, features):
        iccs.append(intraclass_correlations(block, subject))
        for columns in np.array_split(block, 1 + block.size // 2**23, axis=1):
            by_level = [columns[level == i] for i in range(len(sizes))]
            for (i, j), cosine in cosines.items():
                cosine.add(by_level[i], by_level[j])
    icc = take_pairs(features.fold(np.concatenate(iccs)), stack.channels, channels)
    return {key: cosine.finish() for key, cosine in cosines.items()}, icc


def _z_scored(similarity: np.ndarray) -> np.ndarray:
    known = similarity[~np.isnan(similarity)]
    return (similarity - known.mean()) / (known.std() or 1) if known.size else similarity


def _guesses(similarities: Similarities, people: list[np.ndarray]) -> Guesses:
    """A subject is tested when its two units can be compared at all."""
    guesses = {}
    for (i, j), similarity in similarities.items():
        both, rows, columns = np.intersect1d(people[i], people[j], return_indices=True)
        tested = ~np.isnan(similarity[rows, columns])
        if tested.any():
            ranked = np.nan_to_num(similarity, nan=-np.inf) if np.isnan(similarity.sum()) else similarity
            guesses[i, j] = both[tested], people[i][(ranked == ranked.max(axis=0)).argmax(axis=0)[columns[tested]]]
            guesses[j, i] = both[tested], people[j][ranked.argmax(axis=1)[rows[tested]]]
    return guesses


def _accuracy(guesses: Guesses) -> float:
    return (
        float(np.concatenate([true == predicted for true, predicted in guesses.values()]).mean()) if guesses else np.nan
    )


def _differential(similarities: Similarities, people: list[np.ndarray], count: int) -> np.ndarray:
    total, times = np.zeros((2, count))
    for (i, j), similarity in similarities.items():
        both, rows, columns = np.intersect1d(people[i], people[j], return_indices=True)
        own, known = similarity[rows, columns], ~np.isnan(similarity)
        sums, counts = (
            x.sum(axis=1, where=known)[rows] + x.sum(axis=0, where=known)[columns] for x in (similarity, known)
        )
        valid = ~np.isnan(own) & (counts > 2)
        total[both[valid]] += own[valid] - (sums - 2 * own)[valid] / (counts - 2)[valid]
        times[both[valid]] += 1
    return total / np.where(times > 0, times, np.nan)
