"""Zarr v3 arrays with the `bytes` or `vlen-utf8` codec and `crc32c`.

A chunk is its values followed by their checksum. Writing that directly spares a run the import of zarr and
its cost for each array, which is more than that of a lead matrix. zarr itself reads them all.
"""

import itertools
import json
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import google_crc32c
import numpy as np

from cyclicdask.errors import DamagedError
from cyclicdask.store.folder import Folder

MISSING_TEXT = "n/a"
_RESIDUE = 0x48674BC7
"""The checksum of any bytes that end in their own. Unlike a slice, whole bytes are checked without the GIL."""
_FILLS: dict[str, Any] = {"f": "NaN", "c": ["NaN", "NaN"], "b": False, "O": ""}
Files = Iterator[tuple[str, Sequence[Any]]]


class Grid(NamedTuple):
    shape: tuple[int, ...]
    chunks: tuple[int, ...]

    def indices(self) -> Iterator[tuple[int, ...]]:
        return itertools.product(*(range(-(-size // chunk)) for size, chunk in zip(*self, strict=True)))


def chunk_key(index: Sequence[int]) -> str:
    return "/".join(["c", *map(str, index)])


def group_metadata(attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {"zarr_format": 3, "node_type": "group", "attributes": dict(attrs)}


def array_metadata(grid: Grid, dtype: np.dtype, dims: Sequence[str], attrs: Mapping[str, Any]) -> dict[str, Any]:
    text = dtype.kind == "O"
    codec = (
        {"name": "vlen-utf8", "configuration": {}} if text else {"name": "bytes", "configuration": {"endian": "little"}}
    )
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": grid.shape,
        "data_type": "string" if text else dtype.name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": grid.chunks}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": _FILLS.get(dtype.kind, 0),
        "codecs": [codec, {"name": "crc32c"}],
        "attributes": dict(attrs),
        "dimension_names": list(dims),
    }


def metadata_file(path: str, metadata: Mapping[str, Any]) -> tuple[str, list[bytes]]:
    return f"{path}/zarr.json", [json.dumps(metadata, separators=(",", ":")).encode()]


def _encode(chunk: np.ndarray) -> list[Any]:
    if chunk.dtype.kind == "O":
        items = chunk.ravel().tolist()
        texts = {item: (MISSING_TEXT if item is None else item).encode(errors="replace") for item in set(items)}
        coded = {item: struct.pack("<I", len(text)) + text for item, text in texts.items()}
        data = np.frombuffer(struct.pack("<I", len(items)) + b"".join(map(coded.__getitem__, items)), np.uint8)
    else:
        data = np.ascontiguousarray(chunk, chunk.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
    return [data, struct.pack("<I", google_crc32c.value(data))]


def chunk_files(path: str, values: np.ndarray, chunks: tuple[int, ...], first: int = 0) -> Files:
    """Every chunk of `values`, empty ones too. `values` starts at chunk `first` of the array's first axis."""
    for index in Grid(values.shape, chunks).indices():
        region: Any = (*(slice(i * size, (i + 1) * size) for i, size in zip(index, chunks, strict=True)), ...)
        chunk = values[region]
        if chunk.shape != chunks:
            whole = np.full(chunks, "" if values.dtype.kind == "O" else 0, values.dtype)
            whole[tuple(map(slice, chunk.shape))] = chunk
            chunk = whole
        yield f"{path}/{chunk_key([index[0] + first, *index[1:]] if index else [])}", _encode(chunk)


def whole_grid(values: np.ndarray) -> Grid:
    return Grid(values.shape, tuple(max(size, 1) for size in values.shape))


def read_chunk(folder: Folder, path: str, remedy: str) -> np.ndarray:
    """A chunk's bytes, with their checksum still at the end."""
    try:
        data = folder.read(path)
    except FileNotFoundError:
        raise DamagedError(f"{folder.url(path)} is missing. {remedy}", path) from None
    if len(data) <= 4 or google_crc32c.value(data) != _RESIDUE:
        raise DamagedError(f"{folder.url(path)} is damaged: it fails its checksum. {remedy}", path)
    return np.frombuffer(data, np.uint8)
