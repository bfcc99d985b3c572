"""Figures for a step that declares none, chosen by the dimensions of its variables."""

import itertools
import re
from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from cyclicdask.errors import count
from cyclicdask.model.output import PAIR
from cyclicdask.plot.canvas import (
    BLUE,
    ORANGE,
    axis_label,
    dim_label,
    heatmap,
    literal,
    matrix_size,
    name_ticks,
    named_heatmap,
    title,
    words,
    write_cells,
)
from cyclicdask.plot.matrices import pair_matrix
from cyclicdask.plot.panel import Panel, Surroundings, panel_of, panels_of
from cyclicdask.plot.picking import SCANS, cohort_mean, first_scan, known, naming
from cyclicdask.plot.timeline import clock

MOST_PANELS = 4
MOST_BOXES = 12


def default_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    """The first few real-valued variables that vary."""
    names = [name for name, array in result.data_vars.items() if array.dtype.kind in "fiu" and array.size > 1]
    found = (variable_panel(result, str(name)) for name in names if name not in ("seconds", "subjects"))
    return itertools.islice(filter(None, found), MOST_PANELS)


@panels_of("demographics")
def _no_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    """Its rows have different units, so they belong in a table and on no common axis."""
    return iter(())


def variable_panel(result: xr.Dataset, name: str) -> Panel | None:
    """One variable's figure, unless it is constant or missing. Of over two dimensions, the last two are drawn."""
    array = result[name]
    inner = [dim for dim in array.dims if dim not in SCANS]
    fixed, inner = inner[:-2], inner[-2:]
    array = array.isel(dict.fromkeys(fixed, 0))
    size, plot = (6.0, 4.0), _bars
    if "time" in inner:
        scan = first_scan(result.isel(dict.fromkeys(fixed, 0)))
        array, fixed = scan[name].transpose(..., "time"), [*SCANS, *fixed]
        size, plot, reading = (7.5, 3.5 if len(inner) == 1 else 5.0), _over_time, "One scan, over time."
    elif not inner:
        plot, reading = _histogram, "The distribution over scans."
    elif len(inner) == 1 and array.sizes.get("scan", 0) > 4 and array.sizes[inner[0]] <= MOST_BOXES:
        plot, reading = _boxes, "Boxes give the median and quartiles over scans, and whiskers the range."
    else:
        array = cohort_mean(array)
        reading = f"{array.attrs['shows']}." if array.attrs["shows"] else ""
        if len(inner) == 2:
            size, plot = matrix_size(max(array.shape)), _matrix
    array = array.compute()
    if not known(array) or np.ptp(array.values[np.isfinite(array.values)]) == 0:
        return None
    meaning = str(array.attrs.get("long_name", words(name))).replace("`", "")
    where = f" Shown for {naming(array, *fixed)}." if naming(array, *fixed) else ""
    return panel_of(re.sub(r"\W", "-", name), f"{meaning}. {reading}{where}".strip(), size, plot, array)


def _histogram(array: xr.DataArray, ax: Axes) -> None:
    values = array.values[np.isfinite(array.values)]
    ax.hist(values, bins=int(np.clip(2 * np.sqrt(len(values)), 5, 50)), color=BLUE, edgecolor="white")
    ax.locator_params(axis="both" if (values % 1 == 0).all() else "y", integer=True)
    ax.set(xlabel=axis_label(array), ylabel="Segments" if "segment" in array.dims else "Scans")


def _boxes(array: xr.DataArray, ax: Axes) -> None:
    dim = array.dims[-1]
    columns = [column[np.isfinite(column)] for column in array.values.reshape(-1, array.shape[-1]).T]
    ax.boxplot(columns, positions=range(len(columns)), whis=(0, 100), medianprops={"color": ORANGE})
    name_ticks(ax, "x", array[dim].values.tolist())
    ax.set(xlabel=literal(words(dim)), ylabel=axis_label(array))
    title(ax, count(array.sizes["scan"], "scan"))


def _bars(array: xr.DataArray, ax: Axes) -> None:
    ax.bar(range(array.size), np.where(np.isfinite(array.values), array.values, np.nan), color=BLUE)
    name_ticks(ax, "x", array[array.dims[0]].values.tolist())
    ax.set(xlabel=dim_label(array, array.dims[0]), ylabel=axis_label(array))


def _matrix(array: xr.DataArray, ax: Axes) -> None:
    if array.dims == PAIR:
        pair_matrix(array.to_dataset(), variable=str(array.name), ax=ax)
    else:
        image = named_heatmap(ax, array, axis_label(array), signed=bool((array < 0).any()), aspect="auto")
        if array.shape[1] <= 6:
            write_cells(ax, image, array.values, ".2g")


def _over_time(array: xr.DataArray, ax: Axes) -> None:
    array = array.isel(time=slice(np.flatnonzero(np.isfinite(np.atleast_2d(array.values)).any(axis=0))[-1] + 1))
    times, label = clock(array)
    if array.ndim == 1:
        ax.plot(times, array.values, color=BLUE, linewidth=1)
        ax.set(xlabel=label, ylabel=axis_label(array))
        return
    half = (times[1] - times[0]) / 2 if len(times) > 1 else 0.5
    extent = times[0] - half, times[-1] + half, len(array) - 0.5, -0.5
    heatmap(ax, array.values, axis_label(array), signed=bool((array < 0).any()), aspect="auto", extent=extent)
    name_ticks(ax, "y", array[array.dims[0]].values.tolist())
    ax.set(xlabel=label, ylabel=dim_label(array, array.dims[0]))
