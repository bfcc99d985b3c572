"""Submitting a job."""

import subprocess
import sys
import threading
import time
from datetime import UTC, datetime
from secrets import token_hex
from typing import Any

from cyclicdask.engine.choosing import check_choice
from cyclicdask.engine.plan import Plan
from cyclicdask.errors import UsageError
from cyclicdask.jobs.catalogue import PluginFiles, load_plugins, plugin_files, step_class
from cyclicdask.jobs.files import JobLike, loaded
from cyclicdask.jobs.job import Job
from cyclicdask.jobs.settings import Overrides
from cyclicdask.jobs.source_key import source_key
from cyclicdask.service.handle import Run, supervision
from cyclicdask.store.folder import Folder
from cyclicdask.store.leases import SERVICE, Lease, holders
from cyclicdask.store.records import RequestRecord
from cyclicdask.store.runs import RunFiles
from cyclicdask.store.store import Location, Store


def portable(job: Job, plugins: PluginFiles) -> dict[str, Any]:
    """Give a job as JSON, once it is certain that another process with the same plugin files can make it again."""
    plugged = load_plugins(plugin_files(plugins))
    for name, step in job.steps.items():
        if step.is_built_in():
            continue
        try:
            is_found = source_key(step_class(step.kind, plugged)) == source_key(type(step))
        except UsageError:
            is_found = False
        if not is_found:
            raise UsageError(
                f"another process could not find the class {type(step).__name__} of the step {name!r}, as a store "
                "holds no code. Give it a kind of its own and pass its file in `plugins`, or use cd.run."
            )
    content = job.model_dump(mode="json")
    try:
        Job.with_plugins(content, plugged)
    except UsageError as error:
        raise UsageError(f"the job cannot be recorded, so run it with cd.run instead: {error}") from None
    return content


def _detach(folder: Folder, run: str, files: list[str]) -> "subprocess.Popen[bytes]":
    """Start the process that supervises one run, and that outlives this one."""
    command = [sys.executable, "-m", "cyclicdask.service.server", folder.url(), run, *files]
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    threading.Thread(target=process.wait, daemon=True).start()
    return process


def submit(
    store: Location,
    job: JobLike,
    *,
    settings: Overrides = (),
    plugins: PluginFiles = (),
    workers: int | None = None,
    scheduler: str | None = None,
) -> Run:
    """Check a job, record it in the store, and return without waiting for it.

    A running `serve` takes the job. If there is none, or if the job comes with plugins, a detached process starts on
    this machine, and outlives this one.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.
    job : path, str, Job or dict
        A job file, a preset's name, a `Job`, or a job file's content.
    settings : dict or list of str, optional
        Changes to the job, as in `run`.
    plugins : path or list of paths, optional
        Python files that define steps of your own. They must stay in place until the run has ended.
    workers : int, optional
        Use so many worker processes, and not threads.
    scheduler : str, optional
        Use the workers of the Dask scheduler at this address.

    Returns
    -------
    Run
        A handle with which to follow or cancel the run, and to open its results.
    """
    check_choice(None, workers, scheduler)
    opened = Store.open(store)
    folder = opened.folder
    with loaded(job, settings, plugins) as checked:
        Plan(opened, checked)
    request = RequestRecord(job=portable(checked, plugins), workers=workers, scheduler=scheduler)
    run = RunFiles(folder, f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{token_hex(3)}")
    if files := plugin_files(plugins):
        # A service may lack these plugins. This lease keeps it off the run until the new process holds its own.
        with Lease(folder, [supervision(run.id)]).held():
            run.create(request)
            process = _detach(folder, run.id, files)
            while process.returncode is None and len(holders(folder, supervision(run.id))) < 2:
                time.sleep(0.05)
    else:
        run.create(request)
        if not holders(folder, SERVICE):
            _detach(folder, run.id, [])
    return Run(folder.url(), run.id)
