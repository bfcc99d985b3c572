"""Sampling rates from time stamps, and from sources that must agree."""

import math

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.model.outline import describe_rate


def rate_of_times(seconds: np.ndarray) -> float:
    """The rate of evenly spaced stamps. They may be rounded, as in a file, but no sample may be skipped."""
    steps = np.diff(seconds)
    step = (seconds[-1] - seconds[0]) / len(steps)
    usual = np.median(steps)
    uneven = ~(np.abs(steps - usual) <= 0.35 * usual)
    if not usual > 0 or uneven.any():
        at = int(np.argmax(uneven))
        raise ReadError(
            f"time steps are uneven: {seconds[at]:g} is followed by {seconds[at + 1]:g}, where the usual step "
            f"is {usual:g}. Put in empty rows for missing samples, or resample."
        )
    rounding = 2 * np.abs(steps - step).max() / len(steps) / step + 1e-12
    for digits in range(1, 10):  # the roundest rate or step that the stamps allow
        for rate in (float(f"{1 / step:.{digits}g}"), 1 / float(f"{step:.{digits}g}")):
            if abs(rate * step - 1) <= rounding:
                return rate
    return float(1 / step)


def agreed_rate(stated: float | None, found: float | None, where: str) -> float | None:
    """The rate that the user `stated`, which must match one `found` in the data."""
    if stated and found and not math.isclose(stated, found, rel_tol=1e-3):
        raise ReadError(
            f"the rate was given as {describe_rate(stated)}, but {where} says {describe_rate(found)}. "
            "Leave the given rate out, or correct whichever is wrong."
        )
    return stated or found
