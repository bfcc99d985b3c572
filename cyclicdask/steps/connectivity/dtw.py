"""Dynamic time warping (Abraham 2022, Eq. 2.4; Shahsavarani et al. 2020, section 2.3)."""

import functools
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from cyclicdask.model.output import PAIR, Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep
from cyclicdask.model.validation import Off
from cyclicdask.numerics.conditioning import bridged
from cyclicdask.numerics.lanes import WIDTH
from cyclicdask.numerics.missing import usable
from cyclicdask.steps.connectivity.warping import warping_costs

SECONDS_A_CELL = 6e-11
SECONDS_A_PART = 0.5


def _costs(radius: int, squared: bool, part: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    return warping_costs(*part, radius, squared)


class Dtw(ScanStep):
    """Compute the dynamic time warping distance of each pair: the cost of their best monotone alignment in time.

    The result is exact. With the squared cost it is the square root of the total, as in dtaidistance and tslearn. Gaps
    are interpolated. If the recording has breaks, each side is aligned apart, and their costs are added.

    The running time grows with the square of the length or, given a `radius`, with the length times the radius.
    """

    kind = "dtw"
    splits = True
    at_breaks = ()
    outputs: ClassVar = {"matrix": Output(PAIR, "Warping distance", symmetric=True, per_rate=True)}

    cost: Literal["squared", "absolute"] = Field(
        "squared", description="The cost of matching two samples, from their difference."
    )
    radius: Annotated[Annotated[int, Field(ge=0)] | None, Off] = Field(
        None, description="The Sakoe-Chiba radius: matched samples are at most this many apart. Default: no limit."
    )

    def _radius(self, samples: int) -> int:
        return samples if self.radius is None else min(self.radius, samples)

    def seconds(self, samples: int, channels: int) -> float:
        return 1e-4 + SECONDS_A_CELL * samples * min(samples, 2 * self._radius(samples) + 12) * channels**2 / 2

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"], data.breaks)
        costs = functools.reduce(np.add, (self._costs_of_side(values, kept, context) for values, kept in x.sides()))
        return data.derive(matrix=x.pairs(np.sqrt(costs) if self.cost == "squared" else costs))

    def _costs_of_side(self, values: np.ndarray, kept: np.ndarray, context: Context) -> np.ndarray:
        samples, size = values.shape
        series = np.ascontiguousarray(bridged(values, kept).T)
        a, b = np.triu_indices(size, 1)
        pairs = np.stack([a, b], axis=1)
        count = WIDTH * (1 + int(len(pairs) / WIDTH * SECONDS_A_PART / self.seconds(samples, size)))
        parts = []
        for part in np.split(pairs, range(count, len(pairs), count)):  # each with just the channels that it needs
            needed, local = np.unique(part, return_inverse=True)
            parts.append((series if len(needed) == size else series[needed], local.reshape(part.shape)))
        task = functools.partial(_costs, self._radius(samples), self.cost == "squared")
        matrix = np.zeros((size, size))
        matrix[a, b] = matrix[b, a] = np.concatenate(list(context.map(task, parts)))
        return matrix
