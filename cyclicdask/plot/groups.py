"""Draw where groups differ."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from cyclicdask.errors import UsageError, count
from cyclicdask.model.output import PAIR
from cyclicdask.plot import canvas, picking
from cyclicdask.plot.canvas import GREY, ORANGE
from cyclicdask.plot.default import default_panels, variable_panel
from cyclicdask.plot.matrices import matrix_panel
from cyclicdask.plot.panel import JobData, Panel, panel_of, panels_of
from cyclicdask.plot.picking import StepResult
from cyclicdask.plot.salience import salience_panels

CORRECTIONS = {"p_fwe": "family-wise p", "q": "FDR q", "p_network": "network p", "p": "uncorrected p"}


def _difference_size(array: xr.DataArray) -> tuple[float, float]:
    return canvas.matrix_size(max(array.shape)) if array.ndim == 2 else (7, 4)


def group_differences(
    result: StepResult, *, variable: str = "t", p: str = "p_fwe", alpha: float = 0.05, ax: Axes | None = None
) -> Axes:
    """Draw the statistic of each pair or channel, and mark the significant ones.

    Parameters
    ----------
    result
        The result of `group_difference`.
    variable
        The variable to draw, such as `t` or `effect_size`.
    p
        The variable that holds the p-values: `p_fwe`, `q`, `p_network` or `p`.
    alpha
        The largest p-value that is marked.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    array = picking.variable(result, variable)
    dims = picking.own_dims(result, array)
    if len(dims) > 2:
        raise UsageError(f"{variable!r} has {len(dims)} dimensions, and two can be drawn. Choose a {dims[0]} by .sel.")
    array = picking.values_of(result, variable, dims)
    values = np.atleast_1d(array.values)
    found = np.atleast_1d(picking.values_of(result, p, dims).values <= alpha)
    ax = canvas.ensure_axes(ax, _difference_size(array))
    label = "Test statistic" if variable == "t" else canvas.escape(canvas.readable(variable))
    tested = np.isfinite(values)
    if array.ndim == 2:
        of_pairs = array.dims == PAIR
        canvas.named_heatmap(ax, array, label, signed=bool((values < 0).any()), aspect="equal" if of_pairs else "auto")
        rows, columns = np.nonzero(found)
        size = np.clip((150 / max(values.shape)) ** 2, 2, 30)
        ax.scatter(columns, rows, size, "black", edgecolors="white", linewidths=size / 30, rasterized=len(rows) > 1000)
        if of_pairs and values.shape == values.T.shape and np.allclose(abs(values), abs(values.T), equal_nan=True):
            tested = np.triu(tested)  # each pair was tested once
    else:
        ax.bar(range(len(values)), values, color=np.where(found, ORANGE, GREY))
        ax.axhline(0, color="black", linewidth=0.8)
        canvas.name_ticks(ax, "x", array[dims[0]].values.tolist() if dims else [""])
        ax.set(xlabel=canvas.dim_label(array, dims[0]) if dims else "", ylabel=label)
    mark = "Dots" if array.ndim == 2 else "Orange"
    tests = count(int(tested.sum()), "test")
    canvas.set_title(ax, f"{mark}: {CORRECTIONS.get(p, p)} ≤ {alpha:g}, in {(found & tested).sum():,} of {tests}")
    return ax


@panels_of("group_difference")
def _difference_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    small = result[["t", "p_fwe", "note"]].compute()
    if small["t"].ndim > 2:
        yield from default_panels(result[["t", "effect_size"]], job)
    elif picking.has_values(small["t"]):
        caption = (
            "The test statistic; with two groups, positive means larger in the first. "
            f"What was tested: {small['note'].item()}."
        )
        yield panel_of("difference", caption, _difference_size(small["t"]), group_differences, small)
        if small["t"].dims == PAIR:
            yield from salience_panels(small, "t", "with the largest statistic, significant or not", job)


@panels_of("wilks")
def _wilks_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    if result["selected_share"].dims != PAIR:
        yield from default_panels(result, job)
        return
    chosen = "that are most often among the best at separating the groups, over random halves of the subjects"
    yield from salience_panels(result, "selected_share", chosen, job)


@panels_of("loadings")
def _loading_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    if result["loading"].dims[-2:] != PAIR:
        yield from filter(None, [variable_panel(result, "loading")])
        return
    first = result[["loading", "explained", "left_out"]].isel(component=0)
    caption = "The direction in which the subjects' matrices differ most, as a matrix. Its overall sign is arbitrary."
    for suffix, group in picking.each_group(first, "loading", PAIR):
        loading, name = picking.of_group(first, "loading", PAIR, group)
        shows = f"First component, {float(picking.of_group(first, 'explained', [], group)[0]):.0%} of the variance"
        loading = loading.assign_attrs(long_name="Loading", shows=f"{name}: {shows.lower()}" if name else shows)
        yield from matrix_panel(f"component{suffix}", caption, loading, order=None)
