"""Iterated integrals of piecewise linear paths, and winding numbers."""

import numpy as np

from cyclicdask.kernels.jit import kernel
from cyclicdask.kernels.missing import stretches

BLOCK_VALUES = 2**17


@kernel
def _running_second_level(path: np.ndarray, steps: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The second level's mean over each step. `level` is its value before the first, and is advanced."""
    size = path.shape[1]
    means = np.empty((len(steps), size, size))
    for t in range(len(steps)):
        for a in range(size):
            mean, whole = path[t, a] / 2 + steps[t, a] / 6, path[t, a] + steps[t, a] / 2
            for b in range(size):
                means[t, a, b] = level[a, b] + mean * steps[t, b]
                level[a, b] += whole * steps[t, b]
    return means


def signature_levels(x: np.ndarray, kept: np.ndarray, depth: int) -> list[np.ndarray]:
    """Levels 1 to `depth`, at most 3, each summed over the unbroken stretches."""
    size = x.shape[1]
    levels = [np.zeros((size,) * level) for level in range(1, depth + 1)]
    rows = max(64, BLOCK_VALUES // size**2)
    for start, stop in stretches(kept):
        path = x[start:stop] - x[start]
        steps, second = np.diff(path, axis=0), np.zeros((size, size))
        levels[0] += path[-1]
        if depth == 2:
            levels[1] += (path[:-1] + steps / 2).T @ steps
        elif depth == 3:
            for first in range(0, len(steps), rows):
                block = steps[first : first + rows]
                means = _running_second_level(path[first:], block, second)
                levels[2] += (means.reshape(len(block), -1).T @ block).reshape(size, size, size)
            levels[1] += second
    return levels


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
