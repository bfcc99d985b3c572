"""Predicting a label from any per-scan result (Zimmerman et al. 2019; Shahsavarani et al. 2020, section 3.5)."""

import functools
import importlib.util
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from cyclicdask.core.feature_step import LEFT_OUT, LIKE_INPUT, FeatureStep, grouped_units
from cyclicdask.core.features import FeatureMap, Units
from cyclicdask.core.networks import membership, scalp_regions
from cyclicdask.core.outline import Outline
from cyclicdask.core.output import PAIR, Output
from cyclicdask.core.result import Result
from cyclicdask.core.selection import Value
from cyclicdask.core.stack import Cohort
from cyclicdask.core.step import Context
from cyclicdask.core.table import ScanTable
from cyclicdask.core.validation import Off
from cyclicdask.errors import JobError, UsageError, suggestion
from cyclicdask.kernels.folds import ModelName, Recipe, Reduction, fit_split
from cyclicdask.kernels.grouped import group_means, mean_of_known
from cyclicdask.kernels.scores import METRICS, metrics_of
from cyclicdask.kernels.selection import draw_subjects
from cyclicdask.kernels.tangent_space import cohort_mean, tangent

MOST_VALUES = 250_000_000
SPLITS_A_TASK = 5
SPLITS_A_PERMUTATION = 10
_MEANINGS = (
    "Mean of the classes' recalls",
    "Share of correct predictions",
    "Recall of the positive class; with more classes, their mean",
    "Recall of the other class; with more classes, the mean over each against the rest",
    "Area under the ROC curve; with more classes, the mean over each against the rest",
)


class _Split(NamedTuple):
    labels: np.ndarray
    train: np.ndarray
    test: np.ndarray
    rng: np.random.Generator


@dataclass(frozen=True, slots=True)
class _Problem:
    """`values` is (unit, feature); or, with `of_row`, each scan's covariance, to be put in a tangent space."""

    recipe: Recipe
    values: np.ndarray
    of_row: np.ndarray | None
    entries: np.ndarray
    subjects: np.ndarray
    positive: int

    def features(self, train: np.ndarray) -> np.ndarray:
        if self.of_row is None:
            return self.values
        fitted = np.flatnonzero(np.isin(self.of_row, train))
        mean, whitener = cohort_mean(lambda function: function(self.values[row] for row in fitted))
        return group_means(
            np.array([tangent(matrix, mean, whitener).take(self.entries) for matrix in self.values]), self.of_row
        )


