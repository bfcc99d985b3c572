"""Cluster the points of an embedding by k-means, and choose k by the silhouette."""

from collections.abc import Iterable

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.steps.embeddings.methods.embedded import one_thread, unit_rows
from cyclicdask.steps.embeddings.methods.neighbors import distinct

STARTS = 8
SILHOUETTE_POINTS = 1000
SILHOUETTE_MARGIN = 0.02


def _clustering_space(coordinates: np.ndarray, gain: np.ndarray | None, k: int) -> np.ndarray:
    """Return the coordinates in which to look for k clusters.

    A kernel method, which has a `gain`, gives its k leading eigenvectors from the constant one on, with rows
    normalised. Any other method gives all its coordinates, centred and scaled to about 1.
    """
    if gain is None:
        centred = coordinates - coordinates.mean(axis=0)
        return centred / (np.abs(centred).max() or 1)
    if gain[0] == 0:  # the first coordinate is the constant eigenvector
        return unit_rows(coordinates[:, :k])
    vectors = coordinates / np.where(gain > 0, gain, 1)
    return unit_rows(np.column_stack([np.ones(len(vectors)), vectors[:, : k - 1]]))


def _k_means(x: np.ndarray, k: int) -> np.ndarray:
    """Return each row's cluster. Clusters are numbered in the order in which they appear."""
    from sklearn.cluster import KMeans

    with one_thread():
        labels = KMeans(k, n_init=STARTS, tol=0, random_state=0).fit_predict(x)
    return distinct(labels[:, None].astype(float))[1]


def _silhouette(x: np.ndarray, labels: np.ndarray) -> float:
    """Return the mean silhouette of a fixed sample of the points, with at least one from every cluster."""
    from sklearn.metrics import silhouette_score

    sample = np.random.default_rng(0).permutation(len(x))[:SILHOUETTE_POINTS]
    firsts = np.unique(labels, return_index=True)[1]
    rows = np.union1d(sample, firsts)
    if len(firsts) in (1, len(rows)):  # there is one cluster, or every point is alone
        return 0.0
    return float(silhouette_score(x[rows], labels[rows]))


def cluster(coordinates: np.ndarray, gain: np.ndarray | None, choices: Iterable[int]) -> tuple[np.ndarray, float]:
    """Return the labels and the silhouette of the best k among the rising `choices`. The largest k wins a tie.

    With a kernel method each k has its own space, which lacks the eigenvector that would split a cluster further.
    Too few clusters then score as well as the right number, so silhouettes within `SILHOUETTE_MARGIN` count as tied.
    """
    candidates = []
    for k in choices:
        space = _clustering_space(coordinates, gain, k).round(12)
        if len(distinct(space)[0]) >= k:
            labels = _k_means(space, k)
            candidates.append((labels, _silhouette(space, labels)))
    if not candidates:
        raise ScanError(f"too few of its {len(coordinates)} samples differ for so many clusters. Lower k.")
    margin = 1e-6 if gain is None else SILHOUETTE_MARGIN
    best = max(score for _, score in candidates)
    tied = [(labels, score) for labels, score in candidates if score >= best - margin]
    return tied[-1]
