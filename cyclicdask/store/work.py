"""Finished work: a task's results in one pack of bytes, and for each step a receipt that finds them."""

import contextlib
import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cyclicdask.errors import DamagedError
from cyclicdask.model.result import Layout, Result
from cyclicdask.store.folder import Folder, new_token
from cyclicdask.store.packs import PackReader, pack_files, plan_pack
from cyclicdask.store.records import Pack, Receipt, create_record, read_record

ALIGNMENT = 16
"""Each variable in a pack starts at a multiple of this many bytes."""
_PADDING = np.zeros(ALIGNMENT, np.uint8)


class Address(NamedTuple):
    """Where one result is stored: its pack, its first byte there, and how its bytes are laid out."""

    pack: Pack
    offset: int
    layout: Layout


Entry = tuple[Address, ...]
"""The address of a scan's result, or those of its segments' results."""


@functools.lru_cache(maxsize=4096)
def _offsets(variables: tuple[tuple[str, str, tuple[int, ...]], ...]) -> list[int]:
    """Find the byte at which each of a layout's variables starts, and then the one at which the result ends."""
    offsets = [0]
    for _, dtype, shape in variables:
        size = np.dtype(dtype).itemsize * math.prod(shape)
        offsets.append(offsets[-1] + size + -size % ALIGNMENT)
    return offsets


def _as_bytes(results: Sequence[Result]) -> Iterator[np.ndarray]:
    """Give the bytes of each of the results' variables, each followed by the padding that aligns the next."""
    for result in results:
        for value in result.values.values():
            data = np.asarray(value).ravel().view(np.uint8)
            yield data
            if len(data) % ALIGNMENT:
                yield _PADDING[len(data) % ALIGNMENT :]


def entries_of(receipt: Receipt) -> dict[str, Entry]:
    """Give the addresses of a receipt's results, by key."""
    sizes = [_offsets(layout.variables)[-1] for layout in receipt.layouts]
    entries = {}
    for key, (offset, indices) in receipt.entries.items():
        addresses = []
        for index in indices:
            addresses.append(Address(receipt.pack, offset, receipt.layouts[index]))
            offset += sizes[index]
        entries[key] = tuple(addresses)
    return entries


def finished(folder: Folder, signature: str) -> dict[str, Entry]:
    """Find every result with a receipt under a step's signature. A damaged receipt only costs its work again."""
    entries: dict[str, Entry] = {}
    for name in folder.names(f"receipts/{signature}"):
        with contextlib.suppress(DamagedError, FileNotFoundError):
            entries |= entries_of(read_record(folder, f"receipts/{signature}/{name}", Receipt))
    return entries


def forget(folder: Folder, damaged: str) -> None:
    """Withdraw the receipts of the pack that holds a damaged chunk, so that its results are computed again."""
    for path, _ in folder.walk("receipts"):
        with contextlib.suppress(DamagedError, FileNotFoundError):
            if damaged.startswith(f"{read_record(folder, path, Receipt).pack.path}/"):
                folder.delete(path)


class WorkWriter:
    """Gathers and writes the results of one attempt at a task. `size` counts the bytes that are not yet written.

    Receipts are named after the task, so that a later attempt finds them. Packs are named after the attempt.
    """

    def __init__(self, folder: Folder, task: str) -> None:
        self._folder = folder
        self._task = task
        self._flushes = 0
        self._results: dict[str, dict[str, Sequence[Result]]] = {}
        self.size = 0

    def _receipt_path(self, signature: str) -> str:
        return f"receipts/{signature}/{self._task}-{self._flushes}.json"

    def recover(self, signatures: Iterable[str]) -> list[tuple[str, Receipt]]:
        """Find what an earlier attempt finished before its worker died."""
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
        """Add one step's result for a scan or a cohort, or its results for a scan's segments."""
        self._results.setdefault(signature, {})[key] = results
        self.size += sum(getattr(value, "nbytes", 8) for result in results for value in result.values.values())

    def flush(self) -> list[tuple[str, Receipt]]:
        """Write the pack and, once it is durable, the receipts. Return each receipt with its step's signature."""
        if not self._results:
            return []
        items = []
        offset = 0
        contents = {}
        for signature, by_key in self._results.items():  # a step's results lie together, as they are read together
            layouts: dict[Layout, int] = {}
            entries = {}
            for key, results in by_key.items():
                entries[key] = (offset, [layouts.setdefault(result.layout(), len(layouts)) for result in results])
                for item in _as_bytes(results):
                    items.append(item)
                    offset += len(item)
            contents[signature] = (list(layouts), entries)
        items.append(_PADDING)  # a pack is never empty
        pack = plan_pack(f"work/{new_token()}", items, ALIGNMENT)
        self._folder.put(pack_files(pack, items, ("byte",)))
        receipts = []
        for signature, (known, entries) in contents.items():
            receipt = Receipt.model_construct(pack=pack, layouts=known, entries=entries)
            create_record(self._folder, self._receipt_path(signature), receipt)
            receipts.append((signature, receipt))
        self._results = {}
        self.size = 0
        self._flushes += 1
        return receipts


def work_reader(folder: Folder) -> PackReader:
    return PackReader(folder, "Run the job again to recompute it.")


def read_result(reader: PackReader, address: Address) -> Result:
    """Read one result. Its arrays may be read-only."""
    variables, labels, rate, start = address.layout
    *offsets, size = _offsets(variables)
    data = reader.rows(address.pack, address.offset, size)
    values = {
        name: np.ndarray(shape, dtype, data, offset)
        for (name, dtype, shape), offset in zip(variables, offsets, strict=True)
    }
    return Result(values, dict(labels), rate, start)


def read_variable(reader: PackReader, address: Address, name: str, rows: slice = slice(None)) -> np.ndarray:
    """Read one variable of a result, or only some of its `rows`."""
    variables = address.layout.variables
    place = [own for own, _, _ in variables].index(name)
    _, dtype, shape = variables[place]
    first, stop, _ = rows.indices(shape[0] if shape else 1)
    row_bytes = np.dtype(dtype).itemsize * math.prod(shape[1:])
    offset = address.offset + _offsets(variables)[place] + first * row_bytes
    data = reader.rows(address.pack, offset, (stop - first) * row_bytes)
    return np.ndarray((stop - first, *shape[1:]) if shape else (), dtype, data)


def read_results(folder: Folder, addresses: Iterable[Address]) -> Iterator[Result]:
    """Read results one after another."""
    return map(functools.partial(read_result, work_reader(folder)), addresses)
