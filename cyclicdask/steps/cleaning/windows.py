"""Sliding windows."""

from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from cyclicdask.model.outline import Outline
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, SegmentStep
from cyclicdask.model.validation import Off, Positive
from cyclicdask.numerics.missing import FEWEST_SAMPLES, usable
from cyclicdask.steps.cleaning.segments import SEGMENT_OUTPUTS, segment
from cyclicdask.steps.cleaning.sliding import require_samples, window_starts


class Windows(SegmentStep):
    """Cut a series into sliding windows, so that any step after this one becomes dynamic.

    Results gain a `segment` dimension, with `start` and `end` as coordinates. A last, partial window is dropped.
    """

    kind = "windows"
    version = 3
    by_events = False
    outputs: ClassVar = SEGMENT_OUTPUTS

    length: Positive = Field(description="The length of a window in seconds.")
    step: Annotated[Positive | None, Off] = Field(
        None, description="The seconds from one window to the next. Default: half the length."
    )
    min_kept: float = Field(0.5, ge=0, le=1, description="A window with a smaller share of kept samples gives NaN.")

    def plan(self, outline: Outline) -> Self:
        require_samples(outline, "length", self.length, FEWEST_SAMPLES - 0.5)
        if self.step:
            require_samples(outline, "step", self.step, 1 - 1e-6)
        return self

    def pieces(self, samples: int, rate: float | None) -> tuple[int, int]:
        assert rate
        return max(1, int(samples / rate / (self.step or self.length / 2))), min(samples, round(self.length * rate))

    def cut(self, data: Result, context: Context) -> list[Result]:
        assert data.rate
        x = usable(data["series"], data.breaks)
        length = round(self.length * data.rate)
        firsts = x.first + window_starts(len(x.kept), length, (self.step or self.length / 2) * data.rate)
        kept = np.pad(x.kept, (x.first, 0))
        return [segment(data, first, first + length, kept, self.min_kept) for first in firsts.tolist()]
