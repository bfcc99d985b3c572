"""Sampling rates from time stamps, and from sources that must agree."""

import math
import re

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.model.outline import describe_rate

_TIME_NAME = re.compile(
    r"(?:t|times?|time[ _]?stamps?|time[ _]?points?|zeit|temps|tiempo|tempo|onset|(?=sec|ms|milli))"
    r"[ _.]*(?:in[ _])?[\[(]?(?:(?P<prefix>[mµμun]|milli|micro|nano)?(?:s|secs?|seconds?)|(?P<minutes>min|minutes?))?"
    r"[\])]?",
    re.IGNORECASE,
)
_PREFIXES = {"": 1.0, "m": 1e-3, "milli": 1e-3, "u": 1e-6, "μ": 1e-6, "micro": 1e-6, "n": 1e-9, "nano": 1e-9}


def time_unit(name: str) -> float | None:
    """Give the seconds in one unit of a time column: 0.001 for `time (ms)`, 1 for `time`, and None for other names."""
    match = _TIME_NAME.fullmatch(name)
    if match is None:
        return None
    return 60.0 if match["minutes"] else _PREFIXES[(match["prefix"] or "").casefold()]


def first_uneven_step(seconds: np.ndarray) -> str | None:
    """Describe the first step between time stamps that is far from the usual one, if there is any."""
    steps = np.diff(seconds)
    usual = np.median(steps)
    uneven = ~(np.abs(steps - usual) <= 0.35 * usual)
    if usual > 0 and not uneven.any():
        return None
    at = int(np.argmax(uneven))
    return (
        f"time steps are uneven: {seconds[at]:.15g} is followed by {seconds[at + 1]:.15g}, where the usual step "
        f"is {usual:.3g}"
    )


def rate_of_times(seconds: np.ndarray) -> float:
    """Give the rate of evenly spaced stamps. They may be rounded, as in a file, but no sample may be skipped."""
    if uneven := first_uneven_step(seconds):
        raise ReadError(f"{uneven}. Put in empty rows for missing samples, or resample.")
    steps = np.diff(seconds)
    step = (seconds[-1] - seconds[0]) / len(steps)
    rounding = 2 * np.abs(steps - step).max() / len(steps) / step + 1e-12
    for digits in range(1, 10):  # the roundest rate or step that the stamps allow
        for rate in (float(f"{1 / step:.{digits}g}"), 1 / float(f"{step:.{digits}g}")):
            if abs(rate * step - 1) <= rounding:
                return rate
    return float(1 / step)


def agreed_rate(stated: float | None, found: float | None, where: str) -> float | None:
    """Give the rate that the user `stated`, which must match one that was `found` in the data."""
    if stated and found and not math.isclose(stated, found, rel_tol=1e-3):
        raise ReadError(
            f"the rate was given as {describe_rate(stated)}, but {where} says {describe_rate(found)}. "
            "Leave the given rate out, or correct whichever is wrong."
        )
    return stated or found


def rate_and_start(times: np.ndarray | None, units: str | None, stated: float | None) -> tuple[float | None, float]:
    """Find the rate, and the start in samples, from a time coordinate. Whole numbers without a unit count samples."""
    if times is None or len(times) < 2:
        return stated, 0.0
    if times.dtype.kind in "mM":
        times = (times - times[0]) / np.timedelta64(1, "s")
        units = "s"
    if times.dtype.kind not in "iuf":
        return stated, 0.0
    per_second = {"s": 1, "sec": 1, "second": 1, "seconds": 1, "ms": 1000, "milliseconds": 1000}.get(units or "")
    if per_second is None and (units or times.dtype.kind != "f" or np.all(np.diff(times) == 1)):
        return stated, float(times[0]) if units == "samples" else 0.0
    seconds = times / (per_second or 1)
    rate = agreed_rate(stated, rate_of_times(seconds), "the time coordinate")
    assert rate is not None
    start = float(seconds[0] * rate)
    return rate, float(round(start)) if math.isclose(start, round(start), abs_tol=1e-6) else start
