"""Draw the pairs that stand out in a result: ranked, by network and by anatomical position."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from cyclicdask.errors import UsageError, count, suggestion
from cyclicdask.model.output import PAIR
from cyclicdask.plot import canvas, picking
from cyclicdask.plot.canvas import BLUE, GREY
from cyclicdask.plot.matrices import is_directed
from cyclicdask.plot.panel import JobData, Panel, panel_of
from cyclicdask.plot.picking import StepResult
from cyclicdask.steps.groups.networks import membership, scalp_regions

SALIENT = ("weight", "t", "selected_share", "matrix")
VIEWS = {"axial": "xy", "coronal": "xz", "sagittal": "yz"}
DIRECTIONS = {"x": "x, left to right (mm)", "y": "y, posterior to anterior (mm)", "z": "z, inferior to superior (mm)"}
BRAIN_SIZE = (8.5, 5.5)
LIST_SIZE = (6.5, 4.8)


def _matrix(result: StepResult, variable: str | None) -> xr.DataArray:
    """Return the matrix to rank, averaged over any scans."""
    return picking.cohort_mean(
        picking.require_dims(picking.variable(result, *([variable] if variable else SALIENT)), PAIR)
    )


def strongest_pairs(values: np.ndarray, top: int) -> np.ndarray:
    """Return the (row, column) of the `top` pairs of largest size. Of two opposite entries, the positive is taken."""
    values = np.where(np.isfinite(values), values, 0)
    a, b = np.triu_indices(len(values), 1)
    there = values[a, b]
    back = values[b, a]
    turn = (np.abs(back) > np.abs(there) * (1 + 1e-5)) | ((there < 0) & (back >= -there * (1 - 1e-5)))
    a, b = np.where(turn, b, a), np.where(turn, a, b)
    best = np.argsort(-np.abs(values[a, b]), kind="stable")[:top]
    best = best[values[a[best], b[best]] != 0]
    return np.stack([a[best], b[best]], axis=1)


def salient_pairs(result: StepResult, *, variable: str | None = None, top: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the strongest pairs as bars, by name. `a → b` is the entry (a, b) of a matrix with directions.

    Parameters
    ----------
    result
        The result of `classify`, `group_difference` or `wilks`, or any pair matrix.
    variable
        The variable to rank by size. Default: `weight`, `t`, `selected_share` or the cohort's mean `matrix`.
    top
        The number of pairs.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    matrix = _matrix(result, variable)
    pairs = strongest_pairs(matrix.values, top)
    names = [canvas.escape(name) for name in matrix[PAIR[0]].values.tolist()]
    link = "–" if np.allclose(matrix.values, matrix.values.T, equal_nan=True) else "→"
    ax = canvas.ensure_axes(ax, LIST_SIZE)
    ax.barh(range(len(pairs)), matrix.values[pairs[:, 0], pairs[:, 1]], color=BLUE)
    ax.set_yticks(range(len(pairs)), [f"{names[a]} {link} {names[b]}" for a, b in pairs], fontsize=8)
    ax.set(ylim=(len(pairs) - 0.4, -0.6), xlabel=canvas.axis_label(matrix), ylabel="Pair")
    canvas.set_title(ax, _heading(pairs, np.ones(len(pairs), bool), matrix, "name"))
    return ax


def _column(matrix: xr.DataArray, channels: xr.Dataset | None, name: str) -> pd.Series:
    """Return a column of the channel table for the matrix's channels, with NaN where it has no value."""
    names = [str(channel) for channel in matrix[PAIR[0]].values]
    if channels is not None and name in channels.variables:
        return pd.Series(channels[name].values.tolist(), list(map(str, channels["channel"].values))).reindex(names)
    # The coordinate has a prefix where the step has a dimension of that name, as `classify` has `network_a`.
    found = [matrix[spelling] for spelling in (f"{name}_a", f"channel_a_{name}_a") if spelling in matrix.coords]
    return pd.Series(found[0].values.tolist() if found else np.nan, names)


def _networks(matrix: xr.DataArray, channels: xr.Dataset | None, column: str) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the networks' names, and a (network, channel) mask of their members."""
    cells = _column(matrix, channels, column)
    names = list(cells.index)
    given = {str(name): cell for name, cell in cells.dropna().items() if cell != ""}
    return membership(names, given or (scalp_regions(names) if column == "network" else {}))


def _positions(matrix: xr.DataArray, channels: xr.Dataset | None, view: str) -> np.ndarray:
    """Return each channel's place in the view as a complex number, or NaN if it has none."""
    across, up = (pd.to_numeric(_column(matrix, channels, name), errors="coerce").to_numpy() for name in VIEWS[view])
    return across + 1j * up


