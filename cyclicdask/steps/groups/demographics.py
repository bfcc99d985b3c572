"""The table of participants by group (Zimmerman et al. 2019, Table 5)."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field
from scipy import stats

from cyclicdask.model.findings import LEVEL, p_text
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import ANY_ARRAY, Output, Shape
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort
from cyclicdask.model.step import CohortStep, Context
from cyclicdask.model.table import IDENTITY, ScanTable
from cyclicdask.model.validation import Columns, Off
from cyclicdask.numerics.grouped import group_means
from cyclicdask.steps.cleaning.features import FeatureValues, Units
from cyclicdask.steps.groups.design.covariates import MOST_CATEGORIES, require_numbers_or_categories, why_not_categories
from cyclicdask.steps.groups.design.families import FAMILY_COLUMNS, FamilyStep
from cyclicdask.steps.groups.design.feature_step import LEFT_OUT, grouped_units
from cyclicdask.steps.groups.permutation.contrasts import Design, indicators
from cyclicdask.steps.groups.permutation.permutation_test import permutation_test
from cyclicdask.steps.groups.permutation.resampling import PermutationTest

if TYPE_CHECKING:
    import xarray as xr

RESAMPLES = 1999
SMALLEST_P = np.finfo(float).tiny
CELL = ("variable", "{group}")


class Demographics(FamilyStep):
    """Describe each participant column by group, and test whether the groups differ in it.

    Means and standard deviations are over subjects. A column of numbers gets Welch's test. A column of text gets a row
    for each of its values, whose mean is the share of subjects with that value. It gets Fisher's exact test if two
    groups have two values, and a chi-squared test otherwise. No test is made if any subject is in two groups.

    These tests are too liberal for skewed numbers and for relatives. In those cases `p` is raised to that of the
    permutation test in `group_difference`, if that is larger.
    """

    kind = "demographics"
    version = 2
    takes = Shape("no input", {})
    outputs: ClassVar = {
        "mean": Output(CELL, "Mean of a number, or share of subjects with a value of text"),
        "sd": Output(CELL, "Standard deviation"),
        "count": Output(CELL, "Subjects with a value", "int"),
        "p": Output(("variable",), "Uncorrected p-value", p_value=True),
        "test": Output(("variable",), "The name of the test", "text"),
        "left_out": LEFT_OUT,
    }

    group: str = Field(description="The column of group labels.")
    variables: Annotated[Columns | None, Off] = Field(
        None, description="The columns to describe. Default: all that vary, except text with over 12 values."
    )

    def columns(self) -> list[str]:
        return [*super().columns(), self.group, *(self.variables or ())]

    def is_random(self) -> bool:
        return True

    def remark(self, outline: Outline) -> str | None:
        problems = [why_not_categories(outline.table, name) for name in self._candidates(outline.table)]
        return " ".join(f"{problem}, so it is not described." for problem in problems if problem) or None

    def finding(self, result: Result) -> str:
        """Name the columns that differ after Bonferroni's correction, since one of many will differ by chance."""
        columns = [label.partition(" = ")[0] for label in map(str, result.labels["variable"])]
        tested = {name: p for name, p in zip(columns, result["p"].tolist(), strict=True) if not np.isnan(p)}
        if not tested:
            return "no column could be tested"
        differing = [f"{name} (uncorrected {p_text(p)})" for name, p in tested.items() if p * len(tested) <= LEVEL]
        text = f"{len(differing)} of {len(tested)} columns differ by {self.group} after Bonferroni's correction"
        return f"{text}: {', '.join(differing)}" if differing else text

    def _candidates(self, table: ScanTable) -> list[str]:
        """List the columns from which the default `variables` are chosen."""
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
        varying = []
        for name in self._candidates(table):
            levels, _ = table.levels(name)
            too_many = len(levels) > MOST_CATEGORIES and isinstance(levels[0], str)
            if len(levels) > 1 and not too_many and not why_not_categories(table, name):
                varying.append(name)
        return self.vary(variables=varying)

    def __call__(self, data: Any, **options: Any) -> "xr.Dataset":  # type: ignore[override]
        """Describe a DataFrame with a row for each scan, or any xarray object with coordinates along `scan`."""
        import xarray as xr

        columns = data.coords.items() if hasattr(data, "coords") else data.items()
        coordinates = {
            name: ("scan", np.asarray(cells))
            for name, cells in columns
            if getattr(cells, "dims", ("scan",)) == ("scan",)
        }
        _, first_column = next(iter(coordinates.values()))
        blank = xr.DataArray(np.zeros(len(first_column)), coordinates, "scan")
        return CohortStep.__call__(_OfCoordinates(**self.parameters()), blank, **options)

    def compute(self, cohort: Cohort, context: Context) -> Result:
        units, left_out = grouped_units(cohort.table, self.group, "group", 2)
        rows = np.flatnonzero(units.of_row >= 0)
        table = cohort.table.take(rows.tolist())
        groups, members = units.table.groups(self.group)
        independent = len(set(units.table.subjects())) == len(units)
        resampling = self._permutation_test(cohort.table, units, context)
        names, cells, tests, p_values = [], [], [], []
        for name in self.variables or ():
            levels, codes = table.levels(name)
            categorical = bool(levels) and isinstance(levels[0], str)
            if categorical:
                labels = [f"{name} = {level}" for level in levels]
                values = np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(levels)))
            else:
                labels = [name]
                values = np.array(table.columns[name], float)[:, None]
            means = group_means(values, units.of_row[rows])
            samples = [means[member & ~np.isnan(means[:, 0])] for member in members]
            test, p = _classical_test(samples, categorical) if independent else ("", np.nan)
            test, p = _raised_by_resampling(test, p, resampling, means, categorical)
            for i, label in enumerate(labels):
                names.append(label)
                cells.append([_describe(sample[:, i]) for sample in samples])
                tests.append(test)
                p_values.append(p)
        mean, sd, count = np.reshape(cells, (len(names), len(members), 3)).transpose(2, 0, 1)
        found = {"mean": mean, "sd": sd, "count": count.astype(int), "left_out": left_out}
        found |= {"test": np.array(tests, str), "p": np.array(p_values, float)}
        return Result(found, {"variable": tuple(names), **groups})

    def _permutation_test(self, table: ScanTable, units: Units, context: Context) -> PermutationTest:
        levels, codes = units.levels(self.group)
        tested = indicators(codes)[:, :1] if len(levels) == 2 else indicators(codes)
        families = self.families_of_units(table, units)
        design = Design(tested, np.ones((len(units), 1)), np.zeros_like(codes), families, robust=True)
        return PermutationTest(design, ("permute", "flip"), RESAMPLES, int(context.rng(self.kind).integers(2**62)))


