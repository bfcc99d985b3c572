"""The table of participants by group (Zimmerman et al. 2019, Table 5)."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from cyclicdask.model.findings import LEVEL, p_text
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import ANY_ARRAY, Output, Shape
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort
from cyclicdask.model.step import CohortStep, Context
from cyclicdask.model.table import IDENTITY, ScanTable
from cyclicdask.model.validation import Columns, Off
from cyclicdask.numerics.grouped import group_means
from cyclicdask.steps.groups.design.covariates import MOST_CATEGORIES, require_numbers_or_categories, why_not_categories
from cyclicdask.steps.groups.design.families import FAMILY_COLUMNS, FamilyStep
from cyclicdask.steps.groups.design.feature_step import LEFT_OUT, grouped_units
from cyclicdask.steps.groups.permutation.classical_tests import chi_squared, fisher, welch
from cyclicdask.steps.groups.permutation.contrasts import Design, indicators
from cyclicdask.steps.groups.permutation.permutation_test import permutation_test
from cyclicdask.steps.groups.permutation.resampling import Test

if TYPE_CHECKING:
    import xarray as xr

RESAMPLES = 1999
CELL = ("variable", "{group}")


class Demographics(FamilyStep):
    """Each column's mean and standard deviation by group, over subjects, with a test of the difference.

    Numbers get Welch's test. Text gets a row for each value, whose mean is a share, and Fisher's exact test when
    two groups have two values, else a chi-squared test. No test is made if a subject is in two groups.
    Those tests fail for skewed numbers and for relatives. There, `p` is at least that of `group_difference`.
    """

    kind = "demographics"
    version = 2
    takes = Shape("no input", {})
    outputs: ClassVar = {
        "mean": Output(CELL, "Mean, or share"),
        "sd": Output(CELL, "Standard deviation"),
        "count": Output(CELL, "Subjects with a value", "int"),
        "p": Output(("variable",), "Uncorrected p-value", p_value=True),
        "test": Output(("variable",), "The test", "text"),
        "left_out": LEFT_OUT,
    }

    group: str = Field(description="The column of group labels.")
    variables: Annotated[Columns | None, Off] = Field(
        None, description="Columns to describe. Default: all that vary, but text with over 12 values."
    )

    def columns(self) -> list[str]:
        return [*super().columns(), self.group, *(self.variables or ())]

    def is_random(self) -> bool:
        return True

    def remark(self, outline: Outline) -> str | None:
        problems = [why_not_categories(outline.table, name) for name in self._candidates(outline.table)]
        return " ".join(f"{problem}, so it is not described." for problem in problems if problem) or None

    def finding(self, result: Result) -> str:
        """Bonferroni's correction, since one of many columns will differ by chance."""
        columns = [label.partition(" = ")[0] for label in map(str, result.labels["variable"])]
        tested = {name: p for name, p in zip(columns, result["p"].tolist(), strict=True) if not np.isnan(p)}
        if not tested:
            return "no column could be tested"
        differing = [f"{name} (uncorrected {p_text(p)})" for name, p in tested.items() if p * len(tested) <= LEVEL]
        text = f"{len(differing)} of {len(tested)} columns differ by {self.group} after Bonferroni's correction"
        return f"{text}: {', '.join(differing)}" if differing else text

    def _candidates(self, table: ScanTable) -> list[str]:
        """The columns from which the default is chosen."""
        others = (*IDENTITY, *FAMILY_COLUMNS, self.group)
        return [] if self.variables else [name for name in table.columns if name not in others]

    def plan(self, outline: Outline) -> Self:
        table = outline.table
        grouped_units(table, self.group, "group", 2)
        if self.variables:
            for name in self.variables:
                table.require(name, "variables")
                require_numbers_or_categories(table, name, "variables")
            return self
        levels = {
            name: table.levels(name)[0] for name in self._candidates(table) if not why_not_categories(table, name)
        }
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
        return CohortStep.__call__(_OfCoordinates(**self.parameters()), blank, **options)

    def compute(self, cohort: Cohort, context: Context) -> Result:
        units, left_out = grouped_units(cohort.table, self.group, "group", 2)
        rows, (groups, members) = np.flatnonzero(units.of_row >= 0), units.table.groups(self.group)
        table, independent = cohort.table.take(rows.tolist()), len(set(units.table.subjects())) == len(units)
        codes_of_units = units.levels(self.group)[1]
        ones = np.ones((len(units), 1))
        tested = indicators(codes_of_units)[:, : 1 if len(members) == 2 else None]
        design = Design(tested, ones, 0 * codes_of_units, self.families_of_units(cohort.table, units), True)
        test = Test(design, ("permute", "flip"), RESAMPLES, int(context.rng(self.kind).integers(2**62)))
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
            outcome = _checked(*_test(samples, text), test, means, text) if independent else ("", np.nan)
            tests += [outcome] * len(labels)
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


def _checked(name: str, p: float, test: Test, values: np.ndarray, categorical: bool) -> tuple[str, float]:
    """Raise a classical test's p to that from resampling, where relatives or skew call for it."""
    relatives = test.design.families.max() + 1 < len(values)
    if np.isnan(p) or (categorical and not relatives):
        return name, p
    found = permutation_test(replace(test, allows_skew=not categorical), lambda: [values], Context())
    if np.isnan(found.p_fwe).all() or not (relatives or found.skewed.any()):
        return name, p
    return f"{name}, resampled", max(p, float(np.nanmin(found.p_fwe)))
