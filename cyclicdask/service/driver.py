"""The process that drives one run: `python -m cyclicdask.service.driver STORE ID WORKERS SCHEDULER [PLUGIN...]`."""

import contextlib
import dataclasses
import logging
import os
import signal
import sys
import threading
import time
import traceback
from typing import Any, NamedTuple

from cyclicdask.api.ingesting import ingest
from cyclicdask.api.messages import logger
from cyclicdask.api.running import run
from cyclicdask.errors import ClusterLostError, CyclicdaskError, StoreError, UnreachableError
from cyclicdask.store.leases import Lease
from cyclicdask.store.records import LeaseRecord, OutcomeRecord, RequestRecord
from cyclicdask.store.runs import RunFiles
from cyclicdask.store.store import Store

MOST_ATTEMPTS = 5
WATCH_SECONDS = 0.5
SECONDS_BETWEEN_LINES = 30
TRY_LATER = 75
"""The exit status after a fault of the store or the cluster, which leaves the run in the queue."""


class Defaults(NamedTuple):
    """What the service adds to a request: where to run if the request does not say, and the plugin files."""

    workers: int | None
    scheduler: str | None
    plugins: list[str]


class _Stop(BaseException):
    """Ends the run. It is no `Exception`, so that no handler of ordinary errors catches it."""


class _Log(logging.Handler):
    """Gathers the lines of the log, which `flush` writes to the store."""

    def __init__(self, files: RunFiles) -> None:
        super().__init__()
        self._files = files
        self._lines: list[str] = []
        self.formatter = logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
        self.formatter.converter = time.gmtime

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.append(self.format(record) + "\n")

    def flush(self) -> None:
        with self.lock or contextlib.nullcontext(), contextlib.suppress(StoreError):
            if self._lines:
                self._files.append_log("".join(self._lines))
                self._lines.clear()


def _watch(files: RunFiles, log: _Log) -> None:
    """Keep writing the log to the store, and stop this process once the run is cancelled."""
    while True:
        time.sleep(WATCH_SECONDS)
        log.flush()
        with contextlib.suppress(StoreError):
            if files.is_cancelled():
                os.kill(os.getpid(), signal.SIGTERM)
                return


def _stop(*_: Any) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise _Stop


def _work(location: str, request: RequestRecord, lease: Lease, defaults: Defaults) -> OutcomeRecord:
    """Do the ingest that a request asks for, if any, and then run its job."""
    last = time.monotonic()

    def progress(what: str, done: int, total: int) -> None:
        nonlocal last
        lease.progress = f"({what}: {done:,} of {total:,})"
        if time.monotonic() - last > SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            logger.info(lease.progress.strip("()"))

    chosen = request if request.workers or request.scheduler else defaults
    where: dict[str, Any] = {"workers": chosen.workers, "scheduler": chosen.scheduler}
    ingested = None
    if request.ingest:
        ingested = ingest(location, progress=progress, **request.ingest, **where)
        logger.info(ingested.sentence())
    summary = run(location, request.job, plugins=defaults.plugins, progress=progress, **where)
    for line in (*summary.findings, summary.sentence()):
        logger.info(line)
    content = dataclasses.asdict(summary) | {"ingest": ingested and dataclasses.asdict(ingested)}
    if summary.url is None:
        return OutcomeRecord(state="failed", summary=content, error="every scan was left out.")
    is_partial = summary.failed or (ingested and ingested.failed)
    return OutcomeRecord(state="partial" if is_partial else "done", summary=content)


def _attempt(files: RunFiles, request: RequestRecord, lease: Lease, defaults: Defaults) -> OutcomeRecord | None:
    """Try a run once, and return its outcome. None means that it stays in the queue."""
    if files.is_cancelled():
        return OutcomeRecord(state="cancelled")
    if files.attempts() >= MOST_ATTEMPTS:
        return OutcomeRecord(
            state="failed", error=f"{MOST_ATTEMPTS} attempts broke off. See its logs, and check the memory."
        )
    marker = files.begin_attempt()
    try:
        signal.signal(signal.SIGTERM, _stop)
        logger.info("started %s, attempt %d", request.job["name"], files.attempts())
        return _work(files.folder.url(), request, lease, defaults)
    except _Stop:
        files.folder.delete(marker)
        logger.info("stopped; finished work is kept")
        return OutcomeRecord(state="cancelled") if files.is_cancelled() else None
    except (StoreError, ClusterLostError, UnreachableError) as error:
        logger.error("broke off: %s", error)
        return None
    except Exception as error:
        logger.error("failed: %s", error if isinstance(error, CyclicdaskError) else traceback.format_exc())
        return OutcomeRecord(state="failed", error=str(error))
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _yield_to(rival: LeaseRecord) -> None:
    raise _Stop


def drive(location: str, run_id: str, defaults: Defaults) -> int:
    """Do a run unless another process has it or it has ended, and return the exit status."""
    files = RunFiles(Store.open(location).folder, run_id)
    with contextlib.suppress(_Stop), Lease(files.folder, [files.claim]).held([files.claim], _yield_to) as lease:
        request = files.request()
        if request is None or files.outcome():
            return 0
        log = _Log(files)
        logger.addHandler(log)
        logger.setLevel(logging.INFO)
        threading.Thread(target=_watch, args=(files, log), daemon=True).start()
        outcome = _attempt(files, request, lease, defaults)
        log.flush()
        if outcome is None:
            return TRY_LATER
        files.finish(outcome)
    return 0


if __name__ == "__main__":
    try:
        status = drive(sys.argv[1], sys.argv[2], Defaults(int(sys.argv[3]) or None, sys.argv[4] or None, sys.argv[5:]))
    except CyclicdaskError as error:
        print(f"error: {error}", file=sys.stderr, flush=True)
        status = TRY_LATER
    os._exit(status)  # This does not wait for the tasks that a stop left running.
