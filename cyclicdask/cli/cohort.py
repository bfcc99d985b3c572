"""Commands for a store's scans."""

from typing import Annotated, Any

import typer
from typer import Option

import cyclicdask as cd
from cyclicdask.cli.ingest_options import with_ingest_options
from cyclicdask.cli.terminal import (
    Json,
    Scheduler,
    StoreArgument,
    Workers,
    print_json,
    print_table,
    progress,
    say,
)
from cyclicdask.errors import count, listing

MOST_SCANS_SHOWN = 50


@with_ingest_options
def ingest(
    store: StoreArgument,
    sources: Annotated[list[str] | None, typer.Argument(metavar="SOURCE...", help="Files and folders.")] = None,
    withdraw: Annotated[
        list[str] | None, Option(metavar="FILE", help="A participants or channel table that no longer counts. Repeats.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show how each file would be read.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Add recordings to a store, and replace those that have changed."""
    with progress() as shown:
        summary = cd.ingest(
            store,
            sources or (),
            withdraw=withdraw or (),
            dry_run=dry_run,
            workers=workers,
            scheduler=scheduler,
            progress=shown,
            **options,
        )
    if json:
        print_json(summary)
    elif summary.readings:
        rows: list[Any] = [("file", "scan", "samples", "rate", "channels", "attached")]
        for path, scan, samples, channels, speed, attached in (reading.values() for reading in summary.readings):
            rows.append((path, scan, samples, speed, f"{len(channels)}: {listing(channels, 2)}", ", ".join(attached)))
        print_table(rows)
    say("Would have: " * dry_run + summary.sentence())
    raise typer.Exit(1 if summary.failed else 0)


def remove(
    store: StoreArgument,
    scans: Annotated[
        list[str] | None, typer.Argument(metavar="SCAN...", help="Labels such as sub-07/ses-2, or subjects.")
    ] = None,
    where: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Only scans with this value. Repeats.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the scans, and leave them.")] = False,
) -> None:
    """Take scans out of a store's cohort."""
    from cyclicdask.readers.options import parse_pairs

    labels = cd.remove(store, *scans or (), dry_run=dry_run, **parse_pairs(where or (), "=", "site=NYU"))
    print_table([[label] for label in labels])
    say(f"{'Would remove' if dry_run else 'Removed'} {count(len(labels), 'scan')}.")


def _range(values: list[Any]) -> str:
    """Describe the lowest and the highest of some numbers."""
    known = sorted({value for value in values if value is not None})
    return "unknown" if not known else f"{known[0]:.6g}" + (f" to {known[-1]:.6g}" if len(known) > 1 else "")


def _overview(found: dict[str, Any]) -> list[tuple[str, str]]:
    """Give the first lines of `info`, each as a heading and a text."""
    from cyclicdask.store.tables import QUALITY

    scans = found["scans"]
    subjects = {scan["subject"] for scan in scans}
    lines = [
        ("store", f"{found['store']} (format {found['format']})"),
        ("cohort", f"{count(len(scans), 'scan')} of {count(len(subjects), 'subject')}"),
    ]
    if scans:
        lines += [(name, _range([scan[name] for scan in scans])) for name in ("samples", "rate")]
        lines += [(role, f"{len(names)}: {listing(names, 6)}") for role, names in found["channels"].items()]
        lines.append(("columns", listing((name for name in scans[0] if name not in ("scan", "rate", *QUALITY)), 12)))
    for name, job in found["jobs"].items():
        size = f"{count(job['scans'], 'scan')}, {len(job['left_out']):,} left out"
        lines.append((f"job {name}", f"version {job['version']} of {job['created']}: {size}"))
    return lines


def _is_flawed(scan: dict[str, Any]) -> bool:
    return (
        any(scan[flaw] for flaw in ("dead_channels", "censored_share", "duplicate_of")) or scan["outlier_share"] > 0.01
    )


def _print_quality(scans: list[dict[str, Any]], every: bool) -> None:
    """Print each scan's quality figures. Of a large cohort, print only the scans with flaws."""
    from cyclicdask.store.tables import QUALITY

    if len(scans) > MOST_SCANS_SHOWN and not every:
        flawed = list(filter(_is_flawed, scans))
        print(
            f"\n{count(len(flawed), 'scan')} with dead channels, censored rows, a duplicate or over 1% of "
            "outliers. --all lists every scan."
        )
        scans = flawed[:MOST_SCANS_SHOWN]
    if scans:
        known = [name for name in ("scan", "rate", *QUALITY) if any(scan[name] is not None for scan in scans)]
        columns = [name for name in known if name != "duration"]
        print()
        print_table([columns, *([scan[name] for name in columns] for scan in scans)])


def info(
    store: StoreArgument,
    every: Annotated[
        bool, Option("--all", help="List every scan of a large cohort, not only those with flaws.")
    ] = False,
    json: Json = False,
) -> None:
    """Describe a store's cohort, each scan's quality, and the published jobs."""
    found = cd.info(store)
    if json:
        print_json(found)
    else:
        print_table(_overview(found))
        _print_quality(found["scans"], every)
