"""Running tasks on a distributed cluster: the user's, a remote one, or one on this machine."""

import contextlib
import logging
import pickle
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import dask
import distributed
from distributed.comm import CommClosedError
from distributed.system import MEMORY_LIMIT

from cyclicdask.engine.executors import OnFinished, WorkerDiedError, perform
from cyclicdask.engine.parcel import Parcel
from cyclicdask.errors import ClusterLostError, CyclicdaskError, UnreachableError, UsageError
from cyclicdask.store.folder import Folder
from cyclicdask.version import __version__

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 10
RECONNECT_SECONDS = 600
logger = logging.getLogger("cyclicdask")


def local_cluster(workers: int) -> distributed.LocalCluster:
    """Start worker processes with one thread each. Every port is put on loopback, which is not Dask's default."""
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host=LOOPBACK,
        protocol="tcp://",
        dashboard_address=f"{LOOPBACK}:0",
        worker_dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.ERROR,
    )


def _hide_lost_heartbeats() -> None:
    """Keep a local worker from printing a traceback when the cluster closes in the middle of its heartbeat."""
    logging.getLogger("distributed.worker").addFilter(
        lambda record: "scheduler during heartbeat" not in str(record.msg)
    )


def _version() -> str:
    return __version__


def _sees(folder: Folder, mark: str | None) -> bool:
    """Tell whether this process sees the file `mark` of a store, or with no mark the place for a new store."""
    with contextlib.suppress(CyclicdaskError, OSError):
        if mark:
            return bool(folder.read(mark))
        folder.names("")  # This raises if a bucket cannot be reached.
        return "://" in folder.url() or Path(folder.url()).parent.exists()
    return False


class Cluster:
    """Runs tasks on the workers of a client, of a scheduler, or of a local cluster that starts when first needed."""

    def __init__(
        self,
        stack: contextlib.ExitStack,
        folder: Folder,
        client: distributed.Client | None,
        workers: int | None,
        scheduler: str | None,
    ) -> None:
        self._stack = stack
        self._folder = folder
        self._workers = workers
        self._scheduler = scheduler
        self._connected = client
        if scheduler is not None:
            try:
                self._connected = self._connect()
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                raise UnreachableError(
                    f"cannot reach a scheduler at {scheduler}: {error}. Check the address."
                ) from None
        if self._connected is None:
            assert workers is not None
            self._slots = workers
            self.memory = MEMORY_LIMIT // workers
        else:
            self._check_workers(self._connected)

    def _connect(self) -> distributed.Client:
        return self._stack.enter_context(
            distributed.Client(self._scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        )

    @property
    def _client(self) -> distributed.Client:
        if self._connected is None:
            assert self._workers is not None
            cluster = self._stack.enter_context(local_cluster(self._workers))
            self._connected = self._stack.enter_context(distributed.Client(cluster, set_as_default=False))
            self._connected.run(_hide_lost_heartbeats)
        return self._connected

    def _check_workers(self, client: distributed.Client) -> None:
        """Count the workers' threads and memory, and refuse one with another version or without the store."""
        found = client.scheduler_info(n_workers=-1)["workers"].values()
        self._slots = max(sum(worker["nthreads"] for worker in found), 1)
        self.memory = max((worker["memory_limit"] or MEMORY_LIMIT for worker in found), default=MEMORY_LIMIT)
        if not found:
            logger.warning("the scheduler has no workers yet; waiting for one")
        for worker, version in client.run(_version, on_error="return").items():
            if version != __version__ and not isinstance(version, OSError):
                has = (
                    f"has cyclicdask {version}" if isinstance(version, str) else f"cannot import cyclicdask ({version})"
                )
                raise UsageError(f"worker {worker} {has}. Install {__version__} there.")
        mark = next((f"cohort/{name}" for name in reversed(self._folder.names("cohort"))), None)
        for worker, sees in client.run(_sees, self._folder, mark, on_error="return").items():
            if sees is not True and not isinstance(sees, OSError):  # A worker that has just gone does no harm.
                raise UsageError(
                    f"worker {worker} cannot see {self._folder.url()}. Mount it at the same path there, or give the "
                    "worker the S3 credentials."
                )

    def slots(self) -> int:
        return self._slots

    def reconnect(self) -> bool:
        """Wait for a lost scheduler to come back at the same address, and tell whether it did."""
        deadline = time.monotonic() + RECONNECT_SECONDS
        while self._scheduler and time.monotonic() < deadline:
            logger.warning("lost the scheduler at %s; trying to reach it again", self._scheduler)
            with contextlib.suppress(Exception):
                self._client.close(timeout=1)
            try:
                self._connected = self._connect()
                self._check_workers(self._connected)
            except OSError:
                time.sleep(1)
            else:
                return True
        return False

    def each(self, function: Callable[[Any], Any], items: Sequence[Any], finished: OnFinished) -> None:
        if not items:
            return
        # The keys are always new. Under an old key, Dask would return a result that may since have been withdrawn.
        run = uuid.uuid4().hex
        inner = getattr(function, "func", function)
        name = getattr(inner, "__name__", type(inner).__name__)
        indices = {f"{name}-{run}-{i}": i for i in range(len(items))}
        # Dask would walk through plain arguments, to name them and to look for keys, and the scheduler would rebuild
        # them. The function may hold much data, so it is sent once.
        parcels = [Parcel(content) for content in (function, *items)]
        with self._watched(), dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
            shared = self._client.submit(pickle.loads, pickle.dumps(parcels[0]), key=f"function-{run}")
            sealed = [pickle.dumps(parcel) for parcel in parcels[1:]]
            futures = self._client.map(_perform, sealed, function=shared, version=__version__, key=list(indices))
        try:
            for future in distributed.as_completed(futures, loop=self._client.loop):
                try:
                    with self._watched():
                        result = future.result()
                except distributed.KilledWorker:
                    result = WorkerDiedError("the worker died at each try. Give the workers more memory.")
                finished(indices[future.key], result)
                future.release()
        finally:
            with contextlib.suppress(Exception):
                if self._client.status == "running":
                    self._client.cancel([shared, *futures])

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        """Turn the errors that follow the loss of the scheduler into `ClusterLostError`."""
        try:
            yield
        except Exception as error:
            if isinstance(error, distributed.CancelledError | CommClosedError) or self._client.status != "running":
                raise ClusterLostError(
                    "the cluster dropped the work. Finished work is kept; run the command again."
                ) from None
            raise


def _perform(item: bytes, function: Parcel, version: str) -> Any:
    if version != __version__:  # This worker joined after the others were checked.
        raise UsageError(
            f"worker {distributed.get_worker().address} has cyclicdask {__version__}. Install {version} there."
        )
    return perform(function.open(), pickle.loads(item).open())
