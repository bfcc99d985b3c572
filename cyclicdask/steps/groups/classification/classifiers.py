"""Classifiers with one interface. Each takes training rows, labels and row weights, and returns a scoring function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cyclicdask.numerics.covariance import ledoit_wolf
from cyclicdask.steps.groups.classification.sparse_svm import sparse_weights

Scorer = Callable[[np.ndarray], np.ndarray]
"""A function from (row, feature) values to (row, class) scores. The highest score wins."""
PLS_COMPONENTS = 2
SPARSE_LOOSENESS = 4.0


def gaussian(x: np.ndarray, labels: np.ndarray, weights: np.ndarray, *, pooled: bool) -> Scorer:
    """Fit linear (`pooled`) or quadratic discriminant analysis, with Ledoit-Wolf covariances for few subjects."""
    classes = range(labels.max() + 1)
    means = np.array([x[labels == c].mean(axis=0) for c in classes])
    priors = np.log(np.bincount(labels, weights))
    residuals = x - means[labels]
    parts = [residuals] if pooled else [residuals[labels == c] for c in classes]
    roots = [np.linalg.cholesky(ledoit_wolf(part, len(part)) + 1e-6 * np.eye(x.shape[1])) for part in parts]
    if pooled:
        roots *= len(classes)

    def score(rows: np.ndarray) -> np.ndarray:
        distances = [
            (np.linalg.solve(root, (rows - mean).T) ** 2).sum(axis=0) for root, mean in zip(roots, means, strict=True)
        ]
        return priors - np.transpose(distances) / 2 - [np.log(np.diag(root)).sum() for root in roots]

    return score


def support_vectors(x: np.ndarray, labels: np.ndarray, weights: np.ndarray, **kernel: Any) -> Scorer:
    """Fit scikit-learn's support vector machine with these settings of its kernel."""
    from sklearn import config_context
    from sklearn.svm import SVC

    with config_context(assume_finite=True, skip_parameter_validation=True):
        machine = SVC(gamma=1 / x.shape[1], **kernel).fit(x, labels, weights)

    def score(rows: np.ndarray) -> np.ndarray:
        decision = machine.decision_function(rows)
        return decision if decision.ndim == 2 else np.outer(decision, [-0.5, 0.5])

    return score


def partial_least_squares(x: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Scorer:
    """Regress the class indicators on the directions that covary most with them."""
    targets = np.eye(labels.max() + 1)[labels]
    centre = np.average(x, axis=0, weights=weights)
    priors = np.average(targets, axis=0, weights=weights)
    rows = np.sqrt(weights)[:, None] * (x - centre)
    targets = np.sqrt(weights)[:, None] * (targets - priors)
    left = rows
    directions = []
    for _ in range(min(max(PLS_COMPONENTS, labels.max()), x.shape[1])):
        directions.append(np.linalg.svd(left.T @ targets, full_matrices=False)[0][:, 0])
        component = left @ directions[-1]
        left = left - np.outer(component, component @ left) / max(component @ component, 1e-300)
    basis = np.transpose(directions)
    coefficients = basis @ np.linalg.lstsq(rows @ basis, targets)[0]
    return lambda new: (new - centre) @ coefficients + priors


def sparse_coefficients(x: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit a sparse SVM for each class against the rest. Return (feature, class) weights, then the intercepts."""
    if labels.max() == 1:
        return np.outer(sparse_weights(x, labels == 1, weights, SPARSE_LOOSENESS), [-0.5, 0.5])
    return np.transpose([sparse_weights(x, labels == c, weights, SPARSE_LOOSENESS) for c in range(labels.max() + 1)])
