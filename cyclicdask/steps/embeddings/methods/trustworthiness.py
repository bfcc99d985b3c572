"""Measure whether the neighbours in an embedding are neighbours in the data (Venna and Kaski's trustworthiness)."""

import numpy as np

from cyclicdask.steps.embeddings.methods.embedded import one_thread
from cyclicdask.steps.embeddings.methods.neighbors import squared_distances

NEIGHBORS = 5
EXACT_UP_TO = 1000
PROBES = 128


def _estimate(x: np.ndarray, coordinates: np.ndarray, probes: np.ndarray) -> float:
    """Average the penalty over some points only, while still ranking their neighbours among all the points."""
    penalty = 0
    for block in np.array_split(probes, 1 + len(probes) * len(x) // 2**22):
        in_data = squared_distances(x[block], x)
        in_embedding = squared_distances(coordinates[block], coordinates)
        for probe, original, embedded in zip(block, in_data, in_embedding, strict=True):
            original[probe] = embedded[probe] = np.inf
            for neighbor in embedded.argpartition(NEIGHBORS)[:NEIGHBORS]:
                rank = 1 + np.count_nonzero(original < original[neighbor])
                penalty += max(int(rank) - NEIGHBORS, 0)
    return 1 - 2 * penalty / (len(probes) * NEIGHBORS * (2 * len(x) - 3 * NEIGHBORS - 1))


def trustworthiness(x: np.ndarray, coordinates: np.ndarray) -> float:
    """Return scikit-learn's score. It sorts all pairs, so past `EXACT_UP_TO` points a fixed sample estimates it."""
    count = min(NEIGHBORS, (len(x) - 1) // 2)
    if count < 1:
        return np.nan
    x = x - x.mean(axis=0)
    if len(x) > EXACT_UP_TO:
        return _estimate(x, coordinates, np.random.default_rng(0).choice(len(x), PROBES, replace=False))
    from sklearn import manifold

    with one_thread():
        return float(manifold.trustworthiness(x, coordinates, n_neighbors=count))
