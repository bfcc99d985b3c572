"""The leading eigenvectors of a symmetric operator, by Lanczos' method with thick restarts (Wu and Simon)."""

from collections.abc import Callable

import numpy as np

from cyclicdask.kernels.jit import kernel

TOLERANCE = 1e-8


class NotConvergedError(ArithmeticError):
    """The eigenvalues are too close for the restarts that were allowed."""


@kernel
def _append(basis: np.ndarray, row: int, vector: np.ndarray, overlaps: np.ndarray) -> float:
    """Make a vector orthogonal to the rows before `row`, and store it there at unit length.

    Returns the length that was left, or 0 if that was nothing but rounding. The last two rows take nearly all of it,
    so they go first; a pass over all the rows is repeated if it shortens the vector much.
    """
    before = 0.0
    for sweep in range(4):
        for other in range(0 if sweep else max(row - 2, 0), row):
            overlap = 0.0
            for i in range(len(vector)):
                overlap += basis[other, i] * vector[i]
            for i in range(len(vector)):
                vector[i] -= overlap * basis[other, i]
            overlaps[other] += overlap
        squared = 0.0
        for i in range(len(vector)):
            squared += vector[i] * vector[i]
        if sweep and squared > before / 4:
            factor = 1 / np.sqrt(squared)
            for i in range(len(vector)):
                basis[row, i] = vector[i] * factor
            return np.sqrt(squared)
        before = squared
    return 0.0


def leading_vectors(
    apply: Callable[[np.ndarray], np.ndarray], known: np.ndarray, count: int, spare: int, restarts: int
) -> np.ndarray:
    """As columns, the eigenvectors of the largest eigenvalues, apart from one of unit length that is `known`."""
    span, kept, rng = 2 * count + spare, 0, np.random.default_rng(0)
    basis, projected = np.empty((span + 2, len(known))), np.zeros((span + 1, span + 1))
    basis[0] = known
    _append(basis, 1, rng.random(len(known)) - 0.5, np.zeros(1))
    for _ in range(restarts):
        for row in range(kept + 1, span + 1):
            length = _append(basis, row + 1, apply(basis[row]), projected[row])
            if not length:  # the basis spans an invariant subspace, so go on outside it
                _append(basis, row + 1, rng.random(len(known)) - 0.5, np.zeros(row + 1))
        values, vectors = np.linalg.eigh(-projected[1:, 1:])
        if (length * np.abs(vectors[-1, :count]) <= TOLERANCE * np.maximum(np.abs(values[:count]), 1e-6)).all():
            return basis[1:-1].T @ vectors[:, :count]
        kept = count + spare // 3
        basis[1 : kept + 1], basis[kept + 1] = vectors[:, :kept].T @ basis[1:-1], basis[-1]
        projected[:] = 0
        np.fill_diagonal(projected[1 : kept + 1, 1 : kept + 1], -values[:kept])
    raise NotConvergedError
