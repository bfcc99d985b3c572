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
from cyclicdask.jobs.files import JobLike, loaded
from cyclicdask.jobs.settings import Overrides
from cyclicdask.service.submission import portable
from cyclicdask.store.folder import Folder
from cyclicdask.store.records import RequestRecord, ScheduleRecord, create_record
from cyclicdask.store.runs import RunFiles, last_scheduled, schedules
from cyclicdask.store.store import Location, Store

__all__ = ["add", "entries", "remove"]


def _times(cron: str, timezone: str, after: datetime) -> CronSim:
    if timezone not in (zones := available_timezones()):
        raise UsageError(f"{timezone!r} is not a time zone. {suggestion(timezone, sorted(zones))}")
    try:
        return CronSim(cron, after.astimezone(ZoneInfo(timezone)))
    except CronSimError as error:
        raise UsageError(
            f"{cron!r} is not a cron expression ({error}). Write '0 2 * * *' for each night at two."
        ) from None


def _anchored(value: Any) -> Any:
    """A path that exists, made absolute, since the service has another working folder."""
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
    sources: Sequence[Location] = (),
    ingest: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> str:
    """Schedule a job as it is now, and return the schedule's name. `serve` runs it.

    Each run first ingests `sources`, with the options of `cd.ingest` in `ingest`.
    """
    check_choice(None, workers, scheduler)
    opened, options = Store.open(store, may_be_new=bool(sources or ingest)), dict(ingest or {})
    if next(_times(cron, timezone, datetime.now(UTC)), None) is None:
        raise UsageError(f"{cron!r} never comes. Check the day and the month.")
    with loaded(job, settings) as checked:
        name = name or re.sub(r"[^A-Za-z0-9_-]", "-", checked.name)
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,80}", name):
        raise UsageError(f"a schedule's name may hold letters, digits, - and _, but this is {name!r}. Rename it.")
    if sources or options:
        options |= {
            key: _anchored(options[key])
            for key in options.keys() & {"manifest", "atlas", "channel_table", "participants"}
        }
        options["source"] = [
            _anchored(source) for source in ([sources] if isinstance(sources, str | os.PathLike) else sources)
        ]
        check_ingest(store, options)
    request = RequestRecord(
        job=portable(checked), ingest=options or None, workers=workers, scheduler=scheduler, schedule=name
    )
    opened.initialise()
    if not create_record(
        opened.folder, f"schedules/{name}.json", ScheduleRecord(cron=cron, timezone=timezone, request=request)
    ):
        raise UsageError(f"there is already a schedule {name!r}. Remove it first, or give another --name.")
    return name


def remove(store: Location, name: str) -> None:
    """A run that has already been queued goes on."""
    folder = Store.open(store).folder
    known = [file.removesuffix(".json") for file in folder.names("schedules")]
    if name not in known:
        raise UsageError(f"there is no schedule {name!r}. {suggestion(name, known)}")
    folder.delete(f"schedules/{name}.json")


def _last(folder: Folder, name: str, schedule: ScheduleRecord) -> tuple[int, RunFiles | None, datetime]:
    """The number and files of a schedule's last run, and the time from which to look for the next."""
    number = last_scheduled(folder.names("runs"), name)
    run = RunFiles(folder, f"{name}.{number}")
    if request := run.request():
        return number, run, max(request.due or schedule.created, schedule.created)
    if number and "request.json" not in folder.names(f"runs/{run.id}"):  # being created, or its creator died
        earlier = RunFiles(folder, f"{name}.{number - 1}").request()
        return number - 1, None, max((earlier and earlier.due) or schedule.created, schedule.created)
    return number, None, schedule.created


def entries(store: Location) -> list[dict[str, Any]]:
    """Each schedule, with its last run and its next time."""
    folder, found = Store.open(store).folder, []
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
    """Queue one run for each schedule whose time has come, however often, unless its last run is unfinished."""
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
