"""The options that commands share, and printing. Results go to stdout, and progress and messages go to stderr."""

import contextlib
import dataclasses
import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any

import typer

StoreArgument = Annotated[str, typer.Argument(metavar="STORE", help="The store's folder, or its s3:// URL.")]
JobArgument = Annotated[str, typer.Argument(metavar="JOB", help="A job file, or a preset's name.")]
NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The job's name.")]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Use N worker processes here, not threads.")]
Scheduler = Annotated[str | None, typer.Option(metavar="URL", help="Use this Dask scheduler's workers.")]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change the job, as in group=diagnosis or clean.gsr=true. Repeats."
    ),
]
Plugins = Annotated[
    list[str] | None, typer.Option("--plugin", metavar="FILE.py", help="A file with steps of your own. Repeats.")
]
Version = Annotated[int | None, typer.Option(metavar="N", help="A version of the results. Default: the newest.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
SECONDS_BETWEEN_LINES = 10


def say(message: str) -> None:
    """Print a message to stderr."""
    print(message, file=sys.stderr)


def print_json(value: Any) -> None:
    """Print a dict or a summary as one JSON object."""
    print(json.dumps(dataclasses.asdict(value) if dataclasses.is_dataclass(value) else value))  # type: ignore[arg-type]


def _cell(value: object) -> str:
    text = "-" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)[1:-1]


def print_table(rows: Sequence[Sequence[object]], indent: str = "") -> None:
    """Print rows with their columns aligned."""
    texts = [list(map(_cell, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        print(indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextlib.contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """Give a function that shows progress, as bars on a terminal and otherwise as an occasional line."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def log(what: str, done: int, total: int) -> None:
            nonlocal last
            if time.monotonic() - last > SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                say(f"{what}: {done:,} of {total:,}")

        yield log
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
    )
    tasks: dict[str, bars.TaskID] = {}
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:

        def show(what: str, done: int, total: int) -> None:
            if what not in tasks:
                tasks[what] = display.add_task(what)
            display.update(tasks[what], completed=done, total=total)

        yield show
