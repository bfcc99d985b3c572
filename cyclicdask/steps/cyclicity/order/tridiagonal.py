"""The largest eigenpairs of a symmetric tridiagonal matrix with a zero diagonal.

This is LAPACK's method, bisection and then inverse iteration. Here the eigenvalues are bisected side by side, which
hides the latency of the divisions, and a run is spared the import of `scipy.linalg`.
"""

import numpy as np

from cyclicdask.numerics.jit import exact_kernel, kernel

HALVINGS = 56
ROUNDS = 3
OFFSET = 1e-14
"""Keeps a shift far enough from equal eigenvalues that all their vectors grow alike."""


@exact_kernel
def _bisect(upper: np.ndarray, count: int, bound: float) -> np.ndarray:
    """By Sturm's count: `T − x I` has a positive pivot for each eigenvalue above x."""
    values, pivots, above = np.empty(count), np.empty(count), np.empty(count)
    for k in range(count):
        values[k] = bound / 2
    step = bound / 4
    for _ in range(HALVINGS):
        for k in range(count):
            pivots[k], above[k] = -values[k], 0.0
        for i in range(len(upper) - 1):
            square = max(upper[i] * upper[i], 1e-300)
            for k in range(count):
                pivots[k] = -values[k] - square / pivots[k]
                above[k] += 1.0 if pivots[k] >= 0 else 0.0
        for k in range(count):
            values[k] = max(values[k] + (step if above[k] > k else -step), step)
        step /= 2
    return values


@kernel
def _solve(upper: np.ndarray, shift: float, least: float, y: np.ndarray, rows: np.ndarray) -> None:
    """Overwrite y with `(T − shift I)⁻¹ y`, by elimination with exchanges. `rows` receives the triangular factor."""
    size = len(y)
    a, b = -shift, upper[0]
    for i in range(size):
        c, d, e = (upper[i], -shift, upper[i + 1]) if i + 1 < size else (0.0, 0.0, 0.0)
        f = 0.0
        if abs(c) > abs(a):
            a, b, f, c, d, e = c, d, e, a, b, f
            y[i], y[i + 1] = y[i + 1], y[i]
        inverse = 1 / (a if abs(a) > least else least)
        rows[i, 0], rows[i, 1], rows[i, 2] = inverse, b, f
        a, b = d - c * inverse * b, e - c * inverse * f
        if i + 1 < size:
            y[i + 1] -= c * inverse * y[i]
    near = far = 0.0
    for i in range(size - 1, -1, -1):
        near, far = (y[i] - rows[i, 1] * near - rows[i, 2] * far) * rows[i, 0], near
        y[i] = near


@kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def largest_pairs(upper: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Falling eigenvalues, and unit vectors as rows. `upper` is the superdiagonal, followed by a zero."""
    size, bound = len(upper), 1e-100
    for i in range(size):
        bound = max(bound, abs(upper[i]) + abs(upper[i - 1]))
    values, vectors, rows = _bisect(upper, count, bound), np.empty((count, size)), np.empty((size, 3))
    state = 1
    for k in range(count):
        y = vectors[k]
        for i in range(size):
            state = state * 48271 % 2147483647
            y[i] = state / 2**30 - 1
        for _ in range(ROUNDS):
            _solve(upper, values[k] + OFFSET * bound, 1e-16 * bound, y, rows)
            for j in range(k):
                along = dot(vectors[j], y)
                for i in range(size):
                    y[i] -= along * vectors[j, i]
            scale = 1 / np.sqrt(dot(y, y))
            for i in range(size):
                y[i] *= scale
    return values, vectors
