"""Classifiers with one interface: from training rows, labels and row weights to a function that scores rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cyclicdask.numerics.covariance import ledoit_wolf
from cyclicdask.steps.groups.classification.sparse_svm import sparse_weights

Scorer = Callable[[np.ndarray], np.ndarray]
"""From (row, feature) to (row, class). The highest score wins."""
PLS_COMPONENTS = 2
SPARSE_LOOSENESS = 4.0


def gaussian(x: np.ndarray, labels: np.ndarray, weights: np.ndarray, *, pooled: bool) -> Scorer:
    """Linear or quadratic discriminant analysis, on Ledoit-Wolf covariances, which few subjects allow."""
    classes = range(labels.max() + 1)
    means, priors = np.array([x[labels == c].mean(axis=0) for c in classes]), np.log(np.bincount(labels, weights))
    residuals, ridge = x - means[labels], 1e-6 * np.eye(x.shape[1])
    parts = [residuals] if pooled else [residuals[labels == c] for c in classes]
    roots = [np.linalg.cholesky(ledoit_wolf(part, len(part)) + ridge) for part in parts] * (
        len(classes) if pooled else 1
    )

    def score(rows: np.ndarray) -> np.ndarray:
        distances = [
            (np.linalg.solve(root, (rows - mean).T) ** 2).sum(axis=0) for root, mean in zip(roots, means, strict=True)
        ]
        return priors - np.transpose(distances) / 2 - [np.log(np.diag(root)).sum() for root in roots]

    return score


def support_vectors(x: np.ndarray, labels: np.ndarray, weights: np.ndarray, **kernel: Any) -> Scorer:
    from sklearn import config_context
    from sklearn.svm import SVC

    with config_context(assume_finite=True, skip_parameter_validation=True):
        machine = SVC(gamma=1 / x.shape[1], **kernel).fit(x, labels, weights)

    def score(rows: np.ndarray) -> np.ndarray:
        decision = machine.decision_function(rows)
        return decision if decision.ndim == 2 else np.outer(decision, [-0.5, 0.5])

    return score


def partial_least_squares(x: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Scorer:
    """Regression of the class indicators on the directions that covary most with them."""
    root, targets = np.sqrt(weights)[:, None], np.eye(labels.max() + 1)[labels]
    centre, priors = (np.average(values, axis=0, weights=weights) for values in (x, targets))
    rows, targets = root * (x - centre), root * (targets - priors)
    left, directions = rows, []
    for _ in range(min(max(PLS_COMPONENTS, labels.max()), x.shape[1])):
        directions.append(np.linalg.svd(left.T @ targets, full_matrices=False)[0][:, 0])
        component = left @ directions[-1]
        left = left - np.outer(component, component @ left) / max(component @ component, 1e-300)
    basis = np.transpose(directions)
    coefficients = basis @ np.linalg.lstsq(rows @ basis, targets)[0]
    return lambda new: (new - centre) @ coefficients + priors


def sparse_coefficients(x: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(feature, class), one class against the rest; the last row is the intercepts."""
    if labels.max() == 1:
        return np.outer(sparse_weights(x, labels == 1, weights, SPARSE_LOOSENESS), [-0.5, 0.5])
    return np.transpose([sparse_weights(x, labels == c, weights, SPARSE_LOOSENESS) for c in range(labels.max() + 1)])
