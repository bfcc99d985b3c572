"""Lloyd's k-means and Rousseeuw's silhouette, for many points on a few axes."""

import numpy as np

from cyclicdask.numerics.jit import finite_kernel, inlined

STARTS, MOST_ROUNDS = 8, 100
SETTLED = 1e-5
"""A round that gains less than this share of the sum of squares is the last."""


@finite_kernel
def _distances(axes: np.ndarray, points: np.ndarray, column: int, out: np.ndarray) -> None:
    """Squared, from all the (axis, point) `axes` to one of the `points`."""
    for i in range(len(out)):
        out[i] = 0.0
    for axis in range(len(axes)):
        own = points[axis, column]
        for i in range(len(out)):
            out[i] += (axes[axis, i] - own) ** 2


@inlined
def _claim(squared: np.ndarray, cluster: int, least: np.ndarray, labels: np.ndarray) -> None:
    for i in range(len(labels)):
        nearer = (cluster == 0) | (squared[i] < least[i])
        least[i], labels[i] = squared[i] if nearer else least[i], cluster if nearer else labels[i]


@finite_kernel
def _lloyd(axes: np.ndarray, draws: np.ndarray, labels: np.ndarray) -> float:
    """Label the points, from k-means++ centres picked by uniform `draws`. Returns the sum of squares."""
    size, k, total = len(labels), len(draws), np.inf
    centres, squared, least = np.empty((len(axes), k)), np.empty(size), np.empty(size)
    for turn in range(MOST_ROUNDS):
        before = total
        for cluster in range(k):
            members = 0
            if turn:
                for i in range(size):
                    members += labels[i] == cluster
            for axis in range(len(axes) if members else 0):
                summed = 0.0
                for i in range(size):
                    summed += axes[axis, i] * (labels[i] == cluster)
                centres[axis, cluster] = summed / members
        for cluster in range(k):
            if not turn:
                pick, left = 0 if cluster else int(draws[0] * size), draws[cluster] * total
                while cluster and pick < size - 1 and left >= least[pick]:
                    left, pick = left - least[pick], pick + 1
                for axis in range(len(axes)):
                    centres[axis, cluster] = axes[axis, pick]
            _distances(axes, centres, cluster, squared)
            _claim(squared, cluster, least, labels)
            total = 0.0
            for i in range(size):
                total += least[i]
        if total >= (1 - SETTLED) * before:
            break
    return total


def k_means(x: np.ndarray, k: int) -> np.ndarray:
    """Each row's cluster, in the best of several starts."""
    axes, labels = np.ascontiguousarray(x.T), np.zeros((STARTS, len(x)), np.int64)
    draws = np.random.default_rng(0).random((STARTS, k))
    return labels[np.argmin([_lloyd(axes, *start) for start in zip(draws, labels, strict=True)])]


@finite_kernel
def _distance_sums(axes: np.ndarray, edges: np.ndarray, sums: np.ndarray) -> None:
    """(point, cluster), for points in order of their clusters, which lie between `edges`."""
    squared = np.empty(len(sums))
    for point in range(len(sums)):
        _distances(axes, axes, point, squared)
        for cluster in range(len(edges) - 1):
            total = 0.0
            for i in range(np.uint64(edges[cluster]), np.uint64(edges[cluster + 1])):
                total += np.sqrt(squared[i])
            sums[point, cluster] = total


def silhouette(x: np.ndarray, labels: np.ndarray) -> float:
    """As scikit-learn's: a point alone in its cluster scores 0, and so does a single cluster."""
    counts = np.unique(labels, return_counts=True)[1]
    if len(counts) < 2:
        return 0.0
    sums, own = np.empty((len(x), len(counts))), np.repeat(np.arange(len(counts)), counts)
    _distance_sums(np.ascontiguousarray(x[labels.argsort()].T), np.append(0, counts.cumsum()), sums)
    within, means = sums[np.arange(len(x)), own] / np.maximum(counts[own] - 1, 1), sums / counts
    means[np.arange(len(x)), own] = np.inf
    between = means.min(axis=1)
    return float(np.mean((counts[own] > 1) * (between - within) / np.maximum(np.maximum(between, within), 1e-300)))
