"""The service: it queues the schedules' runs, and starts a driver for each run that has none.

`python -m cyclicdask.service.server STORE ID [PLUGIN...]` does so for one run. `submit` detaches such a process.
"""

import contextlib
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from cyclicdask.api.messages import logger
from cyclicdask.engine.choosing import check_choice
from cyclicdask.errors import StoreError, UsageError
from cyclicdask.jobs.catalogue import PluginFiles, load_plugins, plugin_files
from cyclicdask.service.handle import Status, status_of, supervision
from cyclicdask.service.schedule import queue_due
from cyclicdask.store.folder import Folder
from cyclicdask.store.leases import PASSING_SERVICE, SERVICE, Lease, leases
from cyclicdask.store.runs import RunFiles
from cyclicdask.store.store import Location, Store

POLL_SECONDS = 1.0
STOP_SECONDS = 20
MOST_FRUITLESS_STARTS = 8


class _Drivers:
    """The service's child processes. One that leaves its run unfinished is started again after a pause that doubles."""

    def __init__(self, folder: Folder, options: list[str], only: str | None) -> None:
        self._folder = folder
        self._options = options
        self._only = only
        self.running: dict[str, subprocess.Popen[bytes]] = {}
        self.ended: list[Status] = []
        self.starts: dict[str, int] = {}
        self._not_before: dict[str, float] = {}
        self._finished: set[str] = set()

    def any_exited(self) -> bool:
        return any(process.poll() is not None for process in self.running.values())

    def reap(self) -> None:
        """Note how each driver that has exited left its run."""
        for run in [run for run, process in self.running.items() if process.poll() is not None]:
            files = RunFiles(self._folder, run)
            status = files.outcome() and status_of(files)
            code = self.running.pop(run).returncode
            if status:
                self.ended.append(status)
                logger.info("run %s: %s %s", run, status.state, status.detail)
            elif code:
                self._not_before[run] = time.monotonic() + min(2 ** (self.starts[run] - 1), 300)
                logger.warning("the driver of run %s ended with status %d before the run did", run, code)

    def unclaimed(self) -> list[str]:
        """List the unfinished runs that no other process has taken, oldest first."""
        claimed = {thing for lease in leases(self._folder).values() if lease for thing in lease.holds}
        waiting = []
        for files in [RunFiles(self._folder, self._only)] if self._only else RunFiles.all(self._folder):
            if files.id in self._finished or files.id in self.running:
                continue
            if files.outcome():
                self._finished.add(files.id)
            elif not self._only and supervision(files.id) in claimed:
                continue
            elif files.claim not in claimed and (request := files.request()):
                waiting.append((request.created, files.id))
        return [run for _, run in sorted(waiting)]

    def start(self, run: str) -> None:
        if time.monotonic() >= self._not_before.get(run, 0):
            command = [sys.executable, "-m", "cyclicdask.service.driver", self._folder.url(), run, *self._options]
            self.running[run] = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
            self.starts[run] = self.starts.get(run, 0) + 1
            logger.info("run %s: started as process %d", run, self.running[run].pid)

    def stop(self) -> None:
        for process in self.running.values():
            process.terminate()
        for process in self.running.values():
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)
            process.kill()


def serve(
    store: Location,
    *,
    once: bool = False,
    parallel: int = 1,
    workers: int | None = None,
    scheduler: str | None = None,
    plugins: PluginFiles = (),
    clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    only: str | None = None,
) -> list[Status]:
    """Run a store's submitted and scheduled jobs, until SIGTERM or SIGINT arrives.

    A stop leaves unfinished runs in the queue, with their finished work.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.
    once : bool, default False
        Return when all that is due now has ended.
    parallel : int, default 1
        How many runs may go at a time.
    workers : int, optional
        The number of worker processes for runs that name neither workers nor a scheduler.
    scheduler : str, optional
        The address of the Dask scheduler for such runs.
    plugins : path or list of paths, optional
        Python files that define steps of your own. Each run reads them afresh.
    clock : callable, optional
        It gives the time with which schedules are compared. Default: the present.
    only : str, optional
        The id of the one run to take.

    Returns
    -------
    list of Status
        The runs that this service brought to an end.
    """
    check_choice(None, workers, scheduler)
    if parallel < 1:
        raise UsageError(f"parallel is {parallel}. Give 1 or more.")
    if not only:  # The driver of a submitted run records what is wrong with its plugins.
        load_plugins(plugins)
    folder = Store.open(store).folder
    stopping = threading.Event()
    drivers = _Drivers(folder, [str(workers or 0), scheduler or "", *plugin_files(plugins)], only)
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: stopping.set()))
        # `submit` must not leave a run to a service that is about to exit, so such a one holds another lease.
        lease = Lease(folder, [supervision(only)] if only else [PASSING_SERVICE if once else SERVICE])
        stack.enter_context(lease.held())
        stack.callback(drivers.stop)
        if once and not only:
            queue_due(folder, clock())
        while not stopping.is_set():
            try:
                drivers.reap()
                if not once:
                    queue_due(folder, clock())
                waiting = drivers.unclaimed()
            except StoreError as error:
                if once:
                    raise
                logger.warning("%s", error)
                waiting = []
                time.sleep(POLL_SECONDS)
            if once and not waiting and not drivers.running:
                break
            for run in waiting:
                if once and drivers.starts.get(run, 0) >= MOST_FRUITLESS_STARTS:
                    raise StoreError(
                        f"the run {run} cannot be started or cannot record its end. Check the store's space."
                    )
                if len(drivers.running) < parallel:
                    drivers.start(run)
            deadline = time.monotonic() + POLL_SECONDS
            while time.monotonic() < deadline and not stopping.is_set() and not drivers.any_exited():
                time.sleep(0.02)
    return drivers.ended


if __name__ == "__main__":
    serve(sys.argv[1], once=True, only=sys.argv[2], plugins=sys.argv[3:])
