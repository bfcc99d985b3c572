"""Telling a text table's channels from its times, counters and labels, and reporting their types and rates."""

import functools
import math
import re
from typing import NamedTuple

import numpy as np

from cyclicdask.errors import ReadError, listing
from cyclicdask.labels.timing import rate_of_times, time_unit
from cyclicdask.model.scan import Block, Sensor
from cyclicdask.readers.source import Recording
from cyclicdask.readers.text_grid import TextGrid
from cyclicdask.readers.units import type_of_unit

INDEX_HEADING = re.compile(
    r"|unnamed: ?0(\.\d)?|x|#|no\.?|nr\.?|n|id|idx|index|row|samples?|frames?|vol|volumes?|tr|scan", re.IGNORECASE
)
CHANNEL_HEADING = re.compile(
    r"(channel|region|roi|parcel|electrode|muscle|name|label)s?([ _]?(name|label|id))?", re.IGNORECASE
)
# These are matched against a name's words, which are in lower case with one space between them.
_TYPES = {
    "time": r".*\b(time|timestamps?|datetime|date|clock|elapsed|utc)\b.*|x m?s\b.*",
    "motion": r".*\b(accel[a-z]*|gyro[a-z]*|quat|quaternion|imu|orientation|pitch|roll|yaw"
    r"|(acc|gyr|mag|magn|magnetometer)( [0-9]+)? ?[xyz]|[xyz] (acc|gyr|mag))\b.*",  # ACC alone is a brain region
    "stim": r"(marker|trigger|event)s?( ?(channel|code|id|value))?",
    "counter": r"(sub ?)?(samples?|frames?|packets?|packages?|seq|sequence|volumes?|index|idx|counter|count|ticks?)"
    r"( ?(index|idx|id|no|nr|num|number|count|counter))?",
    "label": r"(subject|participant|session|run|block|trial|epoch|repetition|condition|class|label|target|task|gesture"
    r"|group|stage|stimulus)s?( ?(id|no|nr|num|number|index|code|type|label|name))?"
    r"|(comments?|notes?|annotations?|battery|digital|not used|unused|other)\b.*",
}
_CLOCK_OR_DATE = re.compile(r"[0-9]:[0-9]{2}|^[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{2,4}$")


class _Heading(NamedTuple):
    """What the header says of a column. `seconds` is the length of the unit that a time column states."""

    name: str
    type: str | None
    unit: str | None
    seconds: float | None


@functools.lru_cache(maxsize=2**14)
def _read_heading(name: str, unit: str | None) -> _Heading:
    """Work out what a column's name, and its cell in a row of units, say about it."""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    kind = next((kind for kind, pattern in _TYPES.items() if re.fullmatch(pattern, " ".join(words))), None)
    if kind == "time" or time_unit(name):
        lengths = [time_unit(f"time {word}") for word in ([unit] if unit else words)]
        return _Heading(name, "time", unit, next(filter(None, lengths), None))
    # Other single letters in brackets are as likely to be a side, or short for gyrus.
    bracketed = re.search(r"[\[(]([mµμunkf]?V|[fp]T|[mc]m|deg|rad|(m|deg|°|rad)/s[^\])]*)[\])]$", name)
    unit = unit or (bracketed[1] if bracketed else None)
    return _Heading(name, kind or type_of_unit(unit or ""), unit, None)


def _is_whole(values: np.ndarray) -> bool:
    return not (np.floor(values) < values).any()


def _counts_up(values: np.ndarray) -> bool:
    """Tell whether values count in ones, as a counter does even if it pauses, skips or wraps round."""
    steps = np.diff(values[np.isfinite(values)])
    rises = np.count_nonzero(steps == 1)
    return bool(rises >= 16 and 4 * rises >= 3 * np.count_nonzero(steps) and _is_whole(values))


def _holds_text(grid: TextGrid, column: int, heading: _Heading) -> bool:
    """Tell whether a column that has words is one of text, as opposed to a channel with faulty cells."""
    if heading.type in ("label", "stim"):
        return True
    word = grid.cells(column)[grid.words[:, column].argmax()]
    is_text = column == 0 or any(map(str.isalpha, word)) or _CLOCK_OR_DATE.search(word)
    return bool(is_text and np.isnan(grid.values[:, column]).all())


