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
    Neither `shift` nor `length` takes it across a break that its event does not span.
    """

    kind = "epochs"
    version = 4
    reads_scan = True
    outputs: ClassVar = SEGMENT_OUTPUTS | {"condition": Output((), "The event's condition", "text")}

    conditions: Annotated[Channels | None, Off] = Field(
        None, description="The conditions to cut out. `go` also takes `go/1` and `go/left`. Default: all."
    )
    shift: float = Field(
        0, allow_inf_nan=False, description="The seconds to add to each onset, as for the haemodynamic delay."
    )
    length: Annotated[Positive | None, Off] = Field(
        None, description="The length of an epoch in seconds. Default: the event's duration."
    )
    min_kept: float = Field(0.5, ge=0, le=1, description="An epoch with a smaller share of kept samples gives NaN.")

    def plan(self, outline: Outline) -> Self:
        outline.slowest_rate("kind")
        if not outline.conditions:
            raise JobError((), "no scan has events. Ingest them with their _events.tsv, or pass events= in a call.")
        for name in self.conditions or ():
            if not any(_is_kind_of(condition, name) for condition in outline.conditions):
                raise JobError("conditions", f"no event is {name!r}. {suggestion(name, outline.conditions)}")
        return self

    def cut(self, data: Result, context: Context) -> list[Result]:
        assert data.rate and context.scan
        events = context.scan.events
        if events is None:
            raise ScanError("it has no events. Ingest its _events.tsv, or leave it out with [select].")
        x = usable(data["series"], data.breaks)
        kept = np.pad(x.kept, (x.first, 0))
        breaks = x.first + x.breaks
        bounds = [x.first, *breaks.tolist(), len(kept)]
        epochs = []
        for onset, duration, condition in zip(events.onset, events.duration, events.condition, strict=True):
            if self.conditions and not any(_is_kind_of(condition, name) for name in self.conditions):
                continue
            begins, ends = _rows(data, onset, duration)
            first_side, last_side = np.searchsorted(breaks, [begins, max(ends - 1, begins)], "right")
            wanted = _rows(data, onset + self.shift, self.length or duration)
            first, stop = np.clip(wanted, bounds[first_side], bounds[last_side + 1]).tolist()
            if stop - first >= FEWEST_SAMPLES:
                epochs.append(segment(data, first, stop, kept, self.min_kept, condition=condition))
        if not epochs:
            raise ScanError(
                f"none of its chosen events covers {FEWEST_SAMPLES} samples of it. If they are instants, set `length`."
            )
        return epochs


def _is_kind_of(condition: str, name: str) -> bool:
    return condition == name or condition.startswith(f"{name}/")


def _rows(data: Result, onset: float, duration: float) -> np.ndarray:
    """Give the first row of the series at or after the onset, and the first at or after the end."""
    edges = np.array([onset, onset + duration]) * data.rate - data.start
    return np.ceil(edges - 1e-6).astype(int)
