"""Where groups differ."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from cyclicdask.errors import UsageError, count
from cyclicdask.model.output import PAIR
from cyclicdask.plot.canvas import (
    GREY,
    ORANGE,
    axes,
    dim_label,
    literal,
    matrix_size,
    name_ticks,
    named_heatmap,
    title,
    words,
)
from cyclicdask.plot.default import default_panels, variable_panel
from cyclicdask.plot.matrices import matrix_panel
from cyclicdask.plot.panel import Panel, Surroundings, panel_of, panels_of
from cyclicdask.plot.picking import StepResult, each_group, first_of, known, of_group, only, own_dims
from cyclicdask.plot.salience import salience_panels

CORRECTIONS = {"p_fwe": "family-wise p", "q": "FDR q", "p_network": "network p", "p": "uncorrected p"}


def _difference_size(array: xr.DataArray) -> tuple[float, float]:
    return matrix_size(max(array.shape)) if array.ndim == 2 else (7, 4)


def group_differences(
    result: StepResult, *, variable: str = "t", p: str = "p_fwe", alpha: float = 0.05, ax: Axes | None = None
) -> Axes:
    """Draw the statistic of each pair or channel, and mark those in which the groups differ.

    Parameters
    ----------
    result
        The result of `group_difference`.
    variable
        The output to draw, such as `effect_size`.
    p
        The output that holds the p-values.
    alpha
        Entries whose p-value is at most this are marked.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    array = first_of(result, variable)
    dims = own_dims(result, array)
    if len(dims) > 2:
        raise UsageError(f"{variable!r} has {len(dims)} dimensions, and two can be drawn. Choose a {dims[0]} by .sel.")
    array, chance = (only(own, dims, ()).compute() for own in (array, first_of(result, p)))
    values, found = np.atleast_1d(array.values), np.atleast_1d(chance.values <= alpha)
    ax, label = axes(ax, _difference_size(array)), "Test statistic" if variable == "t" else literal(words(variable))
    tested = np.isfinite(values)
    if array.ndim == 2:
        named_heatmap(
            ax, array, label, signed=bool((values < 0).any()), aspect="equal" if tuple(dims) == PAIR else "auto"
        )
        size = np.clip((150 / max(values.shape)) ** 2, 2, 30)
        ax.scatter(
            np.nonzero(found)[1],
            np.nonzero(found)[0],
            s=size,
            c="black",
            edgecolors="white",
            linewidths=size / 30,
            rasterized=bool(found.sum() > 1000),
        )
        if (
            tuple(dims) == PAIR
            and len(set(values.shape)) == 1
            and np.allclose(abs(values), abs(values.T), equal_nan=True)
        ):
            tested = np.triu(tested)
    else:
        ax.bar(range(len(values)), values, color=np.where(found, ORANGE, GREY))
        ax.axhline(0, color="black", linewidth=0.8)
        name_ticks(ax, "x", array[dims[0]].values.tolist() if dims else [""])
        ax.set(xlabel=dim_label(array, dims[0]) if dims else "", ylabel=label)
    mark, tests = "Dots" if array.ndim == 2 else "Orange", count(int(tested.sum()), "test")
    title(ax, f"{mark}: {CORRECTIONS.get(p, p)} ≤ {alpha:g}, in {(found & tested).sum():,} of {tests}")
    return ax


@panels_of("group_difference")
def _difference_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    small = result[["t", "p_fwe", "note"]].compute()
    if small["t"].ndim > 2:
        yield from default_panels(result[["t", "effect_size"]], around)
    elif known(small["t"]):
        caption = (
            "The test statistic; with two groups, positive means larger in the first. "
            f"What was tested: {small['note'].item()}."
        )
        yield panel_of("difference", caption, _difference_size(small["t"]), group_differences, small)
        if small["t"].dims == PAIR:
            yield from salience_panels(small, "t", "with the largest statistic, significant or not", around)


@panels_of("wilks")
def _wilks_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    if result["selected_share"].dims != PAIR:
        yield from default_panels(result, around)
        return
    chosen = "that are most often among the best at separating the groups, over random halves of the subjects"
    yield from salience_panels(result, "selected_share", chosen, around)


@panels_of("loadings")
def _loading_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    if result["loading"].dims[-2:] != PAIR:
        yield from filter(None, [variable_panel(result, "loading")])
        return
    first = result[["loading", "explained", "left_out"]].isel(component=0)
    caption = "The direction in which the subjects' matrices differ most, as a matrix. Its overall sign is arbitrary."
    for suffix, group in each_group(first, "loading", PAIR):
        loading, name = of_group(first, "loading", PAIR, group)
        shows = f"First component, {float(of_group(first, 'explained', [], group)[0]):.0%} of the variance"
        loading = loading.assign_attrs(long_name="Loading", shows=f"{name}: {shows.lower()}" if name else shows)
        yield from matrix_panel(f"component{suffix}", caption, loading, order=None)
