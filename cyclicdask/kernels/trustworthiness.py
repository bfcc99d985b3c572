"""Whether the neighbours in an embedding are neighbours in the data (Venna and Kaski's trustworthiness)."""

import numpy as np

from cyclicdask.kernels.jit import finite_kernel

NEIGHBORS = 5
EXACT_UP_TO, PROBES = 1000, 128


@finite_kernel
def _intrusion(probes: np.ndarray, products: np.ndarray, norms: np.ndarray, axes: np.ndarray, count: int) -> int:
    """By how many places the probes' embedded neighbours rank beyond `count` in the data."""
    total, points = 0, len(norms)
    embedded, original = np.empty(points), np.empty(points)
    others, squared = np.zeros(count, np.int64), np.empty(count)
    for row in range(len(probes)):
        for i in range(points):
            embedded[i], original[i] = 0.0, norms[i] - 2 * products[row, i]
        for axis in range(len(axes)):
            own = axes[axis, probes[row]]
            for i in range(points):
                embedded[i] += (axes[axis, i] - own) ** 2
        embedded[probes[row]] = original[probes[row]] = worst = np.inf
        squared[:] = np.inf
        start = max(probes[row] - count, 0)  # on a path, any other start would meet ever nearer points
        for step in range(points):
            i = np.uint64(start + step - points * (start + step >= points))
            if embedded[i] < worst:
                farthest = squared.argmax()
                others[farthest], squared[farthest] = i, embedded[i]
                worst = squared.max()
        for other in others:
            rank, distance = 1, original[other]
            for i in range(points):
                rank += original[i] < distance
            total += max(rank - count, 0)
    return total


def trustworthiness(x: np.ndarray, coordinates: np.ndarray) -> float:
    """As scikit-learn's. Past `EXACT_UP_TO` points it is estimated from a fixed sample, ranked among them all."""
    points, count = len(x), min(NEIGHBORS, (len(x) - 1) // 2)
    if count < 1:
        return np.nan
    probes = np.arange(points) if points <= EXACT_UP_TO else np.random.default_rng(0).choice(points, PROBES, False)
    x, axes = x - x.mean(axis=0), np.ascontiguousarray(coordinates.T)
    norms = np.einsum("ij,ij->i", x, x)
    blocks = (probes[first : first + 32] for first in range(0, len(probes), 32))
    total = sum(_intrusion(block, x[block] @ x.T, norms, axes, count) for block in blocks)
    return 1 - 2 * total / (len(probes) * count * (2 * points - 3 * count - 1))