class _OfCoordinates(Demographics):
    """The same step for a direct call, which passes it a blank array that carries the columns."""

    takes = ANY_ARRAY


def _describe(sample: np.ndarray) -> tuple[float, float, int]:
    mean = sample.mean() if len(sample) else np.nan
    deviation = sample.std(ddof=1) if len(sample) > 1 else np.nan
    return mean, deviation, len(sample)


def _welch(samples: list[np.ndarray]) -> float:
    """Test for equal means. Of two samples, either may be constant; of more, none may."""
    if len(samples) == 2:
        first, second = map(_describe, samples)
        return stats.ttest_ind_from_stats(*first, *second, equal_var=False).pvalue
    return stats.f_oneway(*samples, equal_var=False).pvalue if all(map(np.ptp, samples)) else np.nan


def _classical_test(samples: list[np.ndarray], categorical: bool) -> tuple[str, float]:
    """Compare each group's (subject, value) array. Return the name of the test and its p-value."""
    if min(map(len, samples)) < 2:
        return "", np.nan
    if not categorical:
        return "Welch", np.maximum(_welch([sample[:, 0] for sample in samples]), SMALLEST_P)
    counts = np.array([np.bincount(sample.argmax(axis=1), minlength=sample.shape[1]) for sample in samples])
    counts = counts[:, counts.any(axis=0)]
    if counts.shape == (2, 2):
        return "Fisher", max(stats.fisher_exact(counts).pvalue, SMALLEST_P)
    return "chi-squared", max(stats.chi2_contingency(counts).pvalue, SMALLEST_P)


def _raised_by_resampling(
    name: str, p: float, test: PermutationTest, values: np.ndarray, categorical: bool
) -> tuple[str, float]:
    """Raise a classical test's p-value to that from resampling, where relatives or skew call for it."""
    relatives = test.design.families.max() + 1 < len(values)
    if np.isnan(p) or (categorical and not relatives):
        return name, p
    found = permutation_test(replace(test, allows_skew=not categorical), FeatureValues.of(values), Context())
    if np.isnan(found.p_fwe).all() or not (relatives or found.skewed.any()):
        return name, p
    return f"{name}, resampled", max(p, float(np.nanmin(found.p_fwe)))
