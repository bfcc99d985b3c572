"""Reads EDF and BDF files through edfio. Each channel keeps its own rate, and voltages are given in volts."""

import contextlib
import io
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

import edfio
import numpy as np

from cyclicdask.errors import ReadError, listing
from cyclicdask.model.scan import Block, Event, Sensor
from cyclicdask.numerics.blocks import blocks
from cyclicdask.readers.source import Recording, Source

SHORTEST_PADDING = 16
"""The fewest constant rows at the end of a file that count as padding."""

_VOLTAGE = re.compile(r"(.*?) ?v(?:olts?)?", re.IGNORECASE)
_PREFIXES = {"": 1.0, "m": 1e-3, "milli": 1e-3, "u": 1e-6, "micro": 1e-6, "n": 1e-9}
# EDF+ starts a label with one of these words, as in "EEG Fpz-Cz".
_TYPES = {"eeg": "eeg", "ecg": "ecg", "eog": "eog", "emg": "emg", "resp": "resp", "temp": "temperature", "sao2": "bio"}
# BioSemi's Status channel has the trigger inputs in its low 16 bits. The next bit rises when recording resumes.
_NEW_EPOCH = 2**16

# edfio warns of wrong lengths and ranges. Those are refused or noted here, with the name of the file.
warnings.filterwarnings("ignore", module="edfio")


