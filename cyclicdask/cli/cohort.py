"""Commands for a store's scans."""

from typing import Annotated, Any, Literal

import typer
from typer import Option

import cyclicdask as cd
from cyclicdask.cli.terminal import (
    Json,
    Scheduler,
    StoreArgument,
    Workers,
    count,
    print_json,
    print_table,
    progress,
    say,
)
from cyclicdask.errors import listing

MOST_SCANS_SHOWN = 50


def ingest(
    store: StoreArgument,
    sources: Annotated[list[str] | None, typer.Argument(metavar="SOURCE...", help="Files and folders.")] = None,
    pattern: Annotated[
        str | None, Option(metavar="P", help="A path below each folder, such as '{subject}/visit_{session}.csv'.")
    ] = None,
    manifest: Annotated[
        str | None, Option(metavar="FILE", help="A table of files: path, subject, session, rate and so on.")
    ] = None,
    tr: Annotated[
        list[str] | None,
        Option(metavar="S", help="Seconds a sample; or NYU=2, repeated, for files with that pattern field."),
    ] = None,
    rate: Annotated[list[str] | None, Option(metavar="HZ", help="Samples a second, in the same forms.")] = None,
    trust_rate: Annotated[
        bool, Option("--trust-rate", help="Let --tr or --rate overrule headers and sidecars.")
    ] = False,
    channels_in: Annotated[Literal["rows", "columns"] | None, Option(help="Where unnamed channels lie.")] = None,
    scans_in: Annotated[Literal["first", "last"] | None, Option(help="The axis of scans in a 3-D array.")] = None,
    variable: Annotated[list[str] | None, Option(metavar="NAME[:ROLE[:HZ]]", help="An array to read. Repeats.")] = None,
    role: Annotated[
        list[str] | None,
        Option(metavar="CHANNEL:ROLE", help="signal, force, confound or other; * is a wildcard. Repeats."),
    ] = None,
    atlas: Annotated[
        str | None, Option(metavar="FILE|NAME", help="Labels or spheres for images; or which BIDS atlas to take.")
    ] = None,
    radius: Annotated[float | None, Option(metavar="MM", help="The radius of spheres.")] = None,
    entity: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Take only BIDS files with this entity. Repeats.")
    ] = None,
    channel_table: Annotated[
        str | None, Option(metavar="FILE|NAME", help="Channel names, roles, networks and positions.")
    ] = None,
    participants: Annotated[
        str | None, Option(metavar="FILE", help="A participants table: .tsv, .csv or .xlsx.")
    ] = None,
    participant_column: Annotated[str, Option(metavar="COL", help="Its column of identifiers.")] = "participant_id",
    replace: Annotated[
        bool, Option("--replace", help="Read every file again, and let it replace a scan from another file.")
    ] = False,
    mix_channels: Annotated[bool, Option("--mix-channels", help="Accept scans that share few channel names.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show how each file would be read.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Add recordings to a store, and replace those that have changed."""
    options = {
        name: value
        for name, value in locals().items()
        if value is not None and name not in ("store", "sources", "json")
    }
    with progress() as shown:
        summary = cd.ingest(store, sources or (), progress=shown, **options)
    if json:
        print_json(summary)
    elif summary.readings:
        rows: list[Any] = [("file", "scan", "samples", "rate", "channels", "attached")]
        for path, scan, samples, channels, speed, attached in (reading.values() for reading in summary.readings):
            rows.append((path, scan, samples, speed, f"{len(channels)}: {listing(channels, 2)}", ", ".join(attached)))
        print_table(rows)
    say(
        f"{'Would have: ' if dry_run else ''}{count(summary.added, 'scan')} added, {summary.replaced:,} replaced, "
        f"{summary.unchanged:,} unchanged; {count(summary.failed, 'file')} left out. The store has "
        f"{count(summary.scans, 'scan')}."
    )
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


def _spread(values: list[Any]) -> str:
    known = sorted({value for value in values if value is not None})
    return "unknown" if not known else f"{known[0]:.6g}" + (f" to {known[-1]:.6g}" if len(known) > 1 else "")


def info(
    store: StoreArgument,
    every: Annotated[
        bool, Option("--all", help="List every scan of a large cohort, not only those with flaws.")
    ] = False,
    json: Json = False,
) -> None:
    """Describe a store's cohort, each scan's quality, and the published jobs."""
    from cyclicdask.store.tables import QUALITY

    found = cd.info(store)
    if json:
        print_json(found)
        return
    scans = found["scans"]
    lines = [("store", f"{found['store']} (format {found['format']})")]
    lines.append(
        ("cohort", f"{count(len(scans), 'scan')} of {count(len({scan['subject'] for scan in scans}), 'subject')}")
    )
    if scans:
        lines += [(name, _spread([scan[name] for scan in scans])) for name in ("samples", "rate")]
        lines += [(role, f"{len(names)}: {listing(names, 6)}") for role, names in found["channels"].items()]
        lines.append(("columns", listing((name for name in scans[0] if name not in ("scan", "rate", *QUALITY)), 12)))
    for name, job in found["jobs"].items():
        lines.append(
            (
                f"job {name}",
                f"version {job['version']} of {job['created']}: {count(job['scans'], 'scan')}, "
                f"{len(job['left_out']):,} left out",
            )
        )
    print_table(lines)
    if len(scans) > MOST_SCANS_SHOWN and not every:
        flawed = [
            scan
            for scan in scans
            if scan["dead_channels"] or scan["censored_share"] or scan["duplicate_of"] or scan["outlier_share"] > 0.01
        ]
        print(
            f"\n{count(len(flawed), 'scan')} with dead channels, censored rows, a duplicate or over 1% of "
            "outliers. --all lists every scan."
        )
        scans = flawed[:MOST_SCANS_SHOWN]
    if scans:
        columns = [
            name
            for name in ("scan", "rate", *QUALITY)
            if name != "duration" and any(scan[name] is not None for scan in scans)
        ]
        print()
        print_table([columns, *([scan[name] for name in columns] for scan in scans)])
