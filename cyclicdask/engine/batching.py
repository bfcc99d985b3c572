"""Grouping small items into tasks, and isolating an item that kills its worker."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from cyclicdask.engine.executors import Executor, WorkerDiedError

Item = TypeVar("Item")
Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many of its items are finished, and how many there are."""

SHORTEST_SECONDS = 0.02
LONGEST_SECONDS = 0.5
TASKS_PER_SLOT = 6


def silent(what: str, done: int, total: int) -> None:
    """Show no progress."""


def batches(items: Sequence[Item], seconds: Sequence[float], slots: int) -> list[list[Item]]:
    """Cut items into runs that are long enough to repay a task and its writes, and short enough to share evenly."""
    total = sum(seconds)
    if total <= SHORTEST_SECONDS:
        return [list(items)]
    to_share = min(slots * TASKS_PER_SLOT if slots > 1 else 1, int(total / SHORTEST_SECONDS))
    count = max(to_share, int(total / LONGEST_SECONDS))
    count += -count % slots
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
    """Call `function` on batches of items, given the `seconds` that each takes, and pass its results to `finished`.

    A worker's death takes innocent items with it, so each of them is tried again alone. Return the items that kill
    their worker even then, each with a message.
    """
    if not items:
        return []
    done = 0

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

    progress(0, len(items))
    suspects = attempt(batches(items, seconds, executor.slots()))
    return [killer for item, _ in suspects for killer in attempt([[item]])]
