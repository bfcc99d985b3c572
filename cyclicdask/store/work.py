"""Finished work: a task's results in one pack of bytes, and for each step a receipt that finds them."""

import contextlib
import functools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cyclicdask.errors import DamagedError
from cyclicdask.model.result import Layout, Result, Run
from cyclicdask.store.folder import Folder, new_token
from cyclicdask.store.packs import PackReader, pack
from cyclicdask.store.records import Pack, Receipt, create_record, read_record

ALIGNMENT = 16
_PADDING = np.zeros(ALIGNMENT, np.uint8)


Row = tuple[Pack, int, Layout]
"""Where one result is: its pack and first byte. A named tuple would take longer to make than its place to read."""
Entry = tuple[Row, ...]
"""A scan's result, or those of its segments."""


@functools.lru_cache(maxsize=4096)
def _offsets(variables: tuple[tuple[str, str, tuple[int, ...]], ...]) -> list[int]:
    """Where each variable starts in a result, and where the result ends."""
    offsets = [0]
    for _, dtype, shape in variables:
        offsets.append(offsets[-1] + -(-np.dtype(dtype).itemsize * math.prod(shape) // ALIGNMENT) * ALIGNMENT)
    return offsets


def entries_of(receipt: Receipt) -> dict[str, Entry]:
    stored, layouts = receipt.pack, receipt.layouts
    sizes = [_offsets(layout.variables)[-1] for layout in layouts]
    entries = {}
    for key, (offset, indices) in receipt.entries.items():
        rows = []
        for index in indices:
            rows.append((stored, offset, layouts[index]))
            offset += sizes[index]
        entries[key] = tuple(rows)
    return entries


def layouts_of(rows: Iterable[Row]) -> Iterable[Layout]:
    """Each one once."""
    return dict.fromkeys({id(layout): layout for _, _, layout in rows}.values())


def finished(folder: Folder, signature: str) -> dict[str, Entry]:
    """Every result with a receipt under a step's signature. A damaged receipt only costs its work again."""
    entries: dict[str, Entry] = {}
    for name in folder.names(f"receipts/{signature}"):
        with contextlib.suppress(DamagedError, FileNotFoundError):
            entries |= entries_of(read_record(folder, f"receipts/{signature}/{name}", Receipt))
    return entries


def forget(folder: Folder, damaged: str) -> None:
    """Withdraw the receipts of the pack that holds a damaged chunk, so that its results are computed again."""
    for path in (path for path, _ in folder.walk("receipts")):
        with contextlib.suppress(DamagedError, FileNotFoundError):
            if damaged.startswith(f"{read_record(folder, path, Receipt).pack.path}/"):
                folder.delete(path)


class Batch:
    """Results gathered by one attempt at a task. Receipts are named after the task, packs after the attempt."""

    def __init__(self, folder: Folder, task: str) -> None:
        self._folder, self._task, self._flushes = folder, task, 0
        self._results: dict[str, dict[str, Sequence[Result]]] = {}
        self.size = 0

    def _receipt_path(self, signature: str) -> str:
        return f"receipts/{signature}/{self._task}-{self._flushes}.json"

    def recover(self, signatures: Iterable[str]) -> list[tuple[str, Receipt]]:
        """What an earlier attempt finished, before its worker died with the answer."""
        found: list[tuple[str, Receipt]] = []
        while True:
            before = len(found)
            for signature in signatures:
                with contextlib.suppress(DamagedError, FileNotFoundError):
                    found.append((signature, read_record(self._folder, self._receipt_path(signature), Receipt)))
            if len(found) == before:
                return found
            self._flushes += 1

    def add(self, signature: str, key: str, results: Sequence[Result]) -> None:
        self._results.setdefault(signature, {})[key] = results
        self.size += sum(getattr(value, "nbytes", 8) for result in results for value in result.values.values())

    def flush(self) -> list[tuple[str, Receipt]]:
        """Write the pack, and once it is durable, the receipts."""
        if not self._results:
            return []
        token, offset, items, contents = new_token(), 0, list[np.ndarray](), []
        for signature, by_key in self._results.items():
            layouts: dict[Layout, int] = {}
            entries = {}
            for key, results in by_key.items():
                entries[key] = offset, [layouts.setdefault(result.layout(), len(layouts)) for result in results]
                for value in (value for result in results for value in result.values.values()):
                    data = np.asarray(value).ravel().view(np.uint8)
                    padding = -len(data) % ALIGNMENT
                    items += [data, _PADDING[:padding]] if padding else [data]
                    offset += len(data) + padding
            contents.append((signature, list(layouts), entries))
        stored, files = pack(f"work/{token}", [*items, _PADDING], ["byte"], ALIGNMENT)
        self._folder.put(files)
        receipts = []
        for signature, known, entries in contents:
            receipts.append((signature, Receipt.model_construct(pack=stored, layouts=known, entries=entries)))
            create_record(self._folder, self._receipt_path(signature), receipts[-1][1])
        self._results, self.size, self._flushes = {}, 0, self._flushes + 1
        return receipts


def work_reader(folder: Folder) -> PackReader:
    return PackReader(folder, "Run the job again to recompute it.")


def _run(reader: PackReader, row: Row, count: int) -> Run:
    stored, offset, (variables, labels, rate, start) = row
    *offsets, size = _offsets(variables)
    data, values = reader.rows(stored, offset, count * size).reshape(count, size), {}
    for (name, dtype, shape), at in zip(variables, offsets, strict=True):
        own = data[:, at : at + np.dtype(dtype).itemsize * math.prod(shape)]
        values[name] = own.view(dtype).reshape(count, *shape)
    return Run(count, Result(values, dict(labels), rate, start))


def runs(reader: PackReader, rows: Sequence[Row]) -> Iterator[Run]:
    """Rows of one layout that follow one another in a chunk come as one run."""
    first = 0
    while first < len(rows):
        stored, offset, layout = rows[first]
        size, count = _offsets(layout.variables)[-1], 1
        most = min((stored.chunk_rows - offset % stored.chunk_rows) // max(size, 1), len(rows) - first)
        while count < most and rows[first + count] == (stored, offset + count * size, layout):
            count += 1
        yield _run(reader, rows[first], count)
        first += count


def read_runs(folder: Folder, rows: Sequence[Row]) -> Iterator[Run]:
    return runs(work_reader(folder), rows)
