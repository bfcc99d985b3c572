"""Draw embeddings of time points and of scans, and how well they tell tasks apart."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from cyclicdask.errors import UsageError
from cyclicdask.plot import canvas, picking
from cyclicdask.plot.canvas import BLUE, PALETTE
from cyclicdask.plot.panel import JobData, Panel, panel_of, panels_of
from cyclicdask.plot.picking import SCANS, StepResult
from cyclicdask.plot.timeline import clock

MOST_LEVELS = 16
MOST_POINTS = 20_000
SWEPT_COMPONENTS = "components"
"""The dimension that a sweep of the number of components adds."""


def _shown(data: xr.Dataset, scan: object, segment: int | None) -> tuple[xr.Dataset, str]:
    """Select the points that share a space, and return them with the words that name them."""
    if "time" not in data["coordinates"].dims:
        return data, ""
    chosen = picking.choose(data, "coordinates", scan=scan, segment=segment)
    if "scans" in data and "subject" in data.coords and "scan" in data.dims:
        return data.isel(scan=data["subject"].values == chosen["subject"].item()), picking.selection(chosen, "subject")
    return chosen, picking.selection(chosen, *SCANS)


def embedding(
    result: StepResult,
    *,
    color: str | StepResult | xr.DataArray | None = None,
    scan: object = None,
    segment: int | None = None,
    components: tuple[int, int] = (1, 2),
    ax: Axes | None = None,
) -> Axes:
    """Draw two components of an embedding as a scatter plot.

    Scans whose time points were embedded together are shown together.

    Parameters
    ----------
    result
        The result of `embedding` or `cohort_embedding`.
    color
        What colours the points: "time", a column such as "group", an array of values, or a `synergies` result for its
        clusters. Default: time for time points, and the group for scans.
    scan
        The label of the scan to draw. Default: the first.
    segment
        The number of the segment to draw, if the result has segments. Default: the first.
    components
        The components on the two axes, counted from 1.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data, heading = _shown(picking.require(result, "coordinates", ("time", "component")), scan, segment)
    count = data.sizes["component"]
    if count > 1 and not all(1 <= number <= count for number in components):
        raise UsageError(f"components are counted from 1 to {count}, but {components} were asked for.")
    ax = canvas.ensure_axes(ax, (5.5, 4.5))
    first = data["coordinates"].isel(component=0, drop=True)
    if color is None:
        color = "time" if "time" in first.dims else picking.group_column(data)
    shades, meaning = _shades(data, color)
    shown = [data["coordinates"].isel(component=min(number, count) - 1, drop=True).compute() for number in components]
    labels = [_component_label(data, min(number, count)) for number in components]
    if count == 1 or not picking.has_values(shown[1]):
        order = (xr.DataArray(np.arange(first.size).reshape(first.shape), dims=first.dims), "Scan")
        place, label = _times(data) if "time" in first.dims else order
        shown = [place, shown[0]]
        labels = [label, labels[0]]
    x, y, shade = (np.ravel(array.broadcast_like(first).transpose(*first.dims)) for array in (*shown, shades))
    rows = np.flatnonzero(np.isfinite(x + y))
    rows = rows[:: math.ceil(len(rows) / MOST_POINTS) or 1]
    continuous = shade.dtype.kind in "iuf" and (meaning.startswith("Time") or len(pd.unique(shade)) > MOST_LEVELS)
    _scatter(ax, x[rows], y[rows], shade[rows], meaning, continuous)
    ax.set(xlabel=labels[0], ylabel=labels[1])
    ax.locator_params(nbins=6)
    canvas.set_title(ax, ", ".join(filter(None, [picking.parameter(result, "method", "").replace("_", " "), heading])))
    return ax


def _times(data: xr.Dataset) -> tuple[xr.DataArray, str]:
    """Return the time of every point that is shown, in each scan and segment, and the axis label."""
    dim = next((dim for dim in SCANS if dim in data.dims), None)
    if dim is None:
        times, label = clock(data["coordinates"], data)
        return xr.DataArray(times, dims="time"), label
    each = [_times(data.isel({dim: place})) for place in range(data.sizes[dim])]
    return xr.concat([times for times, _ in each], dim), each[0][1]


