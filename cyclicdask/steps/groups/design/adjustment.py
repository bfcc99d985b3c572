"""What the steps that compare subjects adjust for: covariates, sites, families, motion and duration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError
from cyclicdask.model.extent import KEPT_DURATION, KEPT_SHARE
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import Output
from cyclicdask.model.stack import Cohort
from cyclicdask.model.step import Context
from cyclicdask.model.table import MOTION, ScanTable
from cyclicdask.model.validation import Columns
from cyclicdask.steps.cleaning.durations import expected_extents, per_second, read_extents
from cyclicdask.steps.cleaning.features import Units
from cyclicdask.steps.groups.design.acquisition import CENSORED_IN_AREAS, Acquisition, with_durations
from cyclicdask.steps.groups.design.covariates import (
    goes_with,
    regressors,
    require_numbers_or_categories,
    varies_within,
)
from cyclicdask.steps.groups.design.families import SITE_COLUMNS, FamilyStep, candidate_columns, chosen_column
from cyclicdask.steps.groups.design.feature_step import grouped_units
from cyclicdask.steps.groups.permutation.contrasts import indicators, span

ADJUSTED_FOR = Output((), "The columns and figures that were adjusted for", "text")


@dataclass(frozen=True, slots=True)
class Nuisance:
    """What a comparison of units is adjusted for. Each array has a row for each unit."""

    regressors: dict[str, np.ndarray]
    blocks: np.ndarray
    block_column: str | None
    families: np.ndarray

    def names(self) -> list[str]:
        """List the columns and figures that are adjusted for."""
        return list(dict.fromkeys([*filter(None, [self.block_column]), *self.regressors]))

    def matrix(self) -> np.ndarray:
        """Return the (unit, term) matrix of an indicator for each block and the centred regressors."""
        return np.hstack([indicators(self.blocks), *(x - x.mean(axis=0) for x in self.regressors.values())])

    def confounds(self) -> np.ndarray | None:
        """Return the `matrix` to regress out of the features, or None if there is nothing to adjust for."""
        return self.matrix() if self.names() else None

    def clause(self) -> str:
        """Return the end of a finding, such as `, adjusted for site, age`."""
        return f", adjusted for {', '.join(self.names())}" if self.names() else ""

    def refuse(self, label: str | None) -> NoReturn:
        """Raise the error for a label that has no variation left after the adjustment."""
        named = " and ".join(map(repr, self.names())) or "the subjects"
        text = f"{label!r} is determined by {named}, so its effect cannot be told from theirs. Drop what duplicates it."
        if self.block_column:
            text += " To compare across sites or other blocks all the same, set blocks = false."
        if self.regressors:
            raise JobError("covariates", text)
        raise JobError("blocks" if self.block_column else (), text)


class AdjustingStep(FamilyStep):
    """A cohort step that compares subjects by a label, and so must tell the label's effect from others."""

    covariates: Columns = Field(
        (), description="The columns to adjust for. Text is categorical, and numbers are linear."
    )
    blocks: bool | str | None = Field(
        None,
        description="A column, such as site, to adjust for and to permute within. `true` takes a column called "
        "`site` or `site_id`, if there is one. Default: that column, if it goes with the label.",
    )
    adjust_motion: bool = Field(True, description="Adjust for `mean_displacement`, where scans have it.")
    adjust_duration: bool = Field(
        True,
        description="Put areas per second. Adjust other results for the kept duration and the censored share where "
        "those go with the label, and refuse where they cannot be told from it.",
    )

    def label_column(self) -> str | None:
        """Name the column that is compared or predicted."""
        raise NotImplementedError

    def columns(self) -> list[str]:
        named = [
            *filter(None, [self.label_column()]),
            *self.covariates,
            *candidate_columns(self._blocks(), SITE_COLUMNS),
        ]
        return [*super().columns(), *named, *([MOTION] if self.adjust_motion else [])]

    def _blocks(self) -> bool | str:
        return True if self.blocks is None else self.blocks

    def _block_column(self, table: ScanTable) -> str | None:
        """Name the column of blocks. By default a site column counts only if it goes with the label."""
        column = chosen_column(table, self._blocks(), SITE_COLUMNS, "blocks")
        label = self.label_column()
        if column is None or isinstance(self.blocks, str):
            return column
        if column == label:
            return None
        if self.blocks or (label in table.columns and goes_with(table, str(label), column)):
            return column
        return None

    def needed_columns(self, table: ScanTable) -> list[str]:
        """List the covariates and the column of blocks. A scan that lacks one of them is left out."""
        for name in self.covariates:
            table.require(name, "covariates")
            require_numbers_or_categories(table, name, "covariates")
        return [*self.covariates, *filter(None, [self._block_column(table)])]

    def expected_table(self, outline: Outline) -> ScanTable:
        """Return the scan table at planning, with the durations that `comparable` is expected to add."""
        matters = self.adjust_duration and outline.variable and outline.variable.duration == "other"
        if not matters or outline.pending:
            return outline.table
        return with_durations(outline.table, *expected_extents(outline.table))

    def comparable(self, cohort: Cohort, context: Context | None = None) -> Cohort:
        """Put the cohort's areas per second, and add columns for the durations that still matter."""
        if not self.adjust_duration:
            return cohort
        dependence = cohort.data.variable.duration
        if dependence == "independent":
            return cohort
        extents = read_extents(cohort.data, context)
        censored = 1 - extents[KEPT_SHARE]
        if dependence == "other":
            return replace(cohort, table=with_durations(cohort.table, extents[KEPT_DURATION], censored))
        table = cohort.table.with_columns({CENSORED_IN_AREAS: censored.tolist()})
        return replace(cohort, table=table, inputs=[per_second(cohort.data, extents=extents)])

    def nuisance(self, table: ScanTable, units: Units, label: np.ndarray | None, within: bool) -> Nuisance:
        """Gather all that the units are adjusted for.

        `label` is (unit, term), or None for a test against zero. `within` says that it varies within subjects.
        """
        column = self._block_column(table)
        blocks = units.levels(column)[1] if column else np.zeros(len(units), np.int64)
        terms = {name: regressors(table, units, name) for name in self.covariates}
        if label is not None:
            compared_in = units.table.subjects() if within else blocks
            recorded = Acquisition(table, units, str(self.label_column()), label, compared_in)
            terms |= recorded.motion() if self.adjust_motion else {}
            terms |= recorded.durations() | recorded.censoring_of_areas()
        return Nuisance(terms, blocks, column, self.families_of_units(table, units))

    def labelled_units(
        self, table: ScanTable, parameter: str, fewest: int, also: Sequence[str] = ()
    ) -> tuple[Units, np.ndarray, Nuisance]:
        """Return the `grouped_units` of the label, and what they are adjusted for.

        `parameter` is the parameter of the step that names the label, for errors.
        """
        label = self.label_column()
        assert label is not None
        units, left_out = grouped_units(table, label, parameter, fewest, also, self.needed_columns(table))
        codes = units.levels(label)[1]
        nuisance = self.nuisance(table, units, indicators(codes), varies_within(units.table.subjects(), codes))
        confounds = nuisance.confounds()
        if confounds is not None and span(indicators(codes), span(confounds)).shape[1] < codes.max():
            nuisance.refuse(label)
        return units, left_out, nuisance
