"""Finished work: a task's results in one pack of bytes, and for each step a receipt that finds them."""

import contextlib
import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cyclicdask.core.result import Layout, Result
from cyclicdask.errors import DamagedError
from cyclicdask.store.folder import Folder, new_token
from cyclicdask.store.packs import PackReader, pack
from cyclicdask.store.records import Pack, Receipt, create_record, read_record

ALIGNMENT = 16
_PADDING = np.zeros(ALIGNMENT, np.uint8)


class Row(NamedTuple):
    """Where one result is."""

    pack: Pack
    offset: int
    layout: Layout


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
    sizes = [_offsets(layout.variables)[-1] for layout in receipt.layouts]
    entries = {}
    for key, (offset, layouts) in receipt.entries.items():
        rows = []
        for index in layouts:
            rows.append(Row(receipt.pack, offset, receipt.layouts[index]))
            offset += sizes[index]
        entries[key] = tuple(rows)
    return entries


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
        token, offset, items, contents = new_token(), 0, [], []
        for signature, by_key in self._results.items():
            layouts: dict[Layout, int] = {}
            entries = {}
            for key, results in by_key.items():
                entries[key] = offset, [layouts.setdefault(result.layout(), len(layouts)) for result in results]
                for value in (value for result in results for value in result.values.values()):
                    data = np.ravel(value).view(np.uint8)
                    padding = -len(data) % ALIGNMENT
                    items += [data, _PADDING[:padding]] if padding else [data]
                    offset += len(data) + padding
            contents.append((signature, list(layouts), entries))
        stored, files = pack(f"work/{token}", [*items, _PADDING], ["byte"])
        self._folder.put(files)
        receipts = []
        for signature, known, entries in contents:
            receipts.append((signature, Receipt.model_construct(pack=stored, layouts=known, entries=entries)))
            create_record(self._folder, self._receipt_path(signature), receipts[-1][1])
        self._results, self.size, self._flushes = {}, 0, self._flushes + 1
        return receipts


def work_reader(folder: Folder) -> PackReader:
    return PackReader(folder, "Run the job again to recompute it.")


def read_row(reader: PackReader, row: Row) -> Result:
    variables, labels, rate, start = row.layout
    offsets = _offsets(variables)
    data = reader.rows(row.pack, row.offset, offsets[-1])
    values = {
        name: np.ndarray(shape, dtype, data, at) for (name, dtype, shape), at in zip(variables, offsets, strict=False)
    }
    return Result(values, dict(labels), rate, start)


def read_rows(folder: Folder, rows: Sequence[Row]) -> Iterator[Result]:
    reader = work_reader(folder)
    return (read_row(reader, row) for row in rows)
