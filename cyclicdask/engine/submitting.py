"""Sending a graph to a cluster, and what its tasks do once they reach a worker."""

import contextlib
import functools
import itertools
import pickle
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import dask
import distributed
from distributed.comm import CommClosedError
from distributed.system import MEMORY_LIMIT

from cyclicdask.engine.blas import single_threaded
from cyclicdask.engine.parcel import Parcel
from cyclicdask.engine.tasks import Key, Progress, ProgressCount, Task, WorkerDiedError, keys_of
from cyclicdask.errors import ClusterLostError, CyclicdaskError, UsageError
from cyclicdask.store.folder import Folder
from cyclicdask.version import __version__

SECONDS_BETWEEN_REPORTS = 0.25
LOST = "the cluster dropped the work. Finished work is kept; run the command again."


class SmallerWorkerError(ClusterLostError):
    """A worker has joined that has less memory than the run was planned for."""


class Expectations(NamedTuple):
    """What the driver expects of every worker, and what tasks need in order to make tasks of their own.

    `mark` is a file that the driver sees in the store. `topic` is where progress is reported.
    """

    version: str
    folder: Folder
    mark: str | None
    memory: int
    slots: int
    topic: str


def memory_of_thread(memory_limit: int | None, threads: int) -> int:
    """Give each thread's share of a worker's memory."""
    return (memory_limit or MEMORY_LIMIT) // threads


def installed_version() -> str:
    return __version__


def sees_store(folder: Folder, mark: str | None) -> bool:
    """Check that a file which the driver sees is there. For a store that is still to be made, check its place."""
    with contextlib.suppress(CyclicdaskError, OSError):
        if mark:
            return bool(folder.read(mark))
        folder.names("")  # This raises if a bucket cannot be reached.
        return "://" in folder.url() or Path(folder.url()).parent.exists()
    return False


def refuse_unfit(worker: str, version: object, sees: bool, expected: Expectations) -> None:
    """Name a worker that could not do its share."""
    if version != expected.version:
        has = f"has cyclicdask {version}" if isinstance(version, str) else f"cannot import cyclicdask ({version})"
        raise UsageError(f"worker {worker} {has}. Install {expected.version} there.")
    if not sees:
        raise UsageError(
            f"worker {worker} cannot see {expected.folder.url()}. Mount it at the same path there, or give the worker "
            "the S3 credentials."
        )


_checked: set[tuple[str, str]] = set()


def _check_this_worker(worker: distributed.Worker, expected: Expectations, task_memory: int) -> None:
    """Check a worker at its first task of a run, since it may have joined after the driver looked."""
    if (worker.address, expected.topic) not in _checked:
        refuse_unfit(worker.address, __version__, sees_store(expected.folder, expected.mark), expected)
        _checked.add((worker.address, expected.topic))
    share = memory_of_thread(worker.memory_manager.memory_limit, worker.state.nthreads)
    if share < min(expected.memory, 2 * task_memory):
        raise SmallerWorkerError(f"worker {worker.address} has less memory than the others. Run the command again.")


@functools.cache
def _turns(worker_id: str, threads: int) -> threading.Semaphore:
    return threading.Semaphore(threads)


@contextlib.contextmanager
def _thread_freed() -> Iterator[None]:
    """Let the worker run other tasks in this one's place while it waits."""
    distributed.secede()
    try:
        yield
    finally:
        distributed.rejoin()


@contextlib.contextmanager
def _turn_on(worker: distributed.Worker) -> Iterator[None]:
    """Limit the tasks that spread to one for each thread. Each keeps its data while it waits for its parts."""
    turns = _turns(worker.id, worker.state.nthreads)
    if not turns.acquire(blocking=False):
        with _thread_freed():
            turns.acquire()
    try:
        yield
    finally:
        turns.release()


