"""What every step that compares subjects by a label allows for: covariates, sites, families, motion and duration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
from pydantic import Field

from cyclicdask.core.covariates import (
    association,
    goes_with,
    regressors,
    require_numbers_or_categories,
    varies_within,
    with_curvature,
    within_blocks,
)
from cyclicdask.core.durations import expected_extents, per_second, read_extents
from cyclicdask.core.extent import KEPT_DURATION, KEPT_SHARE
from cyclicdask.core.families import SITE_COLUMNS, FamilyStep, candidate_columns, chosen_column
from cyclicdask.core.feature_step import grouped_units
from cyclicdask.core.features import Units
from cyclicdask.core.outline import Outline
from cyclicdask.core.output import Output
from cyclicdask.core.stack import Cohort
from cyclicdask.core.table import MOTION, ScanTable
from cyclicdask.core.validation import Columns
from cyclicdask.errors import JobError
from cyclicdask.kernels.contrasts import indicators, span
from cyclicdask.kernels.grouped import mean_of_known

DURATION = "log kept duration"
CENSORED = "censored share"
CENSORED_IN_AREAS = "censored share of areas"
NOTICEABLE_SHIFT = 0.5
INTOLERABLE_SHIFT = 2.0
NEGLIGIBLE_SPREAD = 0.005
"""Two equal groups with this spread differ by 1% in duration, or by 1% of their samples in censoring."""
INSEPARABLE_SHARE = 0.9
"""Where the label explains this much of the duration, too little is left to learn the duration's effect from."""
ADJUSTED_FOR = Output((), "The columns and figures that were adjusted for", "text")


@dataclass(frozen=True, slots=True)
class Nuisance:
    """What a comparison of units is adjusted for. Each array has a row for each unit."""

    regressors: dict[str, np.ndarray]
    blocks: np.ndarray
    block_column: str | None
    families: np.ndarray

    def names(self) -> list[str]:
        return list(dict.fromkeys([*filter(None, [self.block_column]), *self.regressors]))

    def matrix(self) -> np.ndarray:
        """(unit, term): an indicator for each block, and the centred regressors."""
        return np.hstack([indicators(self.blocks), *(x - x.mean(axis=0) for x in self.regressors.values())])

    def confounds(self, label: str, codes: np.ndarray) -> np.ndarray | None:
        """The `matrix`, to regress out of features; None if there is nothing to adjust for. It must leave a label."""
        if not self.names():
            return None
        if span(indicators(codes), span(self.matrix())).shape[1] < codes.max():
            self.refuse(label)
        return self.matrix()

    def clause(self) -> str:
        """Such as `, adjusted for site, age`, to end a finding with."""
        return f", adjusted for {', '.join(self.names())}" if self.names() else ""

    def refuse(self, label: str | None) -> NoReturn:
        """For a label that has no variation of its own left."""
        named = " and ".join(map(repr, self.names())) or "the subjects"
        text = f"{label!r} is determined by {named}, so its effect cannot be told from theirs. Drop what duplicates it."
        if self.block_column:
            text += " To compare across sites or other blocks all the same, set blocks = false."
        raise JobError("covariates" if self.regressors else "blocks" if self.block_column else (), text)


