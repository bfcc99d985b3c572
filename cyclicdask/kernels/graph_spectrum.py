"""The slowest modes of a random walk on a weighted graph."""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh, splu

from cyclicdask.errors import ScanError

DENSE_UP_TO, DENSE_IF_STUCK, FACTOR_IF_STUCK = 128, 3000, 25_000
MOST_BAND_VALUES = 2**26
SHIFT = 1e-10
TOLERANCE = 1e-8
Pairs = tuple[np.ndarray, np.ndarray]
"""Eigenvalues, and eigenvectors as columns."""


def _lanczos(
    apply: Callable[[np.ndarray], np.ndarray], trivial: np.ndarray, count: int, spare: int, restarts: int
) -> np.ndarray:
    """The leading eigenvectors of an operator, apart from the `trivial` one, which is sent to the bottom."""

    def deflated(vector: np.ndarray) -> np.ndarray:
        along = trivial @ vector
        image = apply(vector - along * trivial)
        return image - trivial * (trivial @ image + along)

    size = len(trivial)
    operator, start = LinearOperator((size, size), deflated, dtype=float), np.random.default_rng(0).normal(size=size)
    return eigsh(operator, count, which="LA", v0=start, ncv=2 * count + spare, maxiter=restarts, tol=TOLERANCE)[1]


def _iterated(matrix: sparse.csr_array, trivial: np.ndarray, count: int) -> np.ndarray:
    """A long, thin graph has close eigenvalues but a narrow band, so it is factorised; a compact one is multiplied."""
    size = len(trivial)
    order = csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True)
    place = np.argsort(order)
    columns = np.repeat(place, np.diff(matrix.indptr))
    below = place[matrix.indices] - columns
    width = int(below.max()) + 1
    products = 60 + 30 * size / width  # a guess at what plain Lanczos would take
    if size * width <= MOST_BAND_VALUES and size * width * (width + 600) < 40 * products * (matrix.nnz + 30 * size):
        band, lower = np.zeros((size, width)), np.flatnonzero(below >= 0)
        band.ravel()[columns[lower] * width + below[lower]] = -matrix.data[lower]
        band[:, 0] += 1 + SHIFT
        factor = linalg.cholesky_banded(band.T, overwrite_ab=True, lower=True, check_finite=False)
        return _lanczos(lambda v: linalg.lapack.dpbtrs(factor, v, lower=1)[0], trivial[order], count, 10, 100)[place]
    del columns, below
    patience = 60 if size <= FACTOR_IF_STUCK else 1000
    sheet = width**2 < 16 * size and size * width > MOST_BAND_VALUES  # too large for a band, but it fills in little
    if not sheet:
        try:  # λ³ + λ² + λ/2 keeps the order, and needs fewer rounds of orthogonalisation
            return _lanczos(lambda v: matrix @ (matrix @ (matrix @ v + v) + v / 2), trivial, count, 18, patience)
        except ArpackNoConvergence:
            if size > FACTOR_IF_STUCK:
                raise
    shifted = sparse.csc_array((1 + SHIFT) * sparse.eye_array(size) - matrix)
    solver = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return _lanczos(solver.solve, trivial, count, 20, 100)


def _connected_modes(matrix: sparse.csr_array, root: np.ndarray, count: int) -> Pairs:
    """Of `D^(-1/2) W D^(-1/2)` for a connected graph, without its first eigenvector, which is `root`."""
    size, trivial, vectors = len(root), root / np.linalg.norm(root), None
    if size > max(DENSE_UP_TO, 10 * count):
        try:
            vectors = _iterated(matrix, trivial, count)
        except ArpackNoConvergence:
            if size > DENSE_IF_STUCK:
                raise ScanError(
                    f"the graph of its {size:,} points is so nearly in pieces that its eigenvectors cannot be told "
                    "apart. Raise sigma or neighbors, or set landmarks."
                ) from None
    if vectors is None:
        deflated = matrix.toarray() - 3 * np.outer(trivial, trivial)
        vectors = linalg.eigh(deflated, subset_by_index=(size - count, size - 1))[1]
    return np.einsum("ij,ij->j", vectors, matrix @ vectors), vectors


def _contrasts(volumes: np.ndarray, count: int) -> np.ndarray:
    """(part, contrast): cosines over the parts, made orthonormal by volume. The first gives each its own level."""
    cosines = np.cos(np.pi * np.outer(np.arange(len(volumes)) + 0.5, np.arange(count + 1)) / len(volumes))
    root = np.sqrt(volumes)[:, None]
    return np.linalg.qr(root * cosines)[0][:, 1:] / root


def walk_modes(weights: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Up to `count` solutions of `W y = λ D y` with `yᵀ D y = 1`, by falling λ, and the number of connected parts.

    The constant is left out. Contrasts between the parts come first, with λ = 1.
    """
    degree = weights.sum(axis=1)
    root = np.sqrt(degree)
    parts, part = csgraph.connected_components(weights, connection="strong")
    part = np.argsort(np.argsort(np.unique(part, return_index=True)[1]))[part]
    between = _contrasts(np.bincount(part, degree), min(count, parts - 1))[part]
    scaled = weights.data / (np.repeat(root, np.diff(weights.indptr)) * root[weights.indices])
    matrix = sparse.csr_array((scaled, weights.indices, weights.indptr), weights.shape)
    wanted, values, vectors = count - between.shape[1], np.empty(0), np.empty((len(root), 0))
    for rows in (np.flatnonzero(part == i) for i in range(parts if wanted else 0)):
        if len(rows) > 1:
            block = matrix if parts == 1 else matrix[rows][:, rows]
            own, modes = _connected_modes(block, root[rows], min(wanted, len(rows) - 1))
            spread = np.zeros((len(root), len(own)))
            spread[rows] = modes / root[rows, None]
            values, vectors = np.append(values, own), np.hstack([vectors, spread])
    best = np.argsort(-values.round(13), kind="stable")[:wanted]
    return np.append(np.ones(between.shape[1]), values[best]), np.hstack([between, vectors[:, best]]), parts
