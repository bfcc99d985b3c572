"""Commands for a job's history and a store's upkeep."""

from typing import Annotated

import typer
from typer import Argument, Option

import cyclicdask as cd
from cyclicdask.cli.terminal import Json, NameArgument, StoreArgument, print_json, print_table, say
from cyclicdask.errors import count, listing


def history(store: StoreArgument, name: NameArgument, json: Json = False) -> None:
    """List a job's published versions."""
    versions = cd.history(store, name)
    rows = [(own["version"], own["created"], own["scans"], len(own["left_out"]), own["url"]) for own in versions]
    if json:
        print_json({"versions": versions})
    else:
        print_table([("version", "created", "scans", "left out", "url"), *rows])


def diff(
    store: StoreArgument,
    name: NameArgument,
    old: Annotated[int | None, Argument(metavar="[OLD]", help="Default: the version before NEW.")] = None,
    new: Annotated[int | None, Argument(metavar="[NEW]", help="Default: the newest.")] = None,
    json: Json = False,
) -> None:
    """Show what changed between two versions of a job's results."""
    found = cd.changes(store, name, old, new)
    if json:
        print_json(found)
        return
    rows = []
    for kind, entries in found.items():
        texts = (
            [f"{key}: {was} → {now}" for key, (was, now) in entries.items()]
            if isinstance(entries, dict)
            else [listing(entries, 20)]
        )
        rows += [(kind.replace("_", " "), text) for text in texts if text]
    print_table(rows)


def verify(store: StoreArgument, json: Json = False) -> None:
    """Check every checksum, and say what is damaged and how to mend it."""
    summary = cd.verify(store)
    if json:
        print_json(summary)
    else:
        for damage in summary.damaged:
            print("{path} is missing or damaged: {what}. {remedy}".format(**damage))
    say(f"Checked {count(summary.checked, 'file')}; {len(summary.damaged):,} damaged.")
    raise typer.Exit(1 if summary.damaged else 0)


def gc(
    store: StoreArgument,
    keep: Annotated[int, Option(metavar="N", help="Keep each job's newest N versions.")] = 3,
    keep_days: Annotated[float, Option(metavar="D", help="Also keep all versions of the last D days.")] = 0,
    grace: Annotated[float, Option(metavar="HOURS", help="Keep whatever was written or replaced this recently.")] = 24,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would be removed.")] = False,
    json: Json = False,
) -> None:
    """Remove what no kept version and no live job needs."""
    summary = cd.gc(store, keep=keep, keep_days=keep_days, grace_hours=grace, dry_run=dry_run)
    if json:
        print_json(summary)
    else:
        print_table([(kind, len(paths), listing(paths, 2)) for kind, paths in summary.removed.items()])
    say(f"{'Would free' if dry_run else 'Freed'} at least {summary.freed_bytes / 1e6:,.1f} MB.")
    if summary.spared:
        say(f"Series and work were left alone, since {summary.spared}.")
