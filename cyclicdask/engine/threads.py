"""Running a graph on this process's threads."""

import contextlib
import copy
import functools
import importlib.util
import runpy
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import dask.threaded
from dask.system import CPU_COUNT

from cyclicdask.engine.blas import single_threaded
from cyclicdask.engine.tasks import Key, Progress, ProgressCount, Task, keys_of, silent


@functools.cache
def memory_limit() -> int:
    """Give Dask's limit on this machine's memory, which knows about containers and Slurm.

    Its module is run alone, because importing all of `distributed` would add a third of a second to every command.
    """
    package = importlib.util.find_spec("distributed")
    assert package and package.origin
    return runpy.run_path(str(Path(package.origin).with_name("system.py")))["MEMORY_LIMIT"]


class _Memory:
    """Lets tasks start only while their memory fits, so that a large scan runs with fewer others beside it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._taken = 0
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def taken(self, size: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not (size and self._taken) or self._taken + size <= self._limit)
            self._taken += size
        try:
            yield
        finally:
            with self._changed:
                self._taken -= size
                self._changed.notify_all()


class Threads:
    """Runs tasks on Dask's threaded scheduler.

    The tasks that a task makes run in a second pool of threads, so that it can wait for them without blocking them.
    """

    def __init__(self, progress: Progress = silent) -> None:
        self.memory = memory_limit()
        self.slots = CPU_COUNT
        self.progress = progress
        self._pool = ThreadPoolExecutor(self.slots, "cyclicdask")
        self._parts_pool = ThreadPoolExecutor(self.slots, "cyclicdask-parts")
        self._memory = _Memory(self.memory)
        self._stopped = threading.Event()

    def reconnect(self) -> bool:
        return False

    def close(self) -> None:
        """Start no more tasks. Those under way run to their end, and nobody waits for them."""
        self._stopped.set()
        for pool in (self._pool, self._parts_pool):
            pool.shutdown(wait=False)

    def _perform(self, task: Task, *needed: Any) -> Any:
        with self._memory.taken(task.memory), single_threaded():
            if self._stopped.is_set():
                raise CancelledError
            if not task.spreads:
                return task.function(task.shared, *task.arguments, *needed)
            for_parts = copy.copy(self)
            for_parts._pool = self._parts_pool
            return task.function(task.shared, *task.arguments, *needed, executor=for_parts)

    def compute(self, wanted: Sequence[Task], progress: Progress | None = None) -> dict[Task, Any]:
        keys = keys_of(wanted)
        tasks = {key: task for task, key in keys.items()}
        # The arguments are bound to the function, or Dask would search them for keys.
        graph = {
            key: (functools.partial(self._perform, task), *map(keys.get, task.needs)) for task, key in keys.items()
        }
        count = ProgressCount(keys, progress or self.progress)

        def finished(key: Key, *_: Any) -> None:
            count.finish(tasks[key])

        callbacks = [(None, None, None, finished, None)]
        with single_threaded():
            results = dask.threaded.get(graph, [keys[task] for task in wanted], pool=self._pool, callbacks=callbacks)
        return dict(zip(wanted, results, strict=True))
