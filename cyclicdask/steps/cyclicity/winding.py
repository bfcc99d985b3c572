"""How often each pair of channels winds around the origin."""

import numpy as np

from cyclicdask.numerics.jit import kernel
from cyclicdask.numerics.missing import stretches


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
