"""Embeddings of time points and of scans, and how well they tell tasks apart."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cyclicdask.errors import UsageError, listing
from cyclicdask.plot.canvas import MISSING, PALETTE, SEQUENTIAL, axes, literal, name_ticks
from cyclicdask.plot.panel import Panel, Surroundings, panels_of

Results = xr.Dataset | xr.DataTree
UNITS = ("scan", "segment")
GROUPINGS = ("group", "condition", "task", "session")
MARKERS = "os^Dv"
MOST_LEVELS, MOST_POINTS, MOST_SEARCHED = 16, 20_000, 20


def having(result: Results, name: str, dims: Sequence[str]) -> xr.Dataset:
    """The result, if its variable `name` is over `dims`, scans and segments at most."""
    data = result.to_dataset() if isinstance(result, xr.DataTree) else result
    if name not in data.variables:
        raise UsageError(f"this figure needs {name!r}, but the result has {listing(data)}. Give another step's.")
    if extra := [dim for dim in data[name].dims if dim not in (*dims, *UNITS)]:
        raise UsageError(f"{name!r} is also over {listing(extra)}. Choose one value, as in .sel({extra[0]}=...).")
    return data


def known(variable: xr.DataArray) -> bool:
    return bool(np.isfinite(variable.values).any())


def choose(data: xr.Dataset, name: str, **wanted: object) -> xr.Dataset:
    """One label of each dimension, or else one position. For None, the first at which `name` has values."""
    for dim, label in wanted.items():
        if dim not in data.dims:
            continue
        labels = data[dim].values.tolist()
        if label is None and labels:
            places = range(min(len(labels), MOST_SEARCHED) if dim in data[name].dims else 0)
            place = next((place for place in places if known(data[name].isel({dim: place}))), 0)
        elif label in labels:
            place = labels.index(label)
        elif isinstance(label, int | np.integer) and -len(labels) <= label < len(labels):
            place = int(label)
        else:
            raise UsageError(f"there is no {dim} {label!r}. The result has {listing(labels) or 'none'}.")
        data = data.isel({dim: place})
    return data


def example(data: xr.Dataset, name: str) -> xr.Dataset | None:
    """The first scan in which `name` has values, if there is one."""
    if name not in data.variables or not data[name].size:
        return None
    one = choose(data, name, scan=None)
    return one if known(one[name]) else None


def entitle(ax: Axes, data: xr.Dataset, *notes: str) -> None:
    """Names the scan and the segment that are shown."""
    parts = [
        f"{dim} {data[dim].item()}" if data[dim].dtype.kind in "iu" else literal(data[dim].item(), 50)
        for dim in (*UNITS, "channel")
        if dim in data.coords and not data[dim].ndim
    ]
    ax.set_title(", ".join([*parts, *notes]), fontsize=10)


def clock(data: xr.Dataset) -> tuple[xr.DataArray, str]:
    """Each sample's time in its scan, and the axis's label."""
    times = data["seconds" if "seconds" in data.variables else "time"]
    if times.name == "time" and times.attrs.get("units") != "s":
        return times, "Time (samples)"
    return (times + data["start"] if "start" in data.coords else times), "Time (s)"


def grouping(data: xr.Dataset, columns: Sequence[str] = GROUPINGS) -> str | None:
    """The first of the columns with a few values."""
    counts = {name: pd.Series(data[name].values.ravel()).nunique() for name in columns if name in data.coords}
    return next((name for name, count in counts.items() if 1 < count <= len(PALETTE)), None)


def column(data: xr.Dataset, name: str) -> xr.DataArray:
    if name not in data.variables:
        raise UsageError(f"the result has no column {name!r}. It has {listing(data.coords)}.")
    return data[name]


def key(ax: Axes, entries: Sequence[tuple[Any, str]], title: str | None = None) -> None:
    """A legend of (handle, label) beside the axes."""
    if entries:
        handles, labels = zip(*entries, strict=True)
        ax.legend(
            handles,
            labels,
            title=title and literal(title),
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
            fontsize=8,
            title_fontsize=9,
            alignment="left",
        )


def panel(name: str, caption: str, draw: partial[Axes], size: tuple[float, float] = (6, 4.5)) -> Panel:
    return Panel(name, caption, lambda figure: draw(ax=figure.subplots()), size)


def embedding(
    result: Results,
    *,
    color: str | Results | xr.DataArray | None = None,
    scan: str | int | None = None,
    segment: int | None = None,
    components: tuple[int, int] = (1, 2),
    ax: Axes | None = None,
) -> Axes:
    """Two components, counted from 1, of an `embedding` or a `cohort_embedding`.

    `color` is "time", a column such as "group", or a `synergies` result for its clusters. By default time points are
    coloured by time, and scans by their group. Scans whose time points were embedded together are shown together.
    """
    data = having(result, "coordinates", ("time", "component"))
    if "time" in data["coordinates"].dims:
        one = choose(data, "coordinates", scan=scan, segment=segment)
        pooled = "scans" in data and "subject" in data.coords and "scan" in data.dims
        data = data.isel(scan=data["subject"].values == one["subject"].item()) if pooled else one
    count = data.sizes["component"]
    if count > 1 and not all(1 <= number <= count for number in components):
        raise UsageError(f"components are counted from 1 to {count}, but {components} were asked for.")
    ax, first = axes(ax, (5.5, 4.5)), data["coordinates"].isel(component=0, drop=True)
    if color is None:
        color = "time" if "time" in first.dims else grouping(data)
    shades, title = _shades(data, color)
    shown = [data["coordinates"].isel(component=min(number, count) - 1, drop=True).compute() for number in components]
    labels = [_component_label(data, min(number, count)) for number in components]
    if count == 1 or not known(shown[1]):
        order = (xr.DataArray(np.arange(first.size).reshape(first.shape), dims=first.dims), "Scan")
        (place, label) = clock(data) if "time" in first.dims else order
        shown, labels = [place, shown[0]], [label, labels[0]]
    x, y, shade = (np.ravel(own.broadcast_like(first).transpose(*first.dims)) for own in (*shown, shades))
    rows = np.flatnonzero(np.isfinite(x + y))
    rows = rows[:: -(-len(rows) // MOST_POINTS) or 1]
    continuous = shade.dtype.kind in "iuf" and (title.startswith("Time") or len(pd.unique(shade)) > MOST_LEVELS)
    _scatter(ax, x[rows], y[rows], shade[rows], title, continuous)
    ax.set(xlabel=labels[0], ylabel=labels[1])
    ax.locator_params(nbins=6)
    entitle(ax, data, *([f"subject {literal(one['subject'].item())}"] if {"scan", "time"} <= set(first.dims) else []))
    return ax


def _shades(data: xr.Dataset, color: str | Results | xr.DataArray | None) -> tuple[xr.DataArray, str]:
    if color is None:
        return xr.DataArray(0), ""
    if isinstance(color, str):
        return clock(data) if color == "time" and "time" in data.dims else (column(data, color), color)
    shades = color if isinstance(color, xr.DataArray) else having(color, "cluster", ("time",))["cluster"]
    chosen = {dim: data[dim].values for dim in UNITS if dim in shades.dims and dim in data.coords}
    shades = shades.sel(chosen)
    if "time" in shades.dims and "time" in data.dims:
        shades = shades.reindex(time=data["time"].values)
    return shades, str(shades.name or "value")


def _component_label(data: xr.Dataset, number: int) -> str:
    shares = np.ravel(data["explained"].isel(component=number - 1))[:1] if "explained" in data else []
    return f"Component {number}" + "".join(f" ({share:.0%} of variance)" for share in shares if np.isfinite(share))


def _scatter(ax: Axes, x: np.ndarray, y: np.ndarray, shade: np.ndarray, title: str, continuous: bool) -> None:
    style: dict[str, Any] = {"s": np.clip(4000 / max(len(x), 1), 4, 32), "linewidths": 0, "rasterized": len(x) > 1000}
    codes, levels = (np.where(pd.isna(shade), -1, 0), []) if continuous else pd.factorize(shade, sort=True)
    entries, markers = [], MARKERS if len(x) <= 200 or len(levels) > len(PALETTE) else "o"
    if continuous and len(x):
        ax.figure.colorbar(ax.scatter(x, y, c=shade, cmap=SEQUENTIAL, **style), ax=ax, label=literal(title))
    for code, level in enumerate(levels):
        colour, marker = PALETTE[code % len(PALETTE)], markers[code % len(markers)]
        ax.scatter(x[codes == code], y[codes == code], color=colour, marker=marker, alpha=0.85, **style)
        entries.append((Line2D([], [], color=colour, marker=marker, linestyle=""), literal(level)))
    if (codes < 0).any():
        ax.scatter(x[codes < 0], y[codes < 0], color=MISSING, zorder=0.5, **style)
        entries.append((Line2D([], [], color=MISSING, marker="o", linestyle=""), "unknown"))
    if len(entries) > MOST_LEVELS:
        entries[MOST_LEVELS:] = [(Line2D([], [], linestyle=""), f"and {len(entries) - MOST_LEVELS} more")]
    key(ax, entries if title else [], title)


def explained_variance(result: Results, *, ax: Axes | None = None) -> Axes:
    """The variance that a linear embedding's first components account for, in each scan or segment."""
    shares = having(result, "explained", ("component",))["explained"].transpose(..., "component").values
    shares = np.atleast_2d(shares).reshape(-1, shares.shape[-1])
    totals = np.nancumsum(shares[np.isfinite(shares[:, 0])], axis=1)
    ax, numbers = axes(ax), np.arange(1, shares.shape[1] + 1)
    if len(totals) > 1:
        low, high = np.percentile(totals, [5, 95], axis=0)
        band = ax.fill_between(numbers, low, high, color=PALETTE[0], alpha=0.2, linewidth=0)
    if len(totals):
        (line,) = ax.plot(numbers, np.median(totals, axis=0), "o-", color=PALETTE[0], clip_on=False)
        key(ax, [(line, f"median of {len(totals):,}"), (band, "5th to 95th percentile")] if len(totals) > 1 else [])
    ax.set(xlabel="Components", ylabel="Cumulative variance explained", ylim=(0, max(totals.max(initial=0), 1)))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def task_separability(result: Results, *, ax: Axes | None = None) -> Axes:
    """The held-out accuracy of each model in each embedding, with a line for each subject."""
    data = having(result, "pool_accuracy", ("pool", "embedding", "model"))
    pools, ax = data["pool_accuracy"].transpose("model", "embedding", "pool").values, axes(ax)
    for place, own in enumerate(pools):
        sides = place + np.array([-0.18, 0.18])
        bars = ax.bar(sides, own.mean(axis=1), 0.32, color=PALETTE[:2], alpha=0.8)
        lines = ax.plot(sides, own, "o-", color="0.2", linewidth=0.6, markersize=3, alpha=0.7)
    chance = ax.axhline(0.5, color="black", linestyle="--", linewidth=0.8)
    names = [literal(name).replace("pca", "PCA") for name in data["embedding"].values]
    key(ax, [*zip(bars, names, strict=True), *zip(lines, ["one subject"], strict=False), (chance, "chance")])
    name_ticks(ax, "x", [str(name).replace("_svm", " SVM") for name in data["model"].values])
    ax.set(ylabel="Balanced accuracy, held out", ylim=(0, 1.03))
    return ax


@panels_of("embedding", "cohort_embedding")
def _embedding_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    over_time = "time" in result.dims
    if example(result, "coordinates") is None:
        return
    draw = partial(embedding, result)
    if over_time:
        caption = "Each dot is a time point, coloured by its time. Near dots have similar activity across the channels."
        yield panel("by-time", caption, draw)
    else:
        caption = "Each dot is a scan. Scans with similar results lie near each other."
        yield panel("scans", caption, draw)
    if "scans" in result:
        columns = [name for name in GROUPINGS if grouping(result, [name])]
        for name in columns if over_time else columns[1:]:
            caption = f"The same dots, coloured by {name}. Colours that lie apart are told apart by the embedding."
            yield panel(f"by-{name}", caption, partial(draw, color=name))
    if example(result, "explained") is not None:
        caption = "The variance that the first components account for together. An early plateau means few patterns."
        yield panel("variance", caption, partial(explained_variance, result), (6, 3.5))


@panels_of("separability")
def _separability_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    if example(result, "pool_accuracy") is not None:
        caption = (
            "How well the two tasks are told apart in held-out data. "
            "A line that falls is a subject for whom the nonlinear embedding beats PCA."
        )
        yield panel("accuracy", caption, partial(task_separability, result), (6, 4))
