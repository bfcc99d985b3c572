"""Reading the files that go with a scan: sidecars, confounds, censoring, events and channel types."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.model.confounds import DISPLACEMENT, MOTION
from cyclicdask.model.scan import Block, Event, Sensor
from cyclicdask.readers.motion import CONVENTIONS, convention_of, motion_confounds
from cyclicdask.readers.plain_text import number, read_text
from cyclicdask.readers.source import AmbiguityError, Source, as_read_error
from cyclicdask.readers.tables import read_table
from cyclicdask.readers.text_grid import read_numbers

_BIDS_TYPES = {
    "MEGMAG": "mag",
    "MEGGRADAXIAL": "mag",
    "MEGGRADPLANAR": "grad",
    **dict.fromkeys(("MEGREFMAG", "MEGREFGRADAXIAL", "MEGREFGRADPLANAR"), "ref_meg"),
    **dict.fromkeys(("HEOG", "VEOG"), "eog"),
    "TRIG": "stim",
    "NIRSCWAMPLITUDE": "fnirs_cw_amplitude",
    "NIRSCWOPTICALDENSITY": "fnirs_od",
    "NIRSCWHBO": "hbo",
    "NIRSCWHBR": "hbr",
    **dict.fromkeys(("ACCEL", "ANGACCEL", "GYRO", "JNTANG", "MAGN", "ORNT", "POS", "VEL"), "motion"),
    "OTHER": "misc",
}
"""The channel types of BIDS that MNE-Python spells differently, other than by case."""


@contextlib.contextmanager
def _reading(path: Path, what: str) -> Iterator[None]:
    try:
        with as_read_error(what):
            yield
    except ReadError as error:
        raise type(error)(f"{path}, which belongs to it: {error}") from None


def sidecar(source: Source) -> tuple[dict[str, Any], float | None, str]:
    """Give the sidecars' merged fields, their rate, and the file that gave it."""
    merged: dict[str, Any] = {}
    rate, where = None, ""
    for path in reversed(source.companions.get("sidecar", [])):
        with _reading(path, "JSON"):
            fields = dict(json.loads(read_text(path)))
        merged |= fields
        for key, power in (("RepetitionTime", -1), ("SamplingFrequency", 1)):
            if (value := number(str(fields.get(key)), ".")) and 0 < value < np.inf:
                rate, where = 1 / value if power < 0 else value, path.name
    return merged, rate, where


def confounds(source: Source) -> Block | None:
    """Read fMRIPrep's table, else XCP-D's motion, else the six parameters of a realignment."""
    paths = [path for kind in ("confounds", "motion", "realignment") for path in source.companions.get(kind, [])]
    if not paths:
        return None
    with _reading(paths[0], "a table of numbers"):
        values, names = read_numbers(paths[0])
        if names is not None:
            return Block(values, tuple(names), role="confound")
        program = source.options.motion_format or convention_of(paths[0].name)
        if values.shape[1] != len(MOTION) and (program, values.shape[1]) != ("hcp", 12):
            raise ReadError("it has no header, and not the six columns of head motion. Name its columns.")
        if program is None:
            raise AmbiguityError(
                "it has six columns without names, and programs differ in their order and units. Say which wrote "
                f"it with --motion-format ({', '.join(CONVENTIONS)}), or name its columns."
            )
        return motion_confounds(values, program)


def outliers(source: Source) -> tuple[np.ndarray, str] | None:
    """Read XCP-D's mask of censored volumes. Also give the file's name."""
    for path in source.companions.get("outliers", []):
        with _reading(path, "a table of numbers"):
            values, names = read_numbers(path)
        return values[:, names.index(DISPLACEMENT) if names and DISPLACEMENT in names else 0] > 0, path.name
    return None


def conditions_of(kinds: list[str | None], codes: list[str | None]) -> list[str]:
    """Name events by their `trial_type`, or else their `value`. A type with several codes becomes `type/code`."""
    codes_of_kind: dict[str | None, set[str | None]] = {}
    for kind, code in zip(kinds, codes, strict=True):
        codes_of_kind.setdefault(kind, set()).add(code)
    coded = {kind for kind, own in codes_of_kind.items() if len(own) > 1 and all(str(code).isdecimal() for code in own)}
    return [
        f"{kind}/{code}" if kind and kind in coded else kind or code or "event"
        for kind, code in zip(kinds, codes, strict=True)
    ]


def event_marks(source: Source) -> list[Event]:
    """Read the rows of a table of events. Their times are on the table's own clock."""
    for path in source.companions.get("events", []):
        with _reading(path, "events"):
            table = read_table(path, ["onset"])
            onsets = table.require("onset", "Add one, in seconds.")
            durations = table.require("duration", "Add one, in seconds.")
            empty = [None] * len(table.lines)
            kinds = table.columns.get(table.find("trial_type", "condition") or "", empty)
            conditions = conditions_of(list(kinds), list(table.columns.get(table.find("value") or "", empty)))
            marks = []
            for line, onset, duration, condition in zip(table.lines, onsets, durations, conditions, strict=True):
                start, length = (number((cell or "0").replace(",", "."), ".") for cell in (onset, duration))
                if start is None or length is None:
                    raise ReadError(f"line {line} has the onset {onset!r} and the duration {duration!r}. Give seconds.")
                if onset is not None:
                    marks.append((start, length, condition))
        return marks
    return []


def listed_sensors(source: Source) -> dict[str, Sensor]:
    """Read each channel's type and status from a BIDS `_channels.tsv`."""
    for path in source.companions.get("channels", []):
        with _reading(path, "channels"):
            table = read_table(path, ["name"])
            names = table.require("name", "Add one.")
            types = [(kind or "MISC").upper() for kind in table.require("type", "Add one.")]
        states = table.columns.get("status", [None] * len(names))
        return {
            str(name): Sensor(_BIDS_TYPES.get(kind, kind.lower()), bad=state == "bad")
            for name, kind, state in zip(names, types, states, strict=True)
        }
    return {}
