"""Work with time axes: the times of a scan or segment, task blocks, and images over time."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from cyclicdask.model.scan import Event
from cyclicdask.plot import canvas, picking
from cyclicdask.plot.canvas import PALETTE
from cyclicdask.plot.picking import SCANS, StepResult

SECONDS = "Time (s)"


def clock(array: xr.DataArray, result: StepResult | None = None) -> tuple[np.ndarray, str]:
    """Return the times of one scan's or segment's samples, counted from the start of the scan, and the axis label."""
    times = array["time"].values.astype(float)
    label = SECONDS
    if "seconds" in array.coords:
        times = array["seconds"].values
    elif result is not None and "seconds" in picking.dataset(result):
        times = (
            picking.dataset(result)["seconds"]
            .sel({dim: array[dim] for dim in SCANS if dim in picking.dataset(result).dims})
            .values
        )
    elif array["time"].attrs.get("units") != "s":
        label = "Time (samples)"
    if label == SECONDS and not np.isfinite(times).any():
        times = array["time"].values.astype(float)
        label = "Time (samples)"
    if "segment" in array.coords and "start" in array.coords:
        times = times + float(array["start"])
    return times, label


def shade_events(ax: Axes, events: Iterable[Event]) -> list[tuple[Any, str]]:
    """Shade task blocks, and return their entries for a legend."""
    spans: dict[str, Any] = {}
    colours: dict[str, str] = {}
    for onset, duration, kind in events:
        colour = colours.setdefault(kind, PALETTE[len(colours) % 6])
        spans[kind] = ax.axvspan(onset, onset + duration, color=colour, alpha=0.2, linewidth=0 if duration else 1.5)
    return [(span, kind) for kind, span in spans.items()][:12]


def time_image(data: xr.Dataset, name: str, ax: Axes) -> tuple[np.ndarray, dict[str, Any]]:
    """Label the axes for an image of channels over time. Return its values without padding, and `imshow`'s options."""
    (times, label) = clock(data[name], data)
    values = data[name].transpose("channel", "time").values
    used = np.flatnonzero(np.isfinite(values).any(axis=0))
    first, last = used[[0, -1]] if len(used) else (0, 0)
    start, end = np.nan_to_num(times[[first, last]])
    half = (end - start) / (2 * (last - first)) if last > first else 0.5
    canvas.name_ticks(ax, "y", data["channel"].values)
    ax.set(xlabel=label, ylabel="Channel")
    canvas.set_title(ax, picking.selection(data, *SCANS))
    extent = (start - half, end + half, len(values) - 0.5, -0.5)
    return values[:, first : last + 1], {"extent": extent, "aspect": "auto"}