def _evaluate(problem: _Problem, splits: list[_Split]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each split's metrics and confusion matrix, and the sums of the weights and of the features in use."""
    verdicts, weights, used = [], 0.0, 0
    for labels, train, test, rng in splits:
        fitted = fit_split(
            problem.recipe, problem.features(train), labels[train], problem.subjects[train], train, test, rng
        )
        verdicts.append(metrics_of(fitted.scores, labels[test], problem.positive))
        weights, used = weights + fitted.weights, used + fitted.used  # type: ignore[assignment]
    return np.array([v[0] for v in verdicts]), np.array([v[1] for v in verdicts]), np.asarray(weights), np.asarray(used)


class Classify(FeatureStep):
    """How well a label can be predicted for subjects that the model has never seen.

    Scans are averaged within a subject and a label, and no subject is on both sides of a split. Imputing, scaling,
    the reduction, augmentation and a tangent space's mean are all fitted on each training set alone. Headline
    outputs are means over the splits; splits overlap, so their spread is no confidence interval.
    """

    kind = "classify"
    headline = "balanced_accuracy"
    refits = True
    outputs: ClassVar = {
        **{name: Output((), meaning) for name, meaning in zip(METRICS, _MEANINGS, strict=True)},
        "chance": Output((), "The balanced accuracy of guessing"),
        "confusion": Output(("true", "predicted"), "Mean number of test subjects"),
        "p": Output((), "Share of permuted labels with as high a balanced accuracy; NaN without `permutations`"),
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
        "left_out": LEFT_OUT,
    }

    target: str = Field(description="The column to predict.")
    model: ModelName = Field("linear_svm", description="`cnn` needs the extra `deep`.")
    reduce: Annotated[Reduction | None, Off] = Field(
        default_factory=lambda settings: None if settings.get("model") in ("sparse_svm", "cnn") else "pca",
        description="How features are reduced first. Default: `pca`, but none for `sparse_svm` and `cnn`.",
    )
    components: Annotated[Annotated[int, Field(ge=1)] | None, Off] = Field(
        None,
        description="How many are left. Default: 10 for `pca` with `lda` or `qda` and for `stable_wilks`; else 20.",
    )
    repeats: int = Field(100, ge=1, le=10_000, description="Random splits, stratified by the label.")
    test_size: float = Field(0.3, gt=0, lt=1, description="The share of subjects to test on.")
    leave_out: Annotated[str | None, Off] = Field(
        None, description="A column, such as site: test on each of its values in turn instead."
    )
    balance: bool = Field(False, description="Weight the classes equally in training.")
    augment: Annotated[Literal["vae"] | None, Off] = Field(
        None, description="`vae` doubles each class with samples from its own autoencoder. Needs the extra `deep`."
    )
    permutations: int = Field(0, ge=0, le=100_000, description="Label permutations for `p`, each on up to 10 splits.")
    positive: Annotated[Value | None, Off] = Field(None, description="The positive class. Default: the last, sorted.")

    def is_random(self) -> bool:
        return True

    def columns(self) -> list[str]:
        return ["subject", self.target, *filter(None, [self.leave_out])]

    def channel_columns(self) -> list[str]:
        return ["network"]

    def check(self, table: ScanTable) -> tuple[Units, np.ndarray]:
        if self.leave_out:
            table.require(self.leave_out, "leave_out")
        units, left_out = grouped_units(table, self.target, "target", 3, self.columns()[2:])
        names, labels = units.levels(self.target)
        if self.positive is not None and str(self.positive) not in map(str, names):
            raise JobError(
                "positive",
                f"no scan has {self.target} = {self.positive!r}. {suggestion(str(self.positive), map(str, names))}",
            )
        for _, train, _, _ in self._splits(units, labels, 1, Context()):
            if (sizes := np.bincount(labels[train], minlength=len(names))).min() < 2:
                cause = "leave_out" if self.leave_out else "test_size"
                text = (
                    f"leaves {sizes.min()} subjects with {self.target} = {names[sizes.argmin()]} to train on, and two "
                    "are needed. Split another way."
                )
                raise JobError(cause, text)
        return units, left_out

    def plan(self, outline: Outline) -> Self:
        if self.model == "cnn" and self._reads.dims != PAIR:
            raise JobError("model", "the network needs a pair matrix as input. Choose another model.")
        if (self.model == "cnn" or self.augment) and importlib.util.find_spec("torch") is None:
            raise JobError(
                "augment" if self.augment else "model", "needs PyTorch. Install cyclicdask with the extra `deep`."
            )
        return super().plan(outline)

    def _splits(
        self, units: Units, labels: np.ndarray, count: int, context: Context, permutation: int = 0
    ) -> list[_Split]:
        subjects = units.table.subjects()
        if self.leave_out:
            tests = np.array(units.table.groups(self.leave_out)[1])
        else:
            tests = draw_subjects(
                subjects, labels, self.test_size, count, context.rng(self.kind, "splits", permutation)
            )
        return [
            _Split(
                labels,
                np.flatnonzero(~np.isin(subjects, subjects[test])),
                np.flatnonzero(test),
                context.rng(self.kind, permutation, i),
            )
            for i, test in enumerate(tests)
        ]

    def _problem(self, cohort: Cohort, units: Units, features: FeatureMap) -> _Problem:
        if len(units) * len(features) > MOST_VALUES:
            raise UsageError(
                f"{len(units):,} subjects × {len(features):,} features are over the limit of {MOST_VALUES:,} "
                "values. Choose fewer channels."
            )
        small = self.reduce == "stable_wilks" or (self.reduce == "pca" and self.model in ("lda", "qda"))
        fold = functools.partial(features.fold, signed=True)
        recipe = Recipe(
            self.model, self.reduce, self.components or (10 if small else 20), self.balance, bool(self.augment), fold
        )
        names, rows = list(map(str, units.levels(self.target)[0])), np.flatnonzero(units.of_row >= 0)
        positive = len(names) - 1 if self.positive is None else names.index(str(self.positive))
        if self._reads.fitted:
            values, of_row = cohort.data.take(rows.tolist()).read("values")[0], units.of_row[rows]
        else:
            values, of_row = units.read(cohort.data, features.entries), None
        return _Problem(recipe, values, of_row, features.entries, units.table.subjects(), positive)

    def compute(self, cohort: Cohort, context: Context) -> Result:
        (units, left_out), features = self.check(cohort.table), FeatureMap.of_stack(cohort.data)
        (names, labels), problem = units.levels(self.target), self._problem(cohort, units, features)
        splits, task = self._splits(units, labels, self.repeats, context), functools.partial(_evaluate, problem)
        parts = list(context.map(task, [splits[i : i + SPLITS_A_TASK] for i in range(0, len(splits), SPLITS_A_TASK)]))
        metrics, confusions = (np.concatenate([part[i] for part in parts]) for i in (0, 1))
        weights, used = (np.sum([part[i] for part in parts], axis=0) / len(splits) for i in (2, 3))
        weight = (
            weights[:, problem.positive] - weights[:, 1 - problem.positive]
            if len(names) == 2
            else np.linalg.norm(weights, axis=1)
        )
        networks, network_weight = _by_network(cohort, features, np.abs(weight), self._reads.dims)
        values: dict[str, Any] = {
            **dict(zip(METRICS, mean_of_known(metrics), strict=True)),
            **{f"split_{name}": column for name, column in zip(METRICS, metrics.T, strict=True)},
            "chance": 1 / len(names),
            "confusion": confusions.mean(axis=0),
            "split_confusion": confusions,
            "p": self._p(units, labels, metrics[:, 0], task, context),
            "tested": np.transpose([np.isin(units.of_row, split.test) for split in splits]),
            "weight": features.fold(weight, signed=len(names) == 2),
            "selected_share": features.fold(used),
            "network_weight": network_weight,
            "left_out": left_out,
        }
        sites = {"split": units.levels(self.leave_out)[0]} if self.leave_out else {}
        return self.result(cohort, values, true=names, predicted=names, network_a=networks, network_b=networks, **sites)

    def _p(self, units: Units, labels: np.ndarray, observed: np.ndarray, task: Any, context: Context) -> float:
        """Labels are permuted within subjects where they vary there; else among subjects, within `leave_out`."""
        if not self.permutations:
            return np.nan
        subjects, count = (
            units.table.subjects(),
            len(observed) if self.leave_out else min(self.repeats, SPLITS_A_PERMUTATION),
        )
        within = len(set(zip(subjects, labels, strict=True))) > len(set(subjects))
        blocks = subjects if within else units.levels(self.leave_out)[1] if self.leave_out else np.zeros(len(units))
        rng, order, runs = context.rng(self.kind, "labels"), np.argsort(blocks, kind="stable"), []
        for permutation in range(1, self.permutations + 1):
            shuffled = np.empty_like(labels)
            shuffled[order] = labels[np.lexsort([rng.random(len(labels)), blocks])]
            runs.append(self._splits(units, shuffled, count, context, permutation))
        null = np.array([mean_of_known(part[0])[0] for part in context.map(task, runs)])
        return float(1 + np.count_nonzero(~(null < mean_of_known(observed[:count]) - 1e-12))) / (1 + self.permutations)


def _by_network(
    cohort: Cohort, features: FeatureMap, size: np.ndarray, dims: tuple[str, ...]
) -> tuple[tuple[str, ...], np.ndarray]:
    """A pair counts for each two networks that it joins; what belongs to one channel counts on the diagonal."""
    axes = [axis for axis, dim in enumerate(dims) if dim.startswith("channel")]
    channels = cohort.data.channels if axes else ("",)
    names, member = membership(channels, cohort.channel_columns.get("network") or scalp_regions(channels))
    if not names:
        names, member = ("all",), np.ones((1, len(channels)), bool)
    places = np.unravel_index(features.entries, features.shape) if axes else [np.zeros(len(size), int)]
    a, b = (member.T[places[axes[end] if axes else 0]] for end in (0, -1))
    total = (a * size[:, None]).T @ b
    return names, total + total.T - np.diag(np.diag(total)) if features.mirror else total
