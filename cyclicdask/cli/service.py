"""Commands for submitted and scheduled runs."""

import dataclasses
import logging
from typing import Annotated, Any

import typer
from typer import Option

import cyclicdask as cd
from cyclicdask.cli.ingest_options import with_ingest_options
from cyclicdask.cli.terminal import (
    JobArgument,
    Json,
    Plugins,
    Scheduler,
    Settings,
    StoreArgument,
    Workers,
    print_json,
    print_table,
    say,
)

RunArgument = Annotated[str, typer.Argument(metavar="ID", help="As `submit` or `status` printed it.")]
INCOMPLETE = ("partial", "failed", "cancelled", "stalled")
schedule = typer.Typer(
    help="Add, list and remove schedules, which `serve` runs.", no_args_is_help=True, rich_markup_mode=None
)


def submit(
    store: StoreArgument,
    job: JobArgument,
    settings: Settings = None,
    plugins: Plugins = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Record a job in the store, and print its run's id. A service takes it, or else a detached process."""
    run = cd.submit(store, job, settings=settings or (), plugins=plugins or (), workers=workers, scheduler=scheduler)
    if json:
        print_json(run.status())
    else:
        print(run.id)


def status(
    store: StoreArgument,
    run: Annotated[str | None, typer.Argument(metavar="[ID]", help="Default: every run.")] = None,
    wait: Annotated[bool, Option("--wait", help="Wait for the end; exit 1 unless all was done.")] = False,
    json: Json = False,
) -> None:
    """Show the state of submitted and scheduled runs."""
    found = [cd.Run(store, run).status()] if run else cd.runs(store)
    awaited = []
    if wait:
        awaited = [cd.Run(store, own.id).wait() for own in found if run or own.state in ("queued", "running")]
        found = awaited if run else cd.runs(store)
    if json:
        print_json(found[0] if run else {"runs": list(map(dataclasses.asdict, found))})
    else:
        rows = [(own.id, own.job, own.state, own.submitted, own.detail or _counts(own.summary)) for own in found]
        print_table([("run", "job", "state", "submitted", ""), *rows])
    raise typer.Exit(1 if any(own.state in INCOMPLETE for own in awaited) else 0)


def _counts(summary: dict[str, Any] | None) -> str:
    text = "version {version}: {computed:,} computed, {reused:,} reused, {failed:,} failed"
    return text.format(**summary) if summary else ""


def logs(store: StoreArgument, run: RunArgument) -> None:
    """Print a run's log so far."""
    print(cd.Run(store, run).logs(), end="")


def cancel(store: StoreArgument, run: RunArgument) -> None:
    """Stop a run. Its finished work is kept."""
    state = cd.Run(store, run).cancel().state
    say(f"The run {run} {'will stop within seconds' if state == 'running' else f'is {state}'}.")


def serve(
    store: StoreArgument,
    once: Annotated[bool, Option("--once", help="Exit when what is due has ended, as suits cron.")] = False,
    parallel: Annotated[int, Option(metavar="N", help="Runs at a time.")] = 1,
    plugins: Plugins = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run the store's queue and schedules. It opens no port, and SIGTERM stops it cleanly."""
    logging.getLogger("cyclicdask").setLevel(logging.INFO)
    ended = cd.serve(store, once=once, parallel=parallel, plugins=plugins or (), workers=workers, scheduler=scheduler)
    raise typer.Exit(1 if once and any(run.state in ("partial", "failed") for run in ended) else 0)


@schedule.command("add")
@with_ingest_options
def add_schedule(
    store: StoreArgument,
    job: JobArgument,
    cron: Annotated[str, Option(metavar="EXPRESSION", help="Minute, hour, day, month and weekday, as in '0 2 * * *'.")],
    timezone: Annotated[str, Option(metavar="ZONE", help="Such as Europe/Berlin.")] = "UTC",
    name: Annotated[str | None, Option(help="Default: the job's name.")] = None,
    source: Annotated[list[str] | None, Option(metavar="PATH", help="Ingest this before each run. Repeats.")] = None,
    settings: Settings = None,
    plugins: Plugins = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Schedule a job, as its file is now. The options of `ingest` apply to the sources."""
    given: dict[str, Any] = {"timezone": timezone, "name": name, "workers": workers, "scheduler": scheduler}
    given |= {"settings": settings or (), "plugins": plugins or (), "sources": source or ()}
    print(cd.schedule.add(store, job, cron, ingest=options, **given))


@schedule.command("list")
def list_schedules(store: StoreArgument, json: Json = False) -> None:
    """List the schedules, each with its next time."""
    entries = cd.schedule.entries(store)
    columns = ("name", "job", "cron", "timezone", "next", "last_run")
    if json:
        print_json({"schedules": entries})
    else:
        print_table([columns, *([entry[key] for key in columns] for entry in entries)])


@schedule.command("remove")
def remove_schedule(store: StoreArgument, name: Annotated[str, typer.Argument(metavar="NAME")]) -> None:
    """Remove a schedule. A run that it has queued goes on."""
    cd.schedule.remove(store, name)
