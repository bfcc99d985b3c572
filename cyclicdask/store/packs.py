"""Packs: many scans or results in one chunked array, which is far cheaper than an array for each."""

import bisect
import itertools
import math
from collections.abc import Sequence

import numpy as np

from cyclicdask.store.arrays import Files, Grid, array_metadata, chunk_files, chunk_key, metadata_file, read_chunk
from cyclicdask.store.folder import Folder
from cyclicdask.store.records import Pack

CHUNK_BYTES = 2**21
CACHED_CHUNKS = 4


def pack(path: str, items: Sequence[np.ndarray], dims: Sequence[str], unit: int = 1) -> tuple[Pack, Files]:
    """Items of one type and width, end to end. Chunks hold whole items if these are equally long, else whole units."""
    starts = [0, *itertools.accumulate(map(len, items))]
    shape, dtype = (starts[-1], *items[0].shape[1:]), items[0].dtype
    if 0 < items[0].nbytes <= 2 * CHUNK_BYTES and len(set(map(len, items))) == 1:
        unit = len(items[0])
    count = max(1, round(math.prod(shape) * dtype.itemsize / CHUNK_BYTES))
    rows = max(1, -(-shape[0] // (unit * count))) * unit
    grid = Grid(shape, (rows, *shape[1:]))

    def files() -> Files:
        yield metadata_file(path, array_metadata(grid, dtype, dims, {}))
        for index, first in enumerate(range(0, shape[0], rows)):
            low, high = bisect.bisect(starts, first) - 1, bisect.bisect_left(starts, first + rows, hi=len(items))
            parts = list(items[low:high])
            parts[-1] = parts[-1][: first + rows - starts[high - 1]]
            parts[0] = parts[0][first - starts[low] :]
            yield from chunk_files(path, parts[0] if len(parts) == 1 else np.concatenate(parts), grid.chunks, index)

    return Pack(path, dtype.name, shape, rows), files()


class PackReader:
    """Reads rows, checking each chunk, and remembers the last few chunks. One for each thread."""

    def __init__(self, folder: Folder, remedy: str) -> None:
        self._folder, self._remedy = folder, remedy
        self._chunks: dict[tuple[str, int], np.ndarray] = {}

    def _chunk(self, pack: Pack, index: int) -> np.ndarray:
        if (pack.path, index) not in self._chunks:
            if len(self._chunks) >= CACHED_CHUNKS:
                del self._chunks[next(iter(self._chunks))]
            path = f"{pack.path}/{chunk_key([index] + [0] * (len(pack.shape) - 1))}"
            data = read_chunk(self._folder, path, self._remedy)[:-4].view(np.dtype(pack.dtype).newbyteorder("<"))
            self._chunks[pack.path, index] = data.reshape(pack.chunk_rows, *pack.shape[1:])
        return self._chunks[pack.path, index]

    def rows(self, pack: Pack, first: int, count: int) -> np.ndarray:
        index, offset = divmod(first, pack.chunk_rows)
        if count and offset + count <= pack.chunk_rows:
            return self._chunk(pack, index)[offset : offset + count]
        values, done = np.empty((count, *pack.shape[1:]), pack.dtype), 0
        while done < count:
            part = self._chunk(pack, index)[offset : offset + count - done]
            values[done : done + len(part)] = part
            index, offset, done = index + 1, 0, done + len(part)
        return values
