"""A linear support vector machine with the squared hinge loss and an L1 penalty, by coordinate descent.

liblinear solves the same problem, but with one random state for all threads, so its results would vary.
"""

import numpy as np

from cyclicdask.numerics.jit import finite_kernel

TOLERANCE = 1e-4
MOST_SWEEPS = 2000


@finite_kernel
def _descend(columns: np.ndarray, signs: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Minimise `‖w‖₁ + Σ cost (1 − sign (w·x + b))₊²`. The result ends with b, which is not penalised."""
    size, count = columns.shape
    weights = np.zeros(size + 1)
    slack = np.ones(count)
    ones = np.ones(count)
    everything = True  # whether this sweep visits every feature, or only those in use
    for _ in range(MOST_SWEEPS):
        largest = 0.0
        for j in range(size, -1, -1):
            if everything or j == size or weights[j] != 0:
                column = columns[j] if j < size else ones
                slope = 0.0
                bend = 1e-300
                for i in range(count):
                    slope += 2 * costs[i] * signs[i] * column[i] * (slack[i] if slack[i] > 0 else 0.0)
                    bend += 2 * costs[i] * column[i] ** 2
                target = weights[j] + slope / bend
                shrink = (j < size) / bend
                change = np.sign(target) * max(abs(target) - shrink, 0.0) - weights[j]
                if change != 0:
                    weights[j] += change
                    largest = max(largest, abs(change))
                    for i in range(count):
                        slack[i] -= change * signs[i] * column[i]
        if everything and largest < TOLERANCE:
            break
        everything = largest < TOLERANCE
    return weights


def sparse_weights(z: np.ndarray, positive: np.ndarray, weights: np.ndarray, looseness: float) -> np.ndarray:
    """Fit the weights and the intercept, at `looseness` times the largest cost that would use no feature."""
    signs = np.where(positive, 1.0, -1.0)
    pull = np.abs(2 * weights * (signs - weights @ signs / weights.sum()) @ z).max()
    return _descend(np.ascontiguousarray(z.T), signs, weights * looseness / max(pull, 1e-300))
