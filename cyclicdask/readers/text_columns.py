"""Telling a text table's channels from its times, counters and labels, and reporting their types and rates."""

import functools
import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cyclicdask.errors import ReadError, listing
from cyclicdask.labels.timing import rate_of_times
from cyclicdask.model.scan import Block, Sensor
from cyclicdask.readers.source import Recording

_TIME_UNIT = r"(?P<unit>[mµμun]?s|m?secs?|(?:milli|micro|nano)?seconds?|min|minutes?)"
TIME_HEADING = re.compile(
    r"(?:t|times?|time[ _]?stamps?|time[ _]?points?|zeit|temps|tiempo|tempo|onset|(?=sec|ms|milli))"
    rf"[ _.]*(?:in[ _])?[\[(]?{_TIME_UNIT}?[\])]?",
    re.IGNORECASE,
)
INDEX_HEADING = re.compile(
    r"|unnamed: ?0(\.\d)?|x|#|no\.?|nr\.?|n|id|idx|index|row|samples?|frames?|vol|volumes?|tr|scan", re.IGNORECASE
)
CHANNEL_HEADING = re.compile(
    r"(channel|region|roi|parcel|electrode|muscle|name|label)s?([ _]?(name|label|id))?", re.IGNORECASE
)

# These are matched against a name's words, which are in lower case with one space between them.
_MENTIONS_TIME = re.compile(r"\b(time|timestamps?|datetime|date|clock|elapsed|utc)\b|^x m?s\b")
_COUNTER = re.compile(
    r"(sub ?)?(samples?|frames?|packets?|packages?|seq|sequence|volumes?|index|idx|counter|count|ticks?)"
    r"( ?(index|idx|id|no|nr|num|number|count|counter))?"
)
_LABEL = re.compile(
    r"(subject|participant|session|run|block|trial|epoch|repetition|condition|class|label|target|task|gesture|group"
    r"|stage|stimulus)s?( ?(id|no|nr|num|number|index|code|type|label|name))?"
    r"|(comments?|notes?|annotations?|battery|digital|not used|unused|other)\b.*"
)
_TRIGGER = re.compile(r"(marker|trigger|event)s?( ?(channel|code|id|value))?")
_MOTION = re.compile(
    r"\b(accel[a-z]*|gyro[a-z]*|quat|quaternion|imu|orientation|pitch|roll|yaw)\b"
    r"|\b(acc|gyr|mag|magn|magnetometer)( [0-9]+)? ?[xyz]\b|\b[xyz] (acc|gyr|mag)\b"  # ACC alone is a brain region
)
_TYPE_OF_UNIT = {
    "motion": re.compile(r"g|[mc]?m(/s.*)?|(deg|degrees?|°|rad)(/s.*)?|dps", re.IGNORECASE),
    "force": re.compile(r"k?N([.·* ]?mm?)?"),
}
_TIME_OF_DAY = re.compile(r"[0-9]:[0-9]{2}:[0-9]{2}")
_CLOCK_OR_DATE = re.compile(r"[0-9]:[0-9]{2}|^[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{2,4}$")
_SECONDS_IN = {"min": 60, "mil": 1e-3, "ms": 1e-3, "mic": 1e-6, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "n": 1e-9}
"""The length of a unit of time, by how its name starts."""


@dataclass(slots=True)
class Columns:
    """The series of a text table, each as a column of `values`, whichever way round the file has them.

    `units`, `rates` and `texts` go by column; `texts` has the words of the columns that hold text. `empty_rows` are the
    rows whose lines hold only separators.
    """

    values: np.ndarray
    names: list[str]
    has_names: bool
    units: dict[int, str] = field(default_factory=dict)
    rates: dict[int, float] = field(default_factory=dict)
    texts: dict[int, list[str]] = field(default_factory=dict)
    empty_rows: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def is_text(self, column: int, words: list[str]) -> bool:
        """Tell whether a column that has these words is one of text, as opposed to a channel with faulty cells."""
        heading = _read_heading(self.names[column])
        if heading.is_label or heading.type == "stim":
            return True
        if not np.isnan(self.values[:, column]).all():
            return False
        return column == 0 or any(map(str.isalpha, words[0])) or bool(_CLOCK_OR_DATE.search(words[0]))

    def describe(self, column: int) -> str:
        """Return what messages call a column."""
        return repr(self.names[column]) if self.names[column] else f"series {column + 1}"


class _Heading(NamedTuple):
    """What a column's name says about it."""

    is_time: bool
    mentions_time: bool
    is_counter: bool
    is_label: bool
    type: str | None
    unit: str | None


