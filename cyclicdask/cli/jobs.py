"""Commands for jobs."""

import shlex
from itertools import zip_longest
from pathlib import Path
from typing import Annotated

import typer

import cyclicdask as cd
from cyclicdask.cli.terminal import (
    JobArgument,
    Json,
    NameArgument,
    Plugins,
    Scheduler,
    Settings,
    StoreArgument,
    Version,
    Workers,
    print_json,
    print_table,
    progress,
    say,
)
from cyclicdask.errors import UsageError, count, suggestion


def run(
    store: StoreArgument,
    job: JobArgument,
    settings: Settings = None,
    plugins: Plugins = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be computed, why, and at what cost.")
    ] = False,
    json: Json = False,
) -> None:
    """Compute what the store lacks of a job, and publish the results."""
    with progress() as shown:
        summary = cd.run(
            store,
            job,
            settings=settings or (),
            plugins=plugins or (),
            workers=workers,
            scheduler=scheduler,
            dry_run=dry_run,
            progress=shown,
        )
    if json:
        print_json(summary)
    elif summary.reasons is not None:
        print(f"{summary.name}: would compute {count(summary.computed, 'scan')} and reuse {summary.reused:,}.")
        reasons = {
            step: "; ".join(f"{count(scans, 'scan')}: {why}" for why, scans in own.items())
            for step, own in summary.reasons.items()
        }
        print_table([(step, text or "up to date") for step, text in reasons.items()], "  ")
        assert summary.estimate
        print(summary.estimate.sentence())
    else:
        for line in summary.findings:
            print(line)
    if not dry_run:
        say(summary.sentence())
    raise typer.Exit(1 if summary.failed else 0)


def path(store: StoreArgument, name: NameArgument, version: Version = None) -> None:
    """Print the Zarr group of a job's published results."""
    print(cd.results_path(store, name, version))


def steps(
    kind: Annotated[str | None, typer.Argument(metavar="[KIND]", help="The step to describe.")] = None,
    plugins: Plugins = None,
) -> None:
    """List the kinds of step, or describe one."""
    from cyclicdask.jobs import catalogue
    from cyclicdask.model.docstrings import summary

    plugged = catalogue.load_plugins(plugins or ())
    if kind is not None:
        model = catalogue.step_class(kind, plugged)
        print(f"{kind}: takes {model.takes.description}\n\n{model.__doc__}")
        return
    rows = []
    for name in dict.fromkeys([*catalogue.kinds(), *catalogue.installed_kinds(), *plugged]):
        try:
            rows.append((name, summary(catalogue.step_class(name, plugged))))
        except UsageError as error:
            say(f"note: {error}")
    print_table(rows)


def preset(name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The preset to print.")] = None) -> None:
    """List the presets, or print one as a job file to edit."""
    from cyclicdask.jobs.files import presets

    texts = presets()
    if name is None:
        print_table([(key, text.partition("\n")[0].removeprefix("# ")) for key, text in texts.items()])
    elif name in texts:
        print(texts[name], end="")
    else:
        raise UsageError(f"there is no preset {name!r}. {suggestion(name, texts)}")


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write.")] = Path("cyclicdask-demo"),
) -> None:
    """Simulate a cohort, ingest it, recover its cyclic order, and write a report."""
    from cyclicdask.api import demo as api

    with progress() as shown:
        done = api.demo(folder, shown)
    print(f"Wrote {count(done.scans, 'simulated scan')} to {done.recordings}, then ran:\n")
    ingest = ["ingest", str(done.store), str(done.recordings), "--pattern", api.PATTERN, "--tr", f"{done.tr:g}"]
    for words in ingest, ["run", str(done.store), api.PRESET]:
        print("  cyclicdask", shlex.join(words))
    print()
    orders = enumerate(zip_longest(done.true_order, done.recovered_order))
    print_table([("position", "true", "recovered"), *((i, *names) for i, names in orders)], "  ")
    same = done.true_order == done.recovered_order
    print(
        f"\nThe recovered order {'matches' if same else 'differs from'} the true one.\nThe report is "
        f"{done.report}. To look further:\n"
    )
    print(f"  import cyclicdask as cd\n  results = cd.open_results({str(done.store)!r}, {api.PRESET!r})")
    raise typer.Exit(0 if same else 1)
