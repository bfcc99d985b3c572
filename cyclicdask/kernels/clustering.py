"""k-means in an embedding, with k chosen by silhouette."""

from collections.abc import Iterable

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.kernels.embedded import in_order, unit_rows
from cyclicdask.kernels.neighbors import distinct

SILHOUETTE_POINTS = 1000


def _space(coordinates: np.ndarray, gain: np.ndarray | None, k: int) -> np.ndarray:
    """For a spectral embedding, the k leading eigenvectors, from the constant one on, with rows normalised."""
    if gain is None:
        centred = coordinates - coordinates.mean(axis=0)
        return centred / (np.abs(centred).max() or 1)
    if gain[0] == 0:
        return unit_rows(coordinates[:, :k])
    vectors = coordinates / np.where(gain > 0, gain, 1)
    return unit_rows(np.column_stack([np.ones(len(vectors)), vectors[:, : k - 1]]))


def cluster(coordinates: np.ndarray, gain: np.ndarray | None, choices: Iterable[int]) -> tuple[np.ndarray, float]:
    """Labels, numbered as they first appear, and their silhouette. Of equally good k, the largest is taken."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    best, best_score = None, -np.inf
    sample = np.random.default_rng(0).permutation(len(coordinates))[:SILHOUETTE_POINTS]
    for k in choices:
        space = _space(coordinates, gain, k).round(12)
        if len(distinct(space)[0]) >= k:
            with in_order():
                labels = KMeans(k, n_init=5, random_state=0).fit_predict(space)
                rows = np.union1d(sample, np.unique(labels, return_index=True)[1])
                score = silhouette_score(space[rows], labels[rows]) if 1 < k < len(rows) else 0.0
            if score >= best_score - 1e-6:
                best, best_score = labels, score
    if best is None:
        raise ScanError(f"too few of its {len(coordinates)} samples differ for so many clusters. Lower k.")
    return distinct(best[:, None].astype(float))[1], float(best_score)
