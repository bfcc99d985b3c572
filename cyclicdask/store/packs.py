"""Packs: many scans or results in one chunked array, which is far cheaper than an array for each."""

import bisect
import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from cyclicdask.store.arrays import StoredArray, encode_array, encode_rows, read_rows
from cyclicdask.store.folder import File, Folder
from cyclicdask.store.records import Pack

CHUNK_BYTES = 2**21
CACHED_CHUNKS = 4


def _array(pack: Pack) -> StoredArray:
    return StoredArray(pack.path, pack.shape, (pack.chunk_rows, *pack.shape[1:]), np.dtype(pack.dtype))


def plan_pack(path: str, items: Sequence[np.ndarray], unit: int = 1) -> Pack:
    """Choose the chunks for arrays of one type and width that are stored end to end.

    A chunk holds whole items if they are equally long, and otherwise a multiple of `unit` rows.
    """
    first = items[0]
    shape = (sum(map(len, items)), *first.shape[1:])
    if 0 < first.nbytes <= 2 * CHUNK_BYTES and len(set(map(len, items))) == 1:
        unit = len(first)
    chunks = max(1, round(math.prod(shape) * first.itemsize / CHUNK_BYTES))
    units_per_chunk = max(1, math.ceil(shape[0] / (unit * chunks)))
    return Pack(path, first.dtype.name, shape, units_per_chunk * unit)


def pack_files(pack: Pack, items: Sequence[np.ndarray], dims: tuple[str, ...]) -> Iterator[File]:
    """Encode a pack one chunk at a time, so that the items are never copied all at once."""
    yield from encode_array(_array(pack)._replace(dims=dims))
    starts = [0, *itertools.accumulate(map(len, items))]
    for first in range(0, pack.shape[0], pack.chunk_rows):
        stop = first + pack.chunk_rows
        low = bisect.bisect(starts, first) - 1
        high = bisect.bisect_left(starts, stop, hi=len(items))
        pieces = list(items[low:high])
        pieces[-1] = pieces[-1][: stop - starts[high - 1]]
        pieces[0] = pieces[0][first - starts[low] :]
        yield from encode_rows(_array(pack), np.concatenate(pieces), first)


class PackReader:
    """Reads rows of packs, and remembers the last few chunks. Each thread needs its own."""

    def __init__(self, folder: Folder, remedy: str) -> None:
        @functools.lru_cache(CACHED_CHUNKS)
        def chunk(pack: Pack, index: int) -> np.ndarray:
            return read_rows(folder, _array(pack), index, remedy)

        self._chunk = chunk

    def rows(self, pack: Pack, first: int, count: int, copy_as: type | None = None) -> np.ndarray:
        """Return `count` rows from `first` on. They may be read-only, unless they are to be a copy of some type."""
        index, offset = divmod(first, pack.chunk_rows)
        if copy_as is None and count and offset + count <= pack.chunk_rows:
            return self._chunk(pack, index)[offset : offset + count]
        values = np.empty((count, *pack.shape[1:]), copy_as or pack.dtype)
        done = 0
        while done < count:
            index, offset = divmod(first + done, pack.chunk_rows)
            rows = self._chunk(pack, index)[offset : offset + count - done]
            values[done : done + len(rows)] = rows
            done += len(rows)
        return values
