"""Reads the analog channels and the events of C3D files, through ezc3d."""

import math
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.model.scan import Block, Event, Sensor
from cyclicdask.readers.source import Recording, Source, needs
from cyclicdask.readers.units import type_of_unit

_BLOCK_BYTES = 512
_LAST_FRAME = 2**16 - 1
"""The highest frame number that a header can hold."""


class _Layout(NamedTuple):
    """Where a file's frames lie. `frames` and `last_frame` are as its header states them."""

    start: int
    word_bytes: int
    frame_bytes: int
    frames: int
    last_frame: int


def _layout(source: Source) -> _Layout:
    """Find the frames and check that they are there.

    ezc3d takes a cut-off file for a short one, and may never return from a file of another format.
    """
    with source.path.open("rb") as file:
        header = file.read(_BLOCK_BYTES)
        if len(header) < _BLOCK_BYTES or header[1] != 0x50 or not header[0]:
            raise ReadError("it is not a C3D file. Export it again.")
        file.seek(_BLOCK_BYTES * (header[0] - 1) + 3)
        processor = file.read(1)
    if processor == b"\x56":
        raise ReadError("it has the byte order of MIPS processors, which ezc3d does not read. Export it for Intel.")
    _, points, analogs, first, last, _, *scale, block = struct.unpack_from("<9H", header)
    # A negative scale means that samples are floats. DEC processors keep a float's sign in its first word.
    has_floats = scale[0 if processor == b"\x55" else 1] >> 15
    word_bytes = 4 if has_floats else 2
    frame_bytes = (4 * points + analogs) * word_bytes
    layout = _Layout(_BLOCK_BYTES * (block - 1), word_bytes, frame_bytes, last - first + 1, last)
    _check_length(source.path, layout, layout.frames)
    return layout


def _check_length(path: Path, layout: _Layout, frames: int) -> None:
    expected = layout.start + frames * layout.frame_bytes
    if path.stat().st_size < expected:
        raise ReadError(f"it is cut off: its {frames:,} frames need {expected:,} bytes. Copy it again.")


def _parameter(file: Any, group: str, name: str) -> list[Any]:
    """Give a parameter's values as a flat list. A list of over 255 goes on in NAME2, NAME3 and so on."""
    parameters = file["parameters"].get(group, {})
    keys = [key for key in (name, *(f"{name}{i}" for i in range(2, 21))) if key in parameters]
    return [value for key in keys for value in np.ravel(parameters[key]["value"], order="F").tolist()]


def _trial_frame(file: Any, name: str) -> int | None:
    """Read a frame number that the TRIAL group keeps as two 16-bit words, the low one first."""
    words = [int(word) % 2**16 for word in _parameter(file, "TRIAL", name)]
    return words[0] + 2**16 * words[1] if len(words) == 2 else None


