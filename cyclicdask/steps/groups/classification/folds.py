"""Train and test on one split. Everything that is fitted sees the training rows alone."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from cyclicdask.numerics.jit import kernel
from cyclicdask.numerics.missing import frozen
from cyclicdask.steps.embeddings.methods.factorisations import principal_axes
from cyclicdask.steps.groups.classification import classifiers
from cyclicdask.steps.groups.classification.selection import draw_subjects, lowest, wilks_lambdas

ModelName = Literal["lda", "qda", "linear_svm", "quadratic_svm", "rbf_svm", "sparse_svm", "pls_da", "cnn"]
Reduction = Literal["pca", "wilks", "stable_wilks", "sparse_svm"]
STABILITY_SAMPLES = 200
STABILITY_BEST = 20
"""`stable_wilks` counts how often a feature is among this many best, in `STABILITY_SAMPLES` random halves."""
_FITTERS: dict[str, Callable[..., classifiers.Scorer]] = {
    "lda": functools.partial(classifiers.gaussian, pooled=True),
    "qda": functools.partial(classifiers.gaussian, pooled=False),
    "linear_svm": functools.partial(classifiers.support_vectors, kernel="linear"),
    "quadratic_svm": functools.partial(classifiers.support_vectors, kernel="poly", degree=2, coef0=1),
    "rbf_svm": functools.partial(classifiers.support_vectors, kernel="rbf"),
    "pls_da": classifiers.partial_least_squares,
}


@dataclass(frozen=True, slots=True)
class Recipe:
    """The settings of `classify` that apply within a split.

    `same_size` scales each row's z-scores to the same norm, so that how noisy a row is says nothing about its class.
    `fold` turns rows of features back into matrices, for the network.
    """

    model: ModelName
    reduce: Reduction | None
    components: int
    balance: bool
    augment: bool
    same_size: bool
    fold: Callable[[np.ndarray], np.ndarray]


class SplitFit(NamedTuple):
    """The scores of the test rows, each class's weights on the standardised features, and the features `used`."""

    scores: np.ndarray
    weights: np.ndarray
    used: np.ndarray


@kernel
def _standardise(x: np.ndarray, rows: np.ndarray, fitted: int, z: np.ndarray) -> None:
    """Fill z with these `rows` of x, as z-scores of the first `fitted` of them."""
    features = x.shape[1]
    count = np.zeros(features)
    mean = np.zeros(features)
    factor = np.zeros(features)
    for row in rows[:fitted]:
        for f in range(features):
            value = x[row, f]
            count[f] += 0.0 if np.isnan(value) else 1.0
            mean[f] += 0.0 if np.isnan(value) else value
    for f in range(features):
        count[f] = max(count[f], 1.0)
        mean[f] /= count[f]
    for row in rows[:fitted]:
        for f in range(features):
            deviation = x[row, f] - mean[f]
            factor[f] += 0.0 if np.isnan(deviation) else deviation * deviation
    for f in range(features):
        variance = factor[f] / count[f]
        factor[f] = 1 / np.sqrt(variance) if variance > 1e-22 * mean[f] ** 2 else 0.0
    for i in range(len(rows)):
        row = rows[i]
        for f in range(features):
            deviation = x[row, f] - mean[f]
            z[i, f] = 0.0 if np.isnan(deviation) else deviation * factor[f]


