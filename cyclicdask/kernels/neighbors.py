"""Exact nearest neighbours, and how many of them a point needs."""

import math
from typing import NamedTuple

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.kernels.jit import finite_kernel, inlined
from cyclicdask.kernels.lanes import WIDTH, Lanes, load, maximum, minimum, splat, store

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
    across_turns = min(5 * _turning_time(x), len(x) // 4, USUAL_EDGES // len(x))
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
def _admit(keys: np.ndarray, row: int, key: float) -> None:
    """Insert into a sorted row, whose last entry falls out, by minima and maxima. Its first entry is a sentinel."""
    new = splat(key)
    for column in range(keys.shape[1] - WIDTH, 0, -WIDTH):
        at = row * keys.shape[1] + column
        store(keys, at, WIDTH, maximum(load(keys, at - 1, WIDTH), minimum(load(keys, at, WIDTH), new)))
        if column > 64 and keys[row, column - 1] < key:
            break


@inlined
def _keep(out: np.ndarray, row: int, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> None:
    """A row of distances to a leaf, and after them the least in each lane."""
    at = row * (LEAF + WIDTH)
    store(out, at, WIDTH, a)
    store(out, at + WIDTH, WIDTH, b)
    store(out, at + 2 * WIDTH, WIDTH, c)
    store(out, at + 3 * WIDTH, WIDTH, d)
    store(out, at + LEAF, WIDTH, minimum(minimum(a, b), minimum(c, d)))


@inlined
def _add_square(total: Lanes, difference: Lanes) -> Lanes:
    return total + difference * difference


@inlined
def _to_leaf(leaves: np.ndarray, own: int, i: int, j: int, leaf: int, out: np.ndarray) -> None:
    """Squared distances from two points of one leaf to all of another. Two at once hide the latency of the sums."""
    a = b = c = d = e = f = g = h = splat(0.0)
    for axis in range(leaves.shape[1]):
        u, v, at = splat(leaves[own, axis, i]), splat(leaves[own, axis, j]), (leaf * leaves.shape[1] + axis) * LEAF
        p, q = load(leaves, at, WIDTH), load(leaves, at + WIDTH, WIDTH)
        r, s = load(leaves, at + 2 * WIDTH, WIDTH), load(leaves, at + 3 * WIDTH, WIDTH)
        a, b, c, d = _add_square(a, p - u), _add_square(b, q - u), _add_square(c, r - u), _add_square(d, s - u)
        e, f, g, h = _add_square(e, p - v), _add_square(f, q - v), _add_square(g, r - v), _add_square(h, s - v)
    _keep(out, i, a, b, c, d)
    _keep(out, j, e, f, g, h)


@finite_kernel
def _search_leaf(
    leaves: np.ndarray, low: np.ndarray, high: np.ndarray, own: int, visits: np.ndarray, gaps: np.ndarray,
    keys: np.ndarray, count: int, mask: int,
) -> None:  # fmt: skip
    """Find the neighbours of one leaf's points. `visits` orders the leaves by the `gaps` between their boxes.

    A key is a squared distance with the other point's number in its lowest bits, the `mask`.
    """
    first, size = own * LEAF, min(LEAF, len(keys) - own * LEAF)
    bounds, reach, distances = np.empty(LEAF), np.full(size, np.inf), np.empty((LEAF, LEAF + WIDTH))
    active, bits, near = np.empty(LEAF + 1, np.int64), distances.view(np.int64), np.empty(LEAF + 1, np.int64)
    near_keys, farthest = near.view(np.float64), np.inf
    for leaf in visits:
        if gaps[leaf] > farthest:
            break
        bounds[:] = 0.0
        for axis in range(len(low)):
            below, above = low[axis, leaf], high[axis, leaf]
            for i in range(LEAF):
                bounds[i] += max(below - leaves[own, axis, i], leaves[own, axis, i] - above, 0.0) ** 2
        wanted = 0
        for i in range(size):
            active[wanted] = i
            wanted += bounds[i] <= reach[i]
        for pair in range(0, wanted, 2):
            _to_leaf(leaves, own, active[pair], active[min(pair + 1, wanted - 1)], leaf, distances)
        for turn in range(wanted):
            i, found = active[turn], 0
            for lane in range(WIDTH):
                found += distances[i, LEAF + lane] <= reach[i]
            if found:
                found = 0
                for j in range(min(LEAF, len(keys) - leaf * LEAF)):
                    near[found] = bits[i, j] & ~mask | (leaf * LEAF + j)
                    found += (distances[i, j] <= reach[i]) & (leaf * LEAF + j != first + i)
                for j in range(found):
                    _admit(keys, first + i, near_keys[j])
                reach[i] = keys[first + i, count] * (1 + 1e-6)  # the number has blurred the distance
        farthest = 0.0
        for i in range(size):
            farthest = max(farthest, reach[i])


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
    keys, mask = np.full((len(x), 1 + count + -count % WIDTH), np.inf), 2 ** len(x).bit_length() - 1
    keys[:, 0] = -1
    for own in range(len(starts)):
        apart = np.maximum(np.maximum(low - high[:, own, None], low[:, own, None] - high), 0)
        gaps = np.einsum("ij,ij->j", apart, apart)
        gaps[own] = -1
        _search_leaf(leaves, low, high, own, gaps.argsort(), gaps, keys, count, mask)
    bits = keys.view(np.int64)[np.argsort(order), 1 : count + 1]
    return Neighbors(order.astype(np.int32)[bits & mask], (bits & ~mask).view(np.float64))


def nearest_among(known: np.ndarray, new: np.ndarray, count: int) -> Neighbors:
    """Each new point's nearest known ones."""
    centre, parts = known.mean(axis=0), []
    for block in np.array_split(new, 1 + len(new) * len(known) // 2**21):
        squared = squared_distances(block - centre, known - centre)
        others = squared.argpartition(count - 1, axis=1)[:, :count]
        others = np.take_along_axis(others, np.take_along_axis(squared, others, 1).argsort(axis=1), 1)
        parts.append((others, np.take_along_axis(squared, others, 1)))
    return Neighbors(*map(np.concatenate, zip(*parts, strict=True)))
