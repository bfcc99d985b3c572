"""A job's history, and the upkeep of a store."""

import contextlib
import time
from dataclasses import dataclass
from typing import Any

from cyclicdask.api.messages import announce_wait
from cyclicdask.api.opening import describe_version
from cyclicdask.errors import UsageError
from cyclicdask.store.collection import find_garbage
from cyclicdask.store.leases import COLLECTOR, Lease
from cyclicdask.store.store import Location, Store
from cyclicdask.store.verification import Damage, Verification


def history(store: Location, name: str) -> list[dict[str, Any]]:
    """List a job's published versions. `open_results(..., version=)` opens any of them.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.
    name : str
        The job's name.

    Returns
    -------
    list of dict
        Oldest first, each `version` with its time `created`, its `steps`, its number of `scans`, the scans `left_out`
        and its `url`.
    """
    opened = Store.open(store)
    opened.results(name)
    return [describe_version(opened, *opened.results(name, version)) for version in opened.versions(name)]


def _differing(old: dict[str, Any], new: dict[str, Any]) -> dict[str, list[Any]]:
    return {key: [old.get(key), new.get(key)] for key in old | new if old.get(key) != new.get(key)}


def changes(store: Location, name: str, old: int | None = None, new: int | None = None) -> dict[str, Any]:
    """Say what differs between two versions of a job's results.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.
    name : str
        The job's name.
    old : int, optional
        The earlier version. Default: the one before `new`.
    new : int, optional
        The later version. Default: the newest.

    Returns
    -------
    dict
        The scans, columns and steps that were added, removed or changed. Its `settings`, `left_out` and `libraries`
        give each change as `[old, new]`.
    """
    opened = Store.open(store)
    new, after = opened.results(name, new)
    if old is None:
        old = max((version for version in opened.versions(name) if version < new), default=None)
    if old is None:
        raise UsageError(f"version {new} is the first that {name!r} has. There is nothing to compare it with.")
    before = opened.results(name, old)[1]
    shared = [step for step in after.steps if step in before.steps]
    settings = {key: value for key, value in _differing(before.job, after.job).items() if key != "steps"}
    for step in shared:
        one, other = (record.steps[step].parameters[0] | record.job["steps"][step] for record in (before, after))
        settings |= {f"{step}.{key}": pair for key, pair in _differing(one, other).items()}
    same_scans = before.scans.keys() == after.scans.keys()
    return {
        "versions": [old, new],
        "scans_added": [label for label in after.scans if label not in before.scans],
        "scans_removed": [label for label in before.scans if label not in after.scans],
        "scans_changed": [label for label, key in after.scans.items() if before.scans.get(label, key) != key],
        "left_out": _differing(before.left_out, after.left_out),
        "columns_changed": list(_differing(before.columns, after.columns)) if same_scans else [],
        "steps_added": [step for step in after.steps if step not in before.steps],
        "steps_removed": [step for step in before.steps if step not in after.steps],
        "settings": settings,
        "results_changed": [step for step in shared if before.steps[step].parts != after.steps[step].parts],
        "libraries": _differing(before.libraries, after.libraries),
    }


@dataclass(frozen=True, slots=True)
class VerifySummary:
    """What `verify` found.

    Attributes
    ----------
    checked : int
        The number of files that were checked.
    damaged : list of dict
        For each missing or damaged file, its `path`, `what` it holds, and the `remedy`.
    """

    checked: int
    damaged: list[dict[str, str]]


def verify(store: Location) -> VerifySummary:
    """Check every record and chunk of a store. Damaged work is marked, so that the next run computes it again.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.

    Returns
    -------
    VerifySummary
        The number of files, and those that are damaged.
    """
    found = Verification(Store.open(store))
    return VerifySummary(found.checked, list(map(Damage._asdict, found.damage)))


@dataclass(frozen=True, slots=True)
class GcSummary:
    """What `gc` removed, or would remove.

    Attributes
    ----------
    removed : dict
        The paths in the store, by the kind of thing that they held.
    freed_bytes : int
        A lower bound on the space that was freed.
    spared : str or None
        Why series and finished work were left alone, if they were.
    """

    removed: dict[str, list[str]]
    freed_bytes: int
    spared: str | None


def gc(
    store: Location, *, keep: int = 3, keep_days: float = 0, grace_hours: float = 24, dry_run: bool = False
) -> GcSummary:
    """Remove from a store what no kept version and no live job needs.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.
    keep : int, default 3
        Keep so many of each job's newest versions.
    keep_days : float, default 0
        Also keep all the versions of so many days.
    grace_hours : float, default 24
        Keep whatever was written or replaced this recently, since a reader may have it open.
    dry_run : bool, default False
        Only find out what would be removed.

    Returns
    -------
    GcSummary
        What was removed, and how much space that freed.
    """
    if keep < 1 or not keep_days >= 0 or not grace_hours >= 0:
        raise UsageError("gc keeps at least one version, and its periods cannot be negative. Correct the options.")
    opened = Store.open(store)
    now = time.time()
    folder = opened.folder
    with contextlib.nullcontext() if dry_run else Lease(folder, [COLLECTOR]).held([COLLECTOR], announce_wait):
        garbage = find_garbage(opened, keep, now - 86_400 * keep_days, now - 3600 * grace_hours, now)
        paths = [path for own in garbage.paths.values() for path in own]
        freed = sum(size for path in paths if not path.endswith(".json") for _, size in folder.walk(path))
        for path in () if dry_run else paths:
            folder.delete(path)
    return GcSummary(garbage.paths, freed, garbage.busy)