def _shades(data: xr.Dataset, color: str | StepResult | xr.DataArray | None) -> tuple[xr.DataArray, str]:
    """Return the values that colour the points, and what they mean."""
    if color is None:
        return xr.DataArray(0), ""
    if isinstance(color, str):
        if color == "time" and "time" in data.dims:
            return _times(data)
        return picking.column(data, color), canvas.readable(color)
    shades = color if isinstance(color, xr.DataArray) else picking.require(color, "cluster", ("time",))["cluster"]
    chosen = {dim: data[dim].values for dim in SCANS if dim in shades.dims and dim in data.coords}
    shades = shades.sel(chosen)
    if "time" in shades.dims and "time" in data.dims:
        shades = shades.reindex(time=data["time"].values)
    return shades, canvas.readable(shades.name or "value")


def _component_label(data: xr.Dataset, number: int) -> str:
    share = np.fmax.reduce(data["explained"].isel(component=number - 1).values, None) if "explained" in data else np.nan
    return f"Component {number}" + (f" ({share:.0%} of variance)" if np.isfinite(share) else "")


def _scatter(ax: Axes, x: np.ndarray, y: np.ndarray, shade: np.ndarray, meaning: str, continuous: bool) -> None:
    """Draw points with a colour bar if their shades are continuous, and else with a legend."""
    style: dict[str, Any] = {"s": np.clip(4000 / max(len(x), 1), 4, 32), "linewidths": 0, "rasterized": len(x) > 1000}
    codes, levels = (np.where(pd.isna(shade), -1, 0), []) if continuous else pd.factorize(shade, sort=True)
    entries: list[tuple[Artist, object]] = []
    shaped = len(x) <= 200 or len(levels) > len(PALETTE)
    if continuous and len(x):
        dots = ax.scatter(x, y, c=shade, cmap=canvas.SEQUENTIAL, **style)
        ax.figure.colorbar(dots, ax=ax, label=canvas.escape(meaning))
    for code, level in enumerate(levels):
        colour = canvas.nth_colour(code)
        marker = canvas.nth_marker(code) if shaped else "o"
        ax.scatter(x[codes == code], y[codes == code], color=colour, marker=marker, alpha=0.85, **style)
        entries.append((canvas.key(colour, marker), level))
    if (codes < 0).any():
        ax.scatter(x[codes < 0], y[codes < 0], color=canvas.MISSING, zorder=0.5, **style)
        entries.append((canvas.key(canvas.MISSING, "o"), "unknown"))
    if len(entries) > MOST_LEVELS:
        entries[MOST_LEVELS:] = [(canvas.key("none"), f"and {len(entries) - MOST_LEVELS} more")]
    if entries and meaning:
        canvas.legend(ax, entries, title=canvas.escape(meaning))


