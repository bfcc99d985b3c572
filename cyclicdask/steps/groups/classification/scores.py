"""How well a classifier's scores match the true classes."""

import numpy as np

METRICS = ("balanced_accuracy", "accuracy", "sensitivity", "specificity", "auc")


def _area_under_curve(scores: np.ndarray, positive: np.ndarray) -> float:
    """Compute the area under the ROC curve. scikit-learn's checks would take longer than fitting a split."""
    negatives = np.sort(scores[~positive])
    below = np.searchsorted(negatives, scores[positive], "left") + np.searchsorted(negatives, scores[positive], "right")
    return float(below.mean() / 2 / len(negatives)) if len(negatives) and positive.any() else np.nan


def metrics_of(scores: np.ndarray, labels: np.ndarray, positive: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `METRICS` and the confusion matrix. With over two classes, the last three average the classes."""
    classes = scores.shape[1]
    confusion = np.bincount(labels * classes + scores.argmax(axis=1), minlength=classes**2).reshape(classes, classes)
    hits = np.diag(confusion)
    true = confusion.sum(axis=1)
    predicted = confusion.sum(axis=0)
    each = [positive] if classes == 2 else np.flatnonzero(true).tolist()
    with np.errstate(invalid="ignore"):
        recall = hits / true
        specificity = 1 - (predicted - hits) / (len(labels) - true)
    auc = np.mean([_area_under_curve(scores[:, c], labels == c) for c in each])
    balanced = recall[true > 0].mean() if np.count_nonzero(true) > 1 else np.nan
    return np.array([balanced, hits.sum() / len(labels), recall[each].mean(), specificity[each].mean(), auc]), confusion
