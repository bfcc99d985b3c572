"""Starting from the whole cohort's mean gives the tangent space of the training scans alone."""

import numpy as np
import pytest
from scipy.linalg import expm, sqrtm

from cyclicdask.steps.connectivity.tangent_space import TOLERANCE
from cyclicdask.steps.groups.classification.training_tangents import starting_point, training_tangents

TRAIN = np.arange(14)


def covariances(channels):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 4 * channels, channels)) @ rng.normal(size=(channels, channels))
    x *= rng.uniform(0.5, 2, (20, 1, channels))
    return x.mT @ x


def by_gradient_descent(matrices):
    mean = matrices[TRAIN].mean(axis=0)
    for _ in range(80):
        root = sqrtm(mean)
        values, vectors = np.linalg.eigh(np.linalg.inv(root) @ matrices @ np.linalg.inv(root))
        logarithms = (vectors * np.log(values)[:, None]) @ vectors.mT
        mean = root @ expm(logarithms[TRAIN].mean(axis=0) / 3) @ root
    return logarithms.reshape(len(matrices), -1)


@pytest.mark.parametrize("channels", [5, 40])
@pytest.mark.parametrize("scale_of_test_scans", [1, 30])
def test_the_test_scans_do_not_move_the_mean(channels, scale_of_test_scans):
    matrices = covariances(channels)
    matrices[len(TRAIN) :, 0] *= scale_of_test_scans
    matrices[len(TRAIN) :, :, 0] *= scale_of_test_scans
    found = training_tangents(matrices, starting_point(matrices), TRAIN, np.arange(channels**2))
    assert np.linalg.norm(found[TRAIN].mean(axis=0)) < TOLERANCE * channels**2
    np.testing.assert_allclose(found, by_gradient_descent(matrices), atol=5e-5)


def test_a_channel_that_a_scan_lacks_stays_missing():
    matrices = covariances(4)
    matrices[-1, 0] = matrices[-1, :, 0] = np.nan
    found = training_tangents(matrices, starting_point(matrices), TRAIN, np.arange(16))
    np.testing.assert_array_equal(np.isnan(found), np.isnan(matrices).reshape(20, 16))
    np.testing.assert_allclose(found[:-1], by_gradient_descent(matrices[:-1]), atol=5e-5)
