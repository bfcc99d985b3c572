"""Principal components of each group's matrices (Zimmerman et al. 2019, Figs. 2-3)."""

from collections.abc import Iterator
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from cyclicdask.core.feature_step import LEFT_OUT, LIKE_INPUT, FeatureStep, reasons_to_leave_out
from cyclicdask.core.features import FeatureMap, Units
from cyclicdask.core.output import Output
from cyclicdask.core.result import Result
from cyclicdask.core.stack import Cohort
from cyclicdask.core.step import Context
from cyclicdask.core.table import ScanTable
from cyclicdask.core.validation import Off
from cyclicdask.errors import JobError
from cyclicdask.kernels.grouped import mean_of_known


class Loadings(FeatureStep):
    """The directions in which a group's subjects differ most, folded back into the input's shape.

    Each has unit length over the distinct pairs, and its largest entry is positive. A missing value counts as the
    group's mean.
    """

    kind = "loadings"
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
            raise JobError(
                [(("group",), "a group has 1 subject, and components need two. Leave it out with [select].")]
            )
        return units

    def compute(self, cohort: Cohort, context: Context) -> Result:
        units, features = self.check(cohort.table), FeatureMap.of_stack(cohort.data)
        groups, members = units.table.groups(self.group)

        def centred() -> Iterator[list[np.ndarray]]:
            for block in units.blocks(cohort.data, features):
                yield [block[rows] - mean_of_known(block[rows]) for rows in members]

        grams = [np.zeros((np.count_nonzero(rows),) * 2) for rows in members]
        for blocks in centred():
            for gram, x in zip(grams, map(np.nan_to_num, blocks), strict=True):
                gram += x @ x.T
        explained, mixes = np.full((len(grams), self.components), np.nan), []
        for own, gram in zip(explained, grams, strict=True):
            values, vectors = np.linalg.eigh(gram)
            keep = np.flatnonzero(values > 1e-10 * values[-1])[::-1][: self.components]
            own[: len(keep)] = values[keep] / values.sum()
            mixes.append(
                np.pad(
                    (vectors[:, keep] / np.sqrt(values[keep])).T,
                    ((0, self.components - len(keep)), (0, 0)),
                    constant_values=np.nan,
                )
            )
        parts = [
            [
                np.where(np.isnan(x).all(axis=0), np.nan, mix @ np.nan_to_num(x))
                for mix, x in zip(mixes, blocks, strict=True)
            ]
            for blocks in centred()
        ]
        loading: np.ndarray = np.concatenate(parts, axis=-1)
        loading *= np.sign(
            np.take_along_axis(loading, np.abs(np.nan_to_num(loading)).argmax(axis=-1, keepdims=True), axis=-1)
        )
        found = {"loading": features.fold(loading, signed=True), "explained": explained}
        left_out = np.array(reasons_to_leave_out(cohort.table, self.columns()))
        return self.result(
            cohort, {name: x if self.group else x[0] for name, x in found.items()} | {"left_out": left_out}, **groups
        )
