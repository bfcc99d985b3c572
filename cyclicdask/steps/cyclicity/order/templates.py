"""The common shape of complex vectors that are each known only up to a rotation."""

from collections.abc import Callable

import numpy as np

LANCZOS_STEPS = 24
LANCZOS_TOLERANCE = 1e-3


def leading_vector(matrix: np.ndarray) -> np.ndarray:
    """Return the leading unit eigenvector of a Hermitian matrix."""
    return np.ascontiguousarray(np.linalg.eigh(matrix)[1][:, -1])


def template_of(vectors: np.ndarray) -> np.ndarray:
    """Return the leading unit eigenvector of `Σ v v*` over rows."""
    count, size = vectors.shape
    if count >= size:
        return leading_vector(vectors.T @ vectors.conj())
    template = vectors.T @ leading_vector(vectors.conj() @ vectors.T)
    return template / np.linalg.norm(template)


def rotate_onto(vectors: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Turn each row to lie as close to the template as it can."""
    return vectors * np.exp(-1j * np.angle(vectors @ template.conj()))[:, None]


def weighted_images(vectors: np.ndarray, weights: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply `Σ w v v*` for each row of `weights` to the same row of `points`, in single precision."""
    v = vectors.astype(np.complex64, copy=False)
    overlaps = points @ v.conj().T
    overlaps *= weights
    return overlaps @ v


def reweighted_templates(images: Callable[[np.ndarray], np.ndarray], count: int, start: np.ndarray) -> np.ndarray:
    """Find the leading eigenvectors of `count` matrices, to about three digits. `images` applies each to a row.

    This is Lanczos' method from `start`. All the matrices take their steps together, in one pass over the scans, where
    SciPy's solvers would take one at a time.
    """
    steps = min(LANCZOS_STEPS, len(start))
    basis = np.zeros((count, steps + 1, len(start)), complex)
    basis[:, 0] = start
    tridiagonal = np.zeros((count, steps + 1, steps + 1))
    for k in range(steps):
        image = images(basis[:, k].astype(np.complex64)).astype(complex)
        known = basis[:, : k + 1]
        tridiagonal[:, k, k] = np.einsum("bc,bc->b", basis[:, k].conj(), image).real
        for _ in range(2):
            image -= (known.transpose(0, 2, 1) @ (known.conj() @ image[..., None]))[..., 0]
        length = np.linalg.norm(image, axis=1)
        values, mixes = np.linalg.eigh(tridiagonal[:, : k + 1, : k + 1])
        gap = values[:, -1] - values[:, -2] if k else 0
        if np.all(length * np.abs(mixes[:, -1, -1]) <= LANCZOS_TOLERANCE * gap):
            break
        basis[:, k + 1] = image / np.maximum(length, 1e-30)[:, None]
        tridiagonal[:, k + 1, k] = length
    return np.einsum("bk,bkc->bc", mixes[:, :, -1], known)