def _variance_totals(result: StepResult) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers of components, and the variance that so many account for, as (fit, number)."""
    shares = picking.require(result, "explained", ("component", SWEPT_COMPONENTS))["explained"].compute()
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
    """Draw the variance that a linear embedding's first components account for, over scans or segments.

    For a sweep of `components`, it draws the variance that each setting's own fit accounts for.

    Parameters
    ----------
    result
        The result of `embedding` or `cohort_embedding` by pca, ica or nmf.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    numbers, totals = _variance_totals(result)
    ax = canvas.ensure_axes(ax)
    if len(totals):
        (line,) = ax.plot(numbers, np.nanmedian(totals, axis=0), "o-", color=BLUE, clip_on=False)
    if len(totals) > 1:
        low, high = np.nanpercentile(totals, [5, 95], axis=0)
        band = ax.fill_between(numbers, low, high, color=BLUE, alpha=0.2, linewidth=0)
        canvas.legend(ax, [(line, f"median of {len(totals):,}"), (band, "5th to 95th percentile")])
    if SWEPT_COMPONENTS in picking.variable(result, "explained").dims:
        ax.set(xlabel="Components fitted", ylabel="Variance explained by the fit")
    else:
        ax.set(xlabel="Components", ylabel="Cumulative variance explained")
    ax.set(ylim=(0, np.nanmax(totals, initial=1)))
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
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
    data = picking.require(result, "pool_accuracy", ("pool", "embedding", "model"))
    pools = data["pool_accuracy"].transpose("model", "embedding", "pool").values
    ax = canvas.ensure_axes(ax)
    for place, scores in enumerate(pools):
        sides = place + np.array([-0.18, 0.18])
        bars = ax.bar(sides, scores.mean(axis=1), 0.32, color=PALETTE[:2], alpha=0.8)
        lines = ax.plot(sides, scores, "o-", color="0.2", linewidth=0.6, markersize=3, alpha=0.7)
    chance = ax.axhline(0.5, color="black", linestyle="--", linewidth=0.8)
    names = [str(name).replace("pca", "PCA") for name in data["embedding"].values]
    canvas.legend(ax, [*zip(bars, names, strict=True), *zip(lines, ["one subject"], strict=False), (chance, "chance")])
    canvas.name_ticks(ax, "x", [str(name).replace("_svm", " SVM") for name in data["model"].values])
    ax.set(ylabel="Balanced accuracy, held out", ylim=(0, 1.03))
    return ax


@panels_of("embedding", "cohort_embedding")
def _embedding_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    over_time = "time" in result.dims
    if picking.example_scan(result, "coordinates") is None:
        return
    if over_time:
        caption = "Each dot is a time point, coloured by its time. Near dots have similar activity across the channels."
        yield panel_of("by-time", caption, (6, 4.5), embedding, result)
    else:
        caption = "Each dot is a scan. Scans with similar results lie near each other."
        yield panel_of("scans", caption, (6, 4.5), embedding, result)
    if "scans" in result:
        shown = _shown(result, None, None)[0]
        columns = [name for name in picking.GROUPINGS if picking.group_column(shown, [name])]
        for name in columns if over_time else columns[1:]:
            caption = f"The same dots, coloured by {name}. Colours that lie apart are told apart by the embedding."
            yield panel_of(f"by-{name}", caption, (6, 4.5), embedding, result, color=name)
    if picking.example_scan(result, "explained") is not None and SWEPT_COMPONENTS not in result.coords:
        caption = "The variance that the first components of one fit account for together. "
        if picking.parameter(result, "method", "") == "nmf":
            caption += "A fit with fewer components would differ, so sweep `components` to choose their number."
        else:
            caption += "The sooner it nears 100%, the fewer patterns the data need."
        yield panel_of("variance", caption, (6, 3.5), explained_variance, result)


def variance_sweep_panels(result: xr.Dataset, swept: Sequence[str]) -> Iterator[Panel]:
    """Show the variance at every setting of a sweep of `components`, and at the first setting of any other sweep."""
    if SWEPT_COMPONENTS not in swept or "explained" not in result:
        return
    others = [dim for dim in swept if dim != SWEPT_COMPONENTS]
    small = result[["explained"]].isel(dict.fromkeys(others, 0)).compute()
    if picking.has_values(small["explained"]):
        caption = (
            "The variance that a separate fit accounts for at each number of components. "
            "Where the curve levels off, further components add little."
        )
        caption += f" Shown for {picking.selection(small, *others)}." if others else ""
        yield panel_of("variance", caption, (6, 3.5), explained_variance, small)


@panels_of("separability")
def _separability_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    if picking.example_scan(result, "pool_accuracy") is not None:
        caption = (
            "How well the two tasks are told apart in held-out data. "
            "A line that falls is a subject for whom the nonlinear embedding beats PCA."
        )
        yield panel_of("accuracy", caption, (6, 4), task_separability, result)
