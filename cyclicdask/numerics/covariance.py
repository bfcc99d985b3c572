"""Covariance, shrinkage and functions of symmetric matrices."""

from collections.abc import Callable

import numpy as np

from cyclicdask.numerics.jit import kernel


@kernel
def _shrink(x: np.ndarray, products: np.ndarray, samples: int, standardise: bool) -> None:
    size = len(products)
    weight, scale = np.empty(size), np.empty(size)
    for c in range(size):
        weight[c] = samples / products[c, c] if standardise else 1.0
        scale[c] = np.sqrt(weight[c] / samples)
    level = total = fourth = 0.0
    for a in range(size):
        for b in range(size):
            products[a, b] *= scale[a] * scale[b]
            total += products[a, b] ** 2
        level += products[a, a] / size
    for t in range(len(x)):
        energy = 0.0
        for c in range(size):
            energy += weight[c] * x[t, c] ** 2
        fourth += energy**2
    spread, noise = total - size * level**2, (fourth / samples - total) / samples
    shrinkage = min(max(noise / spread, 1e-12), 1.0) if spread > 0 else 0.0
    for a in range(size):
        for b in range(size):
            products[a, b] *= 1 - shrinkage
        products[a, a] += shrinkage * level


def ledoit_wolf(x: np.ndarray, samples: int, *, standardise: bool = False) -> np.ndarray:
    """The covariance of centred `x`, shrunk toward a multiple of the identity. Rows of zeros do not count."""
    covariance = np.matmul(x.T, x)
    _shrink(x, covariance, samples, standardise)
    return covariance


@kernel
def normalised(matrix: np.ndarray, sign: float) -> np.ndarray:
    """Scale a symmetric matrix, in place, to a diagonal of exactly one; the other entries also by `sign`."""
    size = len(matrix)
    scale = np.empty(size)
    for c in range(size):
        scale[c] = 1 / np.sqrt(matrix[c, c])
    for a in range(size):
        for b in range(size):
            value = sign * matrix[a, b] * (scale[a] * scale[b])
            matrix[a, b] = 1.0 if value > 1 else -1.0 if value < -1 else value
        matrix[a, a] = 1.0
    return matrix


def inverse_root(values: np.ndarray) -> np.ndarray:
    return values**-0.5


def matrix_function(function: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray) -> np.ndarray:
    """`function` applied to the eigenvalues of a symmetric matrix, or of each in a stack."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * function(values)[..., None, :]) @ vectors.mT
