"""Looking at a store."""

from typing import TYPE_CHECKING, Any

from cyclicdask.model.table import Cell
from cyclicdask.store.records import ResultsRecord
from cyclicdask.store.store import Location, Store
from cyclicdask.store.tables import channel_union, scan_table

if TYPE_CHECKING:
    import xarray as xr


def open_results(store: Location, name: str, version: int | None = None) -> "xr.DataTree":
    """A version of a job's results, by default the newest, with a node for each step.

    Variables are lazy, and raise `DamagedError` when a chunk is missing or fails its checksum. The tree stays on
    the version that it was opened on, whatever is published later.
    """
    from cyclicdask.store.results_view import open_snapshot

    opened = Store.open(store)
    return open_snapshot(opened.folder, opened.results(name, version)[1])


def open_cohort(store: Location) -> "xr.Dataset":
    """The lazy `series (scan, time, channel)`, padded with NaN, and the scan table as its coordinates."""
    from cyclicdask.store.cohort_view import open_scans

    opened = Store.open(store)
    return open_scans(opened.folder, opened.cohort()[1])


def results_path(store: Location, name: str, version: int | None = None) -> str:
    """The Zarr group of a job's newest published results, which plain xarray can open."""
    opened = Store.open(store)
    return opened.folder.url(opened.results(name, version)[1].snapshot)


def describe_version(store: Store, version: int, record: ResultsRecord) -> dict[str, Any]:
    return {
        "version": version,
        "created": record.created.isoformat(timespec="seconds"),
        "steps": list(record.steps),
        "scans": len(record.scans),
        "left_out": record.left_out,
        "url": store.folder.url(record.snapshot),
    }


def info(store: Location) -> dict[str, Any]:
    """The store's scans with their columns and quality figures, its channels, and its published jobs."""
    opened = Store.open(store)
    _, cohort = opened.cohort()
    table = scan_table(cohort)
    scans: list[dict[str, Cell]] = [
        {"scan": label} | {name: cells[row] for name, cells in table.columns.items()}
        for row, label in enumerate(table.labels)
    ]
    jobs = {name: describe_version(opened, *opened.results(name)) for name in opened.jobs()}
    lists: dict[str, list[str]] = {}
    for block in (block for scan in cohort.scans for block in scan.blocks):
        lists.setdefault(block.role, []).append(block.names)
    channels = {role: channel_union(cohort, keys) for role, keys in lists.items()}
    return {"store": opened.folder.url(), "format": opened.format(), "scans": scans, "channels": channels, "jobs": jobs}
