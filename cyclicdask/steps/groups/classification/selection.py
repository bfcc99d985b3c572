"""Wilks' lambda of each feature, and random samples of subjects."""

import numpy as np

from cyclicdask.numerics.grouped import mean_of_known


def wilks_lambdas(x: np.ndarray, labels: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Divide each feature's sum of squares within the groups by its total, skipping NaN.

    Each row of `members` marks a sample of the rows of x, and gets a row of the result.
    """
    missing = np.isnan(x)
    weights = members.astype(float)
    z = np.where(missing, 0, x - mean_of_known(x))
    known = (~missing).astype(float) if missing.any() else np.ones((len(x), 1))
    total = weights @ (z * z)
    explained = sums = count = 0.0
    with np.errstate(invalid="ignore", divide="ignore"):
        for label in np.unique(labels):
            rows = labels == label
            own = weights[:, rows] @ z[rows]
            size = weights[:, rows] @ known[rows]
            explained += own**2 / size
            sums += own
            count += size
        spread = total - sums**2 / count
        varies = spread > 1e-22 * np.nansum(x * x, axis=0)
        return np.where(varies & (count > labels.max() + 1), np.clip((total - explained) / spread, 0, 1), np.nan)


def lowest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of each row's lowest values, in no order. NaN counts as the highest."""
    return np.argpartition(values, min(count, values.shape[-1]) - 1, axis=-1)[..., :count]


def draw_subjects(
    subjects: np.ndarray, labels: np.ndarray, share: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw `count` masks of rows. Each takes whole subjects, and the same share of those with each set of labels."""
    distinct, subject = np.unique(subjects, return_inverse=True)
    has = np.zeros((len(distinct), labels.max() + 1), bool)
    has[subject, labels] = True
    stratum = np.unique(has, axis=0, return_inverse=True)[1].ravel()
    drawn = np.zeros((count, len(distinct)), bool)
    for code in range(stratum.max() + 1):
        size = int(np.count_nonzero(stratum == code))
        taken = np.arange(size) < min(max(int(share * size + 0.5), 1), size - 1)
        drawn[:, stratum == code] = rng.permuted(np.tile(taken, (count, 1)), axis=1)
    return drawn[:, subject]
