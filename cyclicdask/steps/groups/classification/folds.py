"""One split of a classification. All that is fitted sees the training rows alone."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from cyclicdask.numerics.jit import kernel
from cyclicdask.steps.embeddings.methods.factorisations import principal_axes
from cyclicdask.steps.groups.classification import classifiers
from cyclicdask.steps.groups.classification.selection import draw_subjects, lowest, wilks_lambdas

ModelName = Literal["lda", "qda", "linear_svm", "quadratic_svm", "rbf_svm", "sparse_svm", "pls_da", "cnn"]
Reduction = Literal["pca", "wilks", "stable_wilks", "sparse_svm"]
STABILITY_SAMPLES, STABILITY_BEST = 200, 20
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
    """`fold` turns rows of features back into matrices, for the network.

    `same_size` scales each row's z-scores to one norm, so that how noisy a row is says nothing about its class.
    """

    model: ModelName
    reduce: Reduction | None
    components: int
    balance: bool
    augment: bool
    same_size: bool
    fold: Callable[[np.ndarray], np.ndarray]


class Fitted(NamedTuple):
    """The test rows' scores; each class's weights on the standardised features; and the features in use."""

    scores: np.ndarray
    weights: np.ndarray
    used: np.ndarray


@kernel
def standardised(x: np.ndarray, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`rows`, as z-scores of the `train` rows. A missing value becomes the mean, and a constant feature zero."""
    size = x.shape[1]
    mean, scale, count = np.zeros(size), np.zeros(size), np.zeros(size)
    for i in train:
        for f in range(size):
            mean[f] += x[i, f] if x[i, f] == x[i, f] else 0.0
            count[f] += x[i, f] == x[i, f]
    for f in range(size):
        mean[f] /= max(count[f], 1)
    for i in train:
        for f in range(size):
            scale[f] += (x[i, f] - mean[f]) ** 2 if x[i, f] == x[i, f] else 0.0
    for f in range(size):
        scale[f] = np.sqrt(count[f] / scale[f]) if scale[f] > 1e-22 * count[f] * mean[f] ** 2 else 0.0
    z = np.empty((len(rows), size))
    for at, i in enumerate(rows):
        for f in range(size):
            z[at, f] = (x[i, f] - mean[f]) * scale[f] if x[i, f] == x[i, f] else 0.0
    return z


def _chosen(
    recipe: Recipe,
    z: np.ndarray,
    labels: np.ndarray,
    subjects: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    if recipe.reduce == "sparse_svm":
        return np.flatnonzero(classifiers.sparse_coefficients(z, labels, weights)[:-1].any(axis=1))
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
) -> Fitted:  # fmt: skip
    """`labels` and `subjects` are those of the `train` rows."""
    z, count, classes = standardised(x, train, np.concatenate([train, test])), len(train), labels.max() + 1
    if recipe.same_size:
        z /= np.maximum(np.sqrt(np.mean(z * z, axis=1, keepdims=True)), 1e-300)
    chosen = _chosen(recipe, z[:count], labels, subjects, _row_weights(labels, recipe.balance), rng)
    z, axes, scale = z if len(chosen) == z.shape[1] else z[:, chosen], None, 1.0
    if not z[:count].any():  # nothing varies, so the priors decide
        priors = np.bincount(labels, _row_weights(labels, recipe.balance))
        return Fitted(np.tile(priors, (len(test), 1)), np.zeros((x.shape[1], classes)), np.zeros(x.shape[1], bool))
    # Without a reduction, most models lose nothing in the span of the training rows.
    if recipe.reduce == "pca" or (recipe.model in _FITTERS and z.shape[1] > count):
        axes, _ = principal_axes(z[:count], recipe.components if recipe.reduce == "pca" else count, 1e-10)
        z = z @ axes
        z /= (scale := np.sqrt(np.mean(z[:count] ** 2)))
    rows = z[:count]
    if recipe.augment:
        from cyclicdask.steps.groups.classification.deep import synthesise

        sizes = np.bincount(labels)
        rows = np.vstack([rows, *(synthesise(z[:count][labels == c], sizes[c], rng) for c in range(classes))])
        labels = np.concatenate([labels, np.arange(classes).repeat(sizes)])

    def features(reduced: np.ndarray, factor: float) -> np.ndarray:
        full = np.zeros((len(reduced), x.shape[1]))
        full[:, chosen] = factor * (reduced if axes is None else reduced @ axes.T)
        return full

    used, weights = np.isin(np.arange(x.shape[1]), chosen), _row_weights(labels, recipe.balance)
    if recipe.model == "sparse_svm":
        coefficients = classifiers.sparse_coefficients(rows, labels, weights)
        back = features(coefficients[:-1].T, 1 / scale).T
        return Fitted(z[count:] @ coefficients[:-1] + coefficients[-1], back, np.asarray(back.any(axis=1)))
    if recipe.model == "cnn":
        from cyclicdask.steps.groups.classification.deep import connectome_network

        matrices = np.nan_to_num(recipe.fold(features(np.vstack([rows, z[count:]]), scale)))
        scores = connectome_network(matrices[: len(rows)], labels, weights, rng)(matrices)
    else:
        scores = _FITTERS[recipe.model](rows, labels, weights)(np.vstack([rows, z[count:]]))
    scores -= scores.mean(axis=1, keepdims=True)
    # The best linear fit to the scores: a linear model's own weights, and an approximation for the others.
    slopes = np.linalg.lstsq(z[:count], scores[:count] - scores[:count].mean(axis=0))[0]
    return Fitted(scores[len(rows) :], features(slopes.T, 1 / scale).T, used)


def _row_weights(labels: np.ndarray, balance: bool) -> np.ndarray:
    sizes = np.bincount(labels)
    return (sizes.mean() / sizes)[labels] if balance else np.ones(len(labels))
