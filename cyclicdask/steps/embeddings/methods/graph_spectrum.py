"""Find the slowest modes of a random walk on a weighted graph.

With weights W and their row sums D, a mode solves `W y = λ D y`. The solvers work on the symmetric matrix
`D^(-1/2) W D^(-1/2)`, which has the same eigenvalues, between -1 and 1. Its first eigenvector, `√D`, is the constant
mode and says nothing about the points.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh, splu

from cyclicdask.errors import ScanError

DENSE_UP_TO = 200
DENSE_IF_STUCK = 3000
FACTORISE_IF_STUCK = 25_000
SHIFT = 1e-10
"""Keeps `I - matrix` invertible, although the constant mode has an eigenvalue of exactly 1."""


def scale_both_ways(matrix: sparse.csr_array, factor: np.ndarray) -> None:
    """Multiply each row and each column by its factor, in place."""
    matrix.data *= np.repeat(factor, np.diff(matrix.indptr)) * factor[matrix.indices]


def _lanczos(apply: Callable[[np.ndarray], np.ndarray], known: np.ndarray, count: int, restarts: int) -> np.ndarray:
    """Return an operator's leading eigenvectors as columns, apart from the orthonormal columns of `known`."""

    def deflated(vector: np.ndarray) -> np.ndarray:
        """Apply the operator with the known vectors moved to an eigenvalue of -2, below all the others."""
        along = vector @ known
        result = apply(vector - known.dot(along))
        return result - known.dot(result @ known + 2 * along)

    size = len(known)
    operator = LinearOperator((size, size), deflated, dtype=float)
    return eigsh(operator, count, which="LA", ncv=2 * count + 20, maxiter=restarts, tol=1e-9, rng=known.shape[1])[1]


def _leading_vectors(
    apply: Callable[[np.ndarray], np.ndarray], constant: np.ndarray, count: int, restarts: int
) -> np.ndarray:
    """Return an operator's leading eigenvectors after the `constant` one, even where eigenvalues repeat.

    One run of Lanczos' method finds a repeated eigenvalue only once. Repeats come from a symmetry among three or more
    points, as in a lattice, and that also gives these points equal degrees. Each vector then gets a run of its own.
    """
    entries = np.sort(constant)
    three_are_equal = (entries[2:] - entries[:-2] <= 1e-11 * entries[2:]).any()
    runs = [1] * count if three_are_equal else [count]
    found = constant[:, None]
    for wanted in runs:
        found = np.hstack([found, _lanczos(apply, found, wanted, restarts)])
    return found[:, 1:]


def _is_thin(matrix: sparse.csr_array) -> bool:
    """Tell whether a graph is a path or a sheet, whose matrix has sparse factors, rather than a compact cloud."""
    size = matrix.shape[0]
    rows = np.repeat(np.arange(size), np.diff(matrix.indptr))
    place = reverse_cuthill_mckee(matrix, symmetric_mode=True).argsort()
    bandwidth = np.abs(place[rows] - place[matrix.indices]).max()
    # A path that seldom meets itself has a wider band than a sheet, but most of its edges join successive samples.
    successive = np.mean(np.abs(rows - matrix.indices) <= matrix.nnz / size)
    return bool(bandwidth**2 < size * (64 if successive > 0.8 else 10))


def _sparse_vectors(matrix: sparse.csr_array, constant: np.ndarray, count: int) -> np.ndarray:
    """Return the leading eigenvectors after the `constant` one, without forming a full matrix.

    A compact graph has well separated eigenvalues, which products with its matrix find quickly. Those of a thin graph
    crowd near 1, so the inverse of `I - matrix` is used to spread them out.
    """
    size = len(constant)
    if not _is_thin(matrix):
        can_factorise = size <= FACTORISE_IF_STUCK
        try:
            return _leading_vectors(matrix.dot, constant, count, 100 if can_factorise else 2000)
        except ArpackError:
            if not can_factorise:
                raise
    shifted = sparse.csc_array((1 + SHIFT) * sparse.eye_array(size) - matrix)
    factors = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return _leading_vectors(factors.solve, constant, count, 100)


def _eigenvectors(matrix: sparse.csr_array, constant: np.ndarray, count: int) -> np.ndarray:
    """Return a connected graph's leading eigenvectors after the `constant` one, in any order."""
    size = len(constant)
    if size > max(DENSE_UP_TO, 10 * count):
        try:
            return _sparse_vectors(matrix, constant, count)
        except ArpackError:
            if size > DENSE_IF_STUCK:
                raise ScanError(
                    f"the graph of its {size:,} points is so nearly in pieces that its eigenvectors cannot be told "
                    "apart. Raise sigma or neighbors, or set landmarks."
                ) from None
    deflated = matrix.toarray() - 3 * np.outer(constant, constant)
    return linalg.eigh(deflated, subset_by_index=(size - count, size - 1))[1]


def _contrasts(volumes: np.ndarray, count: int) -> np.ndarray:
    """Return levels that tell a graph's parts apart, as (part, contrast). The first gives each part its own level.

    They are cosines over the parts' numbers, made orthonormal with each part weighted by its summed degrees.
    """
    cosines = np.cos(np.pi * np.outer(np.arange(len(volumes)) + 0.5, np.arange(count + 1)) / len(volumes))
    root = np.sqrt(volumes)[:, None]
    return np.linalg.qr(root * cosines)[0][:, 1:] / root


def walk_modes(weights: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Return up to `count` eigenvalues in falling order, their modes as columns, and the number of connected parts.

    Each mode has `yᵀ D y = 1`, and the constant one is left out. Contrasts between the parts come first, with an
    eigenvalue of 1. The weights are overwritten.
    """
    degree = weights.sum(axis=1)
    parts, part_of = connected_components(weights, directed=False)
    contrasts = _contrasts(np.bincount(part_of, degree), min(count, parts - 1))[part_of]
    wanted = count - contrasts.shape[1]
    if not wanted:
        return np.ones(count), contrasts, parts

    root = np.sqrt(degree)
    scale_both_ways(weights, 1 / root)
    values = [np.ones(contrasts.shape[1])]
    modes = [contrasts]
    for part in np.flatnonzero(np.bincount(part_of) > 1):
        rows = np.flatnonzero(part_of == part)
        matrix = weights if parts == 1 else weights[rows][:, rows]
        constant = root[rows] / np.linalg.norm(root[rows])
        vectors = _eigenvectors(matrix, constant, min(wanted, len(rows) - 1))
        values.append(np.einsum("ij,ij->j", vectors, matrix @ vectors))
        modes.append(np.zeros((len(root), vectors.shape[1])))
        modes[-1][rows] = vectors / root[rows, None]
    all_values = np.concatenate(values)
    best = np.argsort(-all_values.round(13), kind="stable")[:count]
    return all_values[best], np.hstack(modes)[:, best], parts
