"""The `events=` of a direct call. Bad spans and joins among them count as they do in an ingest."""

from typing import Any

import numpy as np
import pandas as pd

from cyclicdask.api.inputs import scan_of
from cyclicdask.errors import UsageError
from cyclicdask.model.result import Result
from cyclicdask.model.scan import Event, Events
from cyclicdask.numerics.missing import stretches
from cyclicdask.readers import marks, mne_objects
from cyclicdask.readers.companions import conditions_of


def _texts(table: pd.DataFrame, *names: str) -> list[str | None]:
    """Give the cells of the first of these columns that the table has."""
    column = next((table[name] for name in names if name in table), [None] * len(table))
    # A column of codes that has empty cells is one of floats.
    cells = [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in column]
    return [None if pd.isna(cell) or cell in ("", "n/a") else str(cell) for cell in cells]


def _marks_of(events: Any) -> list[Event]:
    if mne_objects.is_mne_object(events):
        return _marks_of_recording(events)
    if hasattr(events, "orig_time"):
        raise UsageError("annotations do not say when their recording began. Pass the Raw itself as events=.")
    table = pd.DataFrame(events)
    if not {"onset", "duration"} <= set(table.columns):
        raise UsageError("events need the columns onset and duration, in seconds, and may have trial_type.")
    table = table.dropna(subset="onset")
    conditions = conditions_of(_texts(table, "trial_type", "condition"), _texts(table, "value"))
    return list(zip(table["onset"], table["duration"].fillna(0), conditions, strict=True))


def _marks_of_recording(instance: Any) -> list[Event]:
    """Give the events of one of MNE-Python's objects, and a mark for each of its bad spans and joins."""
    scan = scan_of(instance)
    rate = instance.info["sfreq"]
    is_censored = np.isnan(scan.signal.values).all(axis=1)
    spans = stretches(is_censored) / rate
    found = [(start, end - start, "BAD") for start, end in spans.tolist()]
    found += [(row / rate, 0.0, "EDGE boundary") for row in scan.breaks]
    if scan.events:
        found += zip(scan.events.onset.tolist(), scan.events.duration.tolist(), scan.events.condition, strict=True)
    return found


def marks_by_scan(events: Any, scans: int) -> list[list[Event]]:
    """Read a table or a `Raw` that serves every scan, or a list with one for each."""
    is_one_each = isinstance(events, list | tuple) and events and not isinstance(events[0], dict | list | tuple)
    if not is_one_each:
        return [[] if events is None else _marks_of(events)] * scans
    if len(events) != scans:
        raise UsageError(f"events has {len(events)} scans and the input has {scans}. Match them.")
    return [_marks_of(own) for own in events]


def task_events(found: list[Event], rate: float | None) -> Events | None:
    """Give the marks that are neither bad spans nor joins."""
    return Events.of(marks.interpret(found, rate).events)


def marked(data: Result, found: list[Event]) -> Result:
    """Censor the bad spans of a series, and break it at the joins."""
    if not found or "series" not in data.values or not data.rate:
        return data
    shifted = [(onset - data.start / data.rate, duration, text) for onset, duration, text in found]
    meaning = marks.interpret(shifted, data.rate)
    series = data["series"]
    censored = marks.rows_in(meaning.bad_spans, len(series), data.rate)
    data = data.holding({**data.values, "series": np.where(censored[:, None], np.nan, series)})
    return data.with_breaks(marks.breaks_among(meaning.joins, len(series)))
