"""Running tasks on a distributed cluster: the user's, a remote one, or one on this machine."""

import contextlib
import functools
import logging
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import distributed
from distributed.system import MEMORY_LIMIT

from cyclicdask.engine.executors import Finished, WorkerDiedError, perform
from cyclicdask.errors import CyclicdaskError, UsageError
from cyclicdask.version import __version__

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 10


def local_cluster(workers: int) -> distributed.LocalCluster:
    """Single-threaded worker processes. Each HTTP port would bind every interface unless told otherwise."""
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


def _inspect(location: str) -> tuple[str, bool]:
    return __version__, Path(location).exists()


class Cluster:
    def __init__(
        self, stack: contextlib.ExitStack, location: str, client: distributed.Client | None, workers: int | None,
        scheduler: str | None,
    ) -> None:  # fmt: skip
        self._stack, self._location, self._workers = stack, location, workers
        if scheduler is not None:
            try:
                client = stack.enter_context(
                    distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
                )
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                raise UsageError(f"cannot reach a scheduler at {scheduler}: {error}. Check the address.") from None
        self._given = client
        if client is None:
            assert workers is not None
            self.slots, self.memory = workers, MEMORY_LIMIT // workers
        else:
            found = client.scheduler_info(n_workers=-1)["workers"].values()
            self.slots = max(sum(worker["nthreads"] for worker in found), 1)
            self.memory = max((worker["memory_limit"] or MEMORY_LIMIT for worker in found), default=MEMORY_LIMIT)

    @functools.cached_property
    def _client(self) -> distributed.Client:
        if self._given is not None:
            self._check(self._given)
            return self._given
        assert self._workers is not None
        cluster = self._stack.enter_context(local_cluster(self._workers))
        return self._stack.enter_context(distributed.Client(cluster, set_as_default=False))

    def _check(self, client: distributed.Client) -> None:
        """Of a store that is still to be made, workers must see the nearest folder that exists."""
        seen = next(str(path) for path in (Path(self._location), *Path(self._location).parents) if path.exists())
        try:
            answers = client.run(_inspect, seen)
        except ImportError as error:
            raise UsageError(f"a worker cannot import cyclicdask ({error}). Install {__version__} on each.") from None
        for worker, (version, sees) in answers.items():
            if version != __version__:
                raise UsageError(f"worker {worker} has cyclicdask {version}. Install {__version__} there.")
            if not sees:
                raise UsageError(f"worker {worker} cannot see {seen}. Put the store on a file system that all share.")
        if not answers:
            logging.getLogger("cyclicdask").warning("The scheduler has no workers yet; waiting for one.")

    def each(self, function: Callable[[Any], Any], items: Sequence[Any], finished: Finished) -> None:
        if not items:
            return
        # Receipts prevent repeated work. A key that is reused would return a result that may since be withdrawn.
        run, name = uuid.uuid4().hex, getattr(function, "func", function).__name__
        indices = {f"{name}-{run}-{i}": i for i in range(len(items))}
        # The function may hold much data, so it is sent once. Partials keep Dask from searching items for keys.
        shared = self._client.submit(_call, functools.partial(_same, function), key=f"function-{run}")
        futures = self._client.map(
            _perform, [functools.partial(_same, item) for item in items], function=shared, key=list(indices)
        )
        try:
            for future in distributed.as_completed(futures, loop=self._client.loop):
                try:
                    result = future.result()
                except distributed.KilledWorker:
                    result = WorkerDiedError("the worker died at each try. Give the workers more memory.")
                except (distributed.CancelledError, distributed.comm.CommClosedError) as error:
                    raise CyclicdaskError(
                        f"the cluster dropped the work ({error}). Finished work is kept; run the command again."
                    ) from None
                finished(indices[future.key], result)
                future.release()
        finally:
            with contextlib.suppress(Exception):
                self._client.cancel([shared, *futures])


def _same(value: Any) -> Any:
    return value


def _perform(item: Callable[[], Any], function: Callable[[Any], Any]) -> Any:
    return perform(function, item())


def _call(task: Callable[[], Any]) -> Any:
    return task()
