"""Principal components of each group's matrices (Zimmerman et al. 2019, Figs. 2-3)."""

import functools
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy import linalg

from cyclicdask.errors import JobError
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort
from cyclicdask.model.step import Context
from cyclicdask.model.table import ScanTable
from cyclicdask.model.validation import Off
from cyclicdask.numerics.grouped import mean_of_known
from cyclicdask.steps.cleaning.durations import per_second
from cyclicdask.steps.cleaning.features import FeatureMap, FeatureValues, Units, seconds_to_read_features
from cyclicdask.steps.groups.design.feature_step import LEFT_OUT, LIKE_INPUT, FeatureStep, reasons_to_leave_out


class Loadings(FeatureStep):
    """Find the principal components of each group's subjects, in the shape of the input.

    A component is a direction in which the subjects differ most. It has unit length over the distinct pairs, and its
    largest entry is positive. A missing value counts as the group's mean.
    """

    kind = "loadings"
    version = 2
    outputs: ClassVar = {
        "loading": Output(("{group}", "component", LIKE_INPUT), "The principal component"),
        "explained": Output(("{group}", "component"), "The component's share of the variance"),
        "left_out": LEFT_OUT,
    }

    group: Annotated[str | None, Off] = Field(None, description="The column of group labels. Default: one group.")
    components: int = Field(3, ge=1, le=1000, description="The number of components to keep.")

    def columns(self) -> list[str]:
        return ["subject", *filter(None, [self.group])]

    def check(self, table: ScanTable) -> Units:
        if self.group:
            table.require(self.group, "group")
        units = Units.by(table, self.columns()[1:])
        if min(map(np.count_nonzero, units.table.groups(self.group)[1])) < 2:
            raise JobError("group", "a group has 1 subject, and components need two. Leave it out with [select].")
        return units

    def seconds(self, scans: int, values: int) -> float:
        return 2 * seconds_to_read_features(scans, values) + scans**2 * (1e-11 * values + 5e-11 * scans)

    def memory(self, scans: int, values: int) -> int:
        return min(10 * scans * values, 2**29) + 24 * scans**2

    def compute(self, cohort: Cohort, context: Context) -> Result:
        units = self.check(cohort.table)
        features = FeatureMap.of_stack(cohort.data)
        groups, members = units.table.groups(self.group)
        pieces = units.values(per_second(cohort.data, context), features).pieces()
        # The features may not fit in memory, so the components come from the products between subjects.
        grams = context.sum(functools.partial(_grams, members), pieces)
        explained, weights = zip(*(_components(gram, self.components) for gram in grams), strict=True)
        parts = list(context.map(functools.partial(_loadings, members, weights), pieces))
        loading: np.ndarray = np.concatenate(parts, axis=-1)
        largest = np.fmax(np.abs(loading), 0).argmax(axis=-1, keepdims=True)
        loading *= np.sign(np.take_along_axis(loading, largest, axis=-1))
        found = {"loading": features.fold(loading, signed=True), "explained": np.array(explained)}
        if not self.group:
            found = {name: array[0] for name, array in found.items()}
        found["left_out"] = np.array(reasons_to_leave_out(cohort.table, self.columns()))
        return self.result(cohort, found, **groups)


def _grams(members: list[np.ndarray], piece: FeatureValues) -> tuple[np.ndarray, ...]:
    """Compute what some features add to the products between each group's subjects."""
    values = piece.read()
    centred = (_centred(values[rows])[0] for rows in members)
    return tuple(x @ x.T for x in centred)


def _loadings(members: list[np.ndarray], weights: tuple[np.ndarray, ...], piece: FeatureValues) -> list[np.ndarray]:
    """Compute each group's (component, feature) loadings on some features."""
    values = piece.read()
    centred = (_centred(values[rows]) for rows in members)
    return [np.where(known, own @ x, np.nan) for own, (x, known) in zip(weights, centred, strict=True)]


def _centred(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre each column in place, and set NaN to zero. Also return which columns have any value."""
    means = mean_of_known(x)
    x -= means
    x[np.isnan(x)] = 0
    return x, ~np.isnan(means)


def _components(gram: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each component's share of the variance, and the weights of the subjects that give it unit length.

    Components beyond the rank of `gram` are NaN.
    """
    values, vectors = linalg.eigh(gram, subset_by_index=(max(len(gram) - count, 0), len(gram) - 1))
    real = np.flatnonzero(values > 1e-10 * values[-1])[::-1]
    explained = np.full(count, np.nan)
    explained[: len(real)] = values[real] / gram.trace()
    weights = np.full((count, len(gram)), np.nan)
    weights[: len(real)] = (vectors[:, real] / np.sqrt(values[real])).T
    return explained, weights
