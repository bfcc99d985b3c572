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
from cyclicdask.steps.cleaning.features import FeatureMap, FeatureValues, Units, seconds_to_read_features
from cyclicdask.steps.groups.classification.confound_removal import without_confounds
from cyclicdask.steps.groups.classification.selection import draw_subjects, lowest, wilks_lambdas
from cyclicdask.steps.groups.design.adjustment import ADJUSTED_FOR, AdjustingStep, Nuisance
from cyclicdask.steps.groups.design.feature_step import LEFT_OUT, LIKE_INPUT, FeatureStep

FEATURES_A_TASK = 1024


class Wilks(AdjustingStep, FeatureStep):
    """Rank the pairs by how well each separates the groups, with Wilks' lambda.

    Lambda is a pair's sum of squares within the groups, divided by its total sum of squares. Lower values separate
    better. Covariates and the other adjustments are regressed out first. The ranking is repeated on random halves of
    the subjects, to show how stable it is.

    This describes the sample and is not a test, since random labels have best pairs too. To classify on such pairs, let
    `classify` choose them in each training set.
    """

    kind = "wilks"
    version = 2
    outputs: ClassVar = {
        "lambda": Output((LIKE_INPUT,), "Wilks' lambda"),
        "selected_share": Output((LIKE_INPUT,), "Share of half-samples in which the feature is among the best"),
        "best": Output((LIKE_INPUT,), "Whether the feature is among the best in the whole sample", "bool"),
        "adjusted_for": ADJUSTED_FOR,
        "left_out": LEFT_OUT,
    }

    group: str = Field(description="The column of group labels.")
    top: int = Field(20, ge=1, description="The number of pairs that count as the best.")
    subsamples: int = Field(
        1000,
        ge=1,
        le=100_000,
        description="The number of random halves of each group's subjects, for `selected_share`.",
    )

    def is_random(self) -> bool:
        return True

    def label_column(self) -> str:
        return self.group

    def check(self, table: ScanTable) -> tuple[Units, np.ndarray, Nuisance]:
        return self.labelled_units(table, "group", 3)

    def seconds(self, scans: int, values: int) -> float:
        return seconds_to_read_features(scans, values, FEATURES_A_TASK) + self.subsamples * values * (
            1e-8 + 5e-11 * scans
        )

    def memory(self, scans: int, values: int) -> int:
        return (
            min(4 * scans * values, 2**29)
            + 24 * (scans + self.subsamples) * FEATURES_A_TASK
            + 16 * scans * self.subsamples
        )

    def compute(self, cohort: Cohort, context: Context) -> Result:
        cohort = self.comparable(cohort, context)
        units, left_out, nuisance = self.check(cohort.table)
        features = FeatureMap.of_stack(cohort.data)
        labels = units.levels(self.group)[1]
        confounds = nuisance.confounds()
        halves = draw_subjects(nuisance.families, labels, 0.5, self.subsamples, context.rng(self.kind))
        samples = np.vstack([np.ones(len(units), bool), halves])
        task = functools.partial(_best_features, labels, confounds, samples, self.top)
        parts = context.map(task, units.values(cohort.data, features).pieces(FEATURES_A_TASK))
        wholes, candidates, their_lambdas = zip(*parts, strict=True)
        whole = np.concatenate(wholes)
        offsets = np.cumsum([0, *map(len, wholes)])
        columns = np.hstack([own + offset for own, offset in zip(candidates, offsets, strict=False)])
        lambdas = np.hstack(their_lambdas)
        winners = np.arange(self.subsamples)[:, None], lowest(lambdas, self.top)
        share = np.bincount(columns[winners][~np.isnan(lambdas[winners])], minlength=len(whole)) / self.subsamples
        best = np.isin(np.arange(len(whole)), lowest(whole, self.top)) & ~np.isnan(whole)
        values = {
            "lambda": features.fold(whole),
            "selected_share": features.fold(np.where(np.isnan(whole), np.nan, share)),
            "best": features.fold(best) == 1,
            "adjusted_for": ", ".join(nuisance.names()),
            "left_out": left_out,
        }
        return self.result(cohort, values)


def _best_features(
    labels: np.ndarray, confounds: np.ndarray | None, samples: np.ndarray, count: int, piece: FeatureValues
) -> tuple[np.ndarray, ...]:
    """Return all the lambdas of the first sample, then the columns and the lambdas of each other sample's best."""
    x = piece.read()
    if confounds is not None:
        x = without_confounds(x, confounds, np.arange(len(x)))
    lambdas = wilks_lambdas(x, labels, samples)
    columns = lowest(lambdas[1:], count)
    return lambdas[0].copy(), columns, np.take_along_axis(lambdas[1:], columns, axis=1)
