"""Garbage collection: finding what no kept version and no live job needs."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from cyclicdask.errors import DamagedError
from cyclicdask.store.folder import TEMPORARY, token_time
from cyclicdask.store.leases import WRITER, holders, leases
from cyclicdask.store.records import CohortRecord, Receipt, ResultsRecord, commit_path, numbers, read_record
from cyclicdask.store.runs import RunFiles, last_scheduled
from cyclicdask.store.store import Store

RUN_SECONDS = 30 * 86_400


@dataclass(slots=True)
class Garbage:
    """The paths to delete, by kind, with each record before what it names. `busy` says why some were spared."""

    paths: dict[str, list[str]] = field(default_factory=dict)
    busy: str | None = None

    def add(self, kind: str, *paths: str) -> None:
        if paths:
            self.paths.setdefault(kind, []).extend(paths)


def _older(store: Store, path: str, before: float) -> Iterator[str]:
    """List the entries that are named by tokens from before a time. Anything else was not put there by this program."""
    for name in store.folder.names(path):
        with contextlib.suppress(ValueError):
            if token_time(name) < before:
                yield f"{path}/{name}"


def _kept_versions(store: Store, garbage: Garbage, keep: int, since: float, settled: float) -> list[ResultsRecord]:
    """Find the versions that stay. A reader may have one open, so it stays until its successor has settled."""
    kept = []
    for job in store.jobs():
        replaced = math.inf
        count = 0
        for version in reversed(store.versions(job)):
            path = commit_path(f"results/{job}/commits", version)
            try:
                record = read_record(store.folder, path, ResultsRecord)
            except DamagedError:
                if count == 0:
                    raise
                garbage.add("versions", path)
                continue
            if count < keep or record.created.timestamp() >= since or replaced >= settled:
                kept.append(record)
            else:
                garbage.add("versions", path)
                garbage.add("snapshots", record.snapshot)
            replaced = record.created.timestamp()
            count += 1
    return kept


def _series(store: Store, garbage: Garbage, kept: list[ResultsRecord], settled: float) -> set[str]:
    """Find the cohort records and series that can go, and return the keys of the scans that stay."""
    wanted = {record.cohort for record in kept}
    needed = set()
    keys = set()
    replaced = math.inf
    for number in reversed(numbers(store.folder, "cohort")):
        path = commit_path("cohort", number)
        if number not in wanted and replaced < settled:
            garbage.add("cohort records", path)
            continue
        cohort = read_record(store.folder, path, CohortRecord)
        needed |= {pack.rpartition("/")[0] for pack in cohort.packs}
        keys |= {scan.key for scan in cohort.scans}
        replaced = min(replaced, cohort.created.timestamp())
    garbage.add("series", *(path for path in _older(store, "series", settled) if path not in needed))
    return keys


def _work(store: Store, garbage: Garbage, kept: list[ResultsRecord], keys: set[str], settled: float) -> None:
    """Find the work that no kept version used, and that no run of a kept job could reuse."""
    signatures = {signature for record in kept for signature in record.signatures}
    needed = {path for record in kept for path in record.work}
    receipts = {}
    old = set(_older(store, "work", settled))
    for path in (path for path, _ in store.folder.walk("receipts") if TEMPORARY not in path):
        with contextlib.suppress(DamagedError, FileNotFoundError):
            receipt = read_record(store.folder, path, Receipt)
            receipts[path] = receipt.pack.path
            if path.split("/")[1] in signatures and not keys.isdisjoint(receipt.entries):
                needed.add(receipt.pack.path)
    garbage.add("receipts", *(path for path, pack in receipts.items() if pack in old - needed))
    garbage.add("work", *sorted(old - needed))


def _runs(store: Store, garbage: Garbage, before: float) -> list[str]:
    """Find the runs that ended before a time, and return those that have not ended. A schedule keeps its last run."""
    names = store.folder.names("runs")
    unfinished = []
    for run in RunFiles.all(store.folder):
        request = run.request()
        outcome = run.outcome()
        if request and not outcome:
            unfinished.append(run.id)
        elif outcome and outcome.created.timestamp() < before:
            schedule = request and request.schedule
            if not schedule or run.id != f"{schedule}.{last_scheduled(names, schedule)}":
                garbage.add("runs", f"runs/{run.id}/request.json", f"runs/{run.id}")
    return unfinished


def find_garbage(store: Store, keep: int, since: float, settled: float, now: float) -> Garbage:
    """Find all but each job's newest `keep` versions, those made after `since`, and what was in use after `settled`."""
    folder = store.folder
    garbage = Garbage()
    kept = _kept_versions(store, garbage, keep, since, settled)
    unfinished = _runs(store, garbage, min(now - RUN_SECONDS, since))
    garbage.add("leases", *(path for path, lease in leases(folder).items() if lease is None))
    if writers := holders(folder, WRITER):
        garbage.busy = f"process {writers[0].process} on {writers[0].host} is writing"
    elif unfinished:
        garbage.busy = f"the run {unfinished[0]} has not finished"
    else:
        named = {record.snapshot for record in kept} | set(garbage.paths.get("snapshots", ()))
        for job in folder.names("results"):
            garbage.add("snapshots", *(path for path in _older(store, f"results/{job}", settled) if path not in named))
        _work(store, garbage, kept, _series(store, garbage, kept, settled), settled)
        for top in ("cohort", "receipts", "results", "runs", "schedules"):
            for path, _ in folder.walk(top):
                if f"/{TEMPORARY}" in path and token_time(path.rpartition(TEMPORARY)[2]) < min(settled, now - 60):
                    garbage.add("drafts", path)
    return garbage
