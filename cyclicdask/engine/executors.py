"""Where tasks run: on Dask's threads, or on a distributed cluster."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import dask.threaded
import psutil
from dask.system import CPU_COUNT

from cyclicdask.engine.threads import single_threaded
from cyclicdask.errors import CyclicdaskError

OnFinished = Callable[[int, Any], None]
"""A function that is called with an item's index and its result."""


class WorkerDiedError(CyclicdaskError):
    """Stands in for the result of a task whose worker died each time that it was tried."""


class Executor(Protocol):
    """Runs tasks, each of which may count on `memory` bytes."""

    memory: int

    def slots(self) -> int:
        """Return how many tasks run at once."""

    def each(self, function: Callable[[Any], Any], items: Sequence[Any], finished: OnFinished) -> None:
        """Call `function` on every item, and pass each result to `finished` as it arrives."""

    def reconnect(self) -> bool:
        """Try to recover from a `ClusterLostError`, and tell whether work can go on."""


def perform(function: Callable[[Any], Any], item: Any) -> Any:
    """Call a function on one item, with BLAS limited to one thread. Every executor's tasks go through here."""
    with single_threaded():
        return function(item)


def mapped(executor: Executor, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Call `function` on every item, and return the results in the order of the items."""
    results: list[Any] = [None] * len(items)
    executor.each(function, items, results.__setitem__)
    for result in results:
        if isinstance(result, WorkerDiedError):
            raise result
    return results


class Threads:
    """Runs tasks in this process, on Dask's threaded scheduler."""

    def __init__(self) -> None:
        self.memory = psutil.virtual_memory().total

    def slots(self) -> int:
        return CPU_COUNT

    def reconnect(self) -> bool:
        return False

    def each(self, function: Callable[[Any], Any], items: Sequence[Any], finished: OnFinished) -> None:
        # Dask starts with the last of the keys that have equal priority, so they are numbered backwards.
        indices = {f"task-{len(items) - index:09d}": index for index in range(len(items))}
        # The arguments are bound to the function, or Dask would search them for keys.
        graph = {key: (functools.partial(perform, function, items[index]),) for key, index in indices.items()}

        def after(key: str, result: Any, *_: Any) -> None:
            finished(indices[key], result)

        with single_threaded():
            dask.threaded.get(graph, list(graph), num_workers=CPU_COUNT, callbacks=[(None, None, None, after, None)])
