"""Iterated integrals of piecewise linear paths, and winding numbers."""

import numpy as np

from cyclicdask.kernels.jit import kernel
from cyclicdask.kernels.missing import stretches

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


@kernel
def _half_turns(path: np.ndarray) -> np.ndarray:
    """Each time that a changes sign, the path (a, b) passes the origin on one side or the other."""
    size = path.shape[1]
    halves = np.zeros((size, size))
    for t in range(len(path) - 1):
        for a in range(size):
            now, then = path[t, a], path[t + 1, a]
            if (now < 0) != (then < 0):
                for b in range(size):
                    ahead, behind = now * path[t + 1, b], path[t, b] * then
                    doubt = 1e-9 * (abs(ahead) + abs(behind))
                    halves[a, b] += (1.0 if ahead - behind > doubt else 0.0) - (1.0 if behind - ahead > doubt else 0.0)
    return halves


def winding_numbers(path: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Counter-clockwise turns of each pair of a closed path, less the angles that its gaps span."""
    closed = path[kept]
    closed[-1] = closed[0]
    turns = _half_turns(closed) / 2
    runs = stretches(kept)
    for before, after in zip(path[runs[:-1, 1] - 1], path[runs[1:, 0]], strict=True):
        cross, dot = np.outer(before, after), before * after
        angle = np.arctan2(cross - cross.T, dot[:, None] + dot)
        turns -= np.where(np.abs(cross - cross.T) > 1e-9 * np.abs(cross + cross.T), angle, 0) / (2 * np.pi)
    return (turns - turns.T) / 2
