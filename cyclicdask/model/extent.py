"""How much of a recording a result rests on. Every per-scan result carries this as coordinates."""

from cyclicdask.model.output import Output

KEPT_DURATION = "kept_duration"
KEPT_SHARE = "kept_share"
SCALED_DURATION = "scaled_duration"
CLOSING_AREA = "closing_area"
"""A lead matrix of a task block also carries the area that closing its path added."""

AFTER_BREAK = "after_break"
BREAKS = {
    AFTER_BREAK: Output(
        ("time",), "The sample does not follow on from the one before it", "bool", bulky=True, coordinate=True
    )
}
"""A series carries this coordinate if its recording was paused, or joined from parts."""

EXTENT = {
    KEPT_DURATION: Output(
        (), "Time between consecutive kept samples; without a rate, their steps", units="s", coordinate=True
    ),
    KEPT_SHARE: Output((), "Share of the samples that are kept, from the first kept to the last", coordinate=True),
    SCALED_DURATION: Output(
        (), "The time over which the series' scale was summed; NaN if it is no sum", units="s", coordinate=True
    ),
}
