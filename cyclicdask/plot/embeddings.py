"""Embeddings of time points and of scans, and how well they tell tasks apart."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cyclicdask.errors import UsageError
from cyclicdask.plot.canvas import (
    BLUE,
    MISSING,
    PALETTE,
    SEQUENTIAL,
    axes,
    key,
    legend,
    literal,
    name_ticks,
    nth_colour,
    nth_marker,
    title,
    words,
)
from cyclicdask.plot.panel import Panel, Surroundings, panel_of, panels_of
from cyclicdask.plot.picking import (
    GROUPINGS,
    SCANS,
    StepResult,
    choose,
    column,
    example,
    first_of,
    grouping,
    having,
    known,
    naming,
    parameter,
)
from cyclicdask.plot.timeline import clock

MOST_LEVELS, MOST_POINTS = 16, 20_000
SWEPT_COMPONENTS = "components"
"""The dimension that a sweep of the number of components adds."""


def _shown(data: xr.Dataset, scan: object, segment: int | None) -> tuple[xr.Dataset, str]:
    """The points that share a space, and the words that name them."""
    if "time" not in data["coordinates"].dims:
        return data, ""
    chosen = choose(data, "coordinates", scan=scan, segment=segment)
    if "scans" in data and "subject" in data.coords and "scan" in data.dims:
        return data.isel(scan=data["subject"].values == chosen["subject"].item()), naming(chosen, "subject")
    return chosen, naming(chosen, *SCANS)


def embedding(
    result: StepResult,
    *,
    color: str | StepResult | xr.DataArray | None = None,
    scan: object = None,
    segment: int | None = None,
    components: tuple[int, int] = (1, 2),
    ax: Axes | None = None,
) -> Axes:
    """Draw two components of an embedding. Scans whose time points were embedded together are shown together.

    Parameters
    ----------
    result
        The result of `embedding` or `cohort_embedding`.
    color
        "time", a column such as "group", or a `synergies` result for its clusters. By default time points are coloured
        by time, and scans by their group.
    scan
        The label of the scan to show. Default: the first.
    segment
        The number of the segment to show. Default: the first.
    components
        The two components, counted from 1.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data, heading = _shown(having(result, "coordinates", ("time", "component")), scan, segment)
    count = data.sizes["component"]
    if count > 1 and not all(1 <= number <= count for number in components):
        raise UsageError(f"components are counted from 1 to {count}, but {components} were asked for.")
    ax, first = axes(ax, (5.5, 4.5)), data["coordinates"].isel(component=0, drop=True)
    if color is None:
        color = "time" if "time" in first.dims else grouping(data)
    shades, meaning = _shades(data, color)
    shown = [data["coordinates"].isel(component=min(number, count) - 1, drop=True).compute() for number in components]
    labels = [_component_label(data, min(number, count)) for number in components]
    if count == 1 or not known(shown[1]):
        order = (xr.DataArray(np.arange(first.size).reshape(first.shape), dims=first.dims), "Scan")
        place, label = _times(data) if "time" in first.dims else order
        shown, labels = [place, shown[0]], [label, labels[0]]
    x, y, shade = (np.ravel(own.broadcast_like(first).transpose(*first.dims)) for own in (*shown, shades))
    rows = np.flatnonzero(np.isfinite(x + y))
    rows = rows[:: -(-len(rows) // MOST_POINTS) or 1]
    continuous = shade.dtype.kind in "iuf" and (meaning.startswith("Time") or len(pd.unique(shade)) > MOST_LEVELS)
    _scatter(ax, x[rows], y[rows], shade[rows], meaning, continuous)
    ax.set(xlabel=labels[0], ylabel=labels[1])
    ax.locator_params(nbins=6)
    title(ax, ", ".join(filter(None, [parameter(result, "method", "").replace("_", " "), heading])))
    return ax


def _times(data: xr.Dataset) -> tuple[xr.DataArray, str]:
    """Along time, and along the scans and segments too if several are shown."""
    if (dim := next((dim for dim in SCANS if dim in data.dims), None)) is None:
        times, label = clock(data["coordinates"], data)
        return xr.DataArray(times, dims="time"), label
    each = [_times(data.isel({dim: place})) for place in range(data.sizes[dim])]
    return xr.concat([times for times, _ in each], dim), each[0][1]


def _shades(data: xr.Dataset, color: str | StepResult | xr.DataArray | None) -> tuple[xr.DataArray, str]:
    if color is None:
        return xr.DataArray(0), ""
    if isinstance(color, str):
        return _times(data) if color == "time" and "time" in data.dims else (column(data, color), words(color))
    shades = color if isinstance(color, xr.DataArray) else having(color, "cluster", ("time",))["cluster"]
    chosen = {dim: data[dim].values for dim in SCANS if dim in shades.dims and dim in data.coords}
    shades = shades.sel(chosen)
    if "time" in shades.dims and "time" in data.dims:
        shades = shades.reindex(time=data["time"].values)
    return shades, words(shades.name or "value")


def _component_label(data: xr.Dataset, number: int) -> str:
    share = np.fmax.reduce(data["explained"].isel(component=number - 1).values, None) if "explained" in data else np.nan
    return f"Component {number}" + (f" ({share:.0%} of variance)" if np.isfinite(share) else "")


def _scatter(ax: Axes, x: np.ndarray, y: np.ndarray, shade: np.ndarray, meaning: str, continuous: bool) -> None:
    style: dict[str, Any] = {"s": np.clip(4000 / max(len(x), 1), 4, 32), "linewidths": 0, "rasterized": len(x) > 1000}
    codes, levels = (np.where(pd.isna(shade), -1, 0), []) if continuous else pd.factorize(shade, sort=True)
    entries: list[tuple[Artist, object]] = []
    shaped = len(x) <= 200 or len(levels) > len(PALETTE)
    if continuous and len(x):
        ax.figure.colorbar(ax.scatter(x, y, c=shade, cmap=SEQUENTIAL, **style), ax=ax, label=literal(meaning))
    for code, level in enumerate(levels):
        colour, marker = nth_colour(code), nth_marker(code) if shaped else "o"
        ax.scatter(x[codes == code], y[codes == code], color=colour, marker=marker, alpha=0.85, **style)
        entries.append((key(colour, marker), level))
    if (codes < 0).any():
        ax.scatter(x[codes < 0], y[codes < 0], color=MISSING, zorder=0.5, **style)
        entries.append((key(MISSING, "o"), "unknown"))
    if len(entries) > MOST_LEVELS:
        entries[MOST_LEVELS:] = [(key("none"), f"and {len(entries) - MOST_LEVELS} more")]
    if entries and meaning:
        legend(ax, entries, title=literal(meaning))


def _variance_totals(result: StepResult) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of components, and (fit, number): the variance that so many account for, in each scan or segment."""
    shares = having(result, "explained", ("component", SWEPT_COMPONENTS))["explained"].compute()
    if SWEPT_COMPONENTS in shares.dims:
        shares = shares.sortby(SWEPT_COMPONENTS)
        numbers = shares[SWEPT_COMPONENTS].values
        totals = shares.sum("component", min_count=1).transpose(..., SWEPT_COMPONENTS).values
    else:
        numbers = np.arange(1, shares.sizes["component"] + 1)
        totals = shares.transpose(..., "component").values.cumsum(axis=-1)
    totals = totals.reshape(-1, len(numbers))
    stored = np.isfinite(totals)
    return numbers[stored.any(axis=0)], totals[np.ix_(stored.any(axis=1), stored.any(axis=0))]


def explained_variance(result: StepResult, *, ax: Axes | None = None) -> Axes:
    """Draw the variance that a linear embedding's first components account for, in each scan or segment.

    Of a sweep of `components`, it draws the variance that each setting's own fit accounts for.

    Parameters
    ----------
    result
        The result of `embedding` or `cohort_embedding`.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    numbers, totals = _variance_totals(result)
    ax = axes(ax)
    if len(totals):
        (line,) = ax.plot(numbers, np.nanmedian(totals, axis=0), "o-", color=BLUE, clip_on=False)
    if len(totals) > 1:
        low, high = np.nanpercentile(totals, [5, 95], axis=0)
        band = ax.fill_between(numbers, low, high, color=BLUE, alpha=0.2, linewidth=0)
        legend(ax, [(line, f"median of {len(totals):,}"), (band, "5th to 95th percentile")])
    if SWEPT_COMPONENTS in first_of(result, "explained").dims:
        ax.set(xlabel="Components fitted", ylabel="Variance explained by the fit")
    else:
        ax.set(xlabel="Components", ylabel="Cumulative variance explained")
    ax.set(ylim=(0, np.nanmax(totals, initial=1)))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def task_separability(result: StepResult, *, ax: Axes | None = None) -> Axes:
    """Draw the held-out accuracy of each model in each embedding, with a line for each subject.

    Parameters
    ----------
    result
        The result of `separability`.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = having(result, "pool_accuracy", ("pool", "embedding", "model"))
    pools, ax = data["pool_accuracy"].transpose("model", "embedding", "pool").values, axes(ax)
    for place, own in enumerate(pools):
        sides = place + np.array([-0.18, 0.18])
        bars = ax.bar(sides, own.mean(axis=1), 0.32, color=PALETTE[:2], alpha=0.8)
        lines = ax.plot(sides, own, "o-", color="0.2", linewidth=0.6, markersize=3, alpha=0.7)
    chance = ax.axhline(0.5, color="black", linestyle="--", linewidth=0.8)
    names = [str(name).replace("pca", "PCA") for name in data["embedding"].values]
    legend(ax, [*zip(bars, names, strict=True), *zip(lines, ["one subject"], strict=False), (chance, "chance")])
    name_ticks(ax, "x", [str(name).replace("_svm", " SVM") for name in data["model"].values])
    ax.set(ylabel="Balanced accuracy, held out", ylim=(0, 1.03))
    return ax


@panels_of("embedding", "cohort_embedding")
def _embedding_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    over_time = "time" in result.dims
    if example(result, "coordinates") is None:
        return
    if over_time:
        caption = "Each dot is a time point, coloured by its time. Near dots have similar activity across the channels."
        yield panel_of("by-time", caption, (6, 4.5), embedding, result)
    else:
        caption = "Each dot is a scan. Scans with similar results lie near each other."
        yield panel_of("scans", caption, (6, 4.5), embedding, result)
    if "scans" in result:
        shown = _shown(result, None, None)[0]
        columns = [name for name in GROUPINGS if grouping(shown, [name])]
        for name in columns if over_time else columns[1:]:
            caption = f"The same dots, coloured by {name}. Colours that lie apart are told apart by the embedding."
            yield panel_of(f"by-{name}", caption, (6, 4.5), embedding, result, color=name)
    if example(result, "explained") is not None and SWEPT_COMPONENTS not in result.coords:
        caption = "The variance that the first components of one fit account for together. "
        if parameter(result, "method", "") == "nmf":
            caption += "A fit with fewer components would differ, so sweep `components` to choose their number."
        else:
            caption += "The sooner it nears 100%, the fewer patterns the data need."
        yield panel_of("variance", caption, (6, 3.5), explained_variance, result)


def variance_sweep_panels(result: xr.Dataset, swept: Sequence[str]) -> Iterator[Panel]:
    """The variance at every setting of a sweep of `components`, and at the first setting of any other sweep."""
    if SWEPT_COMPONENTS not in swept or "explained" not in result:
        return
    others = [dim for dim in swept if dim != SWEPT_COMPONENTS]
    small = result[["explained"]].isel(dict.fromkeys(others, 0)).compute()
    if known(small["explained"]):
        caption = (
            "The variance that a separate fit accounts for at each number of components. "
            "Where the curve levels off, further components add little."
        )
        caption += f" Shown for {naming(small, *others)}." if others else ""
        yield panel_of("variance", caption, (6, 3.5), explained_variance, small)


@panels_of("separability")
def _separability_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    if example(result, "pool_accuracy") is not None:
        caption = (
            "How well the two tasks are told apart in held-out data. "
            "A line that falls is a subject for whom the nonlinear embedding beats PCA."
        )
        yield panel_of("accuracy", caption, (6, 4), task_separability, result)