@functools.lru_cache(maxsize=2**14)
def _read_heading(name: str) -> _Heading:
    """Work out what a column's name says about it."""
    words = " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    time = TIME_HEADING.fullmatch(name)
    mentions_time = bool(time or _MENTIONS_TIME.search(words))
    if mentions_time:
        unit = time or re.search(rf"\b{_TIME_UNIT}\b", words)
    else:  # a single letter in brackets is as likely to be a side, or short for gyrus
        unit = re.search(r"[\[(](?P<unit>[mµμunkf]?V|[fp]T|[mc]m|deg|rad|(m|deg|°|rad)/s[^\])]*)[\])]$", name)
    kind = "stim" if _TRIGGER.fullmatch(words) else None
    if _MOTION.search(words):
        kind = "motion"
    is_counter = bool(_COUNTER.fullmatch(words))
    is_label = bool(_LABEL.fullmatch(words))
    return _Heading(bool(time), mentions_time, is_counter, is_label, kind, unit["unit"] if unit else None)


def _are_whole(values: np.ndarray) -> np.ndarray:
    """Tell, for each column, whether it has no value with a fraction."""
    return ~(np.floor(values) < values).any(axis=0)


def _counts_up(values: np.ndarray) -> bool:
    """Tell whether values count in ones, as a counter does even if it pauses, skips or wraps round."""
    steps = np.diff(values[np.isfinite(values)])
    rises = np.count_nonzero(steps == 1)
    return bool(rises >= 16 and 4 * rises >= 3 * np.count_nonzero(steps) and _are_whole(values))


def _clock_kind(columns: Columns, column: int, leading: bool) -> str | None:
    """Return `times` or `row numbers` if a column holds those. A `leading` column has only such columns before it."""
    name = columns.names[column]
    heading = _read_heading(name)
    could_be_index = leading and bool(INDEX_HEADING.fullmatch(name) or CHANNEL_HEADING.fullmatch(name))
    if not (heading.mentions_time or heading.is_counter or could_be_index):
        return None
    values = np.delete(columns.values[:, column], columns.empty_rows)
    steps = np.diff(values[np.isfinite(values)])
    if len(values) < 3:
        return None
    if heading.is_counter and _are_whole(values):
        return "row numbers"
    if not len(steps):
        return None
    if (steps == 1).all() and not (heading.mentions_time and _unit(columns, column)) and values[0] < 1e9:
        return "row numbers"
    if heading.is_time and len(name) > 1:
        return "times"
    if heading.mentions_time and len(name) > 1:
        return "times" if (steps > 0).any() and 10 * np.count_nonzero(steps < 0) < len(steps) else None
    if not (steps > 0).all() or np.isnan(values).any():
        return "row numbers" if _counts_up(values) else None
    if heading.is_time:
        return "times"
    if np.ptp(steps) <= 1e-3 * steps[0] and len(values) > 4:
        return "row numbers" if name and INDEX_HEADING.fullmatch(name) else "times"
    return "row numbers" if columns.has_names and _are_whole(values) else None


def _unit(columns: Columns, column: int) -> str | None:
    """Return a column's unit, from the row of units or else from its name."""
    return columns.units.get(column) or _read_heading(columns.names[column]).unit


def _seconds(columns: Columns, column: int) -> np.ndarray:
    """Return a column of numeric time stamps in seconds."""
    values = columns.values[:, column]
    unit = (_unit(columns, column) or "").lower()
    if unit:
        return values * next((length for start, length in _SECONDS_IN.items() if unit.startswith(start)), 1)
    if 3e4 < values[0] < 6e4 and 0 < values[-1] - values[0] < 5e-5 * len(values):
        raise ReadError(
            f"its time column {columns.describe(column)} looks like a spreadsheet's dates, which count days. "
            "Export it as seconds; if it is in seconds, call it 'time (s)'."
        )
    # Stamps that count from 1970 reveal their unit, as they are between 10⁹ and 10¹⁰ seconds.
    return values / next((per_second for per_second in (1e9, 1e6, 1e3) if values[0] > 1e9 * per_second), 1)


def _seconds_of_text(columns: Columns, column: int) -> np.ndarray:
    """Convert a column of times of day, or of dates with times, to seconds from the first."""
    import pandas as pd

    words = columns.texts[column]
    try:
        if not re.fullmatch(r"([0-9]+ days? )?[0-9:.]+", words[0]):
            stamps = pd.to_datetime(words, format="mixed", utc=True)
            return np.asarray((stamps - stamps[0]).total_seconds())
        seconds = np.unwrap(pd.to_timedelta(words).total_seconds(), period=24 * 3600)  # past midnight
    except ValueError as error:
        raise ReadError(
            f"its time column {columns.describe(column)} holds text that is no time ({error}). Give seconds."
        ) from None
    return np.round(seconds - seconds[0], 9)


def _find_clocks(columns: Columns) -> dict[int, str]:
    """Find the columns that hold times or row numbers, and say which each holds."""
    clocks: dict[int, str] = {}
    leading = True
    for column, name in enumerate(columns.names):
        heading = _read_heading(name)
        if column in columns.texts or not (leading or heading.mentions_time or heading.is_counter):
            continue
        kind = _clock_kind(columns, column, leading)
        if kind:
            clocks[column] = kind
        else:
            leading = False
    return clocks