def standardised(x: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Stack the `train` and `test` rows, as z-scores of the former. A missing value or a constant becomes zero."""
    z = np.empty((len(train) + len(test), x.shape[1]))
    _standardise(frozen(x), np.concatenate([train, test]), len(train), z)
    return z


def _select_features(
    recipe: Recipe, z: np.ndarray, labels: np.ndarray, subjects: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the columns of the training rows that the reduction keeps."""
    if recipe.reduce == "sparse_svm":
        coefficients = classifiers.sparse_coefficients(z, labels, _row_weights(labels, recipe.balance))
        return np.flatnonzero(coefficients[:-1].any(axis=1))
    if recipe.reduce not in ("wilks", "stable_wilks"):
        return np.arange(z.shape[1])
    ranking = wilks_lambdas(z, labels, np.ones((1, len(z))))[0]
    if recipe.reduce == "stable_wilks":
        halves = wilks_lambdas(z, labels, draw_subjects(subjects, labels, 0.5, STABILITY_SAMPLES, rng))
        ranking = ranking - np.bincount(lowest(halves, STABILITY_BEST).ravel(), minlength=z.shape[1])
    return np.sort(lowest(ranking, recipe.components))


def fit_split(
    recipe: Recipe, x: np.ndarray, labels: np.ndarray, subjects: np.ndarray, train: np.ndarray, test: np.ndarray,
    rng: np.random.Generator,
) -> SplitFit:  # fmt: skip
    """Fit the recipe to the `train` rows of x, and score the `test` rows.

    `labels` and `subjects` are those of the training rows.
    """
    count = len(train)
    classes = labels.max() + 1
    z = standardised(x, train, test)
    if recipe.same_size:
        z /= np.maximum(np.sqrt(np.mean(z * z, axis=1, keepdims=True)), 1e-300)
    chosen = _select_features(recipe, z[:count], labels, subjects, rng)
    if len(chosen) < z.shape[1]:
        z = z[:, chosen]
    if not z[:count].any():  # nothing varies, so the priors decide
        priors = np.bincount(labels, _row_weights(labels, recipe.balance))
        return SplitFit(np.tile(priors, (len(test), 1)), np.zeros((x.shape[1], classes)), np.zeros(x.shape[1], bool))
    axes = None
    scale = 1.0
    # Even without a reduction, most models lose nothing by working in the span of the training rows.
    if recipe.reduce == "pca" or (recipe.model in _FITTERS and z.shape[1] > count):
        axes, _ = principal_axes(z[:count], recipe.components if recipe.reduce == "pca" else count, 1e-10)
        z = z @ axes
        scale = np.sqrt(np.mean(z[:count] ** 2))
        z /= scale
    rows = z[:count]
    if recipe.augment:
        from cyclicdask.steps.groups.classification.deep import synthesise

        sizes = np.bincount(labels)
        rows = np.vstack([rows, *(synthesise(z[:count][labels == c], sizes[c], rng) for c in range(classes))])
        labels = np.concatenate([labels, np.arange(classes).repeat(sizes)])

    def features(reduced: np.ndarray, factor: float) -> np.ndarray:
        """Map rows of the reduced space back to all the features."""
        full = np.zeros((len(reduced), x.shape[1]))
        full[:, chosen] = factor * (reduced if axes is None else reduced @ axes.T)
        return full

    used = np.zeros(x.shape[1], bool)
    used[chosen] = True
    weights = _row_weights(labels, recipe.balance)
    if recipe.model == "sparse_svm":
        coefficients = classifiers.sparse_coefficients(rows, labels, weights)
        back = features(coefficients[:-1].T, 1 / scale).T
        return SplitFit(z[count:] @ coefficients[:-1] + coefficients[-1], back, np.asarray(back.any(axis=1)))
    if recipe.model == "cnn":
        from cyclicdask.steps.groups.classification.deep import connectome_network

        matrices = np.nan_to_num(recipe.fold(features(np.vstack([rows, z[count:]]), scale)))
        scores = connectome_network(matrices[: len(rows)], labels, weights, rng)(matrices)
    else:
        scores = _FITTERS[recipe.model](rows, labels, weights)(np.vstack([rows, z[count:]]))
    scores -= scores.mean(axis=1, keepdims=True)
    # The best linear fit to the scores gives a linear model's own weights, and an approximation for the others.
    slopes = np.linalg.lstsq(z[:count], scores[:count] - scores[:count].mean(axis=0))[0]
    return SplitFit(scores[len(rows) :], features(slopes.T, 1 / scale).T, used)


def _row_weights(labels: np.ndarray, balance: bool) -> np.ndarray:
    sizes = np.bincount(labels)
    return (sizes.mean() / sizes)[labels] if balance else np.ones(len(labels))
