"""Grouping small items into tasks, and isolating an item that kills its worker."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cyclicdask.engine.tasks import Executor, Progress, Task, WorkerDiedError, silent

SHORTEST = 0.02
LONGEST = 0.8
"""The seconds of work in a batch, as the steps estimate them."""
TASKS_PER_SLOT = 6


def _batch_places(seconds: Sequence[float], slots: int) -> list[list[int]]:
    """Cut items into consecutive runs: long enough to repay a task and its writes, and short enough to share evenly."""
    total = sum(seconds)
    count = max(min(slots * TASKS_PER_SLOT if slots > 1 else 1, int(total / SHORTEST)), int(total / LONGEST), 1)
    count = -(-count // slots) * slots if total > SHORTEST else 1
    grouped: dict[int, list[int]] = {}
    spent = 0.0
    for place, cost in enumerate(seconds):
        grouped.setdefault(int((spent + cost / 2) * count / total), []).append(place)
        spent += cost
    return list(grouped.values())


def batch_tasks(
    name: str, function: Callable[..., Any], items: Sequence[Any], costs: Sequence[tuple[float, int]], slots: int
) -> list[Task]:
    """Make tasks that each call `function` on consecutive items. `costs` are each item's seconds and bytes."""
    tasks = []
    for places in _batch_places([seconds for seconds, _ in costs], slots):
        batch = [items[place] for place in places]
        memory = max(costs[place][1] for place in places)
        tasks.append(Task(name, operator.call, function, (batch,), size=len(batch), memory=memory))
    return tasks


def retry_alone(
    executor: Executor, batches: Sequence[Task], found: Mapping[Task, Any]
) -> tuple[list[Any], list[tuple[Any, str]]]:
    """Run each item of the batches that killed their workers by itself, since a death takes innocent items with it.

    Return the results of those that succeed, and each item that still kills its worker with the reason.
    """
    results = []
    fatal = []
    for batch in batches:
        for item in batch.arguments[0] if isinstance(found.get(batch), WorkerDiedError) else ():
            alone = replace(batch, arguments=([item],), size=1)
            result = executor.compute([alone], silent)[alone]
            if isinstance(result, WorkerDiedError):
                fatal.append((item, str(result)))
            else:
                results.append(result)
    return results, fatal


def run_batches(
    executor: Executor, batches: Sequence[Task], progress: Progress | None = None
) -> tuple[list[Any], list[tuple[Any, str]]]:
    """Return the results of batches, and each item that kills its worker with the reason."""
    found = executor.compute(batches, progress) if batches else {}
    retried, fatal = retry_alone(executor, batches, found)
    return [result for result in found.values() if not isinstance(result, WorkerDiedError)] + retried, fatal
