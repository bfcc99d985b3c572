"""What the steps that cut a series into segments have in common."""

from typing import Any

import numpy as np

from cyclicdask.model.kept_rows import extent_of_rows
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.numerics.sides import breaks_within

SEGMENT_OUTPUTS = {
    "series": Output(("time", "channel"), "The segment", bulky=True, duration="independent"),
    "start": Output((), "Time of the segment's first sample", units="s"),
    "end": Output((), "Time just after its last", units="s"),
}


def segment(data: Result, first: int, stop: int, kept: np.ndarray, min_kept: float, **labels: Any) -> Result:
    """Cut out the rows from `first` up to `stop`. With too few of them `kept`, the segment has only its labels."""
    assert data.rate
    values = {"start": (data.start + first) / data.rate, "end": (data.start + stop) / data.rate, **labels}
    labelled = Result(values, data.labels, data.rate, data.start + first, values["start"])
    if np.count_nonzero(kept[first:stop]) < min_kept * (stop - first):
        return labelled
    breaks = breaks_within(data.breaks, first, stop)
    extent = extent_of_rows(kept[first:stop], data.rate, breaks)
    return labelled.holding({**values, "series": data["series"][first:stop], **extent}).with_breaks(breaks)
