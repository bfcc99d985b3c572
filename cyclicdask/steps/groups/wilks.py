"""The pairs that separate groups best, and how stable that choice is (Zimmerman et al. 2019, Fig. 5)."""

import functools
from typing import ClassVar

import numpy as np
from pydantic import Field

from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort
from cyclicdask.model.step import Context
from cyclicdask.model.table import ScanTable
from cyclicdask.steps.cleaning.features import FeatureMap, Units
from cyclicdask.steps.groups.classification.confound_removal import without_confounds
from cyclicdask.steps.groups.classification.selection import draw_subjects, lowest, wilks_lambdas
from cyclicdask.steps.groups.design.adjustment import ADJUSTED_FOR, AdjustingStep, Nuisance
from cyclicdask.steps.groups.design.feature_step import LEFT_OUT, LIKE_INPUT, FeatureStep

FEATURES_A_TASK = 1024


def _best(
    labels: np.ndarray, samples: np.ndarray, count: int, x: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first sample's lambdas; and the columns and lambdas of each other sample's lowest."""
    lambdas = wilks_lambdas(x, labels, samples)
    columns = lowest(lambdas[1:], count)
    return lambdas[0].copy(), columns, np.take_along_axis(lambdas[1:], columns, axis=1)


class Wilks(AdjustingStep, FeatureStep):
    """Wilks' lambda of each pair: its within-group sum of squares over its total. Lower separates better.

    What is adjusted for is regressed out first. This describes the whole sample, and is no test: random labels have
    best pairs too. To classify on such pairs, let `classify` choose them in each training set.
    """

    kind = "wilks"
    version = 2
    outputs: ClassVar = {
        "lambda": Output((LIKE_INPUT,), "Wilks' lambda"),
        "selected_share": Output((LIKE_INPUT,), "Share of half-samples in which it is among the best"),
        "best": Output((LIKE_INPUT,), "Whether it is among the best in the whole sample", "bool"),
        "adjusted_for": ADJUSTED_FOR,
        "left_out": LEFT_OUT,
    }

    group: str = Field(description="The column of group labels.")
    top: int = Field(20, ge=1, description="How many are the best.")
    subsamples: int = Field(1000, ge=1, le=100_000, description="Random halves of each group's subjects.")

    def is_random(self) -> bool:
        return True

    def label_column(self) -> str:
        return self.group

    def check(self, table: ScanTable) -> tuple[Units, np.ndarray, Nuisance]:
        return self.labelled_units(table, "group", 3)

    def compute(self, cohort: Cohort, context: Context) -> Result:
        cohort = self.comparable(cohort)
        units, left_out, nuisance = self.check(cohort.table)
        features = FeatureMap.of_stack(cohort.data)
        labels = units.levels(self.group)[1]
        confounds = nuisance.confounds()
        halves = draw_subjects(nuisance.families, labels, 0.5, self.subsamples, context.rng(self.kind))
        task, parts = functools.partial(_best, labels, np.vstack([np.ones(len(units), bool), halves]), self.top), []
        for block in units.blocks(cohort.data, features):
            if confounds is not None:
                block = without_confounds(block, confounds, np.arange(len(units)))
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
            "adjusted_for": ", ".join(nuisance.names()),
            "left_out": left_out,
        }
        return self.result(cohort, values)
