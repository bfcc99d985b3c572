"""Schedules: a job, and optionally an ingest before it, at the times of a cron expression."""

import os
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from cyclicdask.api.ingesting import check_ingest
from cyclicdask.engine.choosing import check_choice
from cyclicdask.errors import UsageError, suggestion
from cyclicdask.jobs.catalogue import PluginFiles
from cyclicdask.jobs.files import JobLike, loaded
from cyclicdask.jobs.settings import Overrides
from cyclicdask.service.submission import portable
from cyclicdask.store.folder import Folder
from cyclicdask.store.records import RequestRecord, ScheduleRecord, create_record
from cyclicdask.store.runs import RunFiles, last_scheduled, schedules
from cyclicdask.store.store import Location, Store

__all__ = ["add", "entries", "remove"]


def _times(cron: str, timezone: str, after: datetime) -> CronSim:
    """Iterate over the times of a cron expression that come after a moment."""
    if timezone not in (zones := available_timezones()):
        raise UsageError(f"{timezone!r} is not a time zone. {suggestion(timezone, sorted(zones))}")
    try:
        return CronSim(cron, after.astimezone(ZoneInfo(timezone)))
    except CronSimError as error:
        raise UsageError(
            f"{cron!r} is not a cron expression ({error}). Write '0 2 * * *' for each night at two."
        ) from None


def _anchored(value: Any) -> Any:
    """Make a path absolute if it exists, since the service has another working folder."""
    if isinstance(value, str | os.PathLike) and Path(value).expanduser().exists():
        return str(Path(value).expanduser().absolute())
    return value


def add(
    store: Location,
    job: JobLike,
    cron: str,
    *,
    timezone: str = "UTC",
    name: str | None = None,
    settings: Overrides = (),
    plugins: PluginFiles = (),
    sources: Sequence[Location] = (),
    ingest: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> str:
    """Schedule a job as it is now. `serve` runs it.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.
    job : path, str, Job or dict
        A job file, a preset's name, a `Job`, or a job file's content.
    cron : str
        The minute, hour, day, month and weekday, as in `0 2 * * *`.
    timezone : str, default "UTC"
        The zone of those times, such as `Europe/Berlin`.
    name : str, optional
        The schedule's name. Default: the job's.
    settings : dict or list of str, optional
        Changes to the job, as in `run`.
    plugins : path or list of paths, optional
        Python files with which to check the job. They are not recorded, so `serve` must be given them too.
    sources : list of paths, optional
        Files and folders to ingest before each run.
    ingest : dict, optional
        The options of `cd.ingest` for those sources.
    workers : int, optional
        Use so many worker processes, and not threads.
    scheduler : str, optional
        Use the workers of the Dask scheduler at this address.

    Returns
    -------
    str
        The schedule's name.
    """
    check_choice(None, workers, scheduler)
    opened = Store.open(store, may_be_new=bool(sources or ingest))
    options = dict(ingest or {})
    if next(_times(cron, timezone, datetime.now(UTC)), None) is None:
        raise UsageError(f"{cron!r} never comes. Check the day and the month.")
    with loaded(job, settings, plugins) as checked:
        name = name or re.sub(r"[^A-Za-z0-9_-]", "-", checked.name)
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,80}", name):
        raise UsageError(f"a schedule's name may hold letters, digits, - and _, but this is {name!r}. Rename it.")
    if sources or options:
        for key in options.keys() & {"manifest", "atlas", "channel_table", "participants"}:
            options[key] = _anchored(options[key])
        options["source"] = list(map(_anchored, [sources] if isinstance(sources, str | os.PathLike) else sources))
        check_ingest(store, options)
    request = RequestRecord(
        job=portable(checked, plugins), ingest=options or None, workers=workers, scheduler=scheduler, schedule=name
    )
    opened.initialise()
    record = ScheduleRecord(cron=cron, timezone=timezone, request=request)
    if not create_record(opened.folder, f"schedules/{name}.json", record):
        raise UsageError(f"there is already a schedule {name!r}. Remove it first, or give another --name.")
    return name


def remove(store: Location, name: str) -> None:
    """Remove a schedule. A run that it has already queued goes on.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.
    name : str
        The schedule's name.
    """
    folder = Store.open(store).folder
    known = [file.removesuffix(".json") for file in folder.names("schedules")]
    if name not in known:
        raise UsageError(f"there is no schedule {name!r}. {suggestion(name, known)}")
    folder.delete(f"schedules/{name}.json")


def _last(folder: Folder, name: str, schedule: ScheduleRecord) -> tuple[int, RunFiles | None, datetime]:
    """Give the number and the files of a schedule's last run, and the time from which to look for the next."""
    number = last_scheduled(folder.names("runs"), name)
    run = RunFiles(folder, f"{name}.{number}")
    if request := run.request():
        return number, run, max(request.due or schedule.created, schedule.created)
    if number and "request.json" not in folder.names(f"runs/{run.id}"):  # It is being made, or its maker died.
        earlier = RunFiles(folder, f"{name}.{number - 1}").request()
        return number - 1, None, max((earlier and earlier.due) or schedule.created, schedule.created)
    return number, None, schedule.created


def entries(store: Location) -> list[dict[str, Any]]:
    """List a store's schedules.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.

    Returns
    -------
    list of dict
        Each schedule's `name`, `job`, `cron`, `timezone`, `next` time, `last_run` and `ingest` options.
    """
    folder = Store.open(store).folder
    found = []
    for name, schedule in schedules(folder).items():
        _, run, since = _last(folder, name, schedule)
        found.append({
            "name": name,
            "job": schedule.request.job["name"],
            "cron": schedule.cron,
            "timezone": schedule.timezone,
            "next": next(_times(schedule.cron, schedule.timezone, since)).isoformat(),
            "last_run": run and run.id,
            "ingest": schedule.request.ingest,
        })  # fmt: skip
    return found


def queue_due(folder: Folder, now: datetime) -> list[str]:
    """Queue one run for each schedule whose time has come since its last run, unless that run is unfinished."""
    queued = []
    for name, schedule in schedules(folder).items():
        number, run, since = _last(folder, name, schedule)
        due = None
        for moment in _times(schedule.cron, schedule.timezone, since):
            if moment.timestamp() > now.timestamp():
                break
            due = moment.astimezone(UTC)
        if due and due > since and (run is None or run.outcome()):
            new = RunFiles(folder, f"{name}.{number + 1}")
            if new.create(RequestRecord(**schedule.request.model_dump(exclude={"token", "created"}) | {"due": due})):
                queued.append(new.id)
    return queued
