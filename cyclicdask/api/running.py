"""Running jobs."""

import contextlib
from typing import Any

from cyclicdask.api.messages import announce_wait, log_notes
from cyclicdask.engine import run as engine
from cyclicdask.engine.choosing import executor_for
from cyclicdask.engine.parcel import send_code_of
from cyclicdask.engine.plan import Plan
from cyclicdask.engine.run import RunSummary
from cyclicdask.engine.tasks import Progress, silent
from cyclicdask.jobs.catalogue import Plugins
from cyclicdask.jobs.files import JobLike, loaded
from cyclicdask.jobs.settings import Overrides
from cyclicdask.store.records import numbers
from cyclicdask.store.store import Location, Store


def run(
    store: Location,
    job: JobLike,
    *,
    settings: Overrides = (),
    plugins: Plugins = (),
    client: Any = None,
    workers: int | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    progress: Progress = silent,
) -> RunSummary:
    """Compute what the store lacks of a job, and publish the results.

    A scan on which a step fails is left out, and is named in the summary. A wrong job raises `UsageError`, and changes
    nothing. The work runs on threads, unless one of `client`, `workers` and `scheduler` is given.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.
    job : path, str, Job or dict
        A job file, a preset's name, a `Job`, or a job file's content.
    settings : dict or list of str, optional
        Changes to the job, as in `{"group": "diagnosis", "clean.gsr": True}` or `["clean.gsr=true"]`.
    plugins : path, class or list of them, optional
        Python files that define steps of your own, or the classes of such steps. The job may then name their kinds.
    client : distributed.Client, optional
        Use this client's workers.
    workers : int, optional
        Use so many worker processes on this machine.
    scheduler : str, optional
        Use the workers of the Dask scheduler at this address.
    dry_run : bool, default False
        Only find out what would be computed, and why.
    progress : callable, optional
        It is called as the work goes on, with the name of the work, the number of parts done, and the number of all.

    Returns
    -------
    RunSummary
        The numbers of scans that were computed, reused and left out, the steps' findings, and the results' URL.

    Examples
    --------
    >>> cd.run("study", "cortical-waves", settings={"clean.gsr": True})
    """
    with contextlib.ExitStack() as stack:
        with loaded(job, settings, plugins) as checked:
            opened = Store.open(store)
            plan = Plan(opened, checked)
            log_notes({}, [f"skipped the step {name!r}: {reason}" for name, reason in plan.skipped.items()])
            log_notes({}, [f"step {name!r}: {remark}" for name, remark in plan.remarks.items()])
            if dry_run:
                return engine.dry_run(plan, workers)
            for model in {type(node.step) for node in plan.source_keys}:
                send_code_of(model)
            executor = stack.enter_context(executor_for(opened.folder, client, workers, scheduler, progress))
            stack.enter_context(opened.writing(announce_wait, f"job {checked.name}"))
            if numbers(opened.folder, "cohort")[-1] != plan.cohort_number:
                plan = Plan(opened, checked)
        summary = engine.run(plan, executor)
    log_notes(summary.left_out)
    return summary