def _clock_kind(values: np.ndarray, heading: _Heading, has_names: bool) -> str | None:
    """Return `times` or `row numbers` if a column holds those. Its heading must be one of a time or of an index."""
    steps = np.diff(values[np.isfinite(values)])
    if len(steps) < 2:
        return None
    if (steps == 1).all() and not heading.seconds and values[0] < 1e9:
        return "row numbers"
    if heading.type == "time" and len(heading.name) > 1:
        mostly_rises = (steps > 0).any() and 10 * np.count_nonzero(steps < 0) < len(steps)
        is_spelt_out = time_unit(heading.name) and len(heading.name) > 3  # TS and MS may be a muscle and a region
        return "times" if mostly_rises or is_spelt_out else None
    if not (steps > 0).all():
        return None
    if heading.type == "time":
        return "times"
    if np.ptp(steps) <= 1e-3 * steps[0] and len(steps) > 3:
        return "row numbers" if heading.name and INDEX_HEADING.fullmatch(heading.name) else "times"
    return "row numbers" if has_names and _is_whole(values) else None


def _other_columns(grid: TextGrid, headings: list[_Heading]) -> dict[int, str]:
    """Find the columns that are no channels, and say whether each holds text, times or row numbers."""
    with_words = np.flatnonzero(grid.words.any(axis=0)).tolist()
    others = {column: "text" for column in with_words if _holds_text(grid, column, headings[column])}
    grid.refuse_words(list(others))
    is_leading = True
    for column, heading in enumerate(headings):
        is_index = is_leading and (INDEX_HEADING.fullmatch(heading.name) or CHANNEL_HEADING.fullmatch(heading.name))
        if column not in others and (is_index or heading.type == "time"):
            kind = _clock_kind(grid.values[:, column], heading, bool(grid.header.names))
            others |= {column: kind} if kind else {}
        is_leading = is_leading and column in others
    return others


def _sensors(values: np.ndarray, headings: list[_Heading], channels: list[int]) -> dict[int, Sensor]:
    """Report each channel's type and unit. Counters and labels hold whole numbers, and a counter needs no name."""
    whole = (~(np.floor(values[:64]) < values[:64]).any(axis=0)).tolist()
    counters = [column for column in channels if whole[column] and _counts_up(values[:, column])]
    sensors = {}
    for column in channels:
        _, kind, unit, _ = headings[column]
        if kind == "time" or (kind in ("counter", "label") and not _is_whole(values[:, column])):
            kind = None
        sensors[column] = Sensor("counter" if column in counters and counters != channels else kind, unit)
    return sensors


def _seconds(values: np.ndarray, heading: _Heading) -> np.ndarray:
    """Convert a column of numeric time stamps to seconds."""
    if heading.seconds:
        return values * heading.seconds
    if 3e4 < values[0] < 6e4 and 0 < values[-1] - values[0] < 5e-5 * len(values):
        raise ReadError(
            f"its time column {heading.name!r} looks like a spreadsheet's dates, which count days. "
            "Export it as seconds; if it is in seconds, call it 'time (s)'."
        )
    # Stamps that count from 1970 reveal their unit, as they are between 10⁹ and 10¹⁰ seconds.
    return values / next((per_second for per_second in (1e9, 1e6, 1e3) if values[0] > 1e9 * per_second), 1)


def _seconds_of_text(cells: list[str], name: str) -> np.ndarray:
    """Convert a column of times of day, or of dates with times, to seconds from the first."""
    import pandas as pd

    try:
        if re.fullmatch(r"([0-9]+ days? )?[0-9:.]+", cells[0]):
            seconds = np.unwrap(pd.to_timedelta(cells).total_seconds(), period=24 * 3600)  # past midnight
            return np.round(seconds - seconds[0], 9)
        stamps = pd.to_datetime(cells, format="mixed", utc=True)
    except ValueError as error:
        raise ReadError(f"its time column {name!r} holds text that is no time ({error}). Give seconds.") from None
    return np.asarray((stamps - stamps[0]).total_seconds())


