"""Kernels and diffusion maps from full matrices."""

import numpy as np
from scipy.spatial.distance import cdist


def kernel(x, sigma, neighbors=None):
    squared = cdist(x, x, "sqeuclidean")
    near = squared.argsort(axis=1).argsort(axis=1) <= (neighbors or len(x))
    return np.exp(-squared / sigma) * (near | near.T)


def diffusion_map(weights, alpha, time, components):
    density = weights.sum(axis=1) ** alpha
    weights = weights / np.outer(density, density)
    degree = weights.sum(axis=1)
    values, vectors = np.linalg.eig(weights / degree[:, None])
    best = np.argsort(-values.real)[1 : components + 1]
    values, vectors = values[best].real, vectors[:, best].real
    return values, vectors / np.sqrt(degree @ vectors**2 / degree.sum()) * values**time


def assert_equal_up_to_sign(ours, theirs, tolerance=1e-5):
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    np.testing.assert_allclose(ours, theirs * np.sign((ours * theirs).sum(axis=0)), atol=tolerance * abs(theirs).max())
