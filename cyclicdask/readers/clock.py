"""A recording's clock: its rate, the time of its first sample, and the pauses in it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.labels.timing import agreed_rate, first_uneven_step, rate_of_times
from cyclicdask.model.outline import describe_rate
from cyclicdask.model.scan import Event
from cyclicdask.readers.source import LONGEST_TR, AmbiguityError, Options, Recording

DRIFT = 0.02
"""The share by which the mean rate of jittered time stamps may differ from the rate that is given."""
_OVERRULE = "To overrule the files, pass --tr or --rate with --trust-rate."


class Clock(NamedTuple):
    """`joins` are the first rows after pauses. `join_times` are their seconds from the first sample, if known."""

    rate: float | None
    start_time: float
    joins: Sequence[int]
    join_times: Sequence[float]

    def without_pauses(self, marks: Sequence[Event]) -> list[Event]:
        """Move marks from a clock that ran on during the pauses to one that counts only the recorded samples."""
        if not len(self.join_times) or not self.rate:
            return list(marks)
        times = np.array([0, *self.join_times])
        firsts = np.array([0, *self.joins]) / self.rate
        lasts = np.append(firsts[1:], np.inf)
        moved = []
        for onset, duration, text in marks:
            edges = np.array([onset, onset + duration])
            sides = np.maximum(np.searchsorted(times, edges + 0.5 / self.rate, "right") - 1, 0)
            start, end = (edges - times[sides] + firsts[sides]).tolist()
            is_in_pause = start >= lasts[sides[0]] and sides[0] == sides[1]
            if not is_in_pause:
                start = min(start, float(lasts[sides[0]]))
                moved.append((start, max(min(end, float(lasts[sides[1]])) - start, 0.0), text))
        return moved


def _one_rate(options: Options, found: Mapping[str, float | None]) -> float | None:
    """Give the one rate on which the option and the files agree. A file's impossible TR yields to any other."""
    if options.rate and options.trust_rate:
        return options.rate
    rate = options.rate
    believable = {where: own for where, own in found.items() if own and own >= 1 / LONGEST_TR}
    for where, own in believable.items():
        try:
            rate = agreed_rate(rate, own, where)
        except ReadError as error:
            raise AmbiguityError(f"{error} {_OVERRULE}") from None
    for where, slow in found.items():
        if slow and not rate:
            raise AmbiguityError(
                f"{where} gives a TR of {1 / slow:g} seconds, which looks like milliseconds. Pass --tr."
            )
    return rate


def _in_seconds(times: np.ndarray, rate: float | None) -> np.ndarray:
    """Rescale stamps that a known rate shows to be in milliseconds, microseconds or nanoseconds."""
    if rate:
        steps = (times[-1] - times[0]) / (len(times) - 1), np.median(np.diff(times))
        for per_second in (1e3, 1e6, 1e9):
            if any(math.isclose(step * rate, per_second, rel_tol=0.35) for step in steps):
                return times / per_second
    return times


def _gaps(times: np.ndarray, rate: float) -> np.ndarray:
    """Find the rows at which the stamps jump and stay ahead, or behind, by more than they jitter."""
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    lateness = times - times[0] - np.arange(len(times)) / rate
    reach = 2 * max(round(min(rate, len(times) / 8) / 2), 1) + 1
    # Each row's extremes over the rows that end with it, and over those that begin with it.
    least_before, least_after, most_before, most_after = (
        extreme(lateness, reach, mode="nearest", origin=origin)
        for extreme in (minimum_filter1d, maximum_filter1d)
        for origin in (reach // 2, -(reach // 2))
    )
    jitter = np.median(most_before - least_before)
    jump = np.maximum(least_after[1:] - most_before[:-1], least_before[:-1] - most_after[1:])
    return 1 + np.flatnonzero(jump > max(0.5 / rate, jitter))


def _uneven_clock(recording: Recording, times: np.ndarray, rate: float | None, options: Options) -> Clock:
    """Settle uneven stamps by a rate from elsewhere. They are either jitter, or samples that were lost."""
    if rate is None:
        raise AmbiguityError(
            f"its {first_uneven_step(times)}. If the stamps only jitter, pass the device's --rate. If samples are "
            "missing, add --trust-rate, which makes each gap a break."
        )
    gaps = _gaps(times, rate)
    if not options.trust_rate:
        if len(gaps):
            raise AmbiguityError(
                f"its time steps are uneven: {times[gaps[0] - 1]:.15g} is followed by {times[gaps[0]]:.15g}, so "
                "samples are missing. Pass --tr or --rate with --trust-rate, which makes each gap a break."
            )
        mean_rate = 1 / np.polyfit(np.arange(len(times)), times - times[0], 1)[0]
        if not math.isclose(mean_rate, rate, rel_tol=DRIFT):
            raise AmbiguityError(
                f"the rate was given as {describe_rate(rate)}, but its uneven time stamps come at "
                f"{describe_rate(mean_rate)}, so samples may be missing. {_OVERRULE}"
            )
    recording.notes.append(f"its time stamps are uneven, and its samples are taken to be at {describe_rate(rate)}")
    join_times = times[gaps] - times[0]
    runs_forward = bool((np.diff(times)[gaps - 1] > 0).all())
    return Clock(rate, float(times[0]), gaps.tolist(), join_times.tolist() if runs_forward else [])


def clock_of(recording: Recording, options: Options, stated: Mapping[str, float | None]) -> Clock:
    """Settle the clock from the options, the recording itself, and the rates that other files have `stated`."""
    found = {**stated, recording.rate_from: recording.blocks[0].rate}
    rate = _one_rate(options, found)
    times = recording.times
    if times is None or len(times) < 2:
        return Clock(rate, recording.start_time, recording.joins, recording.join_times)
    times = _in_seconds(times, rate)
    if first_uneven_step(times):
        return _uneven_clock(recording, times, rate, options)
    rate = _one_rate(options, found | {"its time column": rate_of_times(times)})
    return Clock(rate, float(times[0]), recording.joins, recording.join_times)
