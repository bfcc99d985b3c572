import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score

from cyclicdask.steps.emg.k_means import k_means, silhouette


@pytest.mark.parametrize(("k", "axes"), [(1, 2), (2, 1), (3, 3), (6, 4), (5, 30)])
@pytest.mark.parametrize("spread", [1, 5])
def test_k_means_is_as_tight_as_scikit_learns(k, axes, spread):
    x, _ = make_blobs(500, axes, centers=k, cluster_std=spread, random_state=k)
    labels = k_means(x, k)
    assert set(labels) == set(range(k))
    squares = sum(((x[labels == i] - x[labels == i].mean(axis=0)) ** 2).sum() for i in range(k))
    assert squares <= 1.005 * KMeans(k, n_init=10, random_state=0).fit(x).inertia_


def test_as_many_clusters_as_distinct_points_part_them():
    labels = k_means(np.repeat(np.eye(4), [50, 1, 1, 2], axis=0), 4)
    assert sorted(np.bincount(labels)) == [1, 1, 2, 50]


def test_the_silhouette_equals_scikit_learns(rng):
    x, labels = rng.normal(size=(203, 3)), 2 * rng.integers(0, 4, 203)
    x, labels[7] = x + labels[:, None], 9
    assert silhouette(x, labels) == pytest.approx(silhouette_score(x, labels))
    assert silhouette(x, np.zeros(203, int)) == 0
