"""Find exact nearest neighbours, and decide how many of them a point needs."""

import math
from typing import NamedTuple

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.steps.embeddings.methods.embedded import one_thread
from cyclicdask.steps.embeddings.methods.leaf_search import search

USUAL_EDGES = 4_000_000
"""The default number of neighbours keeps a graph within this size."""
MOST_EDGES = 40_000_000
MOST_ENVELOPE_CHANNELS = 256


class Neighbors(NamedTuple):
    """Each point's nearest other points and their squared distances, both as (point, rank)."""

    others: np.ndarray
    squared: np.ndarray

    def first(self, count: int) -> "Neighbors":
        return Neighbors(self.others[:, :count], self.squared[:, :count])


def distinct(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the different rows in the order in which they appear, and each row's index into them."""
    if len(np.unique(x[:, 0])) == len(x):
        return x, np.arange(len(x))
    as_bytes = np.ascontiguousarray(x + 0.0).view(f"V{x.itemsize * x.shape[1]}").ravel()  # adding 0 turns -0 into 0
    _, firsts, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    return x[np.sort(firsts)], np.argsort(np.argsort(firsts))[inverse]


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the squared distances between the rows of two arrays, which should be roughly centred."""
    squared = a @ (-2 * b).T
    squared += np.einsum("ij,ij->i", a, a)[:, None]
    squared += np.einsum("ij,ij->i", b, b)
    return np.maximum(squared, 0, out=squared)


def _turning_time(x: np.ndarray) -> int:
    """Return for how many samples a path of smoothed noise keeps its direction.

    It is 0 for anything else: a cloud, a simple curve or a cycle.
    """
    if not 3 < x.shape[1] <= MOST_ENVELOPE_CHANNELS or len(x) < 32:
        return 0
    x = x[:8192]
    steps = np.diff(x, axis=0)
    steps /= np.linalg.norm(steps, axis=1, keepdims=True) + 1e-300
    is_smooth = np.vdot(steps[1:], steps[:-1]) >= 0.5 * len(steps)
    if not is_smooth:
        return 0
    power = (np.abs(np.fft.rfft(steps, 2 * len(x), axis=0)) ** 2).sum(axis=1)
    lags = np.arange(len(steps) // 2)
    autocorrelation = np.fft.irfft(power)[lags] / (len(steps) - lags)
    turn = int(np.argmax(autocorrelation < 0.1))
    effective_axes = len(steps) ** 2 / np.sum((steps.T @ steps) ** 2)
    wanders = effective_axes > 3.2 or len(steps) > 20 * turn
    cycles = autocorrelation[turn:].max() >= 0.5
    return turn if wanders and not cycles else 0


def is_envelope(x: np.ndarray) -> bool:
    """Tell whether the rows are smoothed noise that is never negative, and whose strength varies by a fifth or more."""
    if x.min() < 0 or not _turning_time(x):
        return False
    power = np.sort(np.einsum("ij,ij->i", x, x))
    return bool(power[-len(x) // 10] >= 1.2**2 * power[len(x) // 10])


def enough_neighbors(x: np.ndarray) -> int:
    """Return about `2 ln n` neighbours, which hold a sampled manifold together without short cuts across it.

    On oversampled noise, such as an envelope, so few would be only the samples just before and after. The graph
    would be a chain that knows nothing but time, so there the neighbours span several turns of the path.
    """
    across_turns = min(5 * _turning_time(x), len(x) // 4, USUAL_EDGES // len(x))
    return min(max(2 * round(math.log(len(x))), across_turns), len(x) - 1)


def nearest(x: np.ndarray, count: int) -> Neighbors:
    """Find each row's `count` nearest other rows. A search for fewer gives the first of these."""
    if len(x) * count > MOST_EDGES:
        raise ScanError(
            f"{count:,} neighbors of {len(x):,} points need about {60e-9 * len(x) * count:.2g} GB. "
            f"Use at most {MOST_EDGES // len(x):,}, or set landmarks."
        )
    return Neighbors(*search(x, count))


def nearest_among(known: np.ndarray, new: np.ndarray, count: int) -> Neighbors:
    """Find each new point's `count` nearest known points."""
    from sklearn.neighbors import NearestNeighbors

    centre = known.mean(axis=0)
    with one_thread():
        distances, others = NearestNeighbors(n_neighbors=count).fit(known - centre).kneighbors(new - centre)
    return Neighbors(others, distances**2)
