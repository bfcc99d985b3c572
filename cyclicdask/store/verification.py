"""Checking every checksum in a store."""

import contextlib
import functools
import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from cyclicdask.errors import DamagedError, StoreError
from cyclicdask.store import records
from cyclicdask.store.chunks import are_intact, chunk_keys
from cyclicdask.store.folder import TEMPORARY, Folder
from cyclicdask.store.records import CohortRecord, Pack, Receipt, ResultsRecord, commit_path, read_record
from cyclicdask.store.snapshot import snapshot_files
from cyclicdask.store.store import Store

READS_AT_ONCE = 4
_RUN_RECORDS: dict[str, type[records.Record]] = {
    "request.json": records.RequestRecord,
    "outcome.json": records.OutcomeRecord,
}


class Damage(NamedTuple):
    """A damaged or missing file, what it held, and what the user can do about it."""

    path: str
    what: str
    remedy: str


def _pack_chunks(pack: Pack) -> list[str]:
    return [f"{pack.path}/{key}" for key in chunk_keys(pack.shape, (pack.chunk_rows, *pack.shape[1:]))]


def _is_intact(folder: Folder, path: str, metadata: dict[str, Any] | None) -> bool:
    if metadata is None:
        return are_intact(folder, [path])
    # zarr adds an empty `consolidated_metadata` to a group in some places and not in others.
    ignored = {"consolidated_metadata": None}
    try:
        return bool(json.loads(folder.read(path)) | ignored == metadata | ignored)
    except (FileNotFoundError, ValueError, TypeError):
        return False


def damaged_files(folder: Folder, files: Mapping[str, Any]) -> list[str]:
    """Find the files that are missing or damaged. `files` has None for a chunk, and the content for metadata."""
    with ThreadPoolExecutor(READS_AT_ONCE) as pool:
        intact = pool.map(functools.partial(_is_intact, folder), files, files.values())
        return [path for path, is_intact in zip(files, intact, strict=True) if not is_intact]


class Verification:
    """The check of a whole store. `checked` counts its files, and `damage` lists the bad ones.

    Damaged work is only a cache, so its receipts are withdrawn, and the next run that needs it computes it again.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._folder = store.folder
        self.checked = 0
        self.damage = [*self._cohort(), *self._work(), *self._results(), *self._service()]

    def _damaged(self, files: Mapping[str, Any]) -> list[str]:
        self.checked += len(files)
        return damaged_files(self._folder, files)

    def _record(self, path: str, model: type[records.R]) -> records.R | None:
        self.checked += 1
        with contextlib.suppress(DamagedError):
            return read_record(self._folder, path, model)
        return None

    def _cohort(self) -> Iterator[Damage]:
        cohort = None
        for number in records.numbers(self._folder, "cohort"):
            path = commit_path("cohort", number)
            cohort = self._record(path, CohortRecord)
            if cohort is None:
                remedy = "Restore it from a backup, or delete it to go back to the one before."
                yield Damage(path, "a cohort record", remedy)
        if cohort:
            yield from self._series(cohort)

    def _series(self, cohort: CohortRecord) -> Iterator[Damage]:
        for pack in cohort.packs.values():
            group = pack.path.rpartition("/")[0]
            chunks = [*_pack_chunks(pack), f"{group}/channel/c/0", f"{group}/row_size/c/0"]
            for path in self._damaged(dict.fromkeys(chunks)):
                labels = [scan.label for scan in cohort.scans if any(block.pack == pack.path for block in scan.blocks)]
                scans = f"{labels[0]} to {labels[-1]}" if len(labels) > 1 else labels[0]
                yield Damage(path, f"series stored with {scans}", "Ingest them again with --replace.")

    def _work(self) -> Iterator[Damage]:
        receipts: dict[Pack, list[str]] = {}
        remedy = "The next run that needs it computes it again."
        for path in (path for path, _ in self._folder.walk("receipts") if TEMPORARY not in path):
            if receipt := self._record(path, Receipt):
                receipts.setdefault(receipt.pack, []).append(path)
            else:
                self._withdraw([path])
                yield Damage(path, "a receipt", remedy)
        owners = {chunk: paths for pack, paths in receipts.items() for chunk in _pack_chunks(pack)}
        for path in self._damaged(dict.fromkeys(owners)):
            self._withdraw(owners[path])
            yield Damage(path, "finished work", remedy)

    def _withdraw(self, receipts: list[str]) -> None:
        with contextlib.suppress(StoreError):  # the store may be read-only
            for path in receipts:
                self._folder.delete(path)

    def _results(self) -> Iterator[Damage]:
        for job in self._store.jobs():
            versions = self._store.versions(job)
            for version in versions:
                remedy = "Restore it from a backup, or let gc remove it."
                if version == versions[-1]:
                    remedy = "Run the job again."
                for path in self._damaged_in_version(commit_path(f"results/{job}/commits", version)):
                    yield Damage(path, f"version {version} of {job}", remedy)

    def _damaged_in_version(self, commit: str) -> list[str]:
        record = self._record(commit, ResultsRecord)
        if record is None:
            return [commit]
        try:
            return self._damaged(snapshot_files(self._folder, record))
        except DamagedError as error:
            return [error.path]

    def _service(self) -> Iterator[Damage]:
        for path, _ in (*self._folder.walk("runs"), *self._folder.walk("schedules")):
            name = path.rpartition("/")[2]
            model = records.ScheduleRecord if path.startswith("schedules/") else _RUN_RECORDS.get(name)
            if model and TEMPORARY not in path and self._record(path, model) is None:
                yield Damage(path, "the record of a run or schedule", "Delete it, and submit or add it again.")
