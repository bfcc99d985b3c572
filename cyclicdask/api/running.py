"""Running jobs."""

import contextlib
from typing import Any

from cyclicdask.api.messages import announce_wait, log_notes
from cyclicdask.engine import run as engine
from cyclicdask.engine.batching import Progress, silent
from cyclicdask.engine.choosing import executor_for
from cyclicdask.engine.plan import Plan
from cyclicdask.engine.run import RunSummary
from cyclicdask.jobs.files import JobLike, loaded
from cyclicdask.jobs.settings import Overrides
from cyclicdask.store.records import numbers
from cyclicdask.store.store import Location, Store


def run(
    store: Location,
    job: JobLike,
    *,
    settings: Overrides = (),
    client: Any = None,
    workers: int | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    progress: Progress = silent,
) -> RunSummary:
    """Compute what the store lacks of a job, and publish the results.

    `job` is a job file, a preset's name, a `Job` or its content as a dict. `settings` changes it, as in
    `{"group": "diagnosis", "clean.gsr": True}`. Work runs on threads, unless there
    is a `distributed.Client`, a number of `workers` for a cluster on this machine, or a `scheduler`'s address.
    A scan that fails is left out, and named in the summary. A wrong job raises `UsageError`, and changes nothing.
    """
    with contextlib.ExitStack() as stack:
        with loaded(job, settings) as checked:
            plan = Plan(opened := Store.open(store), checked)
            log_notes({}, [f"skipped the step {name!r}: {reason}" for name, reason in plan.skipped.items()])
            log_notes({}, [f"step {name!r}: {remark}" for name, remark in plan.remarks.items()])
            if dry_run:
                return engine.dry_run(plan)
            executor = stack.enter_context(executor_for(opened.folder, client, workers, scheduler))
            stack.enter_context(opened.writing(announce_wait, f"job {checked.name}"))
            if numbers(opened.folder, "cohort")[-1] != plan.cohort_number:
                plan = Plan(opened, checked)
        summary = engine.run(plan, executor, progress)
    log_notes(summary.left_out)
    return summary
