"""Isomap and locally linear embedding, which unfold a graph of neighbours. Both equal scikit-learn's."""

import contextlib
import itertools

import numpy as np
from scipy import linalg, sparse

from cyclicdask.numerics.jit import finite_kernel
from cyclicdask.steps.embeddings.methods.graph_spectrum import DENSE_UP_TO, breadth_first
from cyclicdask.steps.embeddings.methods.lanczos import NotConvergedError, Operator, leading_vectors
from cyclicdask.steps.embeddings.methods.neighbors import nearest, rebuilding_weights, squared_distances

SHIFT = 1e-12
UNREACHED = 1e300


def _rows(values: np.ndarray, others: np.ndarray) -> sparse.csr_array:
    size, count = others.shape
    return sparse.csr_array((values.ravel(), others.ravel(), count * np.arange(size + 1, dtype=np.int32)), (size, size))


def _leading(apply: Operator, size: int, count: int) -> np.ndarray:
    """An operator's leading eigenvectors among those of mean 0."""
    if size > max(DENSE_UP_TO, 10 * count):
        with contextlib.suppress(NotConvergedError):
            return leading_vectors(apply, np.full(size, size**-0.5), count, 10, 100)
    basis = linalg.helmert(size).T
    return basis @ np.linalg.eigh(basis.T @ apply(basis))[1][:, : -count - 1 : -1]


def locally_linear(x: np.ndarray, neighbors: int, components: int) -> np.ndarray:
    """The unit vectors that each point's weights rebuild best."""
    from scipy.sparse.linalg import splu

    others, identity = nearest(x, neighbors).others, sparse.eye_array(len(x))
    blocks = np.array_split(np.arange(len(x)), 1 + others.size * max(x.shape[1], neighbors) // 2**22)
    error = identity - _rows(np.concatenate([rebuilding_weights(x[others[i]] - x[i, None]) for i in blocks]), others)
    cost = sparse.csc_array(error.T @ error + SHIFT * identity)
    solver = splu(cost, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return _leading(solver.solve, len(x), components)


@finite_kernel
def _relax(paths: np.ndarray, order: np.ndarray, starts: np.ndarray, columns: np.ndarray, lengths: np.ndarray) -> None:
    """Bellman and Ford's rounds for many sources at once, up and down the `order`, over the rows that changed."""
    size, clock, stale = len(order), 0, True
    changed, visited = np.empty(size, np.int64), np.empty(size, np.int64)
    for row in range(size):
        changed[row], visited[row] = 0, 0
    while stale:
        stale = False
        for turn in range(2 * size):
            row, shorter, clock = order[min(turn, 2 * size - 1 - turn)], 0, clock + 1
            for entry in range(starts[row], starts[row + 1]):
                if changed[columns[entry]] >= visited[row]:
                    own, through, length = paths[row], paths[columns[entry]], lengths[entry]
                    for source in range(len(own)):
                        shorter += through[source] + length < own[source]
                        own[source] = min(own[source], through[source] + length)
            visited[row] = clock
            if shorter:
                changed[row], stale = clock, True


def _geodesics(x: np.ndarray, neighbors: int) -> np.ndarray:
    """Shortest paths between all points. Each two parts of the graph are first joined at their closest points."""
    found = nearest(x, neighbors)
    graph = _rows(np.sqrt(found.squared) + 1e-300, found.others)
    graph = graph.maximum(graph.T)
    order, part, _ = breadth_first(graph, 0)
    bridges = []
    for a, b in itertools.combinations([np.flatnonzero(part == i) for i in range(part.max() + 1)], 2):
        i, j = divmod(squared_distances(x[a], x[b]).argmin(), len(b))
        bridges += [(np.linalg.norm(x[a[i]] - x[b[j]]), *ends) for ends in ((a[i], b[j]), (b[j], a[i]))]
    if bridges:
        lengths, *ends = zip(*bridges, strict=True)
        graph = graph + sparse.csr_array((lengths, tuple(np.array(ends, np.int32))), graph.shape)
    paths = np.empty((len(x), len(x)))
    for first in range(0, len(x), 64):  # sources that lie together settle together, and their paths fit the cache
        sources = order[first : first + 64]
        block = np.full((len(x), len(sources)), UNREACHED)
        block[sources, np.arange(len(sources))] = 0
        _relax(block, order, graph.indptr, graph.indices, graph.data)
        paths[sources] = block.T
    return paths


def isomap(x: np.ndarray, neighbors: int, components: int) -> np.ndarray:
    """Classical scaling of the shortest paths. Components without variance are left out."""
    gram = _geodesics(x, neighbors)
    gram **= 2
    size = gram.mean() * len(x)
    gram /= -2 * size
    vectors = _leading(gram.__matmul__, len(x), components)  # on vectors of mean 0 it needs no centring
    values = np.einsum("ij,ij->j", vectors, gram @ vectors)
    real = values > 1e-12 * values[0]
    return vectors[:, real] * np.sqrt(size * values[real])
