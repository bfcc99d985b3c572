"""Winding numbers (Abraham 2022, Appendix C)."""

from typing import ClassVar

import numpy as np

from cyclicdask.model.output import PAIR, Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep
from cyclicdask.numerics.conditioning import end_matched
from cyclicdask.numerics.jit import kernel
from cyclicdask.numerics.missing import stretches, usable


class WindingNumber(ScanStep):
    """Count how often each centred, end-matched pair circles the origin. A positive count means that a leads b.

    Unlike an area, it ignores amplitude. It is a whole number, except that the angle across a gap is not counted.
    If the recording has breaks, each side is a path of its own, and their turns are added.
    """

    kind = "winding_number"
    at_breaks = ()
    outputs: ClassVar = {"matrix": Output(PAIR, "Turns; positive when a leads b", antisymmetric=True)}

    def seconds(self, samples: int, channels: int) -> float:
        return 1e-4 + 1e-10 * samples * channels**2

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"], data.breaks)
        turns = np.sum([_turns(end_matched(values, kept), kept) for values, kept in x.sides()], axis=0)
        return data.derive(matrix=x.pairs(turns))


@kernel
def _half_turns(path: np.ndarray) -> np.ndarray:
    """Count half turns. Each time that a changes sign, the path (a, b) passes the origin on one side or the other."""
    size = path.shape[1]
    halves = np.zeros((size, size))
    for t in range(len(path) - 1):
        for a in range(size):
            if (path[t, a] < 0) != (path[t + 1, a] < 0):
                for b in range(size):
                    ahead = path[t, a] * path[t + 1, b]
                    behind = path[t, b] * path[t + 1, a]
                    doubt = 1e-9 * (abs(ahead) + abs(behind))
                    halves[a, b] += (1.0 if ahead - behind > doubt else 0.0) - (1.0 if behind - ahead > doubt else 0.0)
    return halves


def _turns(path: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Count each pair's counter-clockwise turns along a closed path, less the angles that its gaps span."""
    closed = path[kept]
    closed[-1] = closed[0]
    turns = _half_turns(closed) / 2
    runs = stretches(kept)
    for before, after in zip(path[runs[:-1, 1] - 1], path[runs[1:, 0]], strict=True):
        cross = np.outer(before, after)
        angle = np.arctan2(cross - cross.T, np.add.outer(before * after, before * after))
        turns -= np.where(np.abs(cross - cross.T) > 1e-9 * np.abs(cross + cross.T), angle, 0) / (2 * np.pi)
    return (turns - turns.T) / 2