def _sensors(columns: Columns, channels: list[int]) -> list[Sensor]:
    """Report each channel's type and unit. Counters and labels get the type `misc`."""
    whole = _are_whole(columns.values[:64])
    counters = [column for column in channels if whole[column] and _counts_up(columns.values[:, column])]
    sensors = []
    for column in channels:
        heading = _read_heading(columns.names[column])
        unit = columns.units.get(column, heading.unit)
        kind = heading.type
        if unit and not kind:
            kind = next((kind for kind, pattern in _TYPE_OF_UNIT.items() if pattern.fullmatch(unit)), None)
        if heading.is_label and _are_whole(columns.values[:, column]):
            kind = "misc"
        if column in counters and len(counters) < len(channels):
            kind = "misc"
        sensors.append(Sensor(kind, unit))
    return sensors


def _rates_of_own_times(columns: Columns, time_columns: list[int], channels: list[int]) -> dict[int, float]:
    """Return each channel's rate, if the table has several groups of channels that each follow their own times."""
    rates = {}
    if len(time_columns) > 1 and time_columns[0] < channels[0] and time_columns[-1] < channels[-1]:
        for time_column in time_columns:
            seconds = _seconds(columns, time_column)
            last = np.nanargmax(seconds)  # slower groups end in empty cells or in zeros
            if last and seconds[last] > seconds[0]:
                rate = float(f"{last / (seconds[last] - seconds[0]):.6g}")
                rates.update({column: rate for column in channels if column > time_column})
    return rates if len(set(rates.values())) > 1 else {}


def _own_samples(values: np.ndarray, share: float) -> np.ndarray | None:
    """Return the rows in which slower channels have their samples, which should be about this `share` of all rows.

    They come first, or are spread out between empty cells. Return None if the channels fill every row.
    """
    expected = math.ceil(len(values) * share)
    if not np.nan_to_num(values[expected + 1 :]).any():
        return values[:expected]
    filled = ~np.isnan(values).all(axis=1)
    return values[filled] if filled.sum() <= expected + 1 else None


def _main_times(columns: Columns, time_columns: list[int], channel: int) -> np.ndarray | None:
    """Return a channel's time stamps in seconds, or None if the table has none.

    They are those of the nearest time column before the channel, else of the first one. Numbers are preferred to text.
    """
    if time_columns:
        column = max((own for own in time_columns if own < channel), default=time_columns[0])
        while column - 1 in time_columns:
            column -= 1  # of several clocks side by side, the first is the recording's own
        seconds = _seconds(columns, column)
    else:
        stamped = [column for column, words in columns.texts.items() if _TIME_OF_DAY.search(words[0])]
        column = next((own for own in stamped if _read_heading(columns.names[own]).mentions_time), -1)
        if column < 0:
            return None
        seconds = _seconds_of_text(columns, column)
    if np.isfinite(seconds).sum() < len(columns.values):
        raise ReadError(
            f"its time column {columns.describe(column)} has empty cells. Fill them in, or remove the column."
        )
    return seconds


def make_recording(columns: Columns, stated_rate: float | None) -> Recording:
    """Make a recording of a table's channels, with a block for each rate. Its notes name the other columns."""
    clocks = _find_clocks(columns)
    notes = columns.notes
    notes += [f"{columns.describe(column)} holds {kind}, and is not a channel" for column, kind in clocks.items()]
    notes += [f"{columns.describe(column)} holds text, and is not a channel" for column in columns.texts]
    channels = [column for column in range(len(columns.names)) if column not in clocks and column not in columns.texts]
    if not channels:
        raise ReadError(f"it has no channels: {listing(notes)}. Check that it is a time series.")
    has_text_times = any(_read_heading(columns.names[column]).mentions_time for column in columns.texts)
    if columns.empty_rows and (clocks or has_text_times):  # a line without a time is no sample
        columns.values = np.delete(columns.values, columns.empty_rows, axis=0)
    names = {column: columns.names[column] if columns.has_names else str(i) for i, column in enumerate(channels)}
    sensors = dict(zip(channels, _sensors(columns, channels), strict=True))

    time_columns = [column for column, kind in clocks.items() if kind == "times"]
    rates = columns.rates or _rates_of_own_times(columns, time_columns, channels)
    fastest = max(rates.values(), default=stated_rate)
    groups: dict[float | None, list[int]] = {}
    for column in sorted(channels, key=lambda column: -rates.get(column, fastest or 0)):
        groups.setdefault(rates.get(column, fastest), []).append(column)
    blocks = []
    for rate, group in groups.items():
        values = columns.values if len(group) == len(columns.names) else columns.values[:, group]
        own = _own_samples(values, rate / fastest) if rate and fastest and rate < fastest else None
        group_names = tuple(names[column] for column in group)
        blocks.append(Block(values, group_names, fastest) if own is None else Block(own, group_names, rate))

    order = [column for group in groups.values() for column in group]
    times = _main_times(columns, time_columns, order[0])
    if times is not None and not fastest:
        blocks = [Block(blocks[0].values, blocks[0].channels, rate_of_times(times))]
    rate_from = "its header" if fastest else "its time column"
    return Recording(blocks, rate_from, sensors=[sensors[column] for column in order], times=times, notes=notes)
