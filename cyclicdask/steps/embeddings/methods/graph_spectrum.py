"""The slowest modes of a random walk on a weighted graph."""

import functools
from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from cyclicdask.errors import ScanError
from cyclicdask.numerics.jit import exact_kernel, kernel
from cyclicdask.steps.embeddings.methods.lanczos import NotConvergedError, leading_vectors

DENSE_UP_TO, DENSE_IF_STUCK, FACTOR_IF_STUCK = 128, 3000, 25_000
MOST_BAND_VALUES = 2**26
SHIFT = 1e-10
Pairs = tuple[np.ndarray, np.ndarray]
"""Eigenvalues, and eigenvectors as columns."""


@kernel
def _fill_band(band: np.ndarray, place: np.ndarray, starts: np.ndarray, columns: np.ndarray, data: np.ndarray) -> None:
    """Write the lower band of `(1 + SHIFT) I - matrix`, with each row and column moved to its `place`."""
    for row in range(len(place)):
        band[place[row], 0] = 1 + SHIFT
        for entry in range(starts[row], starts[row + 1]):
            below = place[columns[entry]] - place[row]
            if below >= 0:
                band[place[row], below] -= data[entry]


@exact_kernel
def _product(starts: np.ndarray, columns: np.ndarray, data: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Four sums side by side beat vector gathers on short rows. Unsigned indices spare a test for negative ones."""
    out = np.empty(len(vector))
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for row in range(len(vector)):
        at, stop = np.uint64(starts[row]), np.uint64(starts[row + 1])
        a = b = c = d = 0.0
        while at + four <= stop:
            a += data[at] * vector[columns[at]]
            b += data[at + one] * vector[columns[at + one]]
            c += data[at + two] * vector[columns[at + two]]
            d += data[at + three] * vector[columns[at + three]]
            at += four
        while at < stop:
            a += data[at] * vector[columns[at]]
            at += one
        out[row] = (a + b) + (c + d)
    return out


def _multiplier(matrix: sparse.csr_array) -> Callable[[np.ndarray], np.ndarray]:
    return functools.partial(
        _product, matrix.indptr, matrix.indices.astype(np.int32, copy=False).view(np.uint32), matrix.data
    )


def degrees(matrix: sparse.csr_array) -> np.ndarray:
    return _multiplier(matrix)(np.ones(matrix.shape[0]))


@kernel
def _scale(factor: np.ndarray, starts: np.ndarray, columns: np.ndarray, data: np.ndarray) -> None:
    for row in range(len(factor)):
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            data[entry] *= factor[row] * factor[np.uint32(columns[entry])]


def scale_both_ways(matrix: sparse.csr_array, factor: np.ndarray) -> None:
    """`M` becomes `F M F`, for the diagonal matrix of the `factor`."""
    _scale(factor, matrix.indptr, matrix.indices, matrix.data)


@kernel
def _explore(starts: np.ndarray, columns: np.ndarray, first: int, order: np.ndarray, part: np.ndarray) -> int:
    """List the points breadth first, and number their parts from 1. Returns a band width that fits this order."""
    size, listed, parts, width = len(order), 0, 0, 1
    for turn in range(size):
        if turn == listed:
            while part[first]:
                first = (first + 1) % size
            parts += 1
            order[listed], part[first], listed = first, parts, listed + 1
        for entry in range(np.uint64(starts[order[turn]]), np.uint64(starts[order[turn] + 1])):
            other = np.uint32(columns[entry])
            if not part[other]:
                order[listed], part[other], listed = other, parts, listed + 1
        width = max(width, listed - turn)
        if listed == size:
            break
    return width


def breadth_first(matrix: sparse.csr_array, first: int) -> tuple[np.ndarray, np.ndarray, int]:
    """The points in order from the `first`, each one's connected part, and a band width that fits the order."""
    order, part = np.zeros((2, matrix.shape[0]), np.int64)
    width = _explore(matrix.indptr, matrix.indices, first, order, part)
    return order, part - 1, width


def _fills_little(matrix: sparse.csr_array, width: int) -> bool:
    """Whether a graph too large for a band has sparse factors: it is a sheet, or a path that seldom meets itself."""
    size = matrix.shape[0]
    apart = np.abs(matrix.indices - np.repeat(np.arange(size, dtype=np.int32), np.diff(matrix.indptr)))
    return bool(width**2 < size * (64 if np.mean(apart <= matrix.nnz / size) > 0.8 else 10))


def _iterated(matrix: sparse.csr_array, trivial: np.ndarray, count: int) -> np.ndarray:
    """A long, thin graph has close eigenvalues but a narrow band, so it is factorised; a compact one is multiplied."""
    size = len(trivial)
    order, _, width = breadth_first(matrix, int(breadth_first(matrix, 0)[0][-1]))  # from one of its ends
    banded = size * width <= MOST_BAND_VALUES
    band_cost = size * width * (width + 600) / (16 * (matrix.nnz + 25 * size))  # in products with the matrix
    if band_cost > 50 + 15 * size / width if banded else not _fills_little(matrix, width):
        restarts = 8 + int(band_cost / 8) if banded else 150 if size <= FACTOR_IF_STUCK else 2000
        try:
            return leading_vectors(_multiplier(matrix), trivial, count, 24, restarts)
        except NotConvergedError:
            if not banded and size > FACTOR_IF_STUCK:
                raise
    if banded:
        band, place = np.zeros((size, width)), np.argsort(order)
        _fill_band(band, place, matrix.indptr, matrix.indices, matrix.data)
        factor = linalg.cholesky_banded(band.T, overwrite_ab=True, lower=True, check_finite=False)
        solved = leading_vectors(lambda v: linalg.lapack.dpbtrs(factor, v, lower=1)[0], trivial[order], count, 10, 100)
        return solved[place]
    from scipy.sparse.linalg import splu

    shifted = sparse.csc_array((1 + SHIFT) * sparse.eye_array(size) - matrix)
    solver = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return leading_vectors(solver.solve, trivial, count, 20, 100)


def _connected_modes(matrix: sparse.csr_array, root: np.ndarray, count: int) -> Pairs:
    """Of `D^(-1/2) W D^(-1/2)` for a connected graph, without its first eigenvector, which is `root`."""
    size, trivial, vectors = len(root), root / np.linalg.norm(root), None
    if size > max(DENSE_UP_TO, 10 * count):
        try:
            vectors = _iterated(matrix, trivial, count)
        except NotConvergedError:
            if size > DENSE_IF_STUCK:
                raise ScanError(
                    f"the graph of its {size:,} points is so nearly in pieces that its eigenvectors cannot be told "
                    "apart. Raise sigma or neighbors, or set landmarks."
                ) from None
    if vectors is None:
        deflated = matrix.toarray() - 3 * np.outer(trivial, trivial)
        vectors = linalg.eigh(deflated, subset_by_index=(size - count, size - 1))[1]
    return np.array([own @ _multiplier(matrix)(own) for own in np.ascontiguousarray(vectors.T)]), vectors


def _contrasts(volumes: np.ndarray, count: int) -> np.ndarray:
    """(part, contrast): cosines over the parts, made orthonormal by volume. The first gives each its own level."""
    cosines = np.cos(np.pi * np.outer(np.arange(len(volumes)) + 0.5, np.arange(count + 1)) / len(volumes))
    root = np.sqrt(volumes)[:, None]
    return np.linalg.qr(root * cosines)[0][:, 1:] / root


def walk_modes(weights: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Up to `count` solutions of `W y = λ D y` with `yᵀ D y = 1`, by falling λ, and the number of connected parts.

    The constant is left out. Contrasts between the parts come first, with λ = 1. The weights are overwritten.
    """
    degree = degrees(weights)
    root = np.sqrt(degree)
    part = breadth_first(weights, 0)[1]
    parts = int(part.max()) + 1
    between = _contrasts(np.bincount(part, degree), min(count, parts - 1))[part]
    scale_both_ways(weights, 1 / root)
    wanted, values, vectors = count - between.shape[1], np.empty(0), np.empty((len(root), 0))
    for rows in (np.flatnonzero(part == i) for i in range(parts if wanted else 0)):
        if len(rows) > 1:
            block = weights if parts == 1 else weights[rows][:, rows]
            own, modes = _connected_modes(block, root[rows], min(wanted, len(rows) - 1))
            spread = np.zeros((len(root), len(own)))
            spread[rows] = modes / root[rows, None]
            values, vectors = np.append(values, own), np.hstack([vectors, spread])
    best = np.argsort(-values.round(13), kind="stable")[:wanted]
    return np.append(np.ones(between.shape[1]), values[best]), np.hstack([between, vectors[:, best]]), parts
