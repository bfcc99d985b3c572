"""Columns of the scan table as regressors, and how far they go with a label."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cyclicdask.errors import JobError
from cyclicdask.model.table import Cell, ScanTable
from cyclicdask.numerics.grouped import group_means
from cyclicdask.steps.cleaning.features import Units
from cyclicdask.steps.groups.permutation.contrasts import indicators, span

MOST_CATEGORIES = 12
KNEES = (0.05, 0.5)
"""Where each curved term begins to level off, in standard deviations above the least value."""
CLEARLY_OVER_CHANCE = 4
"""An F ratio, which two unrelated groups exceed once in twenty times."""


def is_numeric(cells: Sequence[Cell]) -> bool:
    return not any(isinstance(cell, str) for cell in cells)


def as_number(cell: Cell) -> float | None:
    """Return the number that a cell spells, or None."""
    try:
        return float(str(cell))
    except ValueError:
        return None


def why_not_categories(table: ScanTable, name: str) -> str | None:
    """Say what is wrong with a column of text, if it looks like numbers that were kept as text by accident."""
    if is_numeric(table.columns[name]):
        return None
    levels, codes = table.levels(name)
    numerals = np.array([as_number(level) is not None for level in levels])
    if numerals.sum() < 3 or numerals[codes[codes >= 0]].mean() <= 0.5:
        return None
    if not numerals.all():
        row = int(np.flatnonzero((codes >= 0) & ~numerals[codes])[0])
        subject = table.columns["subject"][row]
        cell = table.columns[name][row]
        return f"{name!r} is mostly numbers, but the subject {subject} has {cell!r}"
    if len(levels) > MOST_CATEGORIES and not any(str(level).startswith("0") for level in levels):
        return f"{name!r} holds numbers as text, as it does when any cell of its table is not a number"
    return None


def require_numbers_or_categories(table: ScanTable, name: str, parameter: str) -> None:
    if problem := why_not_categories(table, name):
        remedy = "Make each cell a number or empty, and ingest the table again. If they are categories, use words."
        raise JobError(parameter, f"{problem}, so every value would be a category of its own. {remedy}")


def regressors(table: ScanTable, units: Units, name: str) -> np.ndarray:
    """Average a column within each unit, into a (unit, term) array. Text gets an indicator for each value."""
    rows = np.flatnonzero(units.of_row >= 0)
    cells = table.columns[name]
    values = np.array(cells, float)[rows, None] if is_numeric(cells) else indicators(table.levels(name)[1][rows])
    return group_means(values, units.of_row[rows])


def within_blocks(x: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Subtract the mean of each block from a (unit, term) array."""
    return x - group_means(x, blocks)[np.unique(blocks, return_inverse=True)[1]]


def varies_within(subjects: np.ndarray, labels: np.ndarray) -> bool:
    """Check whether any subject has two labels."""
    return len(set(zip(subjects.tolist(), labels.tolist(), strict=True))) > len(set(subjects.tolist()))


class Association(NamedTuple):
    """How a number goes with a label, within blocks."""

    share: float
    """The share of the number's variance that the label explains."""
    spread: float
    """The standard deviation of the explained part."""
    times_chance: float
    """The share, divided by the share that an unrelated label explains on average."""


def association(x: np.ndarray, label: np.ndarray, blocks: np.ndarray) -> Association:
    """Measure how the number `x` goes with `label` within blocks. Both are (unit, term) arrays."""
    x = within_blocks(x, blocks)
    label = within_blocks(label, blocks)
    basis = span(label[:, np.abs(label).max(axis=0) > 1e-12])
    explained = float(np.sum((basis.T @ x) ** 2))
    share = explained / max(float(np.sum(x**2)), 1e-300)
    freedom = len(x) - len(np.unique(blocks))
    return Association(share, (explained / len(x)) ** 0.5, share * freedom / max(basis.shape[1], 1))


def goes_with(table: ScanTable, label: str, column: str) -> bool:
    """Check whether the subjects' labels differ clearly between the values of a column."""
    units = Units.by(table, [column], table.levels(label)[1] >= 0)
    if len(units) < 2:
        return False
    values = indicators(units.levels(column)[1])
    found = association(regressors(table, units, label), values, np.zeros(len(units), np.int64))
    return found.times_chance > CLEARLY_OVER_CHANCE or found.share > 1 - 1e-9


def with_curvature(x: np.ndarray, label: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Add curved terms to a (unit, 1) regressor, where they say more about the label than it does.

    An artefact often levels off as its cause grows. What a straight line misses of it is then taken for the label's
    effect, but only as far as that curvature goes with the label.
    """
    terms = x
    for knee in KNEES:
        curve = np.log(x - x.min() + knee * x.std())
        taken = span(within_blocks(terms, blocks))
        new = span(within_blocks(curve, blocks), taken)
        rest = within_blocks(label, blocks)
        if new.size and association(new, rest - taken @ (taken.T @ rest), blocks).times_chance > CLEARLY_OVER_CHANCE:
            terms = np.hstack([terms, curve])
    return terms
