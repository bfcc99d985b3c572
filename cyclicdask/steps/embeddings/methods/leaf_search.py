"""The search for nearest neighbours: boxes and float32 products rule points out, and float64 differences decide.

Points are turned onto their principal axes and grouped into leaves. A leaf whose box is out of reach is passed over,
so points near a manifold take close to linear time, and a shapeless cloud no more than brute force. With very many
axes, as when scans are the points, boxes rule out little, and one symmetric product gives every rough distance.

A rough squared distance `|a|² + |b|² - 2 a·b` is within `error (|a| + |b|)²` of the true one, `d`, and so within
`error (8 |a|² + 2 d)`. Every limit is widened by that, so rounding can add candidates but never lose a neighbour.
"""

import functools
import math
import operator

import numpy as np

from cyclicdask.numerics.bits import bit_count, trailing_zeros
from cyclicdask.numerics.jit import finite_kernel, inlined
from cyclicdask.numerics.lanes import WIDTH, load, maximum, minimum, splat, store, summed
from cyclicdask.steps.embeddings.methods.rough_rows import LENGTH as LEAF
from cyclicdask.steps.embeddings.methods.rough_rows import add_multiple, add_outside, at_most, filled, read, write

BOX_AXES = 6
MOST_ROTATED = 256
MOST_SUMMED = 2048
UNLIMITED, PADDING = 1e20, 1e30
"""Rough squared distances beyond those of any points, which are scaled to about 1."""
UNDERFLOW = 1e-30


@finite_kernel
def _halve(axes: np.ndarray, order: np.ndarray, first: int, middle: int, stop: int) -> None:
    """Move those of some points that are lowest on their widest axis before `middle`, by Hoare's selection."""
    widest, most = axes[0], -1.0
    for axis in range(len(axes)):
        least = greatest = axes[axis, order[first]]
        for i in range(first, stop):
            least, greatest = min(least, axes[axis, order[i]]), max(greatest, axes[axis, order[i]])
        if greatest - least > most:
            widest, most = axes[axis], greatest - least
    last = stop - 1
    while first < last:
        i, j, pivot = first, last, widest[order[middle]]
        while i <= j:
            while widest[order[i]] < pivot:
                i += 1
            while widest[order[j]] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j], i, j = order[j], order[i], i + 1, j - 1
        first, last = i if j < middle else first, j if middle < i else last


