"""The truncated signature of a path (Abraham 2022, Eqs. 3.2-3.3)."""

from dataclasses import replace
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError, ScanError
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import PAIR, Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep, Use
from cyclicdask.model.validation import Channels, Off
from cyclicdask.numerics.jit import kernel
from cyclicdask.numerics.missing import stretches, usable
from cyclicdask.steps.cleaning.choice import chosen_series, dominant_channels

MOST_CHANNELS_AT_DEPTH_3 = 200
VALUES_AT_ONCE = 2**17


class Signature(ScanStep):
    """Compute the iterated integrals of the channels, taken as one piecewise linear path.

    Level 2 less its transpose, halved, is the lead matrix with the chord closure. With gaps or breaks, each level
    is the sum over the unbroken stretches.
    """

    kind = "signature"
    at_breaks = ()
    outputs: ClassVar = {
        "level_1": Output(("channel",), "∫ da"),
        "level_2": Output(PAIR, "∬ da db, with a first", per_rate=True),
        "level_3": Output((*PAIR, "channel_c"), "∭ da db dc, in that order", per_rate=True),
    }

    depth: int = Field(3, ge=1, le=3, description="The highest level to compute.")
    channels: Annotated[Channels | str | None, Off] = Field(
        None, description="Channel names, or the name of a `dominant_channels` step. Default: all."
    )

    def declared(self) -> dict[str, Output]:
        return dict(list(self.outputs.items())[: self.depth])

    def seconds(self, samples: int, channels: int) -> float:
        chosen = len(self.channels) if isinstance(self.channels, tuple) else channels
        return 1e-4 + 5e-11 * samples * chosen**self.depth

    def uses(self) -> dict[str, Use]:
        return {"channels": dominant_channels(self.channels)}

    def plan(self, outline: Outline) -> Self:
        outline.require_channels(self.channels if isinstance(self.channels, tuple) else (), "channels")
        if not isinstance(self.channels, str) and (refusal := self._too_many(self.reshape(outline).channels)):
            raise JobError("channels", refusal)
        return self

    def _too_many(self, channels: tuple[str, ...]) -> str | None:
        if self.depth < 3 or len(channels) <= MOST_CHANNELS_AT_DEPTH_3:
            return None
        return (
            f"depth 3 takes up to {MOST_CHANNELS_AT_DEPTH_3} channels, and there are {len(channels)}. Choose some, or "
            "use depth 2."
        )

    def reshape(self, outline: Outline) -> Outline:
        return replace(outline, channels=self.channels) if isinstance(self.channels, tuple) else outline

    def compute(self, data: Result, context: Context) -> Result:
        series, channels = chosen_series(data, context.given.get("channels", self.channels))
        if refusal := self._too_many(channels):
            raise ScanError(refusal)
        x = usable(series, data.breaks)
        size = x.values.shape[1]
        levels = [np.zeros((size,) * level) for level in range(1, self.depth + 1)]
        for values, kept in x.sides():
            for first, stop in stretches(kept):
                _add_stretch(values[first:stop] - values[first], levels)
        return Result(dict(zip(self.outputs, map(x.pairs, levels), strict=False)), {"channel": channels})


def _add_stretch(path: np.ndarray, levels: list[np.ndarray]) -> None:
    """Add the signature of an unbroken path, which starts at zero, to each of the levels."""
    size = path.shape[1]
    steps = np.diff(path, axis=0)
    levels[0] += path[-1]
    if len(levels) > 1:
        levels[1] += (path[:-1] + steps / 2).T @ steps
    if len(levels) > 2:
        second = np.zeros((size, size))
        rows = max(64, VALUES_AT_ONCE // size**2)
        for first in range(0, len(steps), rows):
            block = steps[first : first + rows]
            means = _advance_level_2(path[first:], block, second, np.empty((len(block), size, size)))
            levels[2] += (means.reshape(len(block), -1).T @ block).reshape(size, size, size)


@kernel
def _advance_level_2(path: np.ndarray, steps: np.ndarray, second: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Carry level 2 along the steps in place, and fill `means` with its mean over each step."""
    for t in range(len(steps)):
        for a in range(len(second)):
            on_average = path[t, a] / 2 + steps[t, a] / 6
            in_all = path[t, a] + steps[t, a] / 2
            for b in range(len(second)):
                means[t, a, b] = second[a, b] + on_average * steps[t, b]
                second[a, b] += in_all * steps[t, b]
    return means
