"""The report's tables."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from cyclicdask.errors import listing
from cyclicdask.model.findings import LEVEL
from cyclicdask.model.table import ScanTable
from cyclicdask.reporting.publication import swept
from cyclicdask.store.tables import QUALITY

MOST_LEVELS = 12
SPREAD = ("With a value", "Least", "Median", "Most")
_UNITS = {"rate": "Hz", "duration": "s", "max_translation": "mm", "max_rotation": "°", "mean_displacement": "mm"}


class ReportTable(NamedTuple):
    """A table on the page. `legend` gives the meaning of each variable that it shows."""

    title: str
    header: Sequence[Any]
    rows: Sequence[Sequence[Any]]
    legend: Sequence[tuple[str, str]] = ()


def shown(value: object) -> str:
    """Format a cell, with three significant digits for a small number."""
    if value is None or value != value:
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _spread(values: Iterable[Any]) -> list[Any]:
    """Give the cells of the columns in `SPREAD`."""
    known = np.array(list(values), float)
    known = known[np.isfinite(known)]
    return [len(known), *(np.quantile(known, [0, 0.5, 1]).tolist() if len(known) else [None] * 3)]


def cohort_tables(scans: ScanTable) -> Iterator[ReportTable]:
    """Summarise the scans' columns and their quality."""
    levels = []
    numbers = []
    quality = []
    for name, cells in scans.columns.items():
        counts = Counter(cell for cell in cells if cell is not None)
        textual = any(isinstance(cell, str) for cell in counts)
        if not counts or name in ("subject", "duplicate_of"):
            continue
        if name in (*QUALITY, "rate"):
            quality.append([name.replace("_", " ") + (f" ({_UNITS[name]})" if name in _UNITS else ""), *_spread(cells)])
        elif len(counts) > 4 and not textual:
            numbers.append([name, *_spread(cells)])
        elif len(counts) <= MOST_LEVELS:
            levels.append([name, "; ".join(f"{level}: {counts[level]:,}" for level in sorted(counts, key=str))])
    yield ReportTable("Scans by column", ("Column", "Scans with each value"), levels)
    yield ReportTable("Numeric columns", ("Column", *SPREAD), numbers)
    yield ReportTable("Quality control", ("Figure", *SPREAD), quality)
    concerns = {
        "Has a dead channel": scans.columns["dead_channels"],
        "Has censored samples": scans.columns["censored_share"],
        "Repeats another scan's samples": scans.columns["duplicate_of"],
    }
    found = {concern: list(itertools.compress(scans.labels, cells)) for concern, cells in concerns.items()}
    rows = [(concern, len(labels), listing(labels, 20)) for concern, labels in found.items() if labels]
    yield ReportTable("Scans to look at", ("Concern", "Scans", "Which"), rows)


def left_out_by_step(result: xr.Dataset) -> dict[str, str]:
    """Read the reason for each scan that one cohort step could not use."""
    if "left_out" not in result or "scan" not in result["left_out"].dims:
        return {}
    reasons = result["left_out"].transpose("scan", ...).values.reshape(result.sizes["scan"], -1)
    found = {
        scan: next((reason for reason in own if isinstance(reason, str) and reason), "")
        for scan, own in zip(result["scan"].values.tolist(), reasons, strict=True)
    }
    return {scan: reason for scan, reason in found.items() if reason}


def _legend(result: xr.Dataset, names: Iterable[Any]) -> list[tuple[str, str]]:
    return [(name, result[name].attrs.get("long_name", "").replace("`", "")) for name in names]


def _without_unfounded(result: xr.Dataset) -> xr.Dataset:
    """Blank the variables that are no finding where the step's test did not reject."""
    names = [name for name, variable in result.data_vars.items() if "needs_p" in variable.attrs]
    return result.assign({name: result[name].where(~(result["p"] > LEVEL)) for name in names})


def _spread_table(result: xr.Dataset, names: list[Any], over: str) -> ReportTable:
    """Summarise variables that have one number for each scan or segment, at the first setting of any sweep."""
    sweeps = swept(result)
    first = result[names].isel(dict.fromkeys(sweeps, 0), missing_dims="ignore").compute()
    setting = "".join(f", {dim} = {shown(first[dim].item())}" for dim in sweeps if dim in first.coords)
    names = [name for name in names if first[name].notnull().any()]
    rows = [[name, *_spread(first[name].values.ravel())] for name in names]
    return ReportTable(f"Over {over}s{setting}", ("Output", *SPREAD), rows, _legend(result, names))


def _full_table(result: xr.Dataset, names: list[Any], dims: tuple[Any, ...]) -> ReportTable:
    """List every value of variables that share their dimensions. If none has a value, the table has no rows."""
    columns = [variable.values.ravel().tolist() for variable in result[names].compute().data_vars.values()]
    places = itertools.product(*(result[dim].values.tolist() for dim in dims))
    rows = [[*place, *cells] for place, *cells in zip(places, *columns, strict=True)]
    is_empty = all(shown(cell) in ("", "-") for column in columns for cell in column)
    title = f"By {' and '.join(dims)}" if dims else "Overall"
    return ReportTable(title, (*dims, *names), [] if is_empty else rows, _legend(result, names))


def step_tables(result: xr.Dataset, most_rows: int) -> Iterator[ReportTable]:
    """Tabulate a step's small variables in full, and the spread of those with one number for each scan or segment."""
    result = _without_unfounded(result)
    names_by_dims: dict[tuple[Any, ...], list[Any]] = {}
    for name, variable in result.data_vars.items():
        if variable.dtype.kind != "c" and name != "left_out":
            names_by_dims.setdefault(variable.dims, []).append(name)
    for dims, names in names_by_dims.items():
        unswept = [dim for dim in dims if dim not in swept(result)]
        numeric = [name for name in names if result[name].dtype.kind in "fi"]
        if numeric and unswept in (["scan"], ["scan", "segment"]):
            yield _spread_table(result, numeric, unswept[-1])
        elif "scan" not in dims and (result[names[0]].size <= most_rows or not unswept):
            yield _full_table(result, names, dims)
