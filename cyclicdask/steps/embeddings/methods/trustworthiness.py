"""Whether the neighbours in an embedding are neighbours in the data (Venna and Kaski's trustworthiness)."""

import numpy as np

from cyclicdask.numerics.jit import finite_kernel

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
        embedded[probes[row]] = original[probes[row]] = np.inf
        # The next samples give a first bound, or on a path every point before the probe would be nearer than the last.
        bound, start = 0.0, min(probes[row], points - count - 1)
        for i in range(start, start + count + 1):
            bound = bound if i == probes[row] else max(bound, embedded[i])
        worst, farthest = bound * (1 + 1e-9) + 1e-300, 0
        for j in range(count):
            squared[j] = worst
        for i in range(points):
            if embedded[i] < worst:
                others[farthest], squared[farthest], worst = i, embedded[i], -1.0
                for j in range(count):
                    farthest, worst = (j, squared[j]) if squared[j] > worst else (farthest, worst)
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
    size = max(32, x.shape[1] // 8)  # each block reads all of x
    blocks = (probes[first : first + size] for first in range(0, len(probes), size))
    total = sum(_intrusion(block, x[block] @ x.T, norms, axes, count) for block in blocks)
    return 1 - 2 * total / (len(probes) * count * (2 * points - 3 * count - 1))
