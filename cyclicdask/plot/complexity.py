"""Complexity over time and by channel."""

from collections.abc import Iterable, Iterator

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from cyclicdask.errors import UsageError
from cyclicdask.model.scan import Event
from cyclicdask.numerics.grouped import mean_of_known
from cyclicdask.plot.canvas import axes, key, legend, title
from cyclicdask.plot.errorbars import errorbars
from cyclicdask.plot.panel import Panel, Surroundings, panel_of, panels_of
from cyclicdask.plot.picking import (
    SCANS,
    StepResult,
    choose,
    each_segment,
    example,
    grouping,
    having,
    mean_over,
    naming,
)
from cyclicdask.plot.timeline import SECONDS, clock, shade_events


def _complexity(result: StepResult, normalized: bool) -> tuple[xr.Dataset, str, str]:
    name, label = ("normalized", "Normalised complexity") if normalized else ("bdm", "Complexity (bit)")
    return having(result, name, ("time", "channel")), name, label


def complexity_over_time(
    result: StepResult,
    *,
    scan: object = None,
    events: Iterable[Event] = (),
    normalized: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw each channel's complexity in a scan's windows or segments, and their mean.

    Parameters
    ----------
    result
        The result of `complexity`.
    scan
        The label of the scan to show. Default: the first.
    events
        Task events to shade, each as (onset, duration, type) in seconds.
    normalized
        Draw the normalised complexity.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data, name, label = _complexity(result, normalized)
    data = choose(data, name, scan=scan)
    if not {"time", "segment"} & set(data[name].dims):
        raise UsageError("this complexity has one value for each channel. Give the step a window to follow it in time.")
    data = data[[own for own in (name, "seconds") if own in data]].compute()
    if "time" in data[name].dims:
        parts = each_segment(data)
        clocks = [clock(part[name], part) for part in parts]
        # A gap follows each segment's windows.
        x, unit = np.concatenate([np.append(times, np.nan) for times, _ in clocks]), clocks[0][1]
        gap = np.full((data.sizes["channel"], 1), np.nan)
        each = np.hstack([own for part in parts for own in (part[name].transpose("channel", "time").values, gap)])
    else:
        x, unit = (data["start"] + data["end"]).values / 2, SECONDS
        each = data[name].transpose("channel", "segment").values
    y = mean_of_known(each)
    ax, lines = axes(ax, (8, 3.5)), np.stack(np.broadcast_arrays(x, each), axis=-1)
    faint = LineCollection(list(lines), colors="0.5", linewidths=0.5, rasterized=each.size > 20_000)
    faint.set_alpha(float(np.clip(8 / len(each), 0.05, 0.5)))
    ax.add_collection(faint)
    (line,) = ax.plot(x, y, color="black", linewidth=1.5, marker="." if np.isfinite(y).sum() <= 50 else "")
    ax.margins(x=0.01)
    limits = ax.get_xlim()
    legend(ax, [(line, "mean"), (key("0.7", line="-"), "one channel"), *shade_events(ax, events)])
    ax.set(xlabel=unit, ylabel=label, xlim=limits)
    title(ax, naming(data, *SCANS, "channel"))
    return ax


def complexity_by_channel(
    result: StepResult, *, by: str | None = None, normalized: bool = False, ax: Axes | None = None
) -> Axes:
    """Draw each channel's mean complexity, with its standard error over subjects.

    Parameters
    ----------
    result
        The result of `complexity`.
    by
        A scan column, each of whose values is drawn apart.
    normalized
        Draw the normalised complexity.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data, name, label = _complexity(result, normalized)
    ax = axes(ax, (8, 4))
    values = mean_over(data["mean_bdm" if name == "bdm" and "mean_bdm" in data else name], ["time"])
    errorbars(ax, data, values, by, data["channel"].values.tolist())
    ax.set(xlabel="Channel", ylabel=label)
    return ax


@panels_of("complexity")
def _complexity_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    if (scan := example(result, "bdm")) is None:
        return
    if {"time", "segment"} & set(scan["bdm"].dims):
        events = around.events(str(scan["scan"].item())) if "scan" in scan.coords else []
        caption = "Complexity in one scan: the higher, the less the signal repeats itself."
        caption += " Task blocks are shaded." * bool(events)
        yield panel_of("over-time", caption, (8, 3.5), complexity_over_time, scan, events=events)
    caption = "Each channel's mean complexity. Bars are one standard error over subjects."
    yield panel_of("by-channel", caption, (8, 4), complexity_by_channel, result, by=grouping(result))
