"""Submitting a job."""

import subprocess
import sys
import threading
from datetime import UTC, datetime
from secrets import token_hex
from typing import Any

from cyclicdask.engine.choosing import check_choice
from cyclicdask.engine.plan import Plan
from cyclicdask.errors import UsageError
from cyclicdask.jobs.files import JobLike, loaded
from cyclicdask.jobs.job import Job
from cyclicdask.jobs.settings import Overrides
from cyclicdask.service.handle import Run
from cyclicdask.store.leases import SERVICE, holders
from cyclicdask.store.records import RequestRecord
from cyclicdask.store.runs import RunFiles
from cyclicdask.store.store import Location, Store


def portable(job: Job) -> dict[str, Any]:
    """The job as JSON, from which another process must be able to make it again."""
    content = job.model_dump(mode="json")
    try:
        Job(**content)
    except UsageError as error:
        raise UsageError(f"the job cannot be recorded, so run it with cd.run instead: {error}") from None
    return content


def submit(
    store: Location, job: JobLike, *, settings: Overrides = (), workers: int | None = None, scheduler: str | None = None
) -> Run:
    """Check a job, record it in the store, and return at once.

    A running `serve` takes it. If there is none, a detached process starts here, which outlives this one.
    """
    check_choice(None, workers, scheduler)
    opened = Store.open(store)
    with loaded(job, settings) as checked:
        Plan(opened, checked)
    run = RunFiles(opened.folder, f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{token_hex(3)}")
    run.create(RequestRecord(job=portable(checked), workers=workers, scheduler=scheduler))
    if not holders(opened.folder, SERVICE):
        command = [sys.executable, "-m", "cyclicdask.service.server", opened.folder.url(), run.id]
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
        threading.Thread(target=process.wait, daemon=True).start()
    return Run(opened.folder.url(), run.id)
