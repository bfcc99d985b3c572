"""EDF and BDF. Each channel keeps its own rate, and voltages are in volts."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import edfio
import numpy as np

from cyclicdask.core.scan import Block, Events
from cyclicdask.errors import ReadError
from cyclicdask.readers.source import Recording, Source

VOLTS = {"uv": 1e-6, "µv": 1e-6, "μv": 1e-6, "mv": 1e-3, "nv": 1e-9}
SHORTEST_PADDING = 16


def _open(source: Source) -> Any:
    with source.path.open("rb") as file:
        header = file.read(256)
        count, is_bdf = int(header[252:]), header[0] == 255
        width = 3 if is_bdf else 2
        file.seek(256 + 216 * count)
        record = sum(int(file.read(8)) for _ in range(count)) * width
    expected, size = 256 * (count + 1) + int(header[236:244]) * record, source.path.stat().st_size
    if size < expected:
        raise ReadError(
            f"it is cut off: it has {size:,} bytes of the {expected:,} that its header states. Copy it again."
        )
    source.check_size(size // width // count, count)
    with warnings.catch_warnings(action="ignore"):
        return (edfio.read_bdf if is_bdf else edfio.read_edf)(source.path, header_encoding="latin-1")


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
    file = _open(source)
    if file.reserved.endswith("+D") and not file.is_continuous:
        raise ReadError("it is a discontinuous recording (EDF+D). Export each stretch as its own file.")
    by_rate: dict[float, list[Any]] = {}
    for signal in file.signals:
        by_rate.setdefault(signal.sampling_frequency, []).append(signal)
    blocks = []
    for rate, signals in by_rate.items():
        x = np.empty((len(signals), round(file.duration * rate)))
        for row, signal in zip(x, signals, strict=True):
            np.multiply(signal.data, VOLTS.get(signal.physical_dimension.casefold(), 1), out=row)
        blocks.append(Block(x.T, tuple(signal.label for signal in signals), rate))
    notes, main = [], max(blocks, key=lambda block: len(block.channels))
    if padded := padding(main.values):
        kept = 1 - padded / len(main.values)
        blocks = [replace(block, values=block.values[: round(kept * len(block.values))]) for block in blocks]
        notes.append("constant padding at the end is left out")
    marks = [(mark.onset, mark.duration or 0.0, mark.text) for mark in file.annotations]
    yield Recording(blocks, events=Events.of(marks), notes=notes, electrodes=True)
