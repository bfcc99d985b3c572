"""Where an array's chunk files are, and whether they are intact."""

import itertools
import math
from collections.abc import Iterable, Sequence

import google_crc32c

from cyclicdask.errors import DamagedError
from cyclicdask.store.folder import Folder

METADATA = "zarr.json"
_RESIDUE = 0x48674BC7
"""The CRC-32C of any bytes that end in their own CRC-32C, as a chunk does."""


def chunk_keys(shape: Sequence[int], chunks: Sequence[int], row: int | None = None) -> list[str]:
    """List an array's chunk files, such as `c/0/1`. With `row`, list only those at that place on the first axis."""
    places = [range(math.ceil(size / chunk)) for size, chunk in zip(shape, chunks, strict=True)]
    if row is not None:
        places[0] = range(row, row + 1)
    return ["/".join(["c", *map(str, index)]) for index in itertools.product(*places)]


def read_chunk(folder: Folder, path: str, remedy: str = "") -> bytes:
    """Read a chunk file, and raise `DamagedError` if it is missing or fails its checksum."""
    try:
        data = folder.read(path)
    except FileNotFoundError:
        raise DamagedError(f"{folder.url(path)} is missing. {remedy}", path) from None
    if len(data) <= 4 or google_crc32c.value(data) != _RESIDUE:
        raise DamagedError(f"{folder.url(path)} is damaged: it fails its checksum. {remedy}", path)
    return data


def are_intact(folder: Folder, paths: Iterable[str]) -> bool:
    """Tell whether all of these chunks are there and pass their checksums."""
    try:
        for path in paths:
            read_chunk(folder, path)
    except DamagedError:
        return False
    return True
