"""The common shape of complex vectors that are each known only up to a rotation."""

import numpy as np

LANCZOS_STEPS = 24
LANCZOS_TOLERANCE = 1e-3


def template_of(vectors: np.ndarray) -> np.ndarray:
    """Return the leading unit eigenvector of `Σ v v*` over rows."""
    count, size = vectors.shape
    if count >= size:
        return np.ascontiguousarray(np.linalg.eigh(vectors.T @ vectors.conj())[1][:, -1])
    template = vectors.T @ np.linalg.eigh(vectors.conj() @ vectors.T)[1][:, -1]
    return template / np.linalg.norm(template)


def rotate_onto(vectors: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Turn each row to lie as close to the template as it can."""
    return vectors * np.exp(-1j * np.angle(vectors @ template.conj()))[:, None]


def reweighted_templates(vectors: np.ndarray, weights: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Find the leading eigenvector of `Σ w v v*` for each row of `weights`, to about three digits.

    This is Lanczos' method from `start`. All the rows take their steps together, as two matrix products in single
    precision, where SciPy's solvers would take one row at a time.
    """
    v = vectors.astype(np.complex64)
    w = weights.astype(np.float32, copy=False)
    adjoint = v.conj().T
    steps = min(LANCZOS_STEPS, len(start))
    basis = np.zeros((len(w), steps + 1, len(start)), complex)
    basis[:, 0] = start
    tridiagonal = np.zeros((len(w), steps + 1, steps + 1))
    for k in range(steps):
        overlaps = basis[:, k].astype(np.complex64) @ adjoint
        overlaps *= w
        image = (overlaps @ v).astype(complex)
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