def _long_frame_count(path: Path, layout: _Layout, file: Any) -> int | None:
    """Count the frames of a trial that is too long for its header. Give None for any other trial."""
    size = path.stat().st_size - layout.start
    if layout.last_frame < _LAST_FRAME and size // layout.frame_bytes - layout.frames <= _LAST_FRAME:
        return None
    first = _trial_frame(file, "ACTUAL_START_FIELD")
    last = _trial_frame(file, "ACTUAL_END_FIELD")
    if first is not None and last is not None and last > _LAST_FRAME:
        return last - first + 1
    if stated := _parameter(file, "POINT", "LONG_FRAMES"):
        return int(stated[0])
    if any(_parameter(file, "ROTATION", "USED")):  # rotations follow the frames, so the file's size does not tell
        if layout.last_frame < _LAST_FRAME:
            return None
        raise ReadError(
            f"it has {_LAST_FRAME:,} frames or more, but does not say how many. Export it without rotations."
        )
    with path.open("rb") as stream:
        stream.seek(-_BLOCK_BYTES, 2)
        padding = _BLOCK_BYTES - len(stream.read().rstrip(b"\0"))
    return min(math.ceil((size - padding) / layout.frame_bytes), size // layout.frame_bytes)


def _read_in_pieces(ezc3d: Any, path: Path, layout: _Layout, frames: int, step: int) -> np.ndarray:
    """Read a long trial as (time, channel). ezc3d stops after `step` frames, so each piece is put behind the header."""
    pieces = []
    with path.open("rb") as stream, tempfile.TemporaryDirectory() as folder:
        header = stream.read(layout.start)
        piece = Path(folder, "piece.c3d")
        for first in range(0, frames, step):
            content = stream.read(step * layout.frame_bytes)
            piece.write_bytes(header + content.ljust(step * layout.frame_bytes + 2 * _BLOCK_BYTES, b"\0"))
            file = ezc3d.c3d(str(piece))
            per_frame = file["data"]["analogs"].shape[2] // file["data"]["points"].shape[2]
            pieces.append(file["data"]["analogs"][0].T[: min(step, frames - first) * per_frame])
    return np.concatenate(pieces)


def _sensors(file: Any, labels: list[str]) -> list[Sensor]:
    """Tell force plates, EMG and motion sensors by their parameters, labels and units."""
    units = dict(enumerate(_parameter(file, "ANALOG", "UNITS")))
    plates = _parameter(file, "FORCE_PLATFORM", "CHANNEL")
    sensors = []
    for i, label in enumerate(labels):
        unit = units.get(i, "").strip()
        is_force = i + 1 in plates or "force" in label.lower()
        kind = "force" if is_force else type_of_unit(unit) or ("emg" if "emg" in label.lower() else "misc")
        sensors.append(Sensor(kind, unit or None))
    return sensors


def _marks(file: Any, start: float) -> list[Event]:
    """List the events of the EVENT group, or else those that older files keep in the header."""
    times = np.reshape(_parameter(file, "EVENT", "TIMES"), (-1, 2)) @ [60, 1]
    names = _parameter(file, "EVENT", "LABELS")
    sides = _parameter(file, "EVENT", "CONTEXTS") or [""] * len(names)
    events = [(time, f"{side} {name}".strip()) for time, side, name in zip(times, sides, names, strict=False)]
    if used := _parameter(file, "EVENT", "USED"):
        events = events[: int(used[0])]
    if not events:
        header = file["header"]["events"]
        events = list(zip(header["events_time"], map(str.strip, header["events_label"]), strict=False))
    return [(float(time - start), 0.0, name) for time, name in events if name]


def read(source: Source) -> Iterator[Recording]:
    """Read the analog channels. Their clock starts with the capture, of which the file may hold a later part."""
    ezc3d = needs("ezc3d", "c3d")
    layout = _layout(source)
    source.check_size(source.path.stat().st_size // 2, 1)
    file = ezc3d.c3d(str(source.path))
    values = file["data"]["analogs"][0].T
    if not values.size:
        raise ReadError("it has no analog channels. Export it with its EMG.")
    source.check_size(*values.shape)
    first_frame = file["header"]["points"]["first_frame"]
    _, points, frames_read = file["data"]["points"].shape
    per_frame = len(values) // frames_read
    # Where the header and the parameters disagree on what a frame holds, ezc3d goes by the parameters.
    layout = layout._replace(frame_bytes=(4 * points + per_frame * values.shape[1]) * layout.word_bytes)
    frames = _long_frame_count(source.path, layout, file)
    if frames is not None:
        _check_length(source.path, layout, frames)
        first_frame = (_trial_frame(file, "ACTUAL_START_FIELD") or first_frame + 1) - 1
        if frames > frames_read:
            values = _read_in_pieces(ezc3d, source.path, layout, frames, frames_read)
        values = values[: frames * per_frame]

    labels = _parameter(file, "ANALOG", "LABELS")[: values.shape[1]]
    labels += map(str, range(len(labels), values.shape[1]))
    rate = float(_parameter(file, "ANALOG", "RATE")[0])
    start = first_frame * per_frame / rate
    yield Recording(
        [Block(values, tuple(labels), rate)],
        sensors=_sensors(file, labels),
        marks=_marks(file, start),
        times=start + np.arange(len(values)) / rate if start else None,
    )
