"""Reading a snapshot's arrays as plain NumPy, with every chunk checked. zarr takes a missing one for fill values."""

import itertools
import json
import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cyclicdask.store.arrays import Grid, chunk_key, read_chunk
from cyclicdask.store.folder import Folder
from cyclicdask.store.records import ResultsRecord
from cyclicdask.store.snapshot import ORIGINAL_NAME, REMEDY, read_root_metadata


def _texts(data: bytes) -> list[str]:
    """From the `vlen-utf8` codec: their number, then each one's length and bytes."""
    texts, end = [], 4
    for _ in range(struct.unpack_from("<I", data)[0]):
        start = end + 4
        end = start + struct.unpack_from("<I", data, end)[0]
        texts.append(data[start:end].decode())
    return texts


@dataclass(frozen=True, slots=True)
class PublishedArray:
    """Text is read as objects, with NaN in place of `missing`."""

    folder: Folder
    path: str
    dims: tuple[str, ...]
    grid: Grid
    dtype: np.dtype
    attrs: Mapping[str, Any]
    missing: str | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.grid.shape

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def unmasked(self) -> "PublishedArray":
        """With missing text as it is stored."""
        return replace(self, missing=None)

    def _chunk(self, index: Sequence[int]) -> np.ndarray:
        data = read_chunk(self.folder, f"{self.path}/{chunk_key(index)}", REMEDY)[:-4]
        if self.dtype.kind == "O":
            texts = [np.nan if text == self.missing else text for text in _texts(data.tobytes())]
            return np.array(texts, object).reshape(self.grid.chunks)
        return data.view(self.dtype.newbyteorder("<")).reshape(self.grid.chunks)

    def read(self, *spans: range) -> np.ndarray:
        """Consecutive places along the first axes, and all along the rest. It may be read-only."""
        spans = (*spans, *map(range, self.shape[len(spans) :]))
        values = np.empty([len(span) for span in spans], self.dtype)
        overlaps = [list(_overlaps(span, size)) for span, size in zip(spans, self.grid.chunks, strict=True)]
        for along in itertools.product(*overlaps):
            within: Any = (*(own.within for own in along), ...)
            part = self._chunk([own.chunk for own in along])[within]
            if part.shape == values.shape:
                return part
            values[tuple(own.into for own in along)] = part
        return values

    def parts(self) -> Iterator[np.ndarray]:
        """All of it, a chunk's length of the first axis at a time."""
        if not self.dims:
            yield self.read()
            return
        rows, size = range(self.shape[0]), self.grid.chunks[0]
        yield from (self.read(rows[first : first + size]) for first in rows[::size])


class _Overlap(NamedTuple):
    chunk: int
    within: slice
    into: slice


def _overlaps(span: range, size: int) -> Iterator[_Overlap]:
    for chunk in range(span.start // size, -(-span.stop // size)) if span else ():
        first, stop = max(span.start, chunk * size), min(span.stop, (chunk + 1) * size)
        within = slice(first - chunk * size, stop - chunk * size)
        yield _Overlap(chunk, within, slice(first - span.start, stop - span.start))


@dataclass(frozen=True, slots=True)
class PublishedStep:
    """Arrays go by the names that the user gave them, unless those have a `/`. Each dimension has a coordinate."""

    variables: Mapping[str, PublishedArray]
    coordinates: Mapping[str, PublishedArray]
    attrs: Mapping[str, Any]

    @property
    def arrays(self) -> dict[str, PublishedArray]:
        return {**self.variables, **self.coordinates}

    def labels(self, name: str) -> list[Any]:
        return self.coordinates[name].read().tolist()


def _step(folder: Folder, path: str, attrs: dict[str, Any], arrays: Mapping[str, Any]) -> PublishedStep:
    given = {name: own["attributes"].get(ORIGINAL_NAME, name) for name, own in arrays.items()}
    names = {name: name if "/" in original else original for name, original in given.items()}
    listed = attrs.pop("coordinates", "").split()
    variables, coordinates = dict[str, PublishedArray](), dict[str, PublishedArray]()
    for name, own in arrays.items():
        dims = tuple(names[dim] for dim in own["dimension_names"])
        grid = Grid(tuple(own["shape"]), tuple(own["chunk_grid"]["configuration"]["chunk_shape"]))
        dtype = np.dtype(object if own["data_type"] == "string" else own["data_type"])
        missing = own["attributes"].pop("missing_value", None)
        array = PublishedArray(folder, f"{path}/{name}", dims, grid, dtype, own["attributes"], missing)
        (coordinates if name in listed or dims == (names[name],) else variables)[names[name]] = array
    return PublishedStep(variables, coordinates, attrs)


def read_snapshot(folder: Folder, record: ResultsRecord) -> tuple[dict[str, Any], dict[str, PublishedStep]]:
    """The snapshot's attributes, and its steps. No chunk is read yet."""
    root = json.loads(read_root_metadata(folder, record))
    members, steps = root["consolidated_metadata"]["metadata"], {}
    for step in record.steps:
        arrays = {path.removeprefix(f"{step}/"): own for path, own in members.items() if path.startswith(f"{step}/")}
        steps[step] = _step(folder, f"{record.snapshot}/{step}", members[step]["attributes"], arrays)
    return root["attributes"], steps
