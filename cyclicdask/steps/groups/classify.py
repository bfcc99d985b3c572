"""Predicting a label from any per-scan result (Zimmerman et al. 2019; Shahsavarani et al. 2020, section 3.5)."""

import functools
import importlib.util
import math
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError, UsageError
from cyclicdask.model.findings import against_chance
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import PAIR, Output
from cyclicdask.model.result import Result
from cyclicdask.model.selection import Value
from cyclicdask.model.stack import Cohort
from cyclicdask.model.step import Context, Use
from cyclicdask.model.table import MOTION, ScanTable
from cyclicdask.model.validation import Off
from cyclicdask.steps.cleaning.durations import kept_time_of_units
from cyclicdask.steps.cleaning.features import FeatureMap, Units
from cyclicdask.steps.groups.classification.confound_removal import propensity_strata
from cyclicdask.steps.groups.classification.cross_validation import (
    ClassificationData,
    Split,
    evaluate,
    overall_metrics,
    scores_of,
)
from cyclicdask.steps.groups.classification.folds import STABILITY_SAMPLES, ModelName, Recipe, Reduction
from cyclicdask.steps.groups.classification.scores import METRICS, metrics_of
from cyclicdask.steps.groups.classification.selection import draw_subjects
from cyclicdask.steps.groups.classification.training_tangents import starting_point
from cyclicdask.steps.groups.design.acquisition import NEGLIGIBLE_SPREAD
from cyclicdask.steps.groups.design.adjustment import ADJUSTED_FOR, AdjustingStep, Nuisance
from cyclicdask.steps.groups.design.covariates import CLEARLY_OVER_CHANCE, association, varies_within
from cyclicdask.steps.groups.design.feature_step import LEFT_OUT, LIKE_INPUT, FeatureStep, level_index
from cyclicdask.steps.groups.networks import sums_by_network
from cyclicdask.steps.groups.permutation.contrasts import indicators
from cyclicdask.steps.groups.permutation.shuffles import shuffles

MOST_VALUES = 250_000_000
SECONDS_A_TASK = 0.05
MOST_TASKS = 1000
ASSUMED_SITES = 10
"""The number of values that `leave_out` is assumed to have, for the estimate of time."""
SPLITS_A_PERMUTATION = 10
_METRIC_DESCRIPTIONS = (
    "Mean of the classes' recalls",
    "Share of correct predictions",
    "Recall of the positive class; with more classes, their mean",
    "Recall of the other class; with more classes, the mean over each against the rest",
    "Area under the ROC curve; with more classes, the mean over each against the rest",
)


