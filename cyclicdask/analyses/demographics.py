"""The table of participants by group (Zimmerman et al. 2019, Table 5)."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from cyclicdask.core.feature_step import LEFT_OUT, grouped_units
from cyclicdask.core.outline import Outline
from cyclicdask.core.output import ANY_ARRAY, Output, Shape
from cyclicdask.core.result import Result
from cyclicdask.core.stack import Cohort
from cyclicdask.core.step import CohortStep, Context
from cyclicdask.core.table import IDENTITY
from cyclicdask.core.validation import Columns, Off
from cyclicdask.kernels.classical_tests import chi_squared, fisher, welch
from cyclicdask.kernels.grouped import group_means

if TYPE_CHECKING:
    import xarray as xr

MOST_CATEGORIES = 12
CELL = ("variable", "{group}")


class Demographics(CohortStep):
    """Each column's mean and standard deviation by group, over subjects, with a test of the difference.

    Numbers get Welch's test. Text gets a row for each value, whose mean is a share, and Fisher's exact test when
    two groups have two values, else a chi-squared test. No test is made if a subject is in two groups.
    """

    kind = "demographics"
    takes = Shape("no input", {})
    outputs: ClassVar = {
        "mean": Output(CELL, "Mean, or share"),
        "sd": Output(CELL, "Standard deviation"),
        "count": Output(CELL, "Subjects with a value", "int"),
        "p": Output(("variable",), "Uncorrected p-value"),
        "test": Output(("variable",), "The test", "text"),
        "left_out": LEFT_OUT,
    }

    group: str = Field(description="The column of group labels.")
    variables: Annotated[Columns | None, Off] = Field(
        None, description="Columns to describe. Default: all that vary, but text with over 12 values."
    )

    def columns(self) -> list[str]:
        return ["subject", self.group, *(self.variables or ())]

    def plan(self, outline: Outline) -> Self:
        table = outline.table
        grouped_units(table, self.group, "group", 2)
        if self.variables:
            for name in self.variables:
                table.require(name, "variables")
            return self
        levels = {name: table.levels(name)[0] for name in table.columns if name not in (*IDENTITY, self.group)}
        varying = [
            name
            for name, own in levels.items()
            if len(own) > 1 and (len(own) <= MOST_CATEGORIES or not isinstance(own[0], str))
        ]
        return self.vary(variables=varying)

    def __call__(self, data: Any, **options: Any) -> "xr.Dataset":  # type: ignore[override]
        """`data` is a DataFrame with a row for each scan, or anything with coordinates along `scan`."""
        import xarray as xr

        columns = data.coords.items() if hasattr(data, "coords") else data.items()
        coordinates = {
            name: ("scan", np.asarray(cells))
            for name, cells in columns
            if getattr(cells, "dims", ("scan",)) == ("scan",)
        }
        blank = xr.DataArray(np.zeros(len(next(iter(coordinates.values()))[1])), coordinates, "scan")
        return CohortStep.__call__(_OfCoordinates(group=self.group, variables=self.variables), blank, **options)

    def compute(self, cohort: Cohort, context: Context) -> Result:
        units, left_out = grouped_units(cohort.table, self.group, "group", 2)
        rows, (groups, members) = np.flatnonzero(units.of_row >= 0), units.table.groups(self.group)
        table, independent = cohort.table.take(rows.tolist()), len(set(units.table.subjects())) == len(units)
        names, cells, tests = [], [], []
        for name in self.variables or ():
            levels, codes = table.levels(name)
            text = bool(levels) and isinstance(levels[0], str)
            values = (
                np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(levels)))
                if text
                else np.array(table.columns[name], float)[:, None]
            )
            means = group_means(values, units.of_row[rows])
            samples = [means[own & ~np.isnan(means[:, 0])] for own in members]
            labels = [f"{name} = {level}" for level in levels] if text else [name]
            names += labels
            cells += [[_describe(sample[:, i]) for sample in samples] for i in range(len(labels))]
            tests += [_test(samples, text) if independent else ("", np.nan)] * len(labels)
        mean, sd, count = np.reshape(cells, (len(names), len(members), 3)).transpose(2, 0, 1)
        found = {"mean": mean, "sd": sd, "count": count.astype(int), "left_out": left_out}
        found |= {"test": np.array([test for test, _ in tests], str), "p": np.array([p for _, p in tests], float)}
        return Result(found, {"variable": tuple(names), **groups})


class _OfCoordinates(Demographics):
    takes = ANY_ARRAY


def _describe(sample: np.ndarray) -> tuple[float, float, int]:
    return sample.mean() if len(sample) else np.nan, sample.std(ddof=1) if len(sample) > 1 else np.nan, len(sample)


def _test(samples: list[np.ndarray], categorical: bool) -> tuple[str, float]:
    if min(map(len, samples)) < 2:
        return "", np.nan
    if categorical:
        counts = np.array([np.bincount(sample.argmax(axis=1), minlength=sample.shape[1]) for sample in samples])
        counts = counts[:, counts.any(axis=0)]
        name, p = ("Fisher", fisher(counts)) if counts.shape == (2, 2) else ("chi-squared", chi_squared(counts))
    else:
        name, p = "Welch", welch([sample[:, 0] for sample in samples])
    return name, float(np.maximum(p, np.finfo(float).tiny))
