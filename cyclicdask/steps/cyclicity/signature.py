"""The truncated signature of a path (Abraham 2022, Eqs. 3.2-3.3)."""

from dataclasses import replace
from typing import Annotated, ClassVar, Self

from pydantic import Field

from cyclicdask.errors import JobError, ScanError
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import PAIR, Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep, Use
from cyclicdask.model.validation import Channels, Off
from cyclicdask.numerics.missing import usable
from cyclicdask.steps.cleaning.choice import chosen_series, dominant_channels
from cyclicdask.steps.cyclicity.signatures import signature_levels

MOST_CHANNELS_AT_DEPTH_3 = 200


class Signature(ScanStep):
    """The iterated integrals of the channels, taken as one piecewise linear path.

    Half of level 2 less its transpose is the lead matrix with the chord closure. With gaps or breaks, each level
    is the sum over the unbroken stretches.
    """

    kind = "signature"
    at_breaks = ()
    outputs: ClassVar = {
        "level_1": Output(("channel",), "∫ da"),
        "level_2": Output(PAIR, "∬ da db, with a first", per_rate=True),
        "level_3": Output((*PAIR, "channel_c"), "∭ da db dc, in that order", per_rate=True),
    }

    depth: int = Field(3, ge=1, le=3, description="The highest level.")
    channels: Annotated[Channels | str | None, Off] = Field(
        None, description="Channel names, or the name of a `dominant_channels` step. Default: all."
    )

    def declared(self) -> dict[str, Output]:
        return dict(list(self.outputs.items())[: self.depth])

    def seconds(self, samples: int, channels: int) -> float:
        return (
            1e-4
            + 5e-11 * samples * (len(self.channels) if isinstance(self.channels, tuple) else channels) ** self.depth
        )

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
        of_sides = [signature_levels(values, kept, self.depth) for values, kept in x.sides()]
        levels = [x.pairs(sum(level[1:], level[0])) for level in zip(*of_sides, strict=True)]
        return Result(dict(zip(self.outputs, levels, strict=False)), {"channel": channels})
