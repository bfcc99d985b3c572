"""Identifying people across the values of a column: who can be tested, and how good the guesses are."""

from typing import Any

import numpy as np

from cyclicdask.core.features import Units
from cyclicdask.core.output import Output
from cyclicdask.core.table import ScanTable
from cyclicdask.errors import JobError
from cyclicdask.kernels.identification import matthews

Guesses = dict[tuple[int, int], tuple[np.ndarray, np.ndarray]]
"""For each gallery and probe level: the subjects that were tested, and whom each was taken for."""

MATCHING_OUTPUTS = {
    "accuracy": Output((), "Share of correct identifications"),
    "chance": Output((), "The share expected by chance"),
    "rk": Output((), "Multi-class Matthews coefficient of the confusion matrix"),
    "p": Output((), "Share of permuted identities with as many correct"),
    "confusion": Output(("true", "predicted"), "Times that one subject was taken for another", "int"),
    "accuracy_between": Output(("train", "test"), "Accuracy for each gallery and probe"),
    "subjects": Output((), "Subjects that were tested", "int"),
}


def matched_units(table: ScanTable, across: str, most: int) -> Units:
    table.require(across, "across")
    units = Units.by(table, [across])
    repeated = np.count_nonzero(np.bincount(units.table.subjects()) > 1)
    if repeated < 2:
        text = f"{repeated} subjects have scans at two values of {across!r}, and two are needed. Name another column."
        raise JobError("across", text)
    if len(units) > most:
        raise JobError((), f"there are {len(units):,} scans to match, and the limit is {most:,}. Select fewer.")
    return units


def accuracy(guesses: Guesses) -> float:
    hits = [true == predicted for true, predicted in guesses.values()]
    return float(np.concatenate(hits).mean()) if hits else np.nan


def _p(guesses: Guesses, people: list[np.ndarray], count: int, permutations: int, rng: np.random.Generator) -> float:
    """Identities are permuted within each level, once for both directions, as these are not independent.

    Where every level has everyone, only the differences between their permutations count, so the first needs none.
    """
    observed, reached = sum(np.sum(a == b) for a, b in guesses.values()), 0
    fixed = int(all(len(own) == count for own in people))
    for size in np.diff([*range(0, permutations, 250), permutations]):
        renamed = np.empty((len(people), count, size), np.int32)
        renamed[:fixed] = np.arange(count)[:, None]
        for names, own in zip(renamed[fixed:], people[fixed:], strict=True):
            names[own] = rng.permuted(np.tile(own, (size, 1)), axis=1).T
        hits = sum(
            (renamed[test][true] == renamed[train][guess]).sum(axis=0)
            for (train, test), (true, guess) in guesses.items()
        )
        reached += int(np.count_nonzero(hits >= observed))
    return (1 + reached) / (1 + permutations)


def judge(
    guesses: Guesses, people: list[np.ndarray], count: int, permutations: int, rng: np.random.Generator
) -> dict[str, Any]:
    """`MATCHING_OUTPUTS`, given the subjects at each level, of `count` in all."""
    confusion, between = np.zeros((count, count), np.int64), np.full((len(people),) * 2, np.nan)
    for (train, test), (true, predicted) in guesses.items():
        confusion[true, predicted] += 1
        between[train, test] = np.mean(true == predicted)
    return {
        "accuracy": accuracy(guesses),
        "chance": sum(len(true) / len(people[train]) for (train, _), (true, _) in guesses.items()) / confusion.sum(),
        "rk": matthews(confusion),
        "p": _p(guesses, people, count, permutations, rng),
        "confusion": confusion,
        "accuracy_between": between,
        "subjects": np.count_nonzero(confusion.sum(axis=1)),
    }
