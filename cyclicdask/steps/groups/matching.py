"""What the steps that identify people share: who can be tested, and how good the guesses are."""

import functools
from typing import Any

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError
from cyclicdask.model.findings import against_chance
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.stack import MOST_SHARES
from cyclicdask.model.step import CohortStep, Context
from cyclicdask.model.table import ScanTable
from cyclicdask.steps.cleaning.features import Units
from cyclicdask.steps.groups.design.families import SITE_COLUMNS, candidate_columns, chosen_column
from cyclicdask.steps.groups.identification import matthews

MOST_IN_CONFUSION = 12_000
"""`confusion` is filled for up to so many units, or up to half as many subjects. It grows with their square."""
ONE_STREAM_UP_TO = 12_000
"""For more units than this, the permutations are drawn in parts, each from a random stream of its own."""
PERMUTATIONS_A_PART = 25
Guesses = dict[tuple[int, int], tuple[np.ndarray, np.ndarray]]
"""For each level of the gallery and level of the probes: the subjects that were tested, and whom each was taken for."""
Stream = tuple[int, tuple[str | int, ...]]
"""A number of permutations, and the name of the random stream that they are drawn from."""

MATCHING_OUTPUTS = {
    "accuracy": Output((), "Share of correct identifications"),
    "chance": Output((), "The share expected by chance"),
    "rk": Output((), "Multi-class Matthews coefficient of the confusion matrix"),
    "p": Output((), "Share of permuted identities with as many correct", p_value=True),
    "confusion": Output(("true", "predicted"), "Times that one subject was taken for another", "int"),
    "taken_for": Output(
        ("true", "train", "test"), "Whom the subject's scan at `test` was taken for; missing if not tested", "text"
    ),
    "accuracy_between": Output(("train", "test"), "Accuracy in matching the scans at `test` to those at `train`"),
    "subjects": Output((), "Subjects that were tested", "int"),
}


class MatchingStep(CohortStep):
    """A cohort step that identifies people."""

    headline = "accuracy"

    across: str = Field(
        "session", description="The column whose values are matched against each other, such as the sessions."
    )
    permutations: int = Field(
        999, ge=1, le=1_000_000, description="The number of permutations of the identities, for `p`."
    )
    blocks: bool | str = Field(
        True,
        description="A column within which identities are permuted, so that knowing a person's site is no evidence. "
        "`true` takes a column called `site` or `site_id`, if there is one.",
    )

    def is_random(self) -> bool:
        return True

    def columns(self) -> list[str]:
        return ["subject", self.across, *candidate_columns(self.blocks, SITE_COLUMNS)]

    def finding(self, result: Result) -> str:
        return (
            f"accuracy {result['accuracy']:.3f} where chance is {result['chance']:.3f}, {against_chance(result['p'])}"
        )

    def matched_units(self, table: ScanTable, most: int | None = None) -> Units:
        """Make a unit for each subject at each value of `across`. Refuse too few repeats, or over `most` units."""
        table.require(self.across, "across")
        chosen_column(table, self.blocks, SITE_COLUMNS, "blocks")
        units = Units.by(table, [self.across])
        repeated = np.count_nonzero(np.bincount(units.table.subjects()) > 1)
        if repeated < 2:
            text = f"{repeated} subjects have scans at two values of {self.across!r}, and two are needed."
            raise JobError("across", f"{text} Name another column.")
        if most and len(units) > most:
            raise JobError((), f"there are {len(units):,} scans to match, and the limit is {most:,}. Select fewer.")
        return units

    def matching_labels(self, units: Units) -> dict[str, tuple[Any, ...]]:
        """Label the dimensions of `MATCHING_OUTPUTS`. Nobody is `predicted` where `confusion` would be too large."""
        names = units.levels("subject")[0]
        levels = units.levels(self.across)[0]
        fits = min(len(units), 2 * len(names)) <= MOST_IN_CONFUSION
        return {"true": names, "predicted": names if fits else (), "train": levels, "test": levels}

    def matching_outputs(self, guesses: Guesses, units: Units, context: Context) -> dict[str, Any]:
        """Compute the values of `MATCHING_OUTPUTS`."""
        levels, level = units.levels(self.across)
        subjects = units.table.subjects()
        column = chosen_column(units.table, self.blocks, SITE_COLUMNS, "blocks")
        blocks = units.levels(column)[1] if column else np.zeros(len(units), np.int64)
        labels = self.matching_labels(units)
        names = np.array(labels["true"], str)
        confusion = np.zeros((len(names), len(labels["predicted"])), np.int64)
        taken_for = np.zeros((len(names), len(levels), len(levels)), names.dtype)
        between = np.full((len(levels),) * 2, np.nan)
        by_chance = 0.0
        for (train, test), (true, predicted) in guesses.items():
            if confusion.size:
                confusion[true, predicted] += 1
            taken_for[true, train, test] = names[predicted]
            between[train, test] = np.mean(true == predicted)
            by_chance += len(true) / np.count_nonzero(level == train)
        true, predicted = map(np.concatenate, zip(*guesses.values(), strict=True))
        reaching = functools.partial(_permutations_reaching, guesses, subjects, level, blocks, Context(context.seed))
        reached = context.sum(reaching, self._streams(len(units)))
        return {
            "accuracy": accuracy(guesses),
            "chance": by_chance / len(true),
            "rk": matthews(true, predicted),
            "p": (1 + reached) / (1 + self.permutations),
            "confusion": confusion,
            "taken_for": taken_for,
            "accuracy_between": between,
            "subjects": len(np.unique(true)),
        }

    def _streams(self, units: int) -> list[Stream]:
        """Divide the permutations into parts. Give the size of each, and the name of its random stream."""
        if units <= ONE_STREAM_UP_TO:
            return [(self.permutations, (self.kind,))]
        size = max(PERMUTATIONS_A_PART, self.permutations // MOST_SHARES)
        return [
            (min(size, self.permutations - first), (self.kind, first)) for first in range(0, self.permutations, size)
        ]


def accuracy(guesses: Guesses) -> float:
    """Return the share of the guesses that are right."""
    hits = [true == predicted for true, predicted in guesses.values()]
    return float(np.concatenate(hits).mean()) if hits else np.nan


def _permutations_reaching(
    guesses: Guesses,
    subjects: np.ndarray,
    levels: np.ndarray,
    blocks: np.ndarray,
    context: Context,
    stream: Stream,
) -> int:
    """Count how often random identities give as many right guesses.

    Identities are permuted within each level and block. One permutation serves both directions between two levels,
    because those are not independent. If every level has every subject, only the differences between the levels'
    permutations matter, so the first level is left as it is.
    """
    permutations, name = stream
    rng = context.rng(*name)
    observed = sum(np.sum(true == guess) for true, guess in guesses.values())
    reached = 0
    shape = levels.max() + 1, subjects.max() + 1
    first_is_fixed = len(subjects) == shape[0] * shape[1] and not np.ptp(blocks)
    cells = np.unique([levels, blocks], axis=1).T[int(first_is_fixed) :]
    for size in np.diff([*range(0, permutations, 250), permutations]):
        renamed = np.empty((*shape, size), np.int32)
        renamed[0] = np.arange(shape[1])[:, None]
        for level, block in cells:
            own = subjects[(levels == level) & (blocks == block)]
            renamed[level, own] = rng.permuted(np.tile(own, (size, 1)), axis=1).T
        hits = sum(
            (renamed[test][true] == renamed[train][guess]).sum(axis=0)
            for (train, test), (true, guess) in guesses.items()
        )
        reached += int(np.count_nonzero(hits >= observed))
    return reached
