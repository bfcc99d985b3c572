"""What annotations mean. This one rule turns the marks of every format into censoring, breaks and events."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cyclicdask.model.scan import Event

ELECTRICAL_RATE = 10
"""From this rate on, in Hz, marks are read as MNE-Python reads them. Below it, `bad` may well be a task's condition."""

_JOIN = re.compile(r"(?i)(.*/)?(bad|edge)[ _]boundary|(new segment|dc correction)(/.*)?")
_ELECTRICAL_JOIN = re.compile(r"(?i)(comment/)?(boundary|edge)([^a-z].*)?")
_SKIP = re.compile(r"(?i)(.*/)?bad_acq_skip")
_BAD = re.compile(r"(.*/)?BAD([ _].*)?|Bad Interval(/.*)?")
_ELECTRICAL_BAD = re.compile(r"(?i)(comment/)?bad.*")
_SUMMED_TRIGGERS = ("STI101", "STI 014", "STI014")
"""Neuromag's channels that hold the whole code. The others beside them are its single bits."""


class Meaning(NamedTuple):
    """Spans to censor and events, both in seconds from the first sample; and the rows that follow a join."""

    bad_spans: list[Event]
    joins: list[int]
    events: list[Event]


def row_at(seconds: float, rate: float) -> int:
    """Give the nearest row. A time halfway between two, where EEGLAB puts a boundary, goes to the later one."""
    return math.floor(seconds * rate + 0.501)


def interpret(marks: Sequence[Event], rate: float | None) -> Meaning:
    """Sort marks into bad spans, joins and events. Without a rate they cannot be placed, and all stay events."""
    meaning = Meaning([], [], [])
    is_electrical = (rate or 0) >= ELECTRICAL_RATE
    for mark in marks:
        onset, duration, text = mark
        if not rate:
            meaning.events.append(mark)
        elif _JOIN.fullmatch(text) or (is_electrical and _ELECTRICAL_JOIN.fullmatch(text)):
            meaning.joins.append(row_at(onset, rate))
        elif _BAD.fullmatch(text) or (is_electrical and _ELECTRICAL_BAD.fullmatch(text)):
            meaning.bad_spans.append(mark)
            if _SKIP.fullmatch(text):
                meaning.joins.append(row_at(onset + duration, rate))
        else:
            meaning.events.append(mark)
    return meaning


def rows_in(spans: Sequence[Event], samples: int, rate: float) -> np.ndarray:
    """Mark the rows that any span covers. A span without a duration covers one row."""
    covered = np.zeros(samples, bool)
    for onset, duration, _ in spans:
        first = row_at(onset, rate)
        stop = max(row_at(onset + duration, rate), first + 1)
        covered[max(first, 0) : max(stop, 0)] = True
    return covered


def breaks_among(joins: Sequence[int], samples: int) -> tuple[int, ...]:
    """Give the joins that lie inside the recording, in order and each once."""
    return tuple(sorted({int(row) for row in joins if 0 < row < samples}))


def _coded_events(codes: np.ndarray, rate: float) -> list[Event]:
    """Give an event for each time that a channel leaves its resting level, lasting as long as the code is held."""
    codes = np.nan_to_num(codes)
    whole = np.round(codes)
    firsts = 1 + np.flatnonzero(np.diff(whole))
    if not len(firsts) or len(firsts) > len(codes) / 2 or np.abs(codes - whole).max() > 0.01:
        return []  # a counter or an analogue signal
    levels, counts = np.unique(whole, return_counts=True)
    resting = 0 if 0 in levels else levels[counts.argmax()]
    stops = [*firsts[1:].tolist(), len(codes)]
    return [
        (first / rate, (stop - first) / rate, f"{whole[first]:.0f}")
        for first, stop in zip(firsts.tolist(), stops, strict=True)
        if whole[first] != resting
    ]


def trigger_events(channels: Mapping[str, tuple[np.ndarray, float]], annotated: Sequence[Event]) -> list[Event]:
    """Give the events in trigger channels, each of which is codes and their rate, unless they are `annotated` too.

    A condition is the code, with the channel's name in front if several channels have events.
    """
    summed = [name for name in _SUMMED_TRIGGERS if name in channels][:1]
    found = {name: own for name in summed or channels if (own := _coded_events(*channels[name]))}
    onsets = np.array([-np.inf, *sorted(onset for onset, _, _ in annotated), np.inf])
    events = []
    for name, own in found.items():
        near = 1.5 / channels[name][1]
        for onset, duration, code in own:
            if onsets[np.searchsorted(onsets, onset - near)] > onset + near:
                events.append((onset, duration, f"{name}/{code}" if len(found) > 1 else code))
    return events
