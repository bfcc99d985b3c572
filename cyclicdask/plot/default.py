"""Choose figures for a step that declares none, by the dimensions of its variables."""

import itertools
import re
from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from cyclicdask.errors import count
from cyclicdask.model.output import PAIR
from cyclicdask.plot import canvas, picking
from cyclicdask.plot.canvas import BLUE, ORANGE
from cyclicdask.plot.matrices import pair_matrix
from cyclicdask.plot.panel import JobData, Panel, panel_of
from cyclicdask.plot.picking import SCANS
from cyclicdask.plot.timeline import clock

MOST_PANELS = 4
MOST_BOXES = 12


def default_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    """Return a figure for each of the first few real-valued variables that vary."""
    if result.attrs.get("kind") == "demographics":  # its rows have different units, so they share no axis
        return iter(())
    names = [name for name, array in result.data_vars.items() if array.dtype.kind in "fiu" and array.size > 1]
    found = (variable_panel(result, str(name)) for name in names if name not in ("seconds", "subjects"))
    return itertools.islice(filter(None, found), MOST_PANELS)


def variable_panel(result: xr.Dataset, name: str) -> Panel | None:
    """Return a variable's figure, or None if it is constant or missing. Only its last two dimensions are drawn."""
    array = result[name]
    inner = [dim for dim in array.dims if dim not in SCANS]
    fixed = inner[:-2]
    inner = inner[-2:]
    array = array.isel(dict.fromkeys(fixed, 0))
    size = (6.0, 4.0)
    plot = _bars
    if "time" in inner:
        scan = picking.first_scan(result.isel(dict.fromkeys(fixed, 0)))
        array = scan[name].transpose(..., "time")
        fixed = [*SCANS, *fixed]
        size = (7.5, 3.5 if len(inner) == 1 else 5.0)
        plot = _over_time
        reading = "One scan, over time."
    elif not inner:
        plot = _histogram
        reading = "The distribution over scans."
    elif len(inner) == 1 and array.sizes.get("scan", 0) > 4 and array.sizes[inner[0]] <= MOST_BOXES:
        plot = _boxes
        reading = "Boxes give the median and quartiles over scans, and whiskers the range."
    else:
        array = picking.cohort_mean(array)
        reading = f"{array.attrs['shows']}." if array.attrs["shows"] else ""
        if len(inner) == 2:
            size = canvas.matrix_size(max(array.shape))
            plot = _matrix
    array = array.compute()
    if not picking.has_values(array) or np.ptp(array.values[np.isfinite(array.values)]) == 0:
        return None
    meaning = str(array.attrs.get("long_name", canvas.readable(name))).replace("`", "")
    where = f" Shown for {picking.selection(array, *fixed)}." if picking.selection(array, *fixed) else ""
    return panel_of(re.sub(r"\W", "-", name), f"{meaning}. {reading}{where}".strip(), size, plot, array)


def _histogram(array: xr.DataArray, ax: Axes) -> None:
    values = array.values[np.isfinite(array.values)]
    ax.hist(values, bins=int(np.clip(2 * np.sqrt(len(values)), 5, 50)), color=BLUE, edgecolor="white")
    ax.locator_params(axis="both" if (values % 1 == 0).all() else "y", integer=True)
    ax.set(xlabel=canvas.axis_label(array), ylabel="Segments" if "segment" in array.dims else "Scans")


def _boxes(array: xr.DataArray, ax: Axes) -> None:
    dim = array.dims[-1]
    columns = [column[np.isfinite(column)] for column in array.values.reshape(-1, array.shape[-1]).T]
    ax.boxplot(columns, positions=range(len(columns)), whis=(0, 100), medianprops={"color": ORANGE})
    canvas.name_ticks(ax, "x", array[dim].values.tolist())
    ax.set(xlabel=canvas.escape(canvas.readable(dim)), ylabel=canvas.axis_label(array))
    canvas.set_title(ax, count(array.sizes["scan"], "scan"))


def _bars(array: xr.DataArray, ax: Axes) -> None:
    ax.bar(range(array.size), np.where(np.isfinite(array.values), array.values, np.nan), color=BLUE)
    canvas.name_ticks(ax, "x", array[array.dims[0]].values.tolist())
    ax.set(xlabel=canvas.dim_label(array, array.dims[0]), ylabel=canvas.axis_label(array))


def _matrix(array: xr.DataArray, ax: Axes) -> None:
    if array.dims == PAIR:
        pair_matrix(array.to_dataset(), variable=str(array.name), ax=ax)
    else:
        image = canvas.named_heatmap(ax, array, canvas.axis_label(array), signed=bool((array < 0).any()), aspect="auto")
        if array.shape[1] <= 6:
            canvas.write_cells(ax, image, array.values, ".2g")


def _over_time(array: xr.DataArray, ax: Axes) -> None:
    """Draw one scan as a line, or as an image if it has a second dimension. Its padding is cut off."""
    array = array.isel(time=slice(np.flatnonzero(np.isfinite(np.atleast_2d(array.values)).any(axis=0))[-1] + 1))
    times, label = clock(array)
    if array.ndim == 1:
        ax.plot(times, array.values, color=BLUE, linewidth=1)
        ax.set(xlabel=label, ylabel=canvas.axis_label(array))
        return
    half = (times[1] - times[0]) / 2 if len(times) > 1 else 0.5
    extent = times[0] - half, times[-1] + half, len(array) - 0.5, -0.5
    signed = bool((array < 0).any())
    canvas.heatmap(ax, array.values, canvas.axis_label(array), signed=signed, aspect="auto", extent=extent)
    canvas.name_ticks(ax, "y", array[array.dims[0]].values.tolist())
    ax.set(xlabel=label, ylabel=canvas.dim_label(array, array.dims[0]))