def _leaf_order(axes: np.ndarray) -> np.ndarray:
    """An order in which each run of `LEAF` points is compact: halve along the widest axis, and again."""
    order, pending = np.arange(axes.shape[1], dtype=np.uint32), [(0, axes.shape[1])]
    for first, stop in pending:
        if stop - first > LEAF:
            middle = first + -(-(stop - first) // (2 * LEAF)) * LEAF
            _halve(axes, order, first, middle, stop)
            pending += [(first, middle), (middle, stop)]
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
def _to_leaf(
    leaves: np.ndarray, leaf: int, queries: np.ndarray, active: np.ndarray, turn: int, limits: np.ndarray,
    rough: np.ndarray, hits: np.ndarray,
) -> None:  # fmt: skip
    """Rough distances from four `active` points to a leaf. Four at once hide the latency of the sums."""
    i, j = np.uint64(active[turn]), np.uint64(active[turn + 1])
    k, m = np.uint64(active[turn + 2]), np.uint64(active[turn + 3])
    a = b = c = d = filled(0)
    for axis in range(leaves.shape[1]):
        row = read(leaves, (leaf * leaves.shape[1] + axis) * LEAF)
        a, b = add_multiple(a, row, queries[i, axis]), add_multiple(b, row, queries[j, axis])
        c, d = add_multiple(c, row, queries[k, axis]), add_multiple(d, row, queries[m, axis])
    write(rough, turn * LEAF, a)
    write(rough, (turn + 1) * LEAF, b)
    write(rough, (turn + 2) * LEAF, c)
    write(rough, (turn + 3) * LEAF, d)
    hits[turn], hits[turn + 1] = at_most(a, limits[i]), at_most(b, limits[j])
    hits[turn + 2], hits[turn + 3] = at_most(c, limits[k]), at_most(d, limits[m])


@inlined
def _bound(values: np.ndarray, row: int, held: int, count: int, high: np.float32) -> np.float32:
    """By bisection, a value that `count` of a row's first `held` are within, and not many more; else `high`."""
    start, low = row * values.shape[1], np.float32(0)
    write(values, start + held, filled(PADDING))
    if held >= count and high > UNLIMITED / 2:
        high = values[row, 0]
        for j in range(held):
            high = max(high, values[row, j])
    for _ in range(12):
        middle, within = np.float32(0.5) * (low + high), 0
        for at in range(start, start + held, LEAF):
            within += bit_count(at_most(read(values, at), middle))
        low, high = (middle, high) if within < count else (low, middle)
        if count <= within <= count + count // 16 + 1:
            break
    return high


@inlined
def _sift(values: np.ndarray, others: np.ndarray, row: int, held: int, limit: float) -> int:
    """Keep the candidates within the limit."""
    kept = np.uint64(0)
    for j in range(held):
        value = values[row, j]
        values[row, kept], others[row, kept] = value, others[row, j]
        kept += np.uint64(value <= limit)
    return int(np.int64(kept))


@inlined
def _measure(x: np.ndarray, point: int, other: int) -> float:
    total = splat(0.0)
    for axis in range(0, x.shape[1], WIDTH):
        apart = load(x, point * x.shape[1] + axis, WIDTH) - load(x, other * x.shape[1] + axis, WIDTH)
        total = total + apart * apart
    return summed(total)


@finite_kernel
def _search_leaf(
    x: np.ndarray, leaves: np.ndarray, queries: np.ndarray, ready: np.ndarray, low: np.ndarray, high: np.ndarray,
    own: int, visits: np.ndarray, gaps: np.ndarray, keys: np.ndarray, count: int, mask: int, error: float,
) -> None:  # fmt: skip
    """Find the neighbours of one leaf's points. `visits` orders the leaves by the `gaps` between their boxes.

    A point gathers candidates, itself among them, and sifts them when they are `many`. They are measured at the end,
    or if sifting does not help. A key is a squared distance with the other point's number in its lowest bits, the
    `mask`; the caller sorts them. Where `ready` has columns, it holds these points' rough distances.
    """
    first, size, many = own * LEAF, len(queries), 2 * count + 16
    values, others = np.empty((LEAF, many + 2 * LEAF), np.float32), np.empty((LEAF, many + LEAF), np.int32)
    limits, rough, held = np.empty(LEAF, np.float32), np.empty((LEAF, LEAF), np.float32), np.empty(LEAF, np.int64)
    active, hits, bits = np.empty(LEAF + 3, np.int64), np.empty(LEAF, np.int64), np.empty(many + LEAF, np.int64)
    exact, stretch, farthest = bits.view(np.float64), 1 / max(1 - 2 * error, 1e-6), UNLIMITED
    for i in range(LEAF):
        limits[i], held[i] = UNLIMITED if i < size else -1, 0
    for step in range(len(visits) + 1):
        last, crowded = step == len(visits) or gaps[visits[step]] > farthest, 0
        if not last:
            leaf, wanted, beyond = visits[step], 0, add_multiple(filled(0), read(limits, 0), -1)
            for axis in range(len(low)):
                along = read(leaves, (own * leaves.shape[1] + axis) * LEAF)
                beyond = add_outside(beyond, along, low[axis, leaf], high[axis, leaf])
            near = at_most(beyond, 0)
            while near:
                active[np.uint64(wanted)], near, wanted = trailing_zeros(near), near & near - 1, wanted + 1
            active[wanted] = active[wanted + 1] = active[wanted + 2] = 0
            for turn in range(0, 0 if ready.shape[1] else wanted, 4):
                _to_leaf(leaves, leaf, queries, active, turn, limits, rough, hits)
            for turn in range(wanted if ready.shape[1] else 0):
                distances = read(ready, active[turn] * ready.shape[1] + leaf * LEAF)
                write(rough, turn * LEAF, distances)
                hits[turn] = at_most(distances, limits[active[turn]])
            turns = 0
            for turn in range(wanted):
                turns |= (hits[turn] != 0) << turn
            while turns:
                turn, turns = trailing_zeros(turns), turns & turns - 1
                row, near = np.uint64(active[turn]), hits[turn]
                at, held[row] = np.uint64(held[row]), held[row] + bit_count(near)
                while near:
                    for _ in range(4):  # to write too many costs less than to test after each
                        j, near = trailing_zeros(near | 1 << LEAF - 1), near & near - 1
                        values[row, at], others[row, at] = rough[turn, j], leaf * LEAF + j
                        at += np.uint64(1)
                crowded |= (held[row] >= many) << np.int64(row)
        crowded = (1 << size) - 1 if last else crowded
        while crowded:
            i, crowded = trailing_zeros(crowded), crowded & crowded - 1
            slack = 8 * error * queries[i, -1] + UNDERFLOW
            reach = (_bound(values, i, held[i], count + 1, limits[i]) + slack) * stretch
            limits[i] = min(limits[i], reach * stretch + slack)
            held[i] = _sift(values, others, i, held[i], limits[i])
            if last or held[i] > many - 8:
                for j in range(held[i]):
                    exact[j] = _measure(x, first + i, others[i, j])
                    bits[j] = bits[j] & ~mask | others[i, j]
                unsorted = last and held[i] < keys.shape[1] and keys[first + i, 1] == np.inf
                for j in range(held[i]):
                    key = np.inf if others[i, j] == first + i else exact[j]
                    if unsorted:
                        keys[first + i, 1 + j] = key
                    elif key < keys[first + i, count]:
                        _admit(keys, first + i, key)
                held[i], limits[i] = 0, min(limits[i], keys[first + i, count] * stretch + slack)
            if not crowded:
                farthest = 0.0
                for j in range(LEAF):
                    farthest = max(farthest, limits[j])
        if last:
            break


def _all_rough(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Every rough distance, the squared norms, and the most additions in a row. Short sums keep the error small."""
    parts = np.array_split(x, -(-x.shape[1] // MOST_SUMMED), axis=1)
    products = functools.reduce(operator.iadd, (part @ part.T for part in parts))
    norms, rough = products.diagonal().copy(), np.full((len(x), len(x) + -len(x) % LEAF), PADDING, np.float32)
    products *= -2
    products += norms
    np.add(products, norms[:, None], out=rough[:, : len(x)])
    return rough, norms, parts[0].shape[1] + len(parts)


def _factors(x: np.ndarray, norms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(leaf, axis, point) as `(b, |b|², 1)`, and queries as `(-2 a, 1, |a|²)`. Their product is a rough distance."""
    size = len(x)
    points = np.zeros((size + -size % LEAF, x.shape[1] + 2), np.float32)
    points[:size, :-2], points[:size, -2], points[size:, -2], points[:, -1] = x, norms, PADDING, 1
    leaves = _aligned((len(points) // LEAF, points.shape[1], LEAF), np.float32)
    leaves[...] = points.reshape(len(leaves), LEAF, -1).transpose(0, 2, 1)
    queries = -2 * points[:size]
    queries[:, -2], queries[:, -1] = 1, norms
    return leaves, queries


def search(x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(point, rank): the nearest other points, and their squared distances."""
    (size, axes), turned = x.shape, x - x.mean(axis=0)
    scale = 2.0 ** -int(np.frexp(max(turned.max(), -turned.min()))[1])
    turned *= scale
    if axes <= MOST_ROTATED:
        turned = turned @ np.ascontiguousarray(np.linalg.eigh(turned.T @ turned)[1][:, ::-1])
    turned = turned.astype(np.float32)
    boxed = np.ascontiguousarray(turned[:, :BOX_AXES].T)
    order, starts = _leaf_order(boxed), np.arange(0, size, LEAF)
    turned, ready, terms = turned.take(order, axis=0), np.empty((size, 0), np.float32), axes
    if axes > MOST_ROTATED and size <= 3 * axes:  # then they take no more room than the factors would
        ready, norms, terms = _all_rough(turned)
        turned = turned[:, :BOX_AXES]
    else:
        norms = np.einsum("ij,ij->i", turned, turned)
    leaves, queries = _factors(turned, norms)
    low, high = (edge.reduceat(boxed.take(order, axis=1), starts, axis=1) for edge in (np.minimum, np.maximum))
    exact, place = _aligned((size, axes + -axes % WIDTH), np.float64), np.argsort(order)
    exact[place, :axes] = x
    exact *= scale
    room = count + count // 16 + 3
    keys, mask = np.full((size, 1 + room + -room % WIDTH), np.inf), 2 ** size.bit_length() - 1
    keys[:, 0], error = -1, (terms + 8) * 2.0**-23
    for block in np.array_split(np.arange(len(starts)), 1 + len(starts) ** 2 // 2**15):
        apart = np.maximum(np.maximum(low[:, None] - high[:, block, None], low[:, block, None] - high[:, None]), 0)
        gaps = np.einsum("ijk,ijk->jk", apart, apart)
        gaps[np.arange(len(block)), block] = -1
        for own, visits, gap in zip(block.tolist(), gaps.argsort(axis=1), gaps, strict=True):
            rows = slice(own * LEAF, (own + 1) * LEAF)
            _search_leaf(
                exact, leaves, queries[rows], ready[rows], low, high, own, visits, gap, keys, count, mask, error
            )
    keys.sort(axis=1)
    bits = keys.view(np.int64)[place, 1 : count + 1]
    return order.astype(np.int32)[bits & mask], (bits & ~mask).view(np.float64) / scale / scale


def _aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that begin on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + 64, np.uint8)
    return spare[-spare.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
