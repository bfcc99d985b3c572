"""Measuring the extent of a series: its kept duration, its kept share, and the time that its scale was summed over."""

import numpy as np

from cyclicdask.model.extent import EXTENT, KEPT_DURATION, KEPT_SHARE, SCALED_DURATION
from cyclicdask.model.result import Result
from cyclicdask.numerics.complete import is_complete
from cyclicdask.numerics.grouped import mean_of_known
from cyclicdask.numerics.missing import frozen, live_and_kept
from cyclicdask.numerics.sides import NO_BREAKS, follows_on


def extent_of_rows(kept: np.ndarray, rate: float | None, breaks: np.ndarray = NO_BREAKS) -> dict[str, float]:
    """Give the kept duration and the kept share, from a mask of the rows that are not censored."""
    samples = np.count_nonzero(kept)
    steps = np.count_nonzero(follows_on(kept, breaks))
    span = len(kept) - kept.argmax() - kept[::-1].argmax()
    return {KEPT_DURATION: steps / (rate or 1), KEPT_SHARE: samples / span}


def extent_of(data: Result) -> dict[str, float]:
    """Give the extent of a step's input. A series is measured, and any other result passes on what it has."""
    values = data.values
    extent = {name: float(values.get(name, np.nan)) for name in EXTENT}
    if "series" not in values:
        return extent
    series = data["series"]
    if SCALED_DURATION in values and series.dtype == float and not len(data.breaks) and is_complete(frozen(series)):
        return extent | {KEPT_DURATION: (len(series) - 1) / (data.rate or 1), KEPT_SHARE: 1.0}
    live, kept = live_and_kept(series)
    extent |= extent_of_rows(kept, data.rate, data.breaks)
    if SCALED_DURATION not in values and _has_unit_sums(series, live):
        extent[SCALED_DURATION] = extent[KEPT_DURATION]
    return extent


def _has_unit_sums(series: np.ndarray, live: np.ndarray) -> bool:
    """Check whether a series was scaled to unit norm or unit quadratic variation before it came here."""
    for channel in np.flatnonzero(live)[:3]:
        values = series[:, channel].astype(float)
        values = np.where(np.isfinite(values), values, np.nan)
        steps = np.diff(values)
        sums = np.nansum(values * values), np.nansum((steps - mean_of_known(steps)) ** 2)
        if not any(abs(total - 1) < 1e-4 for total in sums):
            return False
    return bool(live.any())
