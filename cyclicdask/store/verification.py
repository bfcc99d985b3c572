"""Checking every checksum in a store."""

import contextlib
import functools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from cyclicdask.errors import DamagedError, StoreError
from cyclicdask.store import records
from cyclicdask.store.arrays import Grid, chunk_key, read_chunk
from cyclicdask.store.folder import TEMPORARY, Folder
from cyclicdask.store.records import CohortRecord, Pack, Receipt, ResultsRecord, read_record
from cyclicdask.store.snapshot import read_root_metadata
from cyclicdask.store.store import Store

Spread = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
FILES_A_TASK = 50
_MODELS: dict[str, type[records.Record]] = {
    "request.json": records.RequestRecord,
    "outcome.json": records.OutcomeRecord,
}


class Damage(NamedTuple):
    path: str
    what: str
    remedy: str


def _pack_chunks(pack: Pack) -> list[str]:
    return [
        f"{pack.path}/{chunk_key(index)}" for index in Grid(pack.shape, (pack.chunk_rows, *pack.shape[1:])).indices()
    ]


def snapshot_files(snapshot: str, metadata: bytes) -> dict[str, Any]:
    """Each file below a snapshot: None for a chunk, and the content for metadata."""
    files: dict[str, Any] = {}
    for path, own in json.loads(metadata)["consolidated_metadata"]["metadata"].items():
        files[f"{snapshot}/{path}/zarr.json"] = own
        if own["node_type"] == "array":
            grid = Grid(own["shape"], own["chunk_grid"]["configuration"]["chunk_shape"])
            files |= dict.fromkeys(f"{snapshot}/{path}/{chunk_key(index)}" for index in grid.indices())
    return files


def _unsound(folder: Folder, files: Sequence[tuple[str, Any]]) -> list[str]:
    bad = []
    for path, content in files:
        try:
            if content is None:
                read_chunk(folder, path, "")
            elif json.loads(folder.read(path)) != content:
                bad.append(path)
        except (DamagedError, FileNotFoundError, ValueError):
            bad.append(path)
    return bad


def unsound(folder: Folder, files: dict[str, Any], spread: Spread) -> list[str]:
    items = list(files.items())
    shares = [items[first : first + FILES_A_TASK] for first in range(0, len(items), FILES_A_TASK)]
    return [path for found in spread(functools.partial(_unsound, folder), shares) for path in found]


class Verification:
    """Damaged work is only a cache, so its receipts are withdrawn, and the next run that needs it recomputes it."""

    def __init__(self, store: Store, spread: Spread) -> None:
        self._store, self._folder, self._spread = store, store.folder, spread
        self.checked = 0
        self.damage = [*self._cohort(), *self._work(), *self._results(), *self._service()]

    def _bad(self, files: dict[str, Any]) -> list[str]:
        self.checked += len(files)
        return unsound(self._folder, files, self._spread)

    def _record(self, path: str, model: type[records.R]) -> records.R | None:
        self.checked += 1
        with contextlib.suppress(DamagedError):
            return read_record(self._folder, path, model)
        return None

    def _cohort(self) -> Iterator[Damage]:
        cohort = None
        for path in (records.commit_path("cohort", number) for number in records.numbers(self._folder, "cohort")):
            if (cohort := self._record(path, CohortRecord)) is None:
                yield Damage(
                    path, "a cohort record", "Restore it from a backup, or delete it to go back to the one before."
                )
        if cohort:
            yield from self._series(cohort)

    def _series(self, cohort: CohortRecord) -> Iterator[Damage]:
        for pack in cohort.packs.values():
            group = pack.path.rpartition("/")[0]
            chunks = [*_pack_chunks(pack), f"{group}/channel/c/0", f"{group}/row_size/c/0"]
            for path in self._bad(dict.fromkeys(chunks)):
                labels = [scan.label for scan in cohort.scans if any(block.pack == pack.path for block in scan.blocks)]
                what = f"series stored with {labels[0]}" + f" to {labels[-1]}" * (len(labels) > 1)
                yield Damage(path, what, "Ingest them again with --replace.")

    def _work(self) -> Iterator[Damage]:
        by_pack: dict[Pack, list[str]] = {}
        remedy = "The next run that needs it computes it again."
        for path in (path for path, _ in self._folder.walk("receipts") if TEMPORARY not in path):
            if receipt := self._record(path, Receipt):
                by_pack.setdefault(receipt.pack, []).append(path)
            else:
                self._withdraw([path])
                yield Damage(path, "a receipt", remedy)
        owners = {chunk: paths for pack, paths in by_pack.items() for chunk in _pack_chunks(pack)}
        for path in self._bad(dict.fromkeys(owners)):
            self._withdraw(owners[path])
            yield Damage(path, "finished work", remedy)

    def _withdraw(self, receipts: list[str]) -> None:
        with contextlib.suppress(StoreError):  # the store may be read-only
            for path in receipts:
                self._folder.delete(path)

    def _results(self) -> Iterator[Damage]:
        for job in self._store.jobs():
            for version in (versions := self._store.versions(job)):
                what, path = f"version {version} of {job}", records.commit_path(f"results/{job}/commits", version)
                remedy = (
                    "Run the job again."
                    if version == versions[-1]
                    else "Restore it from a backup, or let gc remove it."
                )
                if (record := self._record(path, ResultsRecord)) is None:
                    yield Damage(path, what, remedy)
                    continue
                try:
                    paths = self._bad(snapshot_files(record.snapshot, read_root_metadata(self._folder, record)))
                except DamagedError as error:
                    paths = [error.path]
                yield from (Damage(path, what, remedy) for path in paths)

    def _service(self) -> Iterator[Damage]:
        for path, _ in (*self._folder.walk("runs"), *self._folder.walk("schedules")):
            model = records.ScheduleRecord if path.startswith("schedules/") else _MODELS.get(path.rpartition("/")[2])
            if model and TEMPORARY not in path and self._record(path, model) is None:
                yield Damage(path, "the record of a run or schedule", "Delete it, and submit or add it again.")
