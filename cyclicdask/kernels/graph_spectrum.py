"""The slowest modes of a random walk on a weighted graph."""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh, splu

from cyclicdask.errors import ScanError
from cyclicdask.kernels.jit import kernel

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


@kernel
def _fill_band(band: np.ndarray, place: np.ndarray, starts: np.ndarray, columns: np.ndarray, data: np.ndarray) -> None:
    """Write the lower band of `(1 + SHIFT) I - matrix`, with each row and column moved to its `place`."""
    for row in range(len(place)):
        band[place[row], 0] = 1 + SHIFT
        for entry in range(starts[row], starts[row + 1]):
            below = place[columns[entry]] - place[row]
            band[place[row], max(below, 0)] -= data[entry] * (below >= 0)


@kernel
def _scale(factor: np.ndarray, starts: np.ndarray, columns: np.ndarray, data: np.ndarray) -> np.ndarray:
    out = np.empty(len(data))
    for row in range(len(factor)):
        for entry in range(starts[row], starts[row + 1]):
            out[entry] = data[entry] * factor[row] * factor[columns[entry]]
    return out


def scaled_both_ways(matrix: sparse.csr_array, factor: np.ndarray) -> sparse.csr_array:
    """`F M F`, for the diagonal matrix of the `factor`."""
    data = _scale(factor, matrix.indptr, matrix.indices, matrix.data)
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def _iterated(matrix: sparse.csr_array, trivial: np.ndarray, count: int) -> np.ndarray:
    """A long, thin graph has close eigenvalues but a narrow band, so it is factorised; a compact one is multiplied."""
    size = len(trivial)
    order = csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True)
    place = np.argsort(order)
    width = int((np.maximum.reduceat(place[matrix.indices], matrix.indptr[:-1]) - place).max()) + 1
    products = 60 + 30 * size / width  # a guess at what plain Lanczos would take
    if size * width <= MOST_BAND_VALUES and size * width * (width + 600) < 40 * products * (matrix.nnz + 30 * size):
        band = np.zeros((size, width))
        _fill_band(band, place, matrix.indptr, matrix.indices, matrix.data)
        factor = linalg.cholesky_banded(band.T, overwrite_ab=True, lower=True, check_finite=False)
        return _lanczos(lambda v: linalg.lapack.dpbtrs(factor, v, lower=1)[0], trivial[order], count, 8, 100)[place]
    sheet = width**2 < 16 * size and size * width > MOST_BAND_VALUES  # too large for a band, but it fills in little
    if not sheet:
        try:
            return _lanczos(matrix.__matmul__, trivial, count, 24, 120 if size <= FACTOR_IF_STUCK else 1500)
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
    matrix = scaled_both_ways(weights, 1 / root)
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
