"""Wilks' lambda of each feature, and draws of subjects."""

import numpy as np

from cyclicdask.numerics.grouped import mean_of_known


def wilks_lambdas(x: np.ndarray, labels: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Within-group over total sum of squares, for each row of `members`, which marks a sample. NaN is skipped."""
    missing, weights = np.isnan(x), members.astype(float)
    z = np.where(missing, 0, x - mean_of_known(x))
    known = (~missing).astype(float) if missing.any() else np.ones((len(x), 1))
    total, explained, sums, count = weights @ (z * z), 0.0, 0.0, 0.0
    with np.errstate(invalid="ignore", divide="ignore"):
        for label in np.unique(labels):
            rows = labels == label
            own, size = weights[:, rows] @ z[rows], weights[:, rows] @ known[rows]
            explained, sums, count = explained + own**2 / size, sums + own, count + size
        spread = total - sums**2 / count
        varies = spread > 1e-22 * np.nansum(x * x, axis=0)
        return np.where(varies & (count > labels.max() + 1), np.clip((total - explained) / spread, 0, 1), np.nan)


def lowest(values: np.ndarray, count: int) -> np.ndarray:
    """The indices of each row's lowest values, in no order. NaN comes last."""
    return np.argpartition(values, min(count, values.shape[-1]) - 1, axis=-1)[..., :count]


def draw_subjects(
    subjects: np.ndarray, labels: np.ndarray, share: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(draw, row) masks that take whole subjects, and the same share of those with each set of labels."""
    distinct, subject = np.unique(subjects, return_inverse=True)
    has = np.zeros((len(distinct), labels.max() + 1), bool)
    has[subject, labels] = True
    stratum, drawn = np.unique(has, axis=0, return_inverse=True)[1].ravel(), np.zeros((count, len(distinct)), bool)
    for code in range(stratum.max() + 1):
        size = int(np.count_nonzero(stratum == code))
        taken = np.arange(size) < min(max(int(share * size + 0.5), 1), size - 1)
        drawn[:, stratum == code] = rng.permuted(np.tile(taken, (count, 1)), axis=1)
    return drawn[:, subject]
