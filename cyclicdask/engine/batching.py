"""Grouping small items into tasks, and isolating an item that kills its worker."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from cyclicdask.engine.executors import Executor, WorkerDiedError

Item = TypeVar("Item")
Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many of its items are finished, and how many there are."""

SHORTEST, LONGEST = 0.02, 0.5
TASKS_PER_SLOT = 6


def silent(what: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


def batches(items: Sequence[Item], seconds: Sequence[float], slots: int) -> list[list[Item]]:
    """Consecutive runs: long enough to repay a task and its writes, and short enough to share out evenly."""
    total = sum(seconds)
    count = max(min(slots * TASKS_PER_SLOT if slots > 1 else 1, int(total / SHORTEST)), int(total / LONGEST), 1)
    count = -(-count // slots) * slots if total > SHORTEST else 1
    grouped: dict[int, list[Item]] = {}
    spent = 0.0
    for item, cost in zip(items, seconds, strict=True):
        grouped.setdefault(int((spent + cost / 2) * count / total), []).append(item)
        spent += cost
    return list(grouped.values())


def run_batches(
    executor: Executor, function: Callable[[list[Item]], Any], items: Sequence[Item], seconds: Sequence[float],
    finished: Callable[[Any], object], progress: Callable[[int, int], None],
) -> list[tuple[Item, str]]:  # fmt: skip
    """Returns the items that kill their worker even when alone; a death takes innocent neighbours with it."""
    done, suspects = 0, []

    def attempt(groups: list[list[Item]]) -> list[tuple[Item, str]]:
        dead: list[tuple[Item, str]] = []

        def one_finished(index: int, result: Any) -> None:
            nonlocal done
            if isinstance(result, WorkerDiedError):
                dead.extend((item, str(result)) for item in groups[index])
            else:
                finished(result)
                done += len(groups[index])
                progress(done, len(items))

        executor.each(function, groups, one_finished)
        return dead

    if items:
        progress(0, len(items))
        suspects = attempt(batches(items, seconds, executor.slots()))
    return [verdict for item, _ in suspects for verdict in attempt([[item]])]
