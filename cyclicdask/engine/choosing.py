"""Choosing where tasks run."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cyclicdask.engine.tasks import Executor, Progress
from cyclicdask.engine.threads import Threads
from cyclicdask.errors import UsageError
from cyclicdask.store.folder import Folder

if TYPE_CHECKING:
    from distributed import Client


def check_choice(client: "Client | None", workers: int | None, scheduler: str | None) -> None:
    """Refuse options that contradict one another."""
    if sum(choice is not None for choice in (client, workers, scheduler)) > 1:
        raise UsageError("give only one of a client, a number of workers and a scheduler.")
    if workers is not None and workers < 1:
        raise UsageError(f"the number of workers is {workers}. Give 1 or more, or leave it out to use threads.")


@contextlib.contextmanager
def executor_for(
    folder: Folder, client: "Client | None", workers: int | None, scheduler: str | None, progress: Progress
) -> Iterator[Executor]:
    """Give the executor that the user chose. A local cluster starts only when a task needs it."""
    check_choice(client, workers, scheduler)
    if client is None and workers is None and scheduler is None:
        with contextlib.closing(Threads(progress)) as threads:
            yield threads
        return
    from cyclicdask.engine.cluster import Cluster

    with contextlib.ExitStack() as stack:
        yield Cluster(stack, folder, client, workers, scheduler, progress)
