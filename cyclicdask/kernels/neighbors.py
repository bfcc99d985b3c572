"""Exact nearest neighbours, and how many of them a point needs."""

import math
from typing import NamedTuple

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.kernels.jit import finite_kernel, inlined
from cyclicdask.kernels.lanes import WIDTH, load, minimum, splat, store

LEAF = 4 * WIDTH
BOX_AXES = 6
MOST_ROTATED = 256
FAR = 1e150
"""The coordinate of the padding in the last leaf."""
USUAL_EDGES, MOST_EDGES = 4_000_000, 40_000_000


class Neighbors(NamedTuple):
    """(point, rank): other points, nearest first, and their squared distances."""

    others: np.ndarray
    squared: np.ndarray

    def first(self, count: int) -> "Neighbors":
        return Neighbors(self.others[:, :count], self.squared[:, :count])


def distinct(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different rows, in order of first appearance, and each row's index into them."""
    if np.diff(np.sort(x[:, 0])).all():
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


def enough_neighbors(x: np.ndarray) -> int:
    """About `2 ln n`, which holds a sampled manifold together without short cuts across it.

    On oversampled noise, such as an envelope, so few are only the samples just before and after, and the graph is
    a chain that knows nothing but time. There the neighbourhood is made to span several turns of the path.
    """
    across_turns = min(6 * _turning_time(x), len(x) // 3, USUAL_EDGES // len(x))
    return min(max(2 * round(math.log(len(x))), across_turns), len(x) - 1)


def _leaf_order(x: np.ndarray) -> np.ndarray:
    """An order in which each run of `LEAF` points is compact: halve along the widest axis, and again."""
    order, pending = np.arange(len(x)), [(0, len(x))]
    axes = np.ascontiguousarray(x[:, :BOX_AXES].T)
    while pending:
        first, stop = pending.pop()
        if stop - first > LEAF:
            part, half = axes.take(order[first:stop], axis=1), -(-(stop - first) // (2 * LEAF)) * LEAF
            widest = (part.max(axis=1) - part.min(axis=1)).argmax()
            order[first:stop] = order[first:stop][part[widest].argpartition(half)]
            pending += [(first, first + half), (first + half, stop)]
    return order


@inlined
def admit(others: np.ndarray, squared: np.ndarray, row: int, other: int, distance: float) -> None:
    """Insert into a sorted row, whose last entry falls out. Of equals, the earlier stays ahead."""
    at = squared.shape[1] - 1
    while at > 0 and squared[row, at - 1] > distance:
        squared[row, at], others[row, at] = squared[row, at - 1], others[row, at - 1]
        at -= 1
    squared[row, at], others[row, at] = distance, other


@inlined
def _to_leaf(x: np.ndarray, point: int, leaves: np.ndarray, leaf: int, out: np.ndarray) -> float:
    """Write a point's squared distances to a leaf's points, and return the least."""
    a = b = c = d = splat(0.0)
    for axis in range(x.shape[1]):
        own, at = splat(x[point, axis]), (leaf * x.shape[1] + axis) * LEAF
        p, q = load(leaves, at, WIDTH) - own, load(leaves, at + WIDTH, WIDTH) - own
        r, s = load(leaves, at + 2 * WIDTH, WIDTH) - own, load(leaves, at + 3 * WIDTH, WIDTH) - own
        a, b, c, d = a + p * p, b + q * q, c + r * r, d + s * s
    store(out, 0, WIDTH, a)
    store(out, WIDTH, WIDTH, b)
    store(out, 2 * WIDTH, WIDTH, c)
    store(out, 3 * WIDTH, WIDTH, d)
    store(out, LEAF, WIDTH, minimum(minimum(a, b), minimum(c, d)))
    least = out[LEAF]
    for lane in range(1, WIDTH):
        least = min(least, out[LEAF + lane])
    return least


@finite_kernel
def _search_leaf(
    x: np.ndarray, leaves: np.ndarray, low: np.ndarray, high: np.ndarray, own: int, visits: np.ndarray,
    gaps: np.ndarray, others: np.ndarray, squared: np.ndarray,
) -> None:  # fmt: skip
    """Find the neighbours of one leaf's points. `visits` orders the leaves by the `gaps` between their boxes."""
    first, last = own * LEAF, squared.shape[1] - 1
    bounds, distances, reach = np.empty(LEAF), np.empty(LEAF + WIDTH), np.inf
    for leaf in visits:
        if gaps[leaf] > reach:
            break
        bounds[:] = 0.0
        for axis in range(len(low)):
            below, above = low[axis, leaf], high[axis, leaf]
            for i in range(LEAF):
                bounds[i] += max(below - leaves[own, axis, i], leaves[own, axis, i] - above, 0.0) ** 2
        reach = 0.0
        for point in range(first, min(first + LEAF, len(x))):
            worst = squared[point, last]
            if bounds[point - first] <= worst and _to_leaf(x, point, leaves, leaf, distances) < worst:
                for i in range(min(LEAF, len(x) - leaf * LEAF)):
                    if distances[i] < worst and leaf * LEAF + i != point:
                        admit(others, squared, point, leaf * LEAF + i, distances[i])
                        worst = squared[point, last]
            reach = max(reach, worst)


def nearest(x: np.ndarray, count: int) -> Neighbors:
    """Each row's `count` nearest others. A search for fewer gives the first of these.

    Points are turned onto their principal axes and grouped into leaves. A leaf whose box is out of reach is passed
    over, so points near a manifold take close to linear time, and a shapeless cloud no more than brute force.
    """
    if len(x) * count > MOST_EDGES:
        raise ScanError(
            f"{count:,} neighbors of {len(x):,} points need about {60e-9 * len(x) * count:.2g} GB. "
            f"Use at most {MOST_EDGES // len(x):,}, or set landmarks."
        )
    x = x - x.mean(axis=0)
    if x.shape[1] <= MOST_ROTATED:
        x = x @ np.ascontiguousarray(np.linalg.eigh(x.T @ x)[1][:, ::-1])
    order = _leaf_order(x)
    x, starts = x[order], np.arange(0, len(x), LEAF)
    low, high = (np.ascontiguousarray(edge.reduceat(x[:, :BOX_AXES], starts).T) for edge in (np.minimum, np.maximum))
    padded = np.concatenate([x, np.full((-len(x) % LEAF, x.shape[1]), FAR)])
    leaves = np.ascontiguousarray(padded.reshape(len(starts), LEAF, -1).transpose(0, 2, 1))
    others, squared = np.zeros((len(x), count), np.int32), np.full((len(x), count), np.inf)
    for own in range(len(starts)):
        apart = np.maximum(np.maximum(low - high[:, own, None], low[:, own, None] - high), 0)
        gaps = np.einsum("ij,ij->j", apart, apart)
        gaps[own] = -1
        _search_leaf(x, leaves, low, high, own, gaps.argsort(), gaps, others, squared)
    back = np.argsort(order)
    return Neighbors(order.astype(np.int32)[others[back]], squared[back])


def nearest_among(known: np.ndarray, new: np.ndarray, count: int) -> Neighbors:
    """Each new point's nearest known ones."""
    centre, parts = known.mean(axis=0), []
    for block in np.array_split(new, 1 + len(new) * len(known) // 2**21):
        squared = squared_distances(block - centre, known - centre)
        others = squared.argpartition(count - 1, axis=1)[:, :count]
        others = np.take_along_axis(others, np.take_along_axis(squared, others, 1).argsort(axis=1), 1)
        parts.append((others, np.take_along_axis(squared, others, 1)))
    return Neighbors(*map(np.concatenate, zip(*parts, strict=True)))
