"""Looking at a store."""

from typing import TYPE_CHECKING, Any

from cyclicdask.model.table import Cell
from cyclicdask.store.chosen_chunks import Chunks
from cyclicdask.store.records import ResultsRecord
from cyclicdask.store.store import Location, Store
from cyclicdask.store.tables import channel_union, scan_table

if TYPE_CHECKING:
    import xarray as xr


def open_results(store: Location, name: str, version: int | None = None, *, chunks: Chunks = None) -> "xr.DataTree":
    """Open a job's published results.

    The tree stays on the version that it was opened on, whatever is published later. Reading a chunk that is missing
    or fails its checksum raises `DamagedError`.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.
    name : str
        The job's name.
    version : int, optional
        The version of the results. Default: the newest.
    chunks : dict, int or "auto", optional
        The Dask chunks, as in xarray: a length for every dimension, or a dict of lengths by dimension. -1 is the whole
        dimension, and "auto" lets Dask choose. A step ignores the dimensions that it lacks. Default, also for a
        dimension that the dict leaves out: the chunks in which the results are stored.

    Returns
    -------
    xarray.DataTree
        A node for each step, with lazy variables.
    """
    from cyclicdask.store.results_view import open_snapshot

    opened = Store.open(store)
    return open_snapshot(opened.folder, opened.results(name, version)[1], chunks)


def open_cohort(store: Location, *, chunks: Chunks = None) -> "xr.Dataset":
    """Open a store's scans.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.
    chunks : dict, int or "auto", optional
        The Dask chunks, as in `open_results`, such as `{"scan": 1, "time": -1}`. By default a chunk has all the
        channels, and about a million values.

    Returns
    -------
    xarray.Dataset
        The lazy `series` as `(scan, time, channel)`, padded with NaN, with the scan table as its coordinates.
    """
    from cyclicdask.store.cohort_view import open_scans

    opened = Store.open(store)
    return open_scans(opened.folder, opened.cohort()[1], chunks)


def results_path(store: Location, name: str, version: int | None = None) -> str:
    """Locate a job's published results, for plain xarray or another reader of Zarr.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.
    name : str
        The job's name.
    version : int, optional
        The version of the results. Default: the newest.

    Returns
    -------
    str
        The path or URL of a Zarr group, which holds a group for each step.
    """
    opened = Store.open(store)
    return opened.folder.url(opened.results(name, version)[1].snapshot)


def describe_version(store: Store, version: int, record: ResultsRecord) -> dict[str, Any]:
    """Describe one published version of a job's results in JSON values."""
    return {
        "version": version,
        "created": record.created.isoformat(timespec="seconds"),
        "steps": list(record.steps),
        "scans": len(record.scans),
        "left_out": record.left_out,
        "url": store.folder.url(record.snapshot),
    }


def info(store: Location) -> dict[str, Any]:
    """Describe a store.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.

    Returns
    -------
    dict
        The `store`'s URL and `format`, its `scans` with their columns and quality figures, its `channels` by role,
        and the newest version of each of its `jobs`.
    """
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
