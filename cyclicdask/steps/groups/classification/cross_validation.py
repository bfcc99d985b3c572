"""Score a classifier on held-out rows, over many splits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cyclicdask.numerics.grouped import group_means, mean_of_known
from cyclicdask.steps.groups.classification.confound_removal import without_confounds
from cyclicdask.steps.groups.classification.folds import Recipe, fit_split
from cyclicdask.steps.groups.classification.scores import metrics_of
from cyclicdask.steps.groups.classification.training_tangents import Whitened, training_tangents


class Split(NamedTuple):
    """The labels of all the units, the units to train on and to test on, and the split's own random generator."""

    labels: np.ndarray
    train: np.ndarray
    test: np.ndarray
    rng: np.random.Generator


@dataclass(frozen=True, slots=True)
class ClassificationData:
    """The data to classify, and the recipe for doing so.

    `values` is a (unit, feature) array. If `of_row` gives each scan's unit, `values` holds the scans' covariances
    instead, which are put in the tangent space of each training set. The search for that space begins at `start`.
    """

    recipe: Recipe
    values: np.ndarray
    of_row: np.ndarray | None
    start: Whitened | None
    entries: np.ndarray
    families: np.ndarray
    confounds: np.ndarray | None

    def features(self, train: np.ndarray) -> np.ndarray:
        """Return the (unit, feature) values, with everything that is fitted taken from the `train` units."""
        x = self.values
        if self.of_row is not None:
            fitted = np.flatnonzero(np.isin(self.of_row, train))
            x = training_tangents(x, self.start, fitted, self.entries)
            if not np.array_equal(self.of_row, np.arange(len(x))):
                x = group_means(x, self.of_row)
        return x if self.confounds is None else without_confounds(x, self.confounds, train)


class Evaluation(NamedTuple):
    """The (test row, class) scores of each split, and the sums over the splits of `weights` and `used`."""

    scores: list[np.ndarray]
    weights: np.ndarray
    used: np.ndarray


def evaluate(problem: ClassificationData, splits: Sequence[Split]) -> Evaluation:
    """Train and test on each split."""
    scores = []
    weights = used = np.zeros(())
    for labels, train, test, rng in splits:
        x = problem.features(train)
        fitted = fit_split(problem.recipe, x, labels[train], problem.families[train], train, test, rng)
        scores.append(fitted.scores)
        weights = weights + fitted.weights
        used = used + fitted.used
    return Evaluation(scores, weights, used)


def scores_of(problem: ClassificationData, splits: Sequence[Split]) -> list[np.ndarray]:
    """Return the scores alone, which are much smaller to send back than the weights."""
    return evaluate(problem, splits).scores


def overall_metrics(splits: Sequence[Split], scores: Sequence[np.ndarray], positive: int, pooled: bool) -> np.ndarray:
    """Return the mean of the splits' metrics, or the metrics of their `pooled` predictions."""
    labels = [split.labels[split.test] for split in splits]
    if pooled:
        return metrics_of(np.concatenate(scores), np.concatenate(labels), positive)[0]
    return mean_of_known(np.array([metrics_of(*own, positive)[0] for own in zip(scores, labels, strict=True)]))