def salient_networks(
    result: StepResult,
    *,
    variable: str | None = None,
    top: int = 20,
    column: str = "network",
    channels: xr.Dataset | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw how many of the strongest pairs join each two networks.

    A pair counts once for each two networks that it joins.

    Parameters
    ----------
    result
        The result of `classify`, `group_difference` or `wilks`, or any pair matrix.
    variable
        The variable to rank by size. Default: `weight`, `t`, `selected_share` or the cohort's mean `matrix`.
    top
        The number of pairs.
    column
        The column of the channel table that names the networks. Without a column "network", electrodes are grouped into
        scalp regions by their names.
    channels
        The channel table, as variables along `channel`. Default: the columns among the result's coordinates.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    matrix = _matrix(result, variable)
    names, member = _networks(matrix, channels, column)
    if not names:
        raise UsageError(f"no channel has a {column!r}. Ingest a --channel-table with that column, or pass channels=.")
    pairs = strongest_pairs(matrix.values, top)
    joins = member.T[pairs[:, 0], :, None] & member.T[pairs[:, 1], None, :]
    totals = (joins | joins.transpose(0, 2, 1)).sum(axis=0)
    ax = canvas.ensure_axes(ax, canvas.matrix_size(len(names)))
    table = xr.DataArray(totals, [("a", list(names)), ("b", list(names))])
    image = canvas.count_heatmap(ax, table, "Pairs")
    canvas.write_cells(ax, image, np.where(totals, totals, np.nan), ".0f")
    ax.set(xlabel="", ylabel="")
    canvas.set_title(ax, _heading(pairs, joins.any(axis=(1, 2)), matrix, column))
    return ax


def _heading(pairs: np.ndarray, shown: np.ndarray, matrix: xr.DataArray, needs: str) -> str:
    """Return a title that counts the pairs, and those not `shown` because they lack what the figure `needs`."""
    hidden = f"; {np.count_nonzero(~shown)} without a {needs}" if not shown.all() else ""
    return f"Top {count(len(pairs), 'pair')} by {str(matrix.name).replace('_', ' ')}{hidden}"


def salient_positions(
    result: StepResult,
    *,
    variable: str | None = None,
    top: int = 20,
    view: Literal["axial", "coronal", "sagittal"] = "axial",
    channels: xr.Dataset | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the strongest pairs as lines between the channel table's `x`, `y` and `z`.

    For an antisymmetric variable each is an arrow from a to b, for the entry (a, b) that is positive.

    Parameters
    ----------
    result
        The result of `classify`, `group_difference` or `wilks`, or any pair matrix.
    variable
        The variable to rank by size. Default: `weight`, `t`, `selected_share` or the cohort's mean `matrix`.
    top
        The number of pairs.
    view
        The plane to project on: "axial", "coronal" or "sagittal".
    channels
        The channel table, as variables along `channel`. Default: the columns among the result's coordinates.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    if view not in VIEWS:
        raise UsageError(f"unknown view {view!r}. {suggestion(view, VIEWS)}")
    matrix = _matrix(result, variable)
    points = _positions(matrix, channels, view)
    placed = np.isfinite(points)
    if not placed.any():
        raise UsageError("no channel has a position. Ingest a --channel-table with x, y and z, or pass channels=.")
    strongest = strongest_pairs(matrix.values, top)
    pairs = strongest[placed[strongest].all(axis=1)]
    values = matrix.values[pairs[:, 0], pairs[:, 1]]
    ends = np.unique(pairs)
    limit = np.abs(values).max(initial=0) or 1
    signed = bool((values < 0).any())
    colours = ScalarMappable(
        Normalize(-limit * signed, limit), colormaps[canvas.DIVERGING if signed else f"{canvas.SEQUENTIAL}_r"]
    )
    ax = canvas.ensure_axes(ax, BRAIN_SIZE)
    head = "-|>" if is_directed(matrix.values) else "-"
    ax.scatter(points.real[placed], points.imag[placed], 10, GREY, linewidths=0)
    ax.scatter(points.real[ends], points.imag[ends], 20, "black", zorder=3)
    for (start, end), value in zip(points[pairs][::-1], values[::-1], strict=True):
        style = {"arrowstyle": head, "color": colours.to_rgba(value), "linewidth": 1.4}
        canvas.arrow(ax, (start.real, start.imag), (end.real, end.imag), **style)
    ax.margins(0.08)
    ax.set(aspect="equal", xlabel=DIRECTIONS[VIEWS[view][0]], ylabel=DIRECTIONS[VIEWS[view][1]])
    ax.figure.colorbar(colours, ax=ax, label=canvas.axis_label(matrix), location="bottom", shrink=0.5)
    entries = canvas.number_points(ax, points[ends], matrix[PAIR[0]].values[ends].tolist())
    canvas.legend(ax, entries, ncols=1 + len(ends) // 25, handlelength=0, columnspacing=0.5, fontsize=7)
    canvas.set_title(ax, _heading(strongest, placed[strongest].all(axis=1), matrix, "position"))
    return ax


def salience_panels(result: xr.Dataset, variable: str, chosen: str, job: JobData) -> Iterator[Panel]:
    """Yield the ranking, and the figures that the channel table allows. `chosen` says how the pairs were chosen."""
    small = result[[variable]].compute()
    options = {"variable": variable, "channels": job.channels}
    matrix = small[variable]
    if not len(strongest_pairs(matrix.values, 1)):
        return
    arrows = ""
    if is_directed(matrix.values):
        arrows = " An arrow from a to b marks the direction in which the value is positive."
    yield panel_of("pairs", f"The pairs {chosen}.{arrows}", LIST_SIZE, salient_pairs, small, variable=variable)
    networks, _ = _networks(matrix, job.channels, "network")
    if len(networks) > 1:
        caption = f"Which networks are joined by the pairs {chosen}. Larger networks have more pairs to offer."
        yield panel_of("networks", caption, canvas.matrix_size(len(networks)), salient_networks, small, **options)
    if np.isfinite(_positions(matrix, job.channels, "axial")).any():
        caption = f"Seen from above, the pairs {chosen}.{arrows}"
        yield panel_of("positions", caption, BRAIN_SIZE, salient_positions, small, **options)
