"""Tasks and their dependencies, as the engine hands them to threads or to a cluster."""

import functools
import operator
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from cyclicdask.errors import CyclicdaskError
from cyclicdask.model.sums import add, tree

Progress = Callable[[str, int, int], None]
"""A function that is called with what is being done, how many of its items are finished, and how many there are."""
Key = tuple[str, int]


def silent(what: str, done: int, total: int) -> None:
    """Show no progress."""


class WorkerDiedError(CyclicdaskError):
    """Stands in for the result of a task whose worker died each time that it was tried."""


@dataclass(frozen=True, eq=False, slots=True)
class Task:
    """One call, `function(shared, *arguments, *results of needs)`.

    Attributes
    ----------
    name
        What Dask's dashboard calls it.
    shared
        An object that many tasks are given. It is sent to each worker only once.
    size, title
        The number of items that it finishes, and what the progress calls them if not by `name`.
    memory
        The bytes that it is expected to need.
    spreads
        Whether it makes tasks of its own. It is then also given an `executor` for them.
    """

    name: str
    function: Callable[..., Any]
    shared: Any
    arguments: tuple[Any, ...] = ()
    needs: Sequence["Task"] = ()
    size: int = 0
    title: str = ""
    memory: int = 0
    spreads: bool = False


class Executor(Protocol):
    """Runs tasks. `slots` of them run at once, and each may count on `memory` bytes."""

    memory: int
    slots: int
    progress: Progress

    def compute(self, wanted: Sequence[Task], progress: Progress | None = None) -> dict[Task, Any]:
        """Run tasks and all that they need as one graph, and return their results.

        A `WorkerDiedError` is also returned for each needed task with a `size` that killed its workers.
        """

    def reconnect(self) -> bool:
        """Try to recover from a `ClusterLostError`, and tell whether work can go on."""


def keys_of(wanted: Sequence[Task]) -> dict[Task, Key]:
    """Give a Dask key to these tasks and to all that they need. Each task comes after its needs.

    Keys are new every time. Receipts prevent repeated work, and an old key would return a result that may since have
    been withdrawn.
    """
    token = uuid.uuid4().hex
    keys: dict[Task, Key] = {}

    def visit(task: Task) -> None:
        if task not in keys:
            for need in task.needs:
                visit(need)
            keys[task] = (f"{task.name}-{token}", len(keys))

    for task in wanted:
        visit(task)
    return keys


class ProgressCount:
    """Counts the finished items of some tasks, and reports each change."""

    def __init__(self, tasks: Iterable[Task], progress: Progress) -> None:
        self._progress = progress
        self._done = Counter[str]()
        self._totals = Counter[str]()
        for task in tasks:
            if task.size:
                self._totals[task.title or task.name] += task.size
        for title, total in self._totals.items():
            progress(title, 0, total)

    def finish(self, task: Task) -> None:
        if task.size:
            title = task.title or task.name
            self._done[title] += task.size
            self._progress(title, self._done[title], self._totals[title])


def combined(name: str, parts: Sequence[Task], combine: Callable[..., Any]) -> Task:
    """Give the root of a tree of tasks that combine the results of the `parts`."""
    return tree(lambda part: part, parts, lambda *needs: Task(f"{name}-combine", operator.call, combine, needs=needs))


def results_of(wanted: Sequence[Task], found: Mapping[Task, Any]) -> list[Any]:
    """List the results of tasks, and raise if one of them killed its workers."""
    for task in wanted:
        if isinstance(found[task], WorkerDiedError):
            raise found[task]
    return [found[task] for task in wanted]


def spread_over(executor: Executor, name: str, title: str) -> dict[str, Any]:
    """Give the `map` and the `sum` of a step's `Context`, which hand the step's parts to an executor."""

    def parts(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Task]:
        part = functools.partial(Task, f"{name}-part", operator.call, function, size=1, title=f"{title}, parts")
        return [part((item,)) for item in items]

    def map_parts(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        if len(items) < 2:
            return list(map(function, items))
        tasks = parts(function, items)
        return results_of(tasks, executor.compute(tasks))

    def sum_parts(function: Callable[[Any], Any], items: Sequence[Any]) -> Any:
        if len(items) == 1:
            return function(items[0])
        root = combined(name, parts(function, items), add)
        return results_of([root], executor.compute([root]))[0]

    return {"map": map_parts, "sum": sum_parts}