class _File:
    """A file that is handed to edfio a few records at a time, because edfio would hold several copies of all of it.

    `head` is the header with the first record, as edfio reads them.
    """

    def __init__(self, source: Source, stream: BinaryIO) -> None:
        """Read the header, and refuse a file that is over a limit or shorter than it says."""
        self._stream = stream
        start = stream.read(256)
        count = int(start[252:256])
        self._header = start + stream.read(256 * count)
        self._is_bdf = start.startswith(b"\xff")
        lengths = self._header[256 + 216 * count :]
        self._record_values = sum(int(lengths[8 * i : 8 * i + 8]) for i in range(count))
        self._record_bytes = self._record_values * (3 if self._is_bdf else 2)
        stream.seek(int(start[184:192]))
        self.records = max(source.path.stat().st_size - stream.tell(), 0) // max(self._record_bytes, 1)
        stated = int(start[236:244])
        if self._record_bytes and self.records < stated:
            raise ReadError(
                f"it is cut off: it has {self.records:,} of the {stated:,} records that its header states. "
                "Copy it again."
            )
        empty = ReadError("it holds no samples, only a header or annotations. Leave it out with --pattern.")
        if not self.records or self._record_bytes <= 0:
            raise empty
        source.check_size(self._record_values, 1)
        self._first_record = stream.read(self._record_bytes)
        stream.seek(-self._record_bytes, os.SEEK_CUR)
        self.head = self._parsed(0)
        if not self.head.signals:
            raise empty
        channels = self.head.num_signals
        source.check_size(self.records * self._record_values // channels, channels, itemsize=8)

    def _parsed(self, records: int) -> Any:
        header = self._header[:236] + b"%-8d" % (1 + records) + self._header[244:]
        content = io.BytesIO(header + self._first_record + self._stream.read(records * self._record_bytes))
        return (edfio.read_bdf if self._is_bdf else edfio.read_edf)(content, header_encoding="latin-1")

    def pieces(self) -> Iterator[tuple[slice, Any]]:
        """Give each run of records, and a small file that has them after the first record, which sets the clock."""
        for records in blocks(self.records, self._record_values):
            yield records, self._parsed(records.stop - records.start)


def _text(field: str) -> str:
    """Decode a header field as UTF-8 where it is valid, and else leave it as Latin-1."""
    with contextlib.suppress(UnicodeDecodeError):
        return field.encode("latin-1").decode().strip()
    return field.strip()


def _in_volts(unit: str) -> float | None:
    """Give the size of a unit in volts, or None if it is no known unit of voltage."""
    voltage = _VOLTAGE.fullmatch(unit)
    if voltage is None:
        return None
    # Micro is the only prefix outside ASCII, so this holds for µ in any encoding.
    return _PREFIXES.get(voltage[1].lower()) if voltage[1].isascii() else 1e-6


def _is_calibrated(signal: Any) -> bool:
    try:
        return signal.physical_min != signal.physical_max and signal.digital_min != signal.digital_max
    except ValueError:
        return False


def _type(signal: Any) -> str | None:
    label = signal.label.strip().lower()
    return "stim" if label in ("status", "trigger") else _TYPES.get(label.partition(" ")[0])


def _sensor(signal: Any) -> tuple[Sensor, float]:
    """Describe a signal, and give the factor for its values. Trigger codes are not scaled, whatever unit they claim."""
    kind = _type(signal)
    unit = _text(signal.physical_dimension) if kind != "stim" and _is_calibrated(signal) else ""
    volts = _in_volts(unit)
    return Sensor(kind, "V" if volts else unit or None), volts or 1


def _unit_notes(signals: Sequence[Any]) -> Iterator[str]:
    """Name the channels whose values could not be brought to volts."""
    uncalibrated = [_text(signal.label) for signal in signals if not _is_calibrated(signal)]
    if uncalibrated:
        yield f"kept in digital units, as the header gives no valid range: {listing(uncalibrated)}"
    units = {_text(signal.physical_dimension) for signal in signals}
    unknown = sorted(unit for unit in units if _VOLTAGE.fullmatch(unit) and _in_volts(unit) is None)
    if unknown:
        yield f"values in these units are not converted to volts: {listing(unknown)}"


def _marks(file: Any) -> list[Event]:
    """List the annotations. A byte that is not UTF-8, as EDF+ demands, becomes a question mark."""
    for signal in file._annotation_signals:
        text = signal.digital.tobytes().decode(errors="surrogateescape")
        signal.digital[:] = np.frombuffer(text.encode(errors="replace"), np.uint8)
    return [(mark.onset, mark.duration or 0.0, mark.text) for mark in file.annotations]


def _record_starts(file: Any) -> list[float]:
    """Give the time at which each record of an EDF+D file starts. Other files have no gaps, and give none.

    Each record's annotations begin with its own start time. edfio has no public call that gives those.
    """
    clock = next(iter(file._annotation_signals), None)
    if clock is None or not file.reserved.startswith(("EDF+D", "BDF+D")):
        return []
    records = clock.digital.reshape(file.num_data_records, -1)
    return [float(re.split(b"[\x14\x15]", record.tobytes())[0]) for record in records]


def _gaps(starts: Sequence[float], duration: float, rate: float) -> dict[int, float]:
    """Find the rows that follow a gap between records of this `duration`, and their seconds from the first sample."""
    late = np.flatnonzero(np.abs(np.diff(starts) - duration) > 0.5 / rate) + 1
    return {round(i * duration * rate): starts[i] - starts[0] for i in late.tolist()}


def _status(file: Any, signals: Sequence[Any]) -> np.ndarray | None:
    """Give the bits of a BDF file's Status channel. BioSemi's own files hold them without calibration."""
    for signal in signals:
        if isinstance(file, edfio.Bdf) and signal.label.strip().lower() == "status":
            return signal.digital if file.reserved == "24BIT" else np.round(signal.data).astype(np.int64)
    return None


def _padding(values: np.ndarray) -> int:
    """Count the rows at the end in which no channel changes. Writers fill the last record so, some of them twice."""
    if values.shape[1] == 1:
        return 0
    differs = np.zeros(len(values), bool)
    for rows in blocks(len(values) - 1, values.shape[1]):
        differs[1:][rows] = (values[1:][rows] != values[:-1][rows]).any(axis=1)
    changes = np.flatnonzero(differs)
    end = len(values)
    for start in changes[::-1][:3].tolist():
        if end - start < SHORTEST_PADDING:
            break
        end = start
    return len(values) - end


def _by_rate(signals: Sequence[Any]) -> list[list[Any]]:
    """Group the signals by their rate. The rate that most channels have comes first."""
    groups: dict[float, list[Any]] = {}
    for signal in signals:
        groups.setdefault(signal.sampling_frequency, []).append(signal)
    return sorted(groups.values(), key=lambda group: (len(group), group[0].sampling_frequency), reverse=True)


def _read_records(file: _File) -> tuple[Recording, list[float], np.ndarray | None]:
    """Read the samples and the annotations. Also give the records' start times and the Status channel's bits."""
    groups = _by_rate(file.head.signals)
    arrays = [np.empty((file.records * group[0].samples_per_data_record, len(group))) for group in groups]
    first_marks = Counter(_marks(file.head))
    marks: list[Event] = []
    starts = []
    status = []
    for records, piece in file.pieces():
        own = _by_rate(piece.signals)
        for values, group in zip(arrays, own, strict=True):
            length = group[0].samples_per_data_record
            rows = np.array([signal.data[length:] * _sensor(signal)[1] for signal in group])
            values[records.start * length : records.stop * length] = rows.T
        marks += (Counter(_marks(piece)) - first_marks).elements()
        starts += _record_starts(piece)[1:]
        if (bits := _status(piece, own[0])) is not None:
            status.append(bits[own[0][0].samples_per_data_record :])
    recording = Recording(
        [
            Block(values, tuple(_text(signal.label) for signal in group), group[0].sampling_frequency)
            for values, group in zip(arrays, groups, strict=True)
        ],
        sensors=[_sensor(signal)[0] for group in groups for signal in group],
        marks=sorted(marks),
        notes=list(_unit_notes(file.head.signals)),
        electrodes=True,
        is_private=True,
    )
    return recording, starts, np.concatenate(status) if status else None


def read(source: Source) -> Iterator[Recording]:
    """Read the file as a block for each rate."""
    with source.path.open("rb") as stream:
        file = _File(source, stream)
        recording, record_starts, status = _read_records(file)

    first = recording.blocks[0]
    recorded = len(first.values)
    rows = recorded - _padding(first.values)
    if rows < recorded:
        for i, block in enumerate(recording.blocks):
            recording.blocks[i] = replace(block, values=block.values[: round(rows / recorded * len(block.values))])
        recording.notes.append("constant padding at the end is left out")

    gaps = _gaps(record_starts, file.head.data_record_duration, first.rate) if first.rate else {}
    starts = {row: time for row, time in gaps.items() if row < rows}
    recording.joins = list(starts)
    recording.join_times = list(starts.values())
    if status is not None:
        recording.triggers = status[:rows] & (_NEW_EPOCH - 1)
        # The bit does not tell how long a pause was, so the gaps of a BDF+D file take precedence.
        resumed = np.flatnonzero(np.diff(status[:rows] & _NEW_EPOCH) > 0) + 1
        recording.joins = recording.joins or resumed.tolist()
    yield recording
