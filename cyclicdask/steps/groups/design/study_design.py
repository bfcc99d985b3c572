"""Turn the scan table into the units and the linear model of a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cyclicdask.errors import JobError, count
from cyclicdask.model.stack import Stack
from cyclicdask.model.table import Cell, ScanTable
from cyclicdask.steps.cleaning.features import FeatureMap, FeatureValues, Units
from cyclicdask.steps.groups.design.adjustment import AdjustingStep, Nuisance
from cyclicdask.steps.groups.design.covariates import is_numeric, regressors, require_numbers_or_categories
from cyclicdask.steps.groups.design.feature_step import level_index, reasons_to_leave_out, require_groups
from cyclicdask.steps.groups.permutation.contrasts import Design, LinearModel, indicators, span
from cyclicdask.steps.groups.permutation.resampling import Scheme


@dataclass(frozen=True, slots=True)
class Study:
    """A comparison that is ready to test. With `minus`, it tests the differences between those two lists of units."""

    units: Units
    nuisance: Nuisance
    design: Design
    schemes: tuple[Scheme, ...]
    minus: tuple[np.ndarray, np.ndarray] | None
    left_out: np.ndarray
    description: str

    def responses(self, stack: Stack, features: FeatureMap) -> FeatureValues:
        """Open the (row, feature) values to test."""
        return self.units.values(stack, features, self.minus)


def study(
    step: AdjustingStep, table: ScanTable, levels: Sequence[Cell] = (), paired: bool | None = None, robust: bool = True
) -> Study:
    """Set up the comparison by the step's label. A `robust` one lets the groups differ in variance."""
    group = step.label_column()
    if group is None:
        reasons = reasons_to_leave_out(table, step.needed_columns(table))
        units = _require_two_subjects(Units.by(table, [], np.equal(reasons, "")))
        within = False
        label = None
        what = "the mean against zero"
    else:
        table.require(group, "group")
        reasons = reasons_to_leave_out(table, [group, *step.needed_columns(table)])
        _leave_out_other_levels(table, group, levels, reasons)
        categorical = bool(levels) or not is_numeric(table.columns[group]) or len(table.levels(group)[0]) <= 2
        units, within = _paired_units(table, group, paired, categorical, reasons)
        label, what = _label(table, _require_two_subjects(units), group, levels, categorical)
    nuisance = step.nuisance(table, units, label, within)
    minus = None
    schemes: tuple[Scheme, ...] = ("permute", "flip") if robust else ("permute",)
    if label is None:
        ones = np.ones((len(units), 1))
        design = Design(ones, span(nuisance.matrix(), span(ones)), nuisance.blocks, nuisance.families, robust)
        schemes = ("flip",)
    elif not within:
        design = Design(label, nuisance.matrix(), nuisance.blocks, nuisance.families, robust)
    elif categorical and label.shape[1] == 1:
        minus = np.flatnonzero(label[:, 0] == 1), np.flatnonzero(label[:, 0] == 0)
        design = _of_differences(nuisance, *minus, robust)
        schemes = ("flip",)
    else:
        subjects = units.table.subjects()
        design = Design(label, replace(nuisance, blocks=subjects).matrix(), subjects, nuisance.families, False)
    _require_testable(design, group, nuisance)
    description = f"{what}{', paired' * within}, in {_describe_sample(units, nuisance)}{nuisance.clause()}"
    return Study(units, nuisance, design, schemes, minus, np.array(reasons), description)


def _describe_sample(units: Units, nuisance: Nuisance) -> str:
    subjects = len(set(units.table.subjects()))
    families = nuisance.families.max() + 1
    return count(subjects, "subject") + (f" of {families:,} families" if families < subjects else "")


def _require_two_subjects(units: Units) -> Units:
    subjects = len(set(units.table.subjects()))
    if subjects < 2:
        raise JobError((), f"{subjects} subjects have all the columns that it needs. At least two must.")
    return units


def _leave_out_other_levels(table: ScanTable, group: str, levels: Sequence[Cell], reasons: list[str]) -> None:
    """Give a reason for each row whose group is not among the chosen `levels`."""
    if not levels:
        require_numbers_or_categories(table, group, "group")
        return
    names, codes = table.levels(group)
    wanted = [level_index(names, level, group, "levels") for level in levels]
    for row in np.flatnonzero(~np.isin(codes, wanted)).tolist():
        reasons[row] = reasons[row] or f"its {group} is not among the levels"


def _paired_units(
    table: ScanTable, group: str, paired: bool | None, categorical: bool, reasons: list[str]
) -> tuple[Units, bool]:
    """Make the units, and decide whether they are compared within subjects.

    Subjects with only one value drop out of a paired test, and `reasons` is updated to say so. By default a number is
    therefore tested within subjects only if it varies in at least half of them.
    """
    units = Units.by(table, [group], np.equal(reasons, ""))
    subjects = units.table.subjects()
    varies = np.bincount(subjects) > 1
    if paired and not varies.any():
        raise JobError("paired", f"no subject has scans at two values of {group!r}. Leave `paired` out.")
    if paired is False and varies.any() and categorical:
        raise JobError(
            "paired", f"some subjects are in two groups of {group!r}, so these are not independent. Leave `paired` out."
        )
    if paired is None:
        paired = bool(varies.any() and (categorical or varies.mean() >= 0.5))
    if not paired:
        return units if categorical else Units.by(table, [], np.equal(reasons, "")), False
    for row in np.flatnonzero((units.of_row >= 0) & ~varies[subjects][units.of_row]).tolist():
        reasons[row] = f"its subject has no scan at another {group}"
    return Units.by(table, [group], np.equal(reasons, "")), True


def _label(
    table: ScanTable, units: Units, group: str, levels: Sequence[Cell], categorical: bool
) -> tuple[np.ndarray, str]:
    """Return the tested columns, and a phrase that says what they test."""
    if not categorical:
        values = regressors(table, units, group)
        return values - values.mean(), f"the slope on {group}"
    require_groups(units.table, group, "group", 2)
    names, codes = units.levels(group)
    if len(names) > 2:
        return indicators(codes), f"{len(names)} levels of {group}"
    first = level_index(names, levels[0], group, "levels") if levels else 0
    return (codes == first)[:, None].astype(float), f"{group} {names[first]} minus {names[1 - first]}"


def _of_differences(nuisance: Nuisance, first: np.ndarray, second: np.ndarray, robust: bool) -> Design:
    """Design the paired test of two levels: whether their difference is zero where no covariate changes."""
    terms = np.hstack([np.empty((len(nuisance.blocks), 0)), *nuisance.regressors.values()])
    changes = terms[first] - terms[second]
    return Design(np.ones((len(first), 1)), changes, np.arange(len(first)), nuisance.families[first], robust)


def _require_testable(design: Design, group: str | None, nuisance: Nuisance) -> None:
    model = LinearModel(design)
    if model.freedom < 1:
        terms = f"{model.full.shape[1]} terms{nuisance.clause()}"
        raise JobError((), f"{len(design.tested)} subjects are too few for a model with {terms}. Drop a covariate.")
    if not model.testable:
        nuisance.refuse(group)
