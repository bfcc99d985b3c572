"""The pairs that separate groups best, and how stable that choice is (Zimmerman et al. 2019, Fig. 5)."""

import functools
from typing import ClassVar

import numpy as np
from pydantic import Field

from cyclicdask.core.feature_step import LEFT_OUT, LIKE_INPUT, FeatureStep, grouped_units
from cyclicdask.core.features import FeatureMap, Units
from cyclicdask.core.output import Output
from cyclicdask.core.result import Result
from cyclicdask.core.stack import Cohort
from cyclicdask.core.step import Context
from cyclicdask.core.table import ScanTable
from cyclicdask.kernels.selection import draw_subjects, lowest, wilks_lambdas

FEATURES_A_TASK = 1024


def _best(
    labels: np.ndarray, samples: np.ndarray, count: int, x: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first sample's lambdas; and the columns and lambdas of each other sample's lowest."""
    lambdas = wilks_lambdas(x, labels, samples)
    columns = lowest(lambdas[1:], count)
    return lambdas[0].copy(), columns, np.take_along_axis(lambdas[1:], columns, axis=1)


class Wilks(FeatureStep):
    """Wilks' lambda of each pair: its within-group sum of squares over its total. Lower separates better.

    This describes the whole sample. To classify on such pairs, let `classify` choose them in each training set.
    """

    kind = "wilks"
    outputs: ClassVar = {
        "lambda": Output((LIKE_INPUT,), "Wilks' lambda"),
        "selected_share": Output((LIKE_INPUT,), "Share of half-samples in which it is among the best"),
        "best": Output((LIKE_INPUT,), "Whether it is among the best in the whole sample", "bool"),
        "left_out": LEFT_OUT,
    }

    group: str = Field(description="The column of group labels.")
    top: int = Field(20, ge=1, description="How many are the best.")
    subsamples: int = Field(1000, ge=1, le=100_000, description="Random halves of each group's subjects.")

    def is_random(self) -> bool:
        return True

    def columns(self) -> list[str]:
        return ["subject", self.group]

    def check(self, table: ScanTable) -> tuple[Units, np.ndarray]:
        return grouped_units(table, self.group, "group", 3)

    def compute(self, cohort: Cohort, context: Context) -> Result:
        (units, left_out), features = self.check(cohort.table), FeatureMap.of_stack(cohort.data)
        labels = units.levels(self.group)[1]
        halves = draw_subjects(units.table.subjects(), labels, 0.5, self.subsamples, context.rng(self.kind))
        task, parts = functools.partial(_best, labels, np.vstack([np.ones(len(units), bool), halves]), self.top), []
        for block in units.blocks(cohort.data, features):
            parts += list(context.map(task, np.array_split(block, 1 + block.shape[1] // FEATURES_A_TASK, axis=1)))
        whole, firsts = np.concatenate([part[0] for part in parts]), np.cumsum([0, *(len(part[0]) for part in parts)])
        columns = np.hstack([part[1] + first for part, first in zip(parts, firsts, strict=False)])
        lambdas = np.hstack([part[2] for part in parts])
        columns, lambdas = (np.take_along_axis(x, lowest(lambdas, self.top), axis=1) for x in (columns, lambdas))
        share = np.bincount(columns[~np.isnan(lambdas)], minlength=len(whole)) / self.subsamples
        best = np.isin(np.arange(len(whole)), lowest(whole, self.top)) & ~np.isnan(whole)
        values = {
            "lambda": features.fold(whole),
            "selected_share": features.fold(np.where(np.isnan(whole), np.nan, share)),
            "best": features.fold(best) == 1,
            "left_out": left_out,
        }
        return self.result(cohort, values)
