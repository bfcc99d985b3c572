"""Encoding and decoding arrays with zarr-python. No other module imports zarr.

zarr never syncs a file, so it encodes into memory, and a `Folder` then writes the files durably. zarr also reads a
missing chunk as fill values, so every chunk comes through `read_chunk`, which raises instead.
"""

import asyncio
import functools
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
import zarr
from zarr.abc.buffer import Buffer, BufferPrototype
from zarr.abc.store import Store
from zarr.buffer import cpu
from zarr.codecs import Crc32cCodec
from zarr.storage import MemoryStore, StorePath

from cyclicdask.numerics.quiet import quiet_libraries
from cyclicdask.store.chunks import METADATA, chunk_keys, read_chunk
from cyclicdask.store.folder import File, Folder

MISSING_TEXT = "n/a"
_FILL_VALUES = {"f": np.nan, "c": complex(np.nan, np.nan)}
_CONFIG: Any = {"write_empty_chunks": True, "order": "C"}


class StoredArray(NamedTuple):
    """A Zarr array without its values. Text has the dtype `object`."""

    path: str
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: np.dtype
    dims: tuple[str, ...] | None = None
    attrs: Mapping[str, Any] = {}

    @classmethod
    def in_one_chunk(cls, path: str, values: np.ndarray, dims: tuple[str, ...], **attrs: str) -> "StoredArray":
        return cls(path, values.shape, tuple(max(size, 1) for size in values.shape), values.dtype, dims, attrs)

    def below(self, folder: str) -> "StoredArray":
        return self._replace(path=f"{folder}/{self.path}")


def _create(files: dict[str, Buffer], array: StoredArray) -> zarr.Array:
    """Create an array in memory, with a CRC-32C on each chunk and no compression."""
    return zarr.create_array(
        MemoryStore(files),
        shape=array.shape,
        chunks=array.chunks,
        dtype=str if array.dtype.kind == "O" else array.dtype,
        fill_value=_FILL_VALUES.get(array.dtype.kind),
        compressors=Crc32cCodec(),
        dimension_names=array.dims,
        attributes=dict(array.attrs),
        zarr_format=3,
        config=_CONFIG,
    )


@functools.lru_cache(maxsize=1024)
def _metadata(shape: tuple[int, ...], chunks: tuple[int, ...], dtype: np.dtype) -> Any:
    return _create({}, StoredArray("", shape, chunks, dtype)).metadata


def _open(chunks: dict[str, Buffer], array: StoredArray) -> zarr.Array:
    """Open an array whose chunk files are in memory."""
    metadata = _metadata(array.shape, array.chunks, array.dtype)
    return zarr.Array(zarr.AsyncArray(metadata, StorePath(MemoryStore(chunks)), _CONFIG))


def _storable(values: np.ndarray) -> np.ndarray:
    """Replace None in text, and the characters that UTF-8 cannot hold, as in a badly encoded file name."""
    if values.dtype.kind != "O":
        return values
    items = values.ravel().tolist()
    texts = {item: MISSING_TEXT if item is None else item.encode(errors="replace").decode() for item in set(items)}
    return np.array([texts[item] for item in items], "T").reshape(values.shape)


def _below(path: str, files: Mapping[str, Buffer]) -> list[File]:
    return [(f"{path}/{key}", content.as_numpy_array().data) for key, content in files.items()]


def encode_rows(array: StoredArray, values: np.ndarray, first: int = 0) -> Iterator[File]:
    """Encode the array's rows from `first` on as chunk files. They must fill whole chunks, or reach the array's end.

    The chunks are encoded one at a time, so that the values are never copied all at once.
    """
    corners = [range(0, size, chunk) for size, chunk in zip(values.shape, array.chunks, strict=True)]
    for corner in itertools.product(*corners):
        own: Any = [slice(start, start + chunk) for start, chunk in zip(corner, array.chunks, strict=True)]
        place: Any = (slice(first + own[0].start, first + own[0].stop), *own[1:]) if own else ...
        chunks: dict[str, Buffer] = {}
        _open(chunks, array)[place] = _storable(values[*own, ...])
        yield from _below(array.path, chunks)


def read_rows(folder: Folder, array: StoredArray, index: int, remedy: str) -> np.ndarray:
    """Read the chunk at `index` of an array that is chunked along its first axis alone. The rows are read-only."""
    [key] = chunk_keys(array.shape, array.chunks, index)
    content = cpu.Buffer.from_bytes(read_chunk(folder, f"{array.path}/{key}", remedy))
    count = min(array.chunks[0], array.shape[0] - index * array.chunks[0])
    rows = np.empty((count, *array.shape[1:]), array.dtype)
    _open({key: content}, array).get_block_selection(index, out=cpu.NDBuffer.from_numpy_array(rows))
    rows.flags.writeable = False
    return rows


def encode_array(array: StoredArray, values: np.ndarray | None = None) -> list[File]:
    """Encode an array as files. Without `values`, that is only its metadata, and `encode_rows` gives the chunks."""
    files: dict[str, Buffer] = {}
    created = _create(files, array)
    if values is not None:
        created[...] = _storable(values)
    return _below(array.path, files)


def encode_group(path: str, attrs: Mapping[str, Any]) -> list[File]:
    """Encode a group's metadata."""
    files: dict[str, Buffer] = {}
    zarr.create_group(MemoryStore(files), attributes=dict(attrs), zarr_format=3)
    return _below(path, files)


def consolidated_metadata(root: str, files: Sequence[File]) -> bytes:
    """Make a `zarr.json` for the group at `root` that repeats its members' metadata, so that one read opens all."""
    own = {
        path.removeprefix(f"{root}/"): cpu.Buffer.from_bytes(content)  # type: ignore[arg-type]
        for path, content in files
        if path.endswith(f"/{METADATA}")
    }
    with quiet_libraries:  # It warns that consolidated metadata is not yet in the specification.
        zarr.consolidate_metadata(MemoryStore(own), zarr_format=3)  # type: ignore[arg-type]
    # zarr sorts the members by name, but readers should find a step's outputs in their declared order.
    metadata = json.loads(own.pop(METADATA).to_bytes())
    members = metadata["consolidated_metadata"]["metadata"]
    names = [path.removesuffix(f"/{METADATA}") for path in own]
    metadata["consolidated_metadata"]["metadata"] = {name: members[name] for name in names}
    return json.dumps(metadata, separators=(",", ":")).encode()


class CheckedStore(Store):
    """A read-only Zarr store over a consolidated group. A missing or damaged chunk raises `DamagedError`.

    `metadata` is the group's `zarr.json`, which the caller has already checked.
    """

    supports_writes = False
    supports_deletes = False
    supports_listing = False

    def __init__(self, folder: Folder, path: str, metadata: bytes, remedy: str) -> None:
        super().__init__(read_only=True)
        self.folder = folder
        self.path = path
        self.metadata = metadata
        self.remedy = remedy

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CheckedStore) and (self.folder, self.path) == (other.folder, other.path)

    async def get(self, key: str, prototype: BufferPrototype, byte_range: Any = None) -> Buffer | None:
        if key == METADATA:
            return prototype.buffer.from_bytes(self.metadata)
        content = await asyncio.to_thread(read_chunk, self.folder, f"{self.path}/{key}", self.remedy)
        return prototype.buffer.from_bytes(content)

    def _unsupported(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError("this store only reads whole chunks")

    get_partial_values = exists = set = delete = list = list_prefix = list_dir = _unsupported
