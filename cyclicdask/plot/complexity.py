"""Draw complexity over time and by channel."""

from collections.abc import Iterable, Iterator

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from cyclicdask.errors import UsageError
from cyclicdask.model.scan import Event
from cyclicdask.numerics.grouped import mean_of_known
from cyclicdask.plot import canvas, picking
from cyclicdask.plot.errorbars import errorbars
from cyclicdask.plot.panel import JobData, Panel, panel_of, panels_of
from cyclicdask.plot.picking import SCANS, StepResult
from cyclicdask.plot.timeline import SECONDS, clock, shade_events


def _complexity(result: StepResult, normalized: bool) -> tuple[xr.Dataset, str, str]:
    """Return the result, the name of the variable to draw, and its axis label."""
    name, label = ("normalized", "Normalised complexity") if normalized else ("bdm", "Complexity (bit)")
    return picking.require(result, name, ("time", "channel")), name, label


def complexity_over_time(
    result: StepResult,
    *,
    scan: object = None,
    events: Iterable[Event] = (),
    normalized: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw each channel's complexity over a scan's windows or segments, and the mean of the channels.

    Parameters
    ----------
    result
        The result of `complexity`.
    scan
        The label of the scan to draw. Default: the first.
    events
        Task blocks to shade, each as (onset, duration, type) in seconds.
    normalized
        Draw the normalised complexity in place of bits.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data, name, label = _complexity(result, normalized)
    data = picking.choose(data, name, scan=scan)
    if not {"time", "segment"} & set(data[name].dims):
        raise UsageError("this complexity has one value for each channel. Give the step a window to follow it in time.")
    data = picking.load(data, name, "seconds")
    if "time" in data[name].dims:
        parts = picking.each_segment(data)
        clocks = [clock(part[name], part) for part in parts]
        # A gap follows each segment's windows.
        x = np.concatenate([np.append(times, np.nan) for times, _ in clocks])
        unit = clocks[0][1]
        each = np.hstack([part[name].transpose("channel", "time").pad(time=(0, 1)) for part in parts])
    else:
        x = (data["start"] + data["end"]).values / 2
        unit = SECONDS
        each = data[name].transpose("channel", "segment").values
    y = mean_of_known(each)
    ax = canvas.ensure_axes(ax, (8, 3.5))
    lines = np.stack(np.broadcast_arrays(x, each), axis=-1)
    faint = LineCollection(list(lines), colors="0.5", linewidths=0.5, rasterized=each.size > 20_000)
    faint.set_alpha(float(np.clip(8 / len(each), 0.05, 0.5)))
    ax.add_collection(faint)
    (line,) = ax.plot(x, y, color="black", linewidth=1.5, marker="." if np.isfinite(y).sum() <= 50 else "")
    ax.margins(x=0.01)
    limits = ax.get_xlim()
    canvas.legend(ax, [(line, "mean"), (canvas.key("0.7", line="-"), "one channel"), *shade_events(ax, events)])
    ax.set(xlabel=unit, ylabel=label, xlim=limits)
    canvas.set_title(ax, picking.selection(data, *SCANS, "channel"))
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
        A column of the scans. Each of its values gets its own colour.
    normalized
        Draw the normalised complexity in place of bits.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data, name, label = _complexity(result, normalized)
    ax = canvas.ensure_axes(ax, (8, 4))
    values = picking.mean_over(data["mean_bdm" if name == "bdm" and "mean_bdm" in data else name], ["time"])
    errorbars(ax, data, values, by, data["channel"].values.tolist())
    ax.set(xlabel="Channel", ylabel=label)
    return ax


@panels_of("complexity")
def _complexity_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    if (scan := picking.example_scan(result, "bdm")) is None:
        return
    if {"time", "segment"} & set(scan["bdm"].dims):
        events = job.events(str(scan["scan"].item())) if "scan" in scan.coords else []
        caption = "Complexity in one scan: the higher, the less the signal repeats itself."
        caption += " Task blocks are shaded." if events else ""
        yield panel_of("over-time", caption, (8, 3.5), complexity_over_time, scan, events=events)
    caption = "Each channel's mean complexity. Bars are one standard error over subjects."
    yield panel_of("by-channel", caption, (8, 4), complexity_by_channel, result, by=picking.group_column(result))