class FromWorker:
    """The executor with which a task on a worker runs its parts on the whole cluster."""

    def __init__(self, worker: distributed.Worker, expected: Expectations) -> None:
        self.memory = expected.memory
        self.slots = expected.slots
        self.progress: Progress = self._report
        self._worker = worker
        self._expected = expected
        self._key = worker.get_current_task()
        self._reported = 0.0
        self._client: distributed.Client | None = None

    def _connected(self) -> distributed.Client:
        """Connect once. The worker's own client would keep the worker from exiting after its scheduler has gone."""
        if self._client is None:
            try:
                self._client = distributed.Client(
                    self._worker.scheduler.address,
                    security=self._worker.security,
                    name="worker",  # Under this name, Dask shows the worker's certificate.
                    set_as_default=False,
                    direct_to_workers=True,
                )
            except OSError:
                raise ClusterLostError(LOST) from None
        return self._client

    def close(self) -> None:
        if self._client is not None:
            with contextlib.suppress(OSError):
                self._client.close(timeout=1)

    def _report(self, what: str, done: int, total: int) -> None:
        if done == total or time.monotonic() > self._reported + SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            self._worker.log_event(self._expected.topic, [what, done, total])

    def stop_if_cancelled(self) -> None:
        """Dask cannot stop a running task, so one that nobody wants any more has to notice that itself."""
        if self._worker.state.tasks[self._key].state == "cancelled":
            raise ClusterLostError("the run was cancelled.")

    def reconnect(self) -> bool:
        return False

    def compute(self, wanted: Sequence[Task], progress: Progress | None = None) -> dict[Task, Any]:
        def report(what: str, done: int, total: int) -> None:
            self.stop_if_cancelled()
            (progress or self.progress)(what, done, total)

        # Parts go before tasks that have not begun, so that what has begun soon lets go of its memory.
        with _thread_freed(), dask.annotate(priority=1):
            return compute_on(self._connected(), self._expected, wanted, report)


def _perform(sealed: bytes, shared: Parcel, *needed: Any) -> Any:
    expected, task = pickle.loads(sealed).open()
    worker = distributed.get_worker()
    _check_this_worker(worker, expected, task.memory)
    call = functools.partial(task.function, shared.open(), *task.arguments, *needed)
    if not task.spreads:
        with single_threaded():
            return call()
    executor = FromWorker(worker, expected)
    with _turn_on(worker), contextlib.closing(executor), single_threaded():
        executor.stop_if_cancelled()
        return call(executor=executor)


def _graph(keys: dict[Task, Key], expected: Expectations, parcels: list[Parcel]) -> dict[Key, Any]:
    """Write tasks as a Dask graph. Their contents are sealed, or Dask would search them and the scheduler unpack them.

    The parcels are added to `parcels`, which must be kept for workers that run inside this process.
    """

    def sealed(function: Callable[..., Any], content: Any) -> Callable[..., Any]:
        parcels.append(Parcel(content))
        return functools.partial(function, pickle.dumps(parcels[-1]))

    graph: dict[Key, Any] = {}
    shared_keys: dict[int, Key] = {}
    for task, key in keys.items():
        if id(task.shared) not in shared_keys:
            shared_keys[id(task.shared)] = shared_key = (key[0].replace(task.name, f"{task.name}-setup", 1), key[1])
            graph[shared_key] = (sealed(pickle.loads, task.shared),)
        bare = Task(task.name, task.function, None, task.arguments, memory=task.memory, spreads=task.spreads)
        graph[key] = (sealed(_perform, (expected, bare)), shared_keys[id(task.shared)], *map(keys.get, task.needs))
    return graph


def _placement(client: distributed.Client, keys: dict[Task, Key]) -> dict[str, Any]:
    """Deal out the tasks that spread among the workers. Dask would put them all where the results they need are."""
    spreading = [key for task, key in keys.items() if task.spreads]
    workers = list(client.nthreads()) if spreading else []
    places = defaultdict(list, {key: [worker] for key, worker in zip(spreading, itertools.cycle(workers))})
    return {"workers": places.__getitem__, "allow_other_workers": True} if places else {}


@contextlib.contextmanager
def _watched(client: distributed.Client) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, distributed.CancelledError | CommClosedError) or client.status != "running":
            raise ClusterLostError(LOST) from None
        raise


def _result(future: distributed.Future) -> Any:
    try:
        return future.result()
    except distributed.KilledWorker as error:
        name = dask.utils.key_split(error.task)
        return WorkerDiedError(f"the worker died at each try of {name}. Give the workers more memory.")


def compute_on(
    client: distributed.Client, expected: Expectations, wanted: Sequence[Task], progress: Progress
) -> dict[Task, Any]:
    """Submit tasks as one graph, and follow it. Only the `wanted` results leave the workers."""
    keys = keys_of(wanted)
    parcels: list[Parcel] = []
    graph = _graph(keys, expected, parcels)
    fetched = set(wanted)
    followed = {key: task for task, key in keys.items() if task.size or task in fetched}
    count = ProgressCount(keys, progress)
    found = {}
    with (
        _watched(client),
        dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}),
        dask.annotate(**_placement(client, keys)),
    ):
        futures = client.get(graph, list(followed), sync=False)
    del graph
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            task = followed[future.key]
            if task in fetched or future.status != "finished":
                with _watched(client):
                    found[task] = _result(future)
            if not isinstance(found.get(task), WorkerDiedError):
                count.finish(task)
            future.release()
    finally:
        with contextlib.suppress(Exception):
            if client.status == "running":
                client.cancel(futures)
    return found
