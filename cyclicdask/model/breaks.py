"""Ways to prepare a series with breaks for a step that knows only about censored rows."""

import numpy as np

from cyclicdask.model.result import Result
from cyclicdask.numerics.conditioning import centred
from cyclicdask.numerics.missing import usable


def leave_gaps(data: Result) -> Result:
    """Censor the first row after each break, so that no step from one sample to the next crosses it."""
    series = np.array(data["series"], float)
    series[data.breaks] = np.nan
    return data.holding({**data.values, "series": series})


def centre_sides(data: Result) -> Result:
    """Take away each side's own mean, so that a jump at a break is not mistaken for a signal that channels share."""
    x = usable(data["series"], data.breaks)
    # Taking away the first row makes a channel that is constant on each side exactly zero.
    values = x.by_side(lambda side, kept: centred(side - side[0], kept))
    return data.holding({**data.values, "series": x.series(values, len(data["series"]))})
