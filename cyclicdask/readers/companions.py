"""Reading the files that go with a scan: sidecars, confounds, censoring, events and channel types."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.model.confounds import DISPLACEMENT
from cyclicdask.model.scan import Block, Event, Events, Role
from cyclicdask.readers.plain_text import number, read_utf8
from cyclicdask.readers.quality import framewise_displacement
from cyclicdask.readers.source import Source, as_read_error
from cyclicdask.readers.tables import read_table
from cyclicdask.readers.text_grid import read_numbers

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
_SIGNAL_TYPES = frozenset({"EEG", "MEGMAG", "MEGGRADAXIAL", "MEGGRADPLANAR", "ECOG", "SEEG", "DBS"})


@contextlib.contextmanager
def _reading(path: Path, what: str) -> Iterator[None]:
    try:
        with as_read_error(what):
            yield
    except ReadError as error:
        raise ReadError(f"{path}, which belongs to it: {error}") from None


def sidecar(source: Source) -> tuple[dict[str, Any], float | None, str]:
    """The sidecars' merged fields, their rate, and the file that gave it. XCP-D may write "TR" for the rate."""
    merged: dict[str, Any] = {}
    rate, where = None, ""
    for path in reversed(source.companions.get("sidecar", [])):
        with _reading(path, "JSON"):
            fields = dict(json.loads(read_utf8(path)))
        merged |= fields
        for key, power in (("RepetitionTime", -1), ("SamplingFrequency", 1)):
            if (value := number(str(fields.get(key)), ".")) and 0 < value < np.inf:
                rate, where = 1 / value if power < 0 else value, path.name
    return merged, rate, where


def _numbers(path: Path) -> tuple[np.ndarray, list[str] | None]:
    with _reading(path, "a table of numbers"):
        return read_numbers(path)


def confounds(source: Source) -> Block | None:
    """fMRIPrep's table, else XCP-D's motion, else SPM's six parameters."""
    paths = [path for kind in ("confounds", "motion", "realignment") for path in source.companions.get(kind, [])]
    if not paths:
        return None
    values, names = _numbers(paths[0])
    if names is None:
        if values.shape[1] != len(MOTION):
            raise ReadError(
                f"{paths[0]}, which belongs to it, has no header and not SPM's six columns. Name its columns."
            )
        values, names = np.column_stack([values, framewise_displacement(values)]), [*MOTION, DISPLACEMENT]
    return Block(values, tuple(names), role="confound")


def outliers(source: Source) -> tuple[np.ndarray, str] | None:
    """XCP-D's mask of censored volumes, and the file's name."""
    for path in source.companions.get("outliers", []):
        values, names = _numbers(path)
        return values[:, names.index(DISPLACEMENT) if names and DISPLACEMENT in names else 0] > 0, path.name
    return None


def events(source: Source) -> Events | None:
    for path in source.companions.get("events", []):
        with _reading(path, "events"):
            table = read_table(path, ["onset"])
            columns = table.require("onset", "Add one, in seconds."), table.require("duration", "Add one, in seconds.")
            conditions = table.columns.get(
                table.find("trial_type", "condition", "value") or "", [None] * len(table.lines)
            )
            found: list[Event] = []
            for line, onset, duration, condition in zip(table.lines, *columns, conditions, strict=True):
                start, length = (number((cell or "0").replace(",", "."), ".") for cell in (onset, duration))
                if start is None or length is None:
                    raise ReadError(f"line {line} has the onset {onset!r} and the duration {duration!r}. Give seconds.")
                if onset is not None:
                    found.append((start, length, condition or "event"))
        return Events.of(found)
    return None


def channel_roles(source: Source) -> dict[str, Role]:
    """From a BIDS `_channels.tsv`: channels of another type, or marked bad, are not signals."""
    for path in source.companions.get("channels", []):
        with _reading(path, "channels"):
            table = read_table(path, ["name"])
            names, types = (
                table.require("name", "Add one."),
                [str(kind).upper() for kind in table.require("type", "Add one.")],
            )
        wanted = _SIGNAL_TYPES & set(types) or {"EMG"} & set(types) or set(types)
        states = table.columns.get("status", [None] * len(names))
        return {
            str(name): "other"
            for name, kind, state in zip(names, types, states, strict=True)
            if kind not in wanted or state == "bad"
        }
    return {}