class AdjustingStep(FamilyStep):
    """A cohort step that compares subjects by a label, and so must tell the label's effect from others."""

    covariates: Columns = Field((), description="Columns to adjust for. Text is categorical; numbers are linear.")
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
        """The column that is compared or predicted."""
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
        column = chosen_column(table, self._blocks(), SITE_COLUMNS, "blocks")
        label = self.label_column()
        if column is None or isinstance(self.blocks, str):
            return column
        if column == label:
            return None
        return column if self.blocks or (label in table.columns and goes_with(table, str(label), column)) else None

    def needed_columns(self, table: ScanTable) -> list[str]:
        """The covariates and the blocks' column. A scan without one of them is left out."""
        for name in self.covariates:
            table.require(name, "covariates")
            require_numbers_or_categories(table, name, "covariates")
        return [*self.covariates, *filter(None, [self._block_column(table)])]

    def expected_table(self, outline: Outline) -> ScanTable:
        """The scan table at planning, with the durations that `comparable` will add to it."""
        matters = self.adjust_duration and outline.variable and outline.variable.duration == "other"
        if not matters or outline.pending:
            return outline.table
        return _with_durations(outline.table, *expected_extents(outline.table))

    def comparable(self, cohort: Cohort) -> Cohort:
        """The cohort with areas per second, and with columns for what else of its durations matters."""
        if not self.adjust_duration:
            return cohort
        dependence = cohort.data.variable.duration
        if dependence == "independent":
            return cohort
        extents = read_extents(cohort.data)
        censored = 1 - extents[KEPT_SHARE]
        if dependence == "other":
            return replace(cohort, table=_with_durations(cohort.table, extents[KEPT_DURATION], censored))
        table = cohort.table.with_columns({CENSORED_IN_AREAS: censored.tolist()})
        return replace(cohort, table=table, inputs=[per_second(cohort.data, extents)])

    def nuisance(self, table: ScanTable, units: Units, label: np.ndarray | None, within: bool) -> Nuisance:
        """`label` is (unit, term), or None for a test against zero. `within` says that it varies within subjects."""
        column = self._block_column(table)
        blocks = units.levels(column)[1] if column else np.zeros(len(units), np.int64)
        terms = {name: regressors(table, units, name) for name in self.covariates}
        if label is not None:
            compared_in = units.table.subjects() if within else blocks
            terms |= self._motion(table, units, label, compared_in)
            terms |= self._durations(table, units, label, compared_in)
            terms |= self._censoring_of_areas(table, units, label, compared_in)
        return Nuisance(terms, blocks, column, self.families_of_units(table, units))

    def labelled_units(
        self, table: ScanTable, parameter: str, fewest: int, also: Sequence[str] = ()
    ) -> tuple[Units, np.ndarray, Nuisance]:
        """As `grouped_units` by the label, which the step's `parameter` names, with what they are adjusted for."""
        label = self.label_column()
        assert label is not None
        units, left_out = grouped_units(table, label, parameter, fewest, also, self.needed_columns(table))
        codes = units.levels(label)[1]
        nuisance = self.nuisance(table, units, indicators(codes), varies_within(units.table.subjects(), codes))
        nuisance.confounds(label, codes)
        return units, left_out, nuisance

    def _motion(self, table: ScanTable, units: Units, label: np.ndarray, blocks: np.ndarray) -> dict[str, np.ndarray]:
        """Units without motion figures stay in, with the mean of the others and an offset of their own."""
        if not self.adjust_motion or MOTION not in table.columns or self.label_column() == MOTION:
            return {}
        motion = regressors(table, units, MOTION)
        lacking = np.isnan(motion)
        if np.count_nonzero(~lacking) < 3 or np.abs(within_blocks(_filled(motion), blocks)).max() < 1e-9:
            return {}
        terms = with_curvature(_filled(motion), label, blocks)
        return {MOTION: np.hstack([terms, lacking]) if lacking.any() else terms}

    def _durations(
        self, table: ScanTable, units: Units, label: np.ndarray, blocks: np.ndarray
    ) -> dict[str, np.ndarray]:
        terms = {}
        for name in (CENSORED, DURATION) if DURATION in table.columns else ():
            values = _filled(regressors(table, units, name))
            found = association(values, label, blocks)
            if found.times_chance > 1 and found.spread > NEGLIGIBLE_SPREAD:
                if found.share > INSEPARABLE_SHARE:
                    raise JobError("input", _inseparable(name, self.label_column(), found.share))
                terms[name] = with_curvature(values, label, blocks)
        return terms

    def _censoring_of_areas(
        self, table: ScanTable, units: Units, label: np.ndarray, blocks: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Filtering across gaps shrinks an area a little, which shifts t by up to about the spread times √units."""
        if CENSORED_IN_AREAS not in table.columns:
            return {}
        values = _filled(regressors(table, units, CENSORED_IN_AREAS))
        found = association(values, label, blocks)
        shift = found.spread * len(units) ** 0.5
        if found.share <= INSEPARABLE_SHARE:
            return {CENSORED: values} if shift > NOTICEABLE_SHIFT else {}
        if shift > INTOLERABLE_SHIFT:
            raise JobError("input", _inseparable(CENSORED, self.label_column(), found.share))
        return {}


def _with_durations(table: ScanTable, kept: np.ndarray, censored: np.ndarray) -> ScanTable:
    logarithms = np.log(np.where(kept > 0, kept, np.nan))
    return table.with_columns({DURATION: logarithms.tolist(), CENSORED: censored.tolist()})


def _filled(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), np.nan_to_num(mean_of_known(values)), values)


def _inseparable(name: str, label: str | None, share: float) -> str:
    remedy = 'Cut them to one length with duration = "shortest" in preprocess, or with `duration` in seconds.'
    if name == CENSORED:
        remedy = "Select scans whose censoring overlaps between the groups. A common `duration` in preprocess keeps the gaps."
    return (
        f"depends on the {name.removeprefix('log ')}, and {label!r} explains {share:.0%} of that in these scans, so "
        f"the two effects cannot be told apart. {remedy}"
    )
