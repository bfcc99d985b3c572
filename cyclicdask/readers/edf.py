"""Reads EDF and BDF files through edfio. Each channel keeps its own rate, and voltages are given in volts."""

import contextlib
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import edfio
import numpy as np

from cyclicdask.errors import ReadError, listing
from cyclicdask.model.scan import Block, Event, Sensor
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


def _open(source: Source) -> Any:
    """Open the file, unless it is over a limit or shorter than it says."""
    with source.path.open("rb") as stream:
        start = stream.read(256)
    is_bdf = start.startswith(b"\xff")
    values = source.path.stat().st_size // (3 if is_bdf else 2)
    source.check_size(values, 1)
    reader = edfio.read_bdf if is_bdf else edfio.read_edf
    file = reader(source.path, header_encoding="latin-1")
    stated = int(start[236:244])  # edfio replaces this count with the number of records that it finds
    if file.num_data_records < stated:
        raise ReadError(
            f"it is cut off: it has {file.num_data_records:,} of the {stated:,} records that its header states. "
            "Copy it again."
        )
    if not file.signals or not file.num_data_records:
        raise ReadError("it holds no samples, only a header or annotations. Leave it out with --pattern.")
    source.check_size(values // file.num_signals, file.num_signals)
    return file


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


def _block(signals: Sequence[Any], records: int) -> tuple[Block, list[Sensor]]:
    """Read signals that have one rate. Trigger codes are not scaled, whatever unit they claim."""
    values = np.empty((len(signals), records * signals[0].samples_per_data_record))
    sensors = []
    for row, signal in zip(values, signals, strict=True):
        kind = _type(signal)
        unit = _text(signal.physical_dimension) if kind != "stim" and _is_calibrated(signal) else ""
        volts = _in_volts(unit)
        np.multiply(signal.data, volts or 1, out=row)
        sensors.append(Sensor(kind, "V" if volts else unit or None))
    names = tuple(_text(signal.label) for signal in signals)
    return Block(values.T, names, signals[0].sampling_frequency), sensors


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


def _gaps(file: Any, rate: float) -> dict[int, float]:
    """Find the rows that follow a gap in an EDF+D file, and their seconds from the first sample.

    Each record's annotations begin with its own start time. edfio has no public call that gives those.
    """
    clock = next(iter(file._annotation_signals), None)
    if clock is None or not file.reserved.startswith(("EDF+D", "BDF+D")):
        return {}
    records = clock.digital.reshape(file.num_data_records, -1)
    starts = np.array([float(re.split(b"[\x14\x15]", record.tobytes())[0]) for record in records])
    late = np.flatnonzero(np.abs(np.diff(starts) - file.data_record_duration) > 0.5 / rate) + 1
    return {round(i * file.data_record_duration * rate): float(starts[i] - starts[0]) for i in late.tolist()}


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
    changes = np.flatnonzero((values[1:] != values[:-1]).any(axis=1)) + 1
    end = len(values)
    for start in changes[::-1][:3].tolist():
        if end - start < SHORTEST_PADDING:
            break
        end = start
    return len(values) - end


def read(source: Source) -> Iterator[Recording]:
    """Read the file as a block for each rate. The rate that most channels have comes first."""
    file = _open(source)
    by_rate: dict[float, list[Any]] = {}
    for signal in file.signals:
        by_rate.setdefault(signal.sampling_frequency, []).append(signal)
    rates = sorted(by_rate, key=lambda rate: (len(by_rate[rate]), rate), reverse=True)
    blocks, sensors = [], []
    for rate in rates:
        block, own_sensors = _block(by_rate[rate], file.num_data_records)
        blocks.append(block)
        sensors += own_sensors
    recording = Recording(blocks, sensors=sensors, notes=list(_unit_notes(file.signals)), electrodes=True)

    recorded = len(blocks[0].values)
    rows = recorded - _padding(blocks[0].values)
    if rows < recorded:
        for i, block in enumerate(blocks):
            blocks[i] = replace(block, values=block.values[: round(rows / recorded * len(block.values))])
        recording.notes.append("constant padding at the end is left out")

    recording.marks = _marks(file)
    starts = {row: time for row, time in _gaps(file, rates[0]).items() if row < rows}
    recording.joins = list(starts)
    recording.join_times = list(starts.values())
    status = _status(file, by_rate[rates[0]])
    if status is not None:
        recording.triggers = status[:rows] & (_NEW_EPOCH - 1)
        # The bit does not tell how long a pause was, so the gaps of a BDF+D file take precedence.
        resumed = np.flatnonzero(np.diff(status[:rows] & _NEW_EPOCH) > 0) + 1
        recording.joins = recording.joins or resumed.tolist()
    yield recording
