"""Find exact nearest neighbours quickly, also among points with many axes.

The points are turned onto their principal axes and split into compact groups, the leaves of a k-d tree. Each leaf
searches the others, nearest first, and skips those whose bounding box is out of reach. Points near a manifold then
take close to linear time, and a shapeless cloud no more than brute force.

Between two leaves, one float32 matrix product gives a lower bound on every distance. Only the pairs that this does
not rule out are measured, in float64 and on the original axes. Rounding therefore never loses a neighbour.

On a scan of EEG, the exact searches of faiss and scikit-learn take several times as long. The approximate ones of faiss
and pynndescent lose neighbours, which would change the graph.
"""

import numpy as np

from cyclicdask.numerics.jit import finite_kernel

LEAF_SIZE = 128
BOX_AXES = 8
"""Leaves are split and bounded on this many leading axes."""
MOST_ROTATED = 256
"""With more axes than this, finding the principal ones costs more than it saves."""
UNDERFLOW = 1e-30
"""Squared distances below this may vanish in float32, where the points are scaled to about 1."""


def _leaves(x: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Halve the rows along their widest axis until every group fits in a leaf."""
    if len(rows) <= LEAF_SIZE:
        return [rows]
    points = x[rows]
    widest = points.var(axis=0).argmax()
    half = len(rows) // 2
    order = points[:, widest].argpartition(half)
    return _leaves(x, rows[order[:half]]) + _leaves(x, rows[order[half:]])


@finite_kernel
def _is_nearer(squared: float, point: int, other_squared: float, other_point: int) -> bool:
    """Compare two candidates by distance. Of two at the same distance, the earlier row counts as nearer."""
    return squared < other_squared or (squared == other_squared and point < other_point)


@finite_kernel
def _replace_farthest(squared: np.ndarray, others: np.ndarray, new_squared: float, new_point: int) -> None:
    """Put a candidate in place of the root of a binary heap, which keeps the farthest neighbour at its root."""
    parent = 0
    while 2 * parent + 1 < len(squared):
        child = 2 * parent + 1
        if child + 1 < len(squared):
            child += _is_nearer(squared[child], others[child], squared[child + 1], others[child + 1])
        if _is_nearer(squared[child], others[child], new_squared, new_point):
            break
        squared[parent] = squared[child]
        others[parent] = others[child]
        parent = child
    squared[parent] = new_squared
    others[parent] = new_point


@finite_kernel
def _squared_distance(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for axis in range(len(a)):
        total += (a[axis] - b[axis]) ** 2
    return total


@finite_kernel
def _squared_gap(point: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    """Return the squared distance from a point to a box."""
    total = 0.0
    for axis in range(len(low)):
        total += max(low[axis] - point[axis], point[axis] - high[axis], 0.0) ** 2
    return total


@finite_kernel
def _any_within(bounds: np.ndarray, reach: float) -> bool:
    """Test a whole row without branching, which lets the loop vectorise."""
    found = False
    for i in range(len(bounds)):
        found |= bounds[i] <= reach
    return found


@finite_kernel
def _search_leaf(
    x: np.ndarray,
    rough: np.ndarray,
    norms: np.ndarray,
    slack: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    own_leaf: int,
    gaps: np.ndarray,
    visits: np.ndarray,
    squared: np.ndarray,
    others: np.ndarray,
) -> None:
    """Fill the heaps `squared` and `others` for the points of one leaf, visiting leaves by their `gaps` from it.

    `x` holds the points in float64, and `rough` the rotated ones in float32. Both go leaf by leaf, each leaf beginning
    at its entry in `starts`, and `rows` gives their original numbers. `low` and `high` are the corners of the leaves'
    boxes. A point's `reach` is the squared distance to its farthest neighbour so far, plus its `slack` for rounding.
    """
    points = np.arange(starts[own_leaf], starts[own_leaf + 1])
    reach = np.full(len(points), np.inf)
    for leaf in visits:
        if gaps[leaf] > reach.max():
            break
        near = [i for i in range(len(points)) if _squared_gap(rough[points[i]], low[leaf], high[leaf]) <= reach[i]]
        if not near:
            continue
        first = starts[leaf]
        products = rough[points[np.array(near)]] @ rough[first : starts[leaf + 1]].T
        for turn, i in enumerate(near):
            point = points[i]
            bounds = products[turn]
            for j in range(len(bounds)):
                bounds[j] = norms[point] + norms[first + j] - bounds[j] - bounds[j]
            if not _any_within(bounds, reach[i]):
                continue
            for j in range(len(bounds)):
                if bounds[j] <= reach[i] and first + j != point:
                    distance = _squared_distance(x[point], x[first + j])
                    if _is_nearer(distance, rows[first + j], squared[point, 0], others[point, 0]):
                        _replace_farthest(squared[point], others[point], distance, rows[first + j])
                        reach[i] = squared[point, 0] * (1 + 1e-5) + slack[point]


def search(x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's nearest other rows and their squared distances, both as (point, rank)."""
    size, axes = x.shape
    centred = x - x.mean(axis=0)
    scale = 2.0 ** -int(np.frexp(np.abs(centred).max())[1])  # a power of two, which rounds nothing
    centred *= scale
    if axes <= MOST_ROTATED:
        centred = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1].copy()

    leaves = _leaves(centred[:, :BOX_AXES], np.arange(size))
    rows = np.concatenate(leaves)
    starts = np.cumsum([0, *map(len, leaves)])
    exact = x[rows] * scale
    rough = centred.astype(np.float32)[rows]
    low = np.minimum.reduceat(rough[:, :BOX_AXES], starts[:-1])
    high = np.maximum.reduceat(rough[:, :BOX_AXES], starts[:-1])

    norms = np.einsum("ij,ij->i", rough, rough, dtype=float)
    slack = 1e-6 * norms + UNDERFLOW
    # Shrinking the norms by float32's worst rounding error makes `|a|² + |b|² - 2 a·b` a lower bound.
    norms = ((1 - (axes + 16) * 2.0**-23) * norms).astype(np.float32)

    squared = np.full((size, count), np.inf)
    others = np.zeros((size, count), np.int32)
    for leaf in range(len(leaves)):
        apart = np.maximum(low - high[leaf], low[leaf] - high).clip(min=0)
        gaps = np.einsum("ij,ij->i", apart, apart)
        gaps[leaf] = -1  # a leaf searches itself first
        _search_leaf(exact, rough, norms, slack, rows, starts, low, high, leaf, gaps, gaps.argsort(), squared, others)

    ranks = np.lexsort((others, squared))
    place = rows.argsort()
    return np.take_along_axis(others, ranks, 1)[place], np.take_along_axis(squared, ranks, 1)[place] / scale / scale
