"""The base of cohort steps that take any per-scan result, and whose outputs may have its dimensions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import PrivateAttr

from cyclicdask.errors import JobError, UsageError, listing, suggestion
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import ANY_ARRAY, Output
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort
from cyclicdask.model.step import CohortStep
from cyclicdask.model.table import Cell, ScanTable
from cyclicdask.steps.cleaning.features import Units
from cyclicdask.steps.groups.design.covariates import as_number, require_numbers_or_categories

if TYPE_CHECKING:
    import xarray as xr

LIKE_INPUT = "..."
"""In an output's dimensions, stands for those of the input."""
LEFT_OUT = Output(("scan",), "Why the scan was left out; missing if it was used", "text")


class FeatureStep(CohortStep):
    """A step whose unit is the subject. Scans are averaged within a subject and a value of the label."""

    takes = ANY_ARRAY

    _reads: Output = PrivateAttr(Output((), ""))

    def reading(self, variable: Output) -> Self:
        step = self.model_copy()
        step._reads = variable
        return step

    def declared(self) -> dict[str, Output]:
        return {
            name: replace(
                output, dims=tuple(d for dim in output.dims for d in (self._reads.dims if dim == LIKE_INPUT else [dim]))
            )
            for name, output in super().declared().items()
        }

    def check(self, table: ScanTable) -> Any:
        """Raise `JobError` if the scans cannot answer the question."""

    def expected_table(self, outline: Outline) -> ScanTable:
        """Return the table that `check` is given at planning."""
        return outline.table

    def plan(self, outline: Outline) -> Self:
        outline.require_one_rate()
        if not outline.pending.intersection(self.columns()):
            self.check(self.expected_table(outline))
        return self

    def result(self, cohort: Cohort, values: dict[str, Any], **labels: tuple[Any, ...]) -> Result:
        """Make a result that has the input's labels on the input's dimensions."""
        axes = cohort.data.axes
        own = {"channel" if dim.startswith("channel") else dim: axes.labels(dim) for dim in self._reads.dims}
        named = {dim: tuple(found) for dim, found in own.items() if not isinstance(found, range)}
        return Result(values, named | labels, axes.rate, axes.start)

    def __call__(self, data: Any, *, rate: float | None = None, seed: int = 0, **given: Any) -> "xr.Dataset":
        from cyclicdask.labels.unlabel import ROW_DIMS

        if not hasattr(data, "coords"):
            raise UsageError(
                f"{self.kind} takes an xarray result along `scan`, with the columns that it needs as coordinates."
            )
        if hasattr(data, "data_vars"):
            dims = {
                name: tuple(dim for dim in array.dims if dim not in ROW_DIMS) for name, array in data.data_vars.items()
            }
            if not (names := self.takes.match(dims, (self.input or "").partition(".")[2] or None)):
                raise UsageError(f"{self.kind} takes {self.takes.description}, but got {listing(dims)}.")
            data = data[next(iter(names.values()))]
        return CohortStep.__call__(self, data, rate=rate, seed=seed, **given)


def reasons_to_leave_out(table: ScanTable, columns: Iterable[str]) -> list[str]:
    """Name the first of the columns that each row lacks. The reason is empty for a row that has them all."""
    reasons = [""] * len(table)
    for name in (name for name in columns if None in table.columns[name]):
        reasons = [
            reason or (f"it has no {name}" if cell is None else "")
            for reason, cell in zip(reasons, table.columns[name], strict=True)
        ]
    return reasons


def level_index(levels: Sequence[Cell], wanted: Cell, column: str, parameter: str) -> int:
    """Find which of a column's values a job names. It may spell it as text, and 0 finds 0.0."""
    names = list(map(str, levels))
    if str(wanted) in names:
        return names.index(str(wanted))
    numbers = list(map(as_number, levels))
    if as_number(wanted) is not None and as_number(wanted) in numbers:
        return numbers.index(as_number(wanted))
    raise JobError(parameter, f"no scan has {column} = {wanted!r}. {suggestion(str(wanted), names)}")


def grouped_units(
    table: ScanTable, column: str, parameter: str, fewest: int, also: Sequence[str] = (), needed: Sequence[str] = ()
) -> tuple[Units, np.ndarray]:
    """Make units by a label, and give the reason why each row is left out.

    The label needs two values with `fewest` subjects each.
    Units are `also` split by some columns, and a row must have the `needed` ones.
    """
    table.require(column, parameter)
    require_numbers_or_categories(table, column, parameter)
    reasons = np.array(reasons_to_leave_out(table, [column, *also, *needed]))
    units = Units.by(table, [column, *also], reasons == "")
    require_groups(units.table, column, parameter, fewest)
    return units, reasons


def require_groups(table: ScanTable, column: str, parameter: str, fewest: int) -> None:
    """Refuse a column that has under two values, or a value with under `fewest` subjects."""
    levels, codes = table.levels(column)
    subjects = table.subjects()
    if len(levels) < 2:
        raise JobError(
            parameter, f"the scans have only {column} = {listing(levels) or 'nothing'}. Two groups are needed."
        )
    for code, level in enumerate(levels):
        if (count := len(set(subjects[codes == code].tolist()))) < fewest:
            text = (
                f"the group {column} = {level} has {count} subject{'s' * (count != 1)}, and at least {fewest} are "
                "needed. Leave it out with [select]."
            )
            raise JobError(parameter, text)
