"""Covariance, shrinkage and functions of symmetric matrices."""

from collections.abc import Callable

import numpy as np


def ledoit_wolf(x: np.ndarray, samples: int) -> np.ndarray:
    """The covariance of centred `x`, shrunk toward a multiple of the identity. Rows of zeros do not count."""
    covariance, size = x.T @ x / samples, x.shape[1]
    level, total = np.trace(covariance) / size, np.vdot(covariance, covariance)
    energy = np.einsum("tc,tc->t", x, x)
    spread, noise = total - size * level**2, (energy @ energy / samples - total) / samples
    shrinkage = min(max(noise / spread, 1e-12), 1.0) if spread > 0 else 0.0
    covariance *= 1 - shrinkage
    covariance.flat[:: size + 1] += shrinkage * level
    return covariance


def unit_variance(x: np.ndarray, samples: int) -> np.ndarray:
    """Scale centred `x` in place. A channel of zeros stays so."""
    energy = np.einsum("tc,tc->c", x, x)
    x *= np.sqrt(samples / np.where(energy > 0, energy, 1))
    return x


def normalised(matrix: np.ndarray) -> np.ndarray:
    """Scale a covariance or precision matrix, in place, to a diagonal of exactly one."""
    scale = 1 / np.sqrt(np.diag(matrix))
    matrix *= np.outer(scale, scale)
    np.fill_diagonal(matrix, 1)
    return np.clip(matrix, -1, 1, out=matrix)


def inverse_root(values: np.ndarray) -> np.ndarray:
    return values**-0.5


def matrix_function(function: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray) -> np.ndarray:
    """`function` applied to the eigenvalues of a symmetric matrix, or of each in a stack."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * function(values)[..., None, :]) @ vectors.mT
