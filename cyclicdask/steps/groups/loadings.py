"""Principal components of each group's matrices (Zimmerman et al. 2019, Figs. 2-3)."""

from collections.abc import Iterator
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort
from cyclicdask.model.step import Context
from cyclicdask.model.table import ScanTable
from cyclicdask.model.validation import Off
from cyclicdask.numerics.gathering import centred_known
from cyclicdask.steps.cleaning.durations import per_second
from cyclicdask.steps.cleaning.features import FeatureMap, Units
from cyclicdask.steps.groups.design.feature_step import LEFT_OUT, LIKE_INPUT, FeatureStep, reasons_to_leave_out

MOST_FOR_ALL_PAIRS = 200


def _leading(gram: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Falling eigenvalues, and their vectors. For few subjects, importing SciPy would take longer than finding all."""
    if len(gram) <= max(MOST_FOR_ALL_PAIRS, count):
        values, vectors = np.linalg.eigh(gram)
    else:
        from scipy.linalg import eigh

        values, vectors = eigh(gram, subset_by_index=(len(gram) - count, len(gram) - 1))
    return values[::-1][:count], vectors[:, ::-1][:, :count]


class Loadings(FeatureStep):
    """The directions in which a group's subjects differ most, folded back into the input's shape.

    Each has unit length over the distinct pairs, and its largest entry is positive. A missing value counts as the
    group's mean.
    """

    kind = "loadings"
    version = 2
    outputs: ClassVar = {
        "loading": Output(("{group}", "component", LIKE_INPUT), "The component"),
        "explained": Output(("{group}", "component"), "Its share of the variance"),
        "left_out": LEFT_OUT,
    }

    group: Annotated[str | None, Off] = Field(None, description="The column of group labels. Default: one group.")
    components: int = Field(3, ge=1, le=1000, description="How many to keep.")

    def columns(self) -> list[str]:
        return ["subject", *filter(None, [self.group])]

    def check(self, table: ScanTable) -> Units:
        if self.group:
            table.require(self.group, "group")
        units = Units.by(table, self.columns()[1:])
        if min(map(np.count_nonzero, units.table.groups(self.group)[1])) < 2:
            raise JobError("group", "a group has 1 subject, and components need two. Leave it out with [select].")
        return units

    def compute(self, cohort: Cohort, context: Context) -> Result:
        units, features = self.check(cohort.table), FeatureMap.of_stack(cohort.data)
        groups, members = units.table.groups(self.group)
        stack = per_second(cohort.data)

        def centred() -> Iterator[list[tuple[np.ndarray, np.ndarray]]]:
            for block in units.blocks(stack, features):
                yield [centred_known(block[rows]) for rows in members]

        grams, runs = [np.zeros((np.count_nonzero(rows),) * 2) for rows in members], 0
        for blocks in centred():
            runs += 1
            for gram, (x, _) in zip(grams, blocks, strict=True):
                gram += np.matmul(x, x.T)
        explained = np.full((len(grams), self.components), np.nan)
        mixes = [np.full((self.components, len(gram)), np.nan) for gram in grams]
        for own, mix, gram in zip(explained, mixes, grams, strict=True):
            values, vectors = _leading(gram, self.components)
            count = np.count_nonzero(values > 1e-10 * values[0])
            own[:count], mix[:count] = values[:count] / gram.trace(), (vectors[:, :count] / np.sqrt(values[:count])).T
        parts = [
            [np.where(known, mix @ x, np.nan) for mix, (x, known) in zip(mixes, own, strict=True)]
            for own in ([blocks] if runs == 1 else centred())
        ]
        loading: np.ndarray = np.concatenate(parts, axis=-1)
        largest = np.fmax(np.abs(loading), 0).argmax(axis=-1, keepdims=True)
        loading *= np.sign(np.take_along_axis(loading, largest, axis=-1))
        found = {"loading": features.fold(loading, signed=True), "explained": explained}
        left_out = np.array(reasons_to_leave_out(cohort.table, self.columns()))
        return self.result(
            cohort, {name: x if self.group else x[0] for name, x in found.items()} | {"left_out": left_out}, **groups
        )
