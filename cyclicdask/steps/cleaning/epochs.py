"""Task blocks (Abraham 2022, Figs. 4.14-16)."""

from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from cyclicdask.errors import JobError, ScanError, suggestion
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, SegmentStep
from cyclicdask.model.validation import Channels, Off, Positive
from cyclicdask.numerics.missing import FEWEST_SAMPLES, usable
from cyclicdask.steps.cleaning.segments import SEGMENT_OUTPUTS, segment


class Epochs(SegmentStep):
    """Cut a series by its task events, so that any step after this one can be compared between conditions.

    Results gain a `segment` dimension, with `condition`, `start` and `end` as coordinates; cohort steps can group
    by `condition`. An epoch holds the samples from its onset up to its end, and is clipped to the scan.
    """

    kind = "epochs"
    version = 3
    reads_scan = True
    outputs: ClassVar = SEGMENT_OUTPUTS | {"condition": Output((), "The event's condition", "text")}

    conditions: Annotated[Channels | None, Off] = Field(None, description="The conditions to cut. Default: all.")
    shift: float = Field(0, allow_inf_nan=False, description="Seconds to add to onsets, as for the haemodynamic delay.")
    length: Annotated[Positive | None, Off] = Field(
        None, description="Seconds in an epoch. Default: the event's duration."
    )
    min_kept: float = Field(0.5, ge=0, le=1, description="An epoch with a smaller share of kept samples gives NaN.")

    def plan(self, outline: Outline) -> Self:
        outline.slowest_rate("kind")
        if not outline.conditions:
            raise JobError((), "no scan has events. Ingest them with their _events.tsv, or pass events= in a call.")
        for name in self.conditions or ():
            if name not in outline.conditions:
                raise JobError("conditions", f"no event is {name!r}. {suggestion(name, outline.conditions)}")
        return self

    def cut(self, data: Result, context: Context) -> list[Result]:
        assert data.rate and context.scan
        x, events, epochs = usable(data["series"]), context.scan.events, []
        if events is None:
            raise ScanError("it has no events. Ingest its _events.tsv, or leave it out with [select].")
        kept = np.pad(x.kept, (x.first, 0))
        for onset, duration, condition in zip(
            events.onset + self.shift, events.duration, events.condition, strict=True
        ):
            edges = np.array([onset, onset + (self.length or duration)]) * data.rate - data.start
            first, stop = np.clip(np.ceil(edges - 1e-6), x.first, len(kept)).astype(int).tolist()
            if stop - first >= FEWEST_SAMPLES and condition in (self.conditions or [condition]):
                epochs.append(segment(data, first, stop, kept, self.min_kept, condition=condition))
        if not epochs:
            raise ScanError(
                f"none of its chosen events covers {FEWEST_SAMPLES} samples of it. If they are instants, set `length`."
            )
        return epochs
