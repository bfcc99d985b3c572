"""Iterated integrals of piecewise linear paths."""

import numpy as np

from cyclicdask.numerics.jit import kernel
from cyclicdask.numerics.missing import stretches

BLOCK_VALUES = 2**17


@kernel
def _advance(
    x: np.ndarray, kept: np.ndarray, first: int, state: np.ndarray, sums: np.ndarray, steps: np.ndarray,
    means: np.ndarray,
) -> None:  # fmt: skip
    """Take the steps from row `first` on, and record each with the second level's mean over it.

    `state` holds level 2 of the present stretch and, as a last row, level 1. At its end they move to `sums`.
    """
    size = x.shape[1]
    for i in range(len(steps)):
        t = first + i
        joined = kept[t] and kept[t + 1]
        for b in range(size):
            steps[i, b] = x[t + 1, b] - x[t, b] if joined else 0.0
        for a in range(size):
            mean, whole = state[size, a] / 2 + steps[i, a] / 6, state[size, a] + steps[i, a] / 2
            state[size, a] += steps[i, a]
            for b in range(size):
                level = state[a, b]
                means[i, a, b], state[a, b] = level + mean * steps[i, b], level + whole * steps[i, b]
        if not joined or t + 2 == len(x):
            for a in range(size + 1):
                for b in range(size):
                    sums[a, b], state[a, b] = sums[a, b] + state[a, b], 0.0


def signature_levels(x: np.ndarray, kept: np.ndarray, depth: int) -> list[np.ndarray]:
    """Levels 1 to `depth`, at most 3, each summed over the unbroken stretches."""
    size = x.shape[1]
    if depth < 3:
        paths = [x[start:stop] - x[start] for start, stop in stretches(kept)]
        seconds = (((path[:-1] + path[1:]) / 2).T @ np.diff(path, axis=0) for path in paths)
        return [sum(path[-1] for path in paths), *([sum(seconds)] if depth == 2 else [])]  # type: ignore[list-item]
    rows = min(max(64, BLOCK_VALUES // size**2), len(x) - 1)
    (state, sums), third = np.zeros((2, size + 1, size)), np.zeros((size * size, size))
    steps, means = np.empty((rows, size)), np.empty((rows, size, size))
    for first in range(0, len(x) - 1, rows):
        block = steps[: len(x) - 1 - first]
        _advance(x, kept, first, state, sums, block, means)
        third += means[: len(block)].reshape(len(block), -1).T @ block
    return [sums[size], sums[:size], third.reshape(size, size, size)]
