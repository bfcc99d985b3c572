"""Exact nearest neighbours, and how many of them a point needs."""

import functools
import math
from typing import NamedTuple

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.steps.embeddings.methods.leaf_search import MOST_ROTATED, search

RIDGE = 1e-3
USUAL_EDGES, MOST_EDGES = 4_000_000, 40_000_000


class Neighbors(NamedTuple):
    """(point, rank): other points, nearest first, and their squared distances."""

    others: np.ndarray
    squared: np.ndarray

    def first(self, count: int) -> "Neighbors":
        return Neighbors(self.others[:, :count], self.squared[:, :count])


def distinct(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different rows, in order of first appearance, and each row's index into them."""
    mixed = functools.reduce(lambda a, b: 0.618 * a + b, x.T[:: 1 + x.shape[1] // 4])  # equal for equal rows
    if np.diff(np.sort(mixed)).all():
        return x, np.arange(len(x))
    rows = np.ascontiguousarray(x + 0.0).view(f"V{x.itemsize * x.shape[1]}").ravel()
    _, firsts, inverse = np.unique(rows, return_index=True, return_inverse=True)
    return x[np.sort(firsts)], np.argsort(np.argsort(firsts))[inverse]


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between the rows of two arrays, which should be roughly centred."""
    squared = a @ (-2 * b).T
    squared += np.einsum("ij,ij->i", a, a)[:, None]
    squared += np.einsum("ij,ij->i", b, b)
    return np.maximum(squared, 0, out=squared)


def rebuilding_weights(offsets: np.ndarray) -> np.ndarray:
    """The affine weights that best rebuild each point, from the (point, neighbour, axis) offsets to its neighbours."""
    gram = offsets @ offsets.transpose(0, 2, 1)
    gram = gram / (np.trace(gram, axis1=1, axis2=2)[:, None, None] + 1e-300) + RIDGE * np.eye(gram.shape[1])
    weights = np.linalg.solve(gram, np.ones((*gram.shape[:2], 1)))[..., 0]
    return weights / weights.sum(axis=1, keepdims=True)


def _turning_time(x: np.ndarray) -> int:
    """Samples for which a path of smoothed noise keeps its direction; 0 for a cloud, or a simple or cyclic curve."""
    if not 3 < x.shape[1] <= MOST_ROTATED or len(x) < 32:
        return 0
    steps = np.diff(x[:8192], axis=0)
    steps /= np.sqrt(np.einsum("ij,ij->i", steps, steps))[:, None] + 1e-300
    if np.vdot(steps[1:], steps[:-1]) < 0.5 * len(steps):
        return 0
    power = (np.abs(np.fft.rfft(steps, 2 * len(x[:8192]), axis=0)) ** 2).sum(axis=1)
    lags = np.arange(len(steps) // 2)
    persistence = np.fft.irfft(power)[lags] / (len(steps) - lags)
    turn = int(np.argmax(persistence < 0.1))
    directions = len(steps) ** 2 / np.sum((steps.T @ steps) ** 2)  # how many axes the steps use in effect
    wanders = directions > 3.2 or len(steps) > 20 * turn
    return turn if wanders and persistence[turn:].max() < 0.5 else 0


def is_envelope(x: np.ndarray) -> bool:
    """Whether the rows are smoothed noise that is never negative, and whose strength varies by a fifth or more."""
    if x.min() < 0 or not _turning_time(x):
        return False
    strength = np.sort(np.einsum("ij,ij->i", x, x))
    return bool(strength[-len(x) // 10] >= 1.2**2 * strength[len(x) // 10])


def enough_neighbors(x: np.ndarray) -> int:
    """About `2 ln n`, which holds a sampled manifold together without short cuts across it.

    On oversampled noise, such as an envelope, so few are only the samples just before and after, and the graph is
    a chain that knows nothing but time. There the neighbourhood is made to span several turns of the path.
    """
    across_turns = min(5 * _turning_time(x), len(x) // 4, USUAL_EDGES // len(x))
    return min(max(2 * round(math.log(len(x))), across_turns), len(x) - 1)


def nearest(x: np.ndarray, count: int) -> Neighbors:
    """Each row's `count` nearest others. A search for fewer gives the first of these."""
    if len(x) * count > MOST_EDGES:
        raise ScanError(
            f"{count:,} neighbors of {len(x):,} points need about {60e-9 * len(x) * count:.2g} GB. "
            f"Use at most {MOST_EDGES // len(x):,}, or set landmarks."
        )
    return Neighbors(*search(x, count))


def nearest_among(known: np.ndarray, new: np.ndarray, count: int) -> Neighbors:
    """Each new point's nearest known ones."""
    centre, parts = known.mean(axis=0), []
    for block in np.array_split(new, 1 + len(new) * len(known) // 2**21):
        squared = squared_distances(block - centre, known - centre)
        others = squared.argpartition(count - 1, axis=1)[:, :count]
        others = np.take_along_axis(others, np.take_along_axis(squared, others, 1).argsort(axis=1), 1)
        parts.append((others, np.take_along_axis(squared, others, 1)))
    return Neighbors(*map(np.concatenate, zip(*parts, strict=True)))
