"""The leading eigenvectors of a symmetric operator, by Lanczos' method with thick restarts."""

from collections.abc import Callable

import numpy as np

from cyclicdask.numerics.jit import kernel

TOLERANCE = 1e-8
Operator = Callable[[np.ndarray], np.ndarray]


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


def _leading(apply: Operator, known: np.ndarray, count: int, spare: int, restarts: int) -> np.ndarray:
    """As rows, the leading eigenvectors that are orthogonal to the `known` rows."""
    (first, size), span, kept, rng = known.shape, 2 * count + spare, 0, np.random.default_rng(len(known))
    basis, overlaps = np.empty((first + span + 1, size)), np.zeros((span, first + span))
    basis[:first], own, projected = known, basis[first:], overlaps[:, first:]
    _append(basis, first, rng.uniform(-1, 1, (size,)), np.zeros(first))
    for _ in range(restarts):
        for row in range(kept, span):
            length = _append(basis, first + row + 1, apply(own[row]), overlaps[row])
            if not length:  # the basis spans an invariant subspace, so go on outside it
                _append(basis, first + row + 1, rng.uniform(-1, 1, (size,)), np.zeros(len(basis)))
        values, vectors = np.linalg.eigh(-projected)
        if (length * np.abs(vectors[-1, :count]) <= TOLERANCE * np.maximum(np.abs(values[:count]), 1e-6)).all():
            return vectors[:, :count].T @ own[:-1]
        kept = count + spare // 4
        own[:kept], own[kept] = vectors[:, :kept].T @ own[:-1], own[-1]
        projected[:] = 0
        np.fill_diagonal(projected[:kept, :kept], -values[:kept])
    raise NotConvergedError


def leading_vectors(apply: Operator, known: np.ndarray, count: int, spare: int, restarts: int) -> np.ndarray:
    """As columns, the eigenvectors of the largest eigenvalues, apart from one of unit length that is `known`.

    One starting vector finds a repeated eigenvalue only once. Repeats come from a symmetry among three or more
    points, such as a lattice has, which also gives them equal entries in `known`. Each vector then has its own start.
    """
    entries, found = np.sort(known), known[None]
    symmetric = (entries[2:] - entries[:-2] <= 1e-11 * np.abs(entries[2:])).any()
    for wanted in [1] * count if symmetric else [count]:
        found = np.vstack([found, _leading(apply, found, wanted, spare, restarts)])
    return found[1:].T
