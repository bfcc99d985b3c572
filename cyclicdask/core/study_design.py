"""From the scan table to the units and the linear model of a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cyclicdask.core.feature_step import reasons_to_leave_out, require_groups
from cyclicdask.core.features import Units
from cyclicdask.core.table import Cell, ScanTable
from cyclicdask.errors import JobError, suggestion
from cyclicdask.kernels.contrasts import Design, Model, indicators, span
from cyclicdask.kernels.grouped import group_means
from cyclicdask.kernels.resampling import Scheme


@dataclass(frozen=True, slots=True)
class Study:
    """With `minus`, the model is of the differences between those two lists of units."""

    units: Units
    design: Design
    schemes: tuple[Scheme, ...]
    minus: tuple[np.ndarray, np.ndarray] | None
    left_out: np.ndarray
    description: str


def _is_numeric(cells: Sequence[Cell]) -> bool:
    return not any(isinstance(cell, str) for cell in cells)


def _regressors(table: ScanTable, units: Units, name: str) -> np.ndarray:
    """A column's mean in each unit; text becomes an indicator for each value."""
    rows = np.flatnonzero(units.of_row >= 0)
    used = table.take(rows.tolist())
    cells = used.columns[name]
    values = np.array(cells, float)[:, None] if _is_numeric(cells) else indicators(used.levels(name)[1])
    return group_means(values, units.of_row[rows])


def _chosen_levels(table: ScanTable, group: str, levels: Sequence[Cell], reasons: list[str]) -> list[str]:
    known = {str(level) for level in table.levels(group)[0]}
    for level in levels:
        if str(level) not in known:
            raise JobError("levels", f"no scan has {group} = {level!r}. {suggestion(str(level), sorted(known))}")
    wanted = set(map(str, levels)) or known
    return [
        reason or ("" if str(cell) in wanted else f"its {group} is not among the levels")
        for reason, cell in zip(reasons, table.columns[group], strict=True)
    ]


def _paired_units(
    table: ScanTable, group: str, paired: bool | None, categorical: bool, reasons: list[str]
) -> tuple[Units, bool]:
    """Subjects with only one value drop out of a paired test, and `reasons` says so."""
    units = Units.by(table, [group], np.equal(reasons, ""))
    values = np.bincount(units.table.subjects())[units.table.subjects()]
    varies = bool((values > 1).any())
    if paired and not varies:
        raise JobError("paired", f"no subject has scans at two values of {group!r}. Leave `paired` out.")
    if paired is False and varies and categorical:
        raise JobError(
            "paired", f"some subjects are in two groups of {group!r}, so these are not independent. Leave `paired` out."
        )
    if not (paired or (paired is None and varies and categorical)):
        return units if categorical else Units.by(table, [], np.equal(reasons, "")), False
    for row in np.flatnonzero((units.of_row >= 0) & (values[units.of_row] == 1)).tolist():
        reasons[row] = f"its subject has no scan at another {group}"
    return Units.by(table, [group], np.equal(reasons, "")), True


def study(
    table: ScanTable, group: str | None, levels: Sequence[Cell], paired: bool | None, covariates: Sequence[str],
    blocks: str | None, robust: bool,
) -> Study:  # fmt: skip
    named = [("group", group), *(("covariates", name) for name in covariates), ("blocks", blocks)]
    for parameter, name in named:
        if name is not None:
            table.require(name, parameter)
    reasons = reasons_to_leave_out(table, [name for _, name in named if name])
    if group is None:
        units, within, categorical = Units.by(table, [], np.equal(reasons, "")), False, False
    else:
        reasons = _chosen_levels(table, group, levels, reasons)
        categorical = bool(levels) or not _is_numeric(table.columns[group]) or len(table.levels(group)[0]) <= 2
        units, within = _paired_units(table, group, paired, categorical, reasons)
    subjects, ones = units.table.subjects(), np.ones((len(units), 1))
    if len(set(subjects)) < 2:
        raise JobError((), f"{len(set(subjects))} subjects have all the columns that it needs. At least two must.")
    block = subjects if within else units.levels(blocks)[1] if blocks else np.zeros(len(units), np.int64)
    others = {name: _regressors(table, units, name) for name in covariates}
    nuisance, minus = np.hstack([indicators(block), *(x - x.mean(axis=0) for x in others.values())]), None
    schemes: tuple[Scheme, ...] = ("permute", "flip") if robust and not within else ("permute",)
    if group is None:
        tested, nuisance, schemes, what = ones, span(nuisance, span(ones)), ("flip",), "the mean against zero"
    elif not categorical:
        tested, what = (x := _regressors(table, units, group)) - x.mean(), f"the slope on {group}"
    else:
        require_groups(units.table, group, "group", 2)
        names, codes = units.levels(group)
        if levels:
            first = names.index(next(name for name in names if str(name) == str(levels[0])))
            names, codes = (names[::-1], 1 - codes) if len(names) == 2 and first else (names, codes)
        tested = indicators(codes)[:, : 1 if len(names) == 2 else None]
        what = f"{group} {names[0]} minus {names[1]}" if len(names) == 2 else f"{len(names)} levels of {group}"
        if within and len(names) == 2:
            minus = np.flatnonzero(codes == 0), np.flatnonzero(codes == 1)
            changes = np.hstack([ones[:, :0], *others.values()])
            tested, nuisance, block, schemes = (
                ones[minus[0]],
                changes[minus[0]] - changes[minus[1]],
                block[minus[0]],
                ("flip",),
            )
    design = Design(tested, nuisance, block, robust and "flip" in schemes)
    _require_testable(design, group, others, blocks)
    description = f"{what}{', paired' * within}, in {len(set(subjects))} subjects"
    return Study(units, design, schemes, minus, np.array(reasons), description)


def _require_testable(design: Design, group: str | None, covariates: dict[str, np.ndarray], blocks: str | None) -> None:
    model = Model(design)
    if model.freedom < 1:
        raise JobError(
            (),
            f"{len(design.tested)} subjects are too few for a model with {model.full.shape[1]} terms. "
            "Drop a covariate.",
        )
    if not model.testable:
        named = " and ".join(map(repr, [*covariates, *filter(None, [blocks])])) or "the subjects"
        text = f"{group!r} is determined by {named}, so its effect cannot be told from theirs. Drop what duplicates it."
        raise JobError("covariates" if covariates else "blocks" if blocks else "group", text)
