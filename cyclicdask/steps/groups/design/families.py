"""Relatives are not independent, so the steps that test a cohort take each family as one unit."""

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError
from cyclicdask.model.step import CohortStep
from cyclicdask.model.table import ScanTable
from cyclicdask.steps.cleaning.features import Units

FAMILY_COLUMNS = ("family", "family_id", "Family", "Family_ID", "FAMILY_ID")
SITE_COLUMNS = ("site", "site_id", "Site", "Site_ID", "SITE", "SITE_ID")
FEWEST_FAMILIES = 6
"""With fewer, flipping their signs cannot give a p-value of 0.05."""


def candidate_columns(choice: bool | str | None, usual: tuple[str, ...]) -> list[str]:
    """List the columns that a parameter may mean: the one that it names or, for `true`, the `usual` ones."""
    if isinstance(choice, str):
        return [choice]
    return list(usual) if choice else []


def chosen_column(table: ScanTable, choice: bool | str | None, usual: tuple[str, ...], parameter: str) -> str | None:
    """Find the column that a parameter means in this table. A column that it names must exist."""
    if isinstance(choice, str):
        table.require(choice, parameter)
    names = candidate_columns(choice, usual)
    return next((name for name in names if name in table.columns and table.levels(name)[0]), None)


class FamilyStep(CohortStep):
    """A cohort step whose independent units are families, or subjects where no family is given."""

    family: bool | str = Field(
        True,
        description="The column that names each subject's family. Relatives are resampled together. `true` takes "
        "a column called `family` or `family_id`, if there is one.",
    )

    def columns(self) -> list[str]:
        return ["subject", *candidate_columns(self.family, FAMILY_COLUMNS)]

    def families(self, table: ScanTable) -> np.ndarray:
        """Number each row's family from 0. A subject without a family counts as a family of one."""
        subjects = table.subjects()
        column = chosen_column(table, self.family, FAMILY_COLUMNS, "family")
        if column is None:
            return subjects
        names, codes = table.levels(column)
        of_subject = np.full(subjects.max() + 1, -1)
        np.maximum.at(of_subject, subjects, codes)
        conflicts = np.flatnonzero((codes >= 0) & (codes != of_subject[subjects]))
        if conflicts.size:
            subject = table.columns["subject"][conflicts[0]]
            raise JobError("family", f"the subject {subject} has two values of {column!r}. Give each subject one.")
        of_row = np.where(of_subject[subjects] >= 0, of_subject[subjects], len(names) + subjects)
        distinct, families = np.unique(of_row, return_inverse=True)
        if self.family is True and len(distinct) < min(FEWEST_FAMILIES, len(of_subject)):
            raise JobError(
                "family",
                f"the column {column!r} puts everyone in {len(distinct)} families, which are too few to test. "
                "If it does not name families, set family = false.",
            )
        return families

    def families_of_units(self, table: ScanTable, units: Units) -> np.ndarray:
        """Number each unit's family from 0."""
        used = units.of_row >= 0
        families = np.empty(len(units), np.int64)
        families[units.of_row[used]] = self.families(table)[used]
        return np.unique(families, return_inverse=True)[1]
