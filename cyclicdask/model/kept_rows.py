"""Measuring the extent of a series: its kept duration, its kept share, and the time that its scale was summed over."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cyclicdask.model.extent import EXTENT, KEPT_DURATION, KEPT_SHARE, SCALED_DURATION
from cyclicdask.numerics.grouped import mean_of_known
from cyclicdask.numerics.missing import classify, frozen


def extent_of_rows(kept: np.ndarray, rate: float | None) -> dict[str, float]:
    """The kept duration and the kept share, from a mask of the rows that are not censored."""
    samples = np.count_nonzero(kept)
    steps = np.count_nonzero(kept[1:] & kept[:-1])
    span = len(kept) - kept.argmax() - kept[::-1].argmax()
    return {KEPT_DURATION: steps / (rate or 1), KEPT_SHARE: samples / span}


def extent_of(values: Mapping[str, Any], rate: float | None) -> dict[str, float]:
    """The extent of a step's input. A series is measured, and any other result passes on the extent that it has."""
    extent = {name: float(values.get(name, np.nan)) for name in EXTENT}
    if "series" not in values:
        return extent
    series = frozen(values["series"])
    live, kept, _, _ = classify(series)
    extent |= extent_of_rows(kept, rate)
    if SCALED_DURATION not in values and _has_unit_sums(series, live):
        extent[SCALED_DURATION] = extent[KEPT_DURATION]
    return extent


def _has_unit_sums(series: np.ndarray, live: np.ndarray) -> bool:
    """Whether a series was scaled to unit norm or unit quadratic variation before it came here."""
    for channel in np.flatnonzero(live)[:3]:
        values = series[:, channel]
        values = np.where(np.isfinite(values), values, np.nan)
        steps = np.diff(values)
        sums = np.nansum(values * values), np.nansum((steps - mean_of_known(steps)) ** 2)
        if not any(abs(total - 1) < 1e-4 for total in sums):
            return False
    return bool(live.any())
