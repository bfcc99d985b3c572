"""Where tasks run: on Dask's threads, or on a distributed cluster."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import psutil

from cyclicdask.engine.memory import reuse_memory
from cyclicdask.engine.threads import single_threaded
from cyclicdask.errors import CyclicdaskError

DASK_IMPORT_SECONDS = 0.07
Finished = Callable[[int, Any], None]


class WorkerDiedError(CyclicdaskError):
    """Stands in for the result of a task whose worker died each time that it was tried."""


class Executor(Protocol):
    memory: int  # bytes that one task may count on

    def slots(self, seconds: float) -> int:
        """How many tasks of so much work in all would run at once."""

    def each(self, function: Callable[[Any], Any], items: Sequence[Any], finished: Finished) -> None:
        """Call `function` on every item, and `finished` with each item's index and result as they come."""

    def reconnect(self) -> bool:
        """After `ClusterLostError`: whether work can go on."""


def perform(function: Callable[[Any], Any], item: Any) -> Any:
    """The task that every executor runs."""
    reuse_memory()
    with single_threaded():
        return function(item)


def mapped(executor: Executor, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Results in the order of the items."""
    results: list[Any] = [None] * len(items)
    executor.each(function, items, results.__setitem__)
    for result in results:
        if isinstance(result, WorkerDiedError):
            raise result
    return results


class Threads:
    def __init__(self) -> None:
        self.memory = psutil.virtual_memory().total

    def slots(self, seconds: float) -> int:
        if seconds < 2 * DASK_IMPORT_SECONDS and "dask" not in sys.modules:
            return 1  # sharing it out would save less than the import costs
        from dask.system import CPU_COUNT

        return CPU_COUNT

    def reconnect(self) -> bool:
        return False

    def each(self, function: Callable[[Any], Any], items: Sequence[Any], finished: Finished) -> None:
        if len(items) == 1:
            finished(0, perform(function, items[0]))
            return
        import dask.threaded
        from dask.system import CPU_COUNT

        # Dask runs keys of equal priority from the last in order, and would search plain arguments for keys.
        last = len(items) - 1
        graph = {f"task-{last - i:09d}": (functools.partial(perform, function, item),) for i, item in enumerate(items)}

        def after(key: str, result: Any, *_: Any) -> None:
            finished(last - int(key.removeprefix("task-")), result)

        with single_threaded():
            dask.threaded.get(graph, list(graph), num_workers=CPU_COUNT, callbacks=[(None, None, None, after, None)])
