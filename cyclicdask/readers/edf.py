"""EDF and BDF. Each channel keeps its own rate, and voltages are in volts.

The samples go straight from the file's records into (time, channel), calibrated as edfio does. edfio reads the
annotations.
"""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.model.scan import Block, Events
from cyclicdask.readers.source import Recording, Source

VOLTS = {"uv": 1e-6, "µv": 1e-6, "μv": 1e-6, "mv": 1e-3, "nv": 1e-9}
SHORTEST_PADDING = 16
BLOCK_VALUES = 2**16
_FIELD_BYTES = (16, 80, 8, 8, 8, 8, 8, 80, 8, 32)


class _Signal(NamedTuple):
    """`fields` are its header's, and it has `samples` in each record, from the byte `start`."""

    fields: tuple[bytes, ...]
    start: int
    samples: int

    def text(self, field: int) -> str:
        return self.fields[field].decode("latin-1").rstrip()

    def calibration(self) -> tuple[float, float, float]:
        """What to add, the gain, and the unit in volts. Without valid ranges, it stays in digital units."""
        volts = VOLTS.get(self.text(2).casefold(), 1)
        try:
            low, high, least, most = float(self.text(3)), float(self.text(4)), int(self.text(5)), int(self.text(6))
            gain = (high - low) / (most - least)
            return (high / gain - most, gain, volts) if np.isfinite(gain) else (0, 1, volts)
        except (ValueError, ZeroDivisionError):
            return 0, 1, volts


class _File:
    """The header, and the mapped records."""

    def __init__(self, source: Source) -> None:
        with source.path.open("rb") as file:
            self.header = file.read(256)
            count, self.width = int(self.header[252:]), 3 if self.header[0] == 255 else 2
            columns = [[file.read(size) for _ in range(count)] for size in _FIELD_BYTES]
        samples = list(map(int, columns[8]))
        *starts, record = itertools.accumulate((self.width * own for own in samples), initial=0)
        self.signals = list(map(_Signal, zip(*columns, strict=True), starts, samples))
        self._first, size = 256 * (count + 1), source.path.stat().st_size
        if size < (expected := self._first + int(self.header[236:244]) * record):
            raise ReadError(
                f"it is cut off: it has {size:,} bytes of the {expected:,} that its header states. Copy it again."
            )
        source.check_size(size // self.width // count, count)
        self._bytes = np.asarray(np.memmap(source.path, mode="r"))
        self._records = self._bytes[self._first : size - (size - self._first) % record].reshape(-1, record)

    def _digital(self, adjacent: Sequence[_Signal]) -> np.ndarray:
        """A view as (record, sample, channel). A BDF sample comes with the byte before it, to be shifted out."""
        (_, start, samples), (records, record), spare = adjacent[0], self._records.shape, self.width - 2
        shape, strides = (records, samples, len(adjacent)), (record, self.width, self.width * samples)
        return np.ndarray(shape, "<i4" if spare else "<i2", self._bytes, self._first + start - spare, strides)

    def values(self, signals: Sequence[_Signal]) -> np.ndarray:
        """Of signals at one rate, some records at a time, so that the work stays in a cache."""
        samples = signals[0].samples
        runs = itertools.groupby(enumerate(signals), lambda own: own[1].start - own[0] * self.width * samples)
        views = [self._digital([signal for _, signal in run]) for _, run in runs]
        x = np.empty((len(self._records), samples, len(signals)))
        offset, gain, volts = np.tile(np.array([signal.calibration() for signal in signals], float).T, samples)
        step = max(1, BLOCK_VALUES // max(samples * len(signals), 1))
        for records in (slice(first, first + step) for first in range(0, len(x), step)):
            parts = [view[records] >> 8 if self.width == 3 else view[records] for view in views]
            block = np.concatenate(parts, axis=2, out=x[records]).reshape(len(parts[0]), -1)
            block += offset
            block *= gain
            block *= volts
        return x.reshape(-1, len(signals))

    def only(self, signals: Sequence[_Signal]) -> Any:
        """As edfio reads a file that has these signals alone."""
        import edfio

        header = self.header
        header = b"%b%-8d%b%-4d" % (header[:184], 256 * (len(signals) + 1), header[192:252], len(signals))
        fields = itertools.chain(*zip(*(signal.fields for signal in signals), strict=True))
        records = np.hstack([self._records[:, start : start + self.width * samples] for _, start, samples in signals])
        with warnings.catch_warnings(action="ignore"):
            reader = edfio.read_bdf if self.width == 3 else edfio.read_edf
            return reader(b"".join([header, *fields, records.tobytes()]), header_encoding="latin-1")


def padding(x: np.ndarray) -> int:
    """Rows at the end in which every channel holds still: writers fill the last record, some of them twice."""
    end, first, moves = len(x), len(x), np.empty(0, int)
    while len(moves) < 3 and first > 0:
        first = max(first - 64 - 3 * (end - first), 0)
        moves = np.flatnonzero((x[first + 1 :] != x[first:-1]).any(axis=1)) + first + 1
    for start in moves[:-4:-1] if x.shape[1] > 1 else ():
        if end - start < SHORTEST_PADDING:
            break
        end = start
    return int(len(x) - end)


def read(source: Source) -> Iterator[Recording]:
    file, events = _File(source), None
    by_samples: dict[int | None, list[_Signal]] = {}
    for signal in file.signals:
        annotates = signal.text(0) == f"{'BDF' if file.width == 3 else 'EDF'} Annotations"
        by_samples.setdefault(None if annotates else signal.samples, []).append(signal)
    if None in by_samples:
        annotated = file.only(by_samples.pop(None))
        if annotated.reserved.endswith("+D") and not annotated.is_continuous:
            raise ReadError("it is a discontinuous recording (EDF+D). Export each stretch as its own file.")
        events = Events.of([(mark.onset, mark.duration or 0.0, mark.text) for mark in annotated.annotations])
    if not by_samples:
        raise ReadError("it holds annotations, and no signals. Leave it out with --pattern.")
    blocks = [
        Block(file.values(own), tuple(signal.text(0) for signal in own), own[0].samples / float(file.header[244:252]))
        for own in by_samples.values()
    ]
    notes, main = [], max(blocks, key=lambda block: len(block.channels))
    if padded := padding(main.values):
        kept = 1 - padded / len(main.values)
        blocks = [replace(block, values=block.values[: round(kept * len(block.values))]) for block in blocks]
        notes.append("constant padding at the end is left out")
    yield Recording(blocks, events=events, notes=notes, electrodes=True)