def _time_stamps(grid: TextGrid, headings: list[_Heading], others: dict[int, str]) -> dict[int, np.ndarray]:
    """Give each time column in seconds. Of several side by side, the first counts. Numbers are preferred to text."""
    columns = [column for column, kind in others.items() if kind == "times" and others.get(column - 1) != "times"]
    if columns:
        return {column: _seconds(grid.values[:, column], headings[column]) for column in columns}
    for column, kind in others.items():
        cells = grid.cells(column) if kind == "text" and headings[column].type == "time" else [""]
        if re.search(r"[0-9]:[0-9]{2}:[0-9]{2}", cells[0]):
            return {column: _seconds_of_text(cells, headings[column].name)}
    return {}


def _own_samples(values: np.ndarray, share: float) -> np.ndarray | None:
    """Return the rows in which slower channels have their samples, which should be about this `share` of all rows.

    They come first, or are spread out between empty cells. Return None if the channels fill every row.
    """
    expected = math.ceil(len(values) * share)
    if not np.nan_to_num(values[expected + 1 :]).any():
        return values[:expected]
    filled = ~np.isnan(values).all(axis=1)
    return values[filled] if filled.sum() <= expected + 1 else None


def _own_rates(stamps: dict[int, np.ndarray], channels: list[int]) -> dict[int, float]:
    """Return each channel's rate, if the table has several groups of channels that each follow their own times."""
    rates: dict[int, float] = {}
    if len(stamps) > 1 and min(stamps) < channels[0] and max(stamps) < channels[-1]:
        for time_column, seconds in stamps.items():
            own = seconds[: np.nanargmax(seconds) + 1]  # slower groups end in empty cells or in zeros
            rate = rate_of_times(own[np.isfinite(own)])
            rates |= {column: rate for column in channels if column > time_column}
    return rates


def make_recording(grid: TextGrid) -> Recording:
    """Make a recording of a table's columns, with a block for each rate. Its notes name those that are no channels."""
    header = grid.header
    names = header.names or [""] * grid.values.shape[1]
    headings = [_read_heading(name, header.units.get(column)) for column, name in enumerate(names)]
    others = _other_columns(grid, headings)
    notes = [f"the series {names[i] or i + 1!r} holds {kind}, and is not a channel" for i, kind in others.items()]
    channels = [column for column in range(len(names)) if column not in others]
    if not channels:
        raise ReadError(f"it has no channels: {listing(notes)}. Check that it is a time series.")
    if any(kind != "text" or headings[column].type == "time" for column, kind in others.items()):
        grid.keep_rows(~grid.empty_rows())  # a line without a time is no sample
    labels = {column: names[column] if header.names else str(i) for i, column in enumerate(channels)}
    sensors = _sensors(grid.values, headings, channels)
    stamps = _time_stamps(grid, headings, others)

    rates = header.rates or _own_rates(stamps, channels)
    fastest = max((rates[column] for column in rates.keys() & channels), default=header.rate)
    groups: dict[float | None, list[int]] = {fastest: []}
    for column in channels:
        groups.setdefault(rates.get(column, fastest), []).append(column)
    recording = Recording([], sensors=[sensors[column] for group in groups.values() for column in group], notes=notes)
    for rate, group in groups.items():
        values = grid.values if len(group) == len(names) else grid.values[:, group]
        own = _own_samples(values, rate / fastest) if rate and fastest and rate < fastest else None
        own_labels = tuple(labels[column] for column in group)
        recording.blocks.append(Block(values, own_labels, fastest) if own is None else Block(own, own_labels, rate))
    if stamps:
        column = max((column for column in stamps if column < groups[fastest][0]), default=min(stamps))
        recording.times = stamps[column]
        if not np.isfinite(recording.times).all():
            row = np.isfinite(recording.times).argmin() + 1
            raise ReadError(f"{names[column]!r} has no time for sample {row}. Fill it in, or remove those times.")
    return recording
