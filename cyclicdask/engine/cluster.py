"""A distributed cluster to run on: the user's, a remote one, or one on this machine."""

import contextlib
import gc
import logging
import time
import uuid
from collections.abc import Sequence
from typing import Any

import distributed
from distributed.system import MEMORY_LIMIT

from cyclicdask.engine import submitting
from cyclicdask.engine.local_cluster import hide_lost_heartbeats, local_cluster
from cyclicdask.engine.submitting import Expectations, SmallerWorkerError
from cyclicdask.engine.tasks import Progress, Task
from cyclicdask.errors import UnreachableError
from cyclicdask.store.folder import Folder
from cyclicdask.version import __version__

CONNECT_SECONDS = 10
RECONNECT_SECONDS = 600
logger = logging.getLogger("cyclicdask")


class Cluster:
    """Runs tasks on the workers of a `client`, on so many local `workers`, or on those of a `scheduler`.

    Whatever it starts or connects to is closed with the `stack`. Local workers start when the first task needs them.
    """

    def __init__(
        self,
        stack: contextlib.ExitStack,
        folder: Folder,
        client: distributed.Client | None,
        workers: int | None,
        scheduler: str | None,
        progress: Progress,
    ) -> None:
        self.progress = progress
        self.slots = workers or 1
        self.memory = MEMORY_LIMIT // self.slots
        self._stack = stack
        self._folder = folder
        self._scheduler = scheduler
        self._client = client
        self._has_changed = False
        if scheduler is not None:
            self._client = self._first_connection()
        if self._client is not None:
            self._survey(self._client)

    def _connect(self) -> distributed.Client:
        return self._stack.enter_context(
            distributed.Client(self._scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        )

    def _first_connection(self) -> distributed.Client:
        try:
            return self._connect()
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            cause = str(error)
        gc.collect()  # A half-made client that is left until Python exits hangs there.
        raise UnreachableError(f"cannot reach a scheduler at {self._scheduler}: {cause}. Check the address.")

    def _expectations(self) -> Expectations:
        mark = next((f"cohort/{name}" for name in reversed(self._folder.names("cohort"))), None)
        return Expectations(__version__, self._folder, mark, self.memory, self.slots, f"cyclicdask-{uuid.uuid4().hex}")

    def _survey(self, client: distributed.Client) -> None:
        """Count the threads and find the smallest share of memory. Name any worker that could not do its part."""
        found = client.scheduler_info(n_workers=-1)["workers"].values()
        self.slots = max(sum(worker["nthreads"] for worker in found), 1)
        shares = (submitting.memory_of_thread(worker["memory_limit"], worker["nthreads"]) for worker in found)
        self.memory = min(shares, default=MEMORY_LIMIT)
        if not found:
            logger.warning("the scheduler has no workers yet; waiting for one")
        expected = self._expectations()
        versions = client.run(submitting.installed_version, on_error="return")
        sights = client.run(submitting.sees_store, self._folder, expected.mark, on_error="return")
        for worker in versions.keys() & sights.keys():
            has_gone = isinstance(versions[worker], OSError) or isinstance(sights[worker], OSError)
            if not has_gone:
                submitting.refuse_unfit(worker, versions[worker], sights[worker] is True, expected)

    def reconnect(self) -> bool:
        """Look at the workers again. A scheduler that was killed may be back at the same address, without its tasks."""
        assert self._client is not None
        if self._has_changed:
            self._has_changed = False
            self._survey(self._client)
            return True
        deadline = time.monotonic() + RECONNECT_SECONDS
        while self._scheduler and time.monotonic() < deadline:
            logger.warning("lost the scheduler at %s; trying to reach it again", self._scheduler)
            with contextlib.suppress(Exception):
                self._client.close(timeout=1)
            try:
                self._client = self._connect()
                self._survey(self._client)
            except OSError:
                time.sleep(1)
            else:
                return True
        return False

    def compute(self, wanted: Sequence[Task], progress: Progress | None = None) -> dict[Task, Any]:
        if self._client is None:
            cluster = self._stack.enter_context(local_cluster(self.slots))
            self._client = self._stack.enter_context(distributed.Client(cluster, set_as_default=False))
            self._client.run(hide_lost_heartbeats)
        expected = self._expectations()
        report = progress or self.progress
        is_heard = self._client.status == "running" and any(task.spreads for task in wanted)
        if is_heard:
            self._client.subscribe_topic(expected.topic, lambda event: report(*event[1]))
        try:
            return submitting.compute_on(self._client, expected, wanted, report)
        except SmallerWorkerError:
            self._has_changed = True
            raise
        finally:
            if is_heard:
                with contextlib.suppress(Exception):
                    self._client.unsubscribe_topic(expected.topic)