class Classify(AdjustingStep, FeatureStep):
    """Measure how well a label can be predicted for subjects that the model has never seen.

    Scans are averaged within each subject and label, and no subject or family is on both sides of a split. Everything
    that is fitted sees the training set alone: the regression on covariates, imputation, scaling, the reduction,
    augmentation and the mean of a tangent space. If the kept time or motion goes with the label, each subject's
    features are also scaled to the same norm, so that their noise does not give the label away.

    The main scores are means over the splits. Splits overlap, so the spread of their scores is not a confidence
    interval. With `leave_out`, the main scores are those of all the predictions together.
    """

    kind = "classify"
    version = 2
    headline = "balanced_accuracy"
    outputs: ClassVar = {
        **{name: Output((), meaning) for name, meaning in zip(METRICS, _METRIC_DESCRIPTIONS, strict=True)},
        "chance": Output((), "The balanced accuracy of guessing"),
        "confusion": Output(("true", "predicted"), "Mean number of test subjects"),
        "p": Output(
            (), "Share of permuted labels with as high a balanced accuracy; NaN without `permutations`", p_value=True
        ),
        "positive": Output((), "The positive class, where there are two", "text"),
        **{f"split_{name}": Output(("split",), f"`{name}` of each split") for name in METRICS},
        "split_confusion": Output(("split", "true", "predicted"), "`confusion` of each split", "int"),
        "tested": Output(("scan", "split"), "Whether the scan's subject was in the test set", "bool"),
        "weight": Output(
            (LIKE_INPUT,), "Mean weight toward the positive class, per standard deviation; with more classes, its size"
        ),
        "selected_share": Output((LIKE_INPUT,), "Share of splits that use the feature"),
        "network_weight": Output(
            ("network_a", "network_b"), "Absolute weights summed by the channel table's `network`"
        ),
        "adjusted_for": ADJUSTED_FOR,
        "left_out": LEFT_OUT,
    }

    target: str = Field(description="The column to predict.")
    model: ModelName = Field("linear_svm", description="The classifier. `cnn` needs the extra `deep`.")
    reduce: Annotated[Reduction | None, Off] = Field(
        default_factory=lambda settings: None if settings.get("model") in ("sparse_svm", "cnn") else "pca",
        description="How features are reduced first. Default: `pca`, but none for `sparse_svm` and `cnn`.",
    )
    components: Annotated[Annotated[int, Field(ge=1)] | None, Off] = Field(
        None,
        description="The number of features left after `reduce`. Default: 10 for `stable_wilks`, and for `pca` with "
        "`lda` or `qda`; otherwise 20.",
    )
    repeats: int = Field(
        100, ge=1, le=10_000, description="The number of random splits, which are stratified by the label."
    )
    test_size: float = Field(0.3, gt=0, lt=1, description="The share of subjects to test on.")
    leave_out: Annotated[str | None, Off] = Field(
        None,
        description="A column, such as site. Each of its values is the test set in turn, in place of random splits.",
    )
    balance: bool = Field(False, description="Weight the classes equally in training.")
    augment: Annotated[Literal["vae"] | None, Off] = Field(
        None, description="`vae` doubles each class with samples from its own autoencoder. Needs the extra `deep`."
    )
    permutations: int = Field(
        0, ge=0, le=100_000, description="The number of permutations of the labels, for `p`. Each uses up to 10 splits."
    )
    positive: Annotated[Value | None, Off] = Field(
        None, description="The positive class. Default: the last in sorted order."
    )

    def is_random(self) -> bool:
        return True

    def label_column(self) -> str:
        return self.target

    def columns(self) -> list[str]:
        return [*super().columns(), *filter(None, [self.leave_out])]

    def channel_columns(self) -> list[str]:
        return ["network"]

    def check(self, table: ScanTable) -> tuple[Units, np.ndarray, Nuisance]:
        if self.leave_out:
            table.require(self.leave_out, "leave_out")
        units, left_out, nuisance = self.labelled_units(table, "target", 3, [*filter(None, [self.leave_out])])
        names, labels = units.levels(self.target)
        self._positive(units)
        for split in self._splits(units, nuisance, labels, 1, Context()):
            sizes = np.bincount(labels[split.train], minlength=len(names))
            if sizes.min() < 2:
                cause = "leave_out" if self.leave_out else "test_size"
                text = (
                    f"leaves {sizes.min()} subjects with {self.target} = {names[sizes.argmin()]} to train on, and two "
                    "are needed. Split another way."
                )
                raise JobError(cause, text)
        return units, left_out, nuisance

    def uses(self) -> dict[str, Use]:
        """Read the covariances behind a tangent step, so that their mean can be fitted on each training set."""
        if not self._reads.fitted:
            return {}
        leak = (
            "these results were fitted on all the scans, which would leak the test sets into training. "
            "Classify a tangent step in a job, or use cd.Features in a scikit-learn pipeline."
        )
        tangent = str(self.input).partition(".")[0]
        return {"input": Use(f"{tangent}:covariance", if_absent=leak)}

    def plan(self, outline: Outline) -> Self:
        if self.model == "cnn" and self._reads.dims != PAIR:
            raise JobError("model", "the network needs a pair matrix as input. Choose another model.")
        if (self.model == "cnn" or self.augment) and importlib.util.find_spec("torch") is None:
            raise JobError(
                "augment" if self.augment else "model", "needs PyTorch. Install cyclicdask with the extra `deep`."
            )
        return super().plan(outline)

    def seconds(self, scans: int, values: int) -> float:
        splits = ASSUMED_SITES if self.leave_out else self.repeats
        splits += self.permutations * min(splits, SPLITS_A_PERMUTATION)
        return super().seconds(scans, values) + splits * self._seconds_a_split(
            scans, self._feature_count(values), values
        )

    def memory(self, scans: int, values: int) -> int:
        """Count the features and a split's copies of them, its Gram matrix, and any covariances with their vectors."""
        features = self._feature_count(values)
        rows = 5 * scans + 2 * STABILITY_SAMPLES * (self.reduce == "stable_wilks")
        return 8 * rows * features + 32 * min(scans, features) ** 2 + 20 * scans * values * self._reads.fitted

    def _feature_count(self, values: int) -> int:
        return values // 2 if self._reads.symmetric or self._reads.antisymmetric else values

    def _seconds_a_split(self, scans: int, features: int, values: int) -> float:
        """Estimate the processor time of one split, from timings of 40 to 1,000 subjects."""
        rank = min((1 - self.test_size) * scans, features)
        seconds = 2e-3 + 5e-9 * scans * features + 0.3 * bool(self.augment)
        if self._reads.fitted:
            seconds += scans * (3e-5 + 1.2e-9 * values**1.5)
        if self.reduce == "stable_wilks":
            seconds += 1.6e-8 * scans * features
        if self.model == "cnn":
            return seconds + 0.07 + 1e-6 * scans * features
        if self.reduce == "pca":
            seconds += 3e-11 * scans * features * rank + 3e-10 * rank**3
        elif self.reduce is None and self.model != "sparse_svm":
            seconds += 1e-10 * scans * features * rank + 1e-9 * rank**3
        return seconds

    def finding(self, result: Result) -> str:
        p = float(result["p"])
        verdict = "untested without `permutations`" if np.isnan(p) else against_chance(p)
        text = f"balanced accuracy {result['balanced_accuracy']:.3f} where chance is {result['chance']:.3f}, {verdict}"
        if positive := str(result["positive"]):
            text += f"; sensitivity {result['sensitivity']:.3f} for {self.target} = {positive}"
        if adjusted_for := str(result["adjusted_for"]):
            text += f"; adjusted for {adjusted_for}"
        return text

    def _positive(self, units: Units) -> int:
        """Return the index of the positive class."""
        names = units.levels(self.target)[0]
        return len(names) - 1 if self.positive is None else level_index(names, self.positive, self.target, "positive")

    def _splits(
        self, units: Units, nuisance: Nuisance, labels: np.ndarray, count: int, context: Context, permutation: int = 0
    ) -> list[Split]:
        """Draw `count` random splits, or make one for each value of `leave_out`. No family is on both sides."""
        families = nuisance.families
        if self.leave_out:
            tests = np.array(units.table.groups(self.leave_out)[1])
        else:
            rng = context.rng(self.kind, "splits", permutation)
            tests = draw_subjects(families, labels, self.test_size, count, rng)
        splits = []
        for i, test in enumerate(tests):
            train = ~np.isin(families, families[test])
            rng = context.rng(self.kind, permutation, i)
            splits.append(Split(labels, np.flatnonzero(train), np.flatnonzero(test), rng))
        return splits

    def _noise_goes_with_label(self, cohort: Cohort, units: Units, nuisance: Nuisance) -> bool:
        """Check whether the classes differ in kept time or in motion, both of which change how noisy features are."""
        causes = [nuisance.regressors[MOTION][:, :1]] if MOTION in nuisance.regressors else []
        if self.adjust_duration:
            causes.append(np.log(kept_time_of_units(cohort.data, units))[:, None])
        label = indicators(units.levels(self.target)[1])
        found = [association(cause, label, np.zeros(len(units), np.int64)) for cause in causes]
        return any(own.times_chance > CLEARLY_OVER_CHANCE and own.spread > NEGLIGIBLE_SPREAD for own in found)

    def _problem(self, cohort: Cohort, units: Units, nuisance: Nuisance, features: FeatureMap) -> ClassificationData:
        """Read the features, and gather all that a task needs to evaluate a split."""
        if len(units) * len(features) > MOST_VALUES:
            raise UsageError(
                f"{len(units):,} subjects × {len(features):,} features are over the limit of {MOST_VALUES:,} "
                "values. Choose fewer channels."
            )
        small = self.reduce == "stable_wilks" or (self.reduce == "pca" and self.model in ("lda", "qda"))
        recipe = Recipe(
            model=self.model,
            reduce=self.reduce,
            components=self.components or (10 if small else 20),
            balance=self.balance,
            augment=bool(self.augment),
            same_size=self._noise_goes_with_label(cohort, units, nuisance),
            fold=functools.partial(features.fold, signed=True),
        )
        if self._reads.fitted:
            rows = np.flatnonzero(units.of_row >= 0)
            values = cohort.data.take(rows.tolist()).read("values")[0]
            of_row = units.of_row[rows]
            start = starting_point(values)
        else:
            values = units.read(cohort.data, features.entries)
            of_row = None
            start = None
        confounds = nuisance.confounds()
        return ClassificationData(recipe, values, of_row, start, features.entries, nuisance.families, confounds)

    def compute(self, cohort: Cohort, context: Context) -> Result:
        cohort = self.comparable(cohort, context)
        units, left_out, nuisance = self.check(cohort.table)
        names, labels = units.levels(self.target)
        features = FeatureMap.of_stack(cohort.data)
        positive = self._positive(units)
        splits = self._splits(units, nuisance, labels, self.repeats, context)
        problem = self._problem(cohort, units, nuisance, features)
        seconds = self._seconds_a_split(len(problem.values), len(features), problem.values[0].size)
        size = max(math.ceil(SECONDS_A_TASK / seconds), math.ceil(len(splits) / MOST_TASKS))
        shares = [splits[first : first + size] for first in range(0, len(splits), size)]
        parts = list(context.map(functools.partial(evaluate, problem), shares))
        scores = [own for part in parts for own in part.scores]
        each = [metrics_of(own, labels[split.test], positive) for own, split in zip(scores, splits, strict=True)]
        metrics, confusions = map(np.array, zip(*each, strict=True))
        weights = np.sum([part.weights for part in parts], axis=0) / len(splits)
        binary = len(names) == 2
        weight = weights[:, positive] - weights[:, 1 - positive] if binary else np.linalg.norm(weights, axis=1)
        networks, network_weight = sums_by_network(cohort, features, np.abs(weight), self._reads.dims)
        values: dict[str, Any] = {
            **dict(zip(METRICS, overall_metrics(splits, scores, positive, bool(self.leave_out)), strict=True)),
            **{f"split_{name}": column for name, column in zip(METRICS, metrics.T, strict=True)},
            "chance": 1 / len(names),
            "positive": str(names[positive]) if binary else "",
            "confusion": confusions.mean(axis=0),
            "split_confusion": confusions,
            "p": self._permutation_p(units, nuisance, splits, scores, problem, context)
            if self.permutations
            else np.nan,
            "tested": np.transpose([np.isin(units.of_row, split.test) for split in splits]),
            "weight": features.fold(weight, signed=binary),
            "selected_share": features.fold(np.sum([part.used for part in parts], axis=0) / len(splits)),
            "network_weight": network_weight,
            "adjusted_for": ", ".join(nuisance.names()),
            "left_out": left_out,
        }
        sites = {"split": units.levels(self.leave_out)[0]} if self.leave_out else {}
        return self.result(cohort, values, true=names, predicted=names, network_a=networks, network_b=networks, **sites)

    def _strata(self, units: Units, nuisance: Nuisance, labels: np.ndarray) -> np.ndarray:
        """Number the sets of units within which labels are permuted.

        These are the subjects, if labels vary within them. Otherwise they are sets of subjects who are alike in all
        that is adjusted for.
        """
        if varies_within(units.table.subjects(), labels):
            return units.table.subjects()
        keys = [nuisance.blocks]
        if self.leave_out:
            keys.append(units.levels(self.leave_out)[1])
        if nuisance.regressors:
            keys.append(propensity_strata(labels, nuisance.matrix(), nuisance.families))
        return np.unique(keys, axis=1, return_inverse=True)[1].ravel()

    def _permutation_p(
        self,
        units: Units,
        nuisance: Nuisance,
        splits: list[Split],
        scores: list[np.ndarray],
        problem: ClassificationData,
        context: Context,
    ) -> float:
        """Find how often permuted labels give as high a balanced accuracy as the true ones."""

        def accuracy(splits: list[Split], scores: list[np.ndarray]) -> float:
            return overall_metrics(splits, scores, 0, bool(self.leave_out))[0]

        labels = splits[0].labels
        count = len(splits) if self.leave_out else min(self.repeats, SPLITS_A_PERMUTATION)
        strata = self._strata(units, nuisance, labels)
        draws = shuffles(strata, nuisance.families, self.permutations, context.rng(self.kind, "labels"))
        runs = [self._splits(units, nuisance, labels[draw], count, context, i) for i, draw in enumerate(draws, 1)]
        found = context.map(functools.partial(scores_of, problem), runs)
        null = np.array([accuracy(run, own) for run, own in zip(runs, found, strict=True)])
        below = null < accuracy(splits[:count], scores[:count]) - 1e-12
        return float(1 + np.count_nonzero(~below)) / (1 + self.permutations)
