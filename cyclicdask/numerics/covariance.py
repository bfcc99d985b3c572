"""Covariance, shrinkage and functions of symmetric matrices."""

from collections.abc import Callable

import numpy as np


def ledoit_wolf(x: np.ndarray, samples: int, *, standardise: bool = False) -> np.ndarray:
    """Estimate the covariance of centred `x`, shrunk toward a multiple of the identity (Ledoit and Wolf 2004).

    Only `samples` of the rows count, and the others must be zero. `standardise` first scales each channel to unit
    variance. This is scikit-learn's estimate, without its second matrix product.
    """
    covariance = x.T @ x / samples
    weights = 1 / covariance.diagonal() if standardise else np.ones(len(covariance))
    if standardise:
        covariance *= np.sqrt(np.outer(weights, weights))
    level = covariance.trace() / len(covariance)
    squared_norm = np.vdot(covariance, covariance)
    energies = np.square(x) @ weights
    noise = (energies @ energies / samples - squared_norm) / samples
    spread = squared_norm - len(covariance) * level**2
    shrinkage = min(max(noise / spread, 1e-12), 1.0) if spread > 0 else 0.0
    covariance *= 1 - shrinkage
    covariance.flat[:: len(covariance) + 1] += shrinkage * level
    return covariance


def inverse_root(values: np.ndarray) -> np.ndarray:
    return values**-0.5


def matrix_function(function: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray) -> np.ndarray:
    """Apply a function to the eigenvalues of a symmetric matrix, or of each matrix in a stack."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * function(values)[..., None, :]) @ vectors.mT
