"""Draw spectra, constellations, and the channels and order of a cohort's cycle."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from cyclicdask.errors import count
from cyclicdask.plot import canvas, picking
from cyclicdask.plot.canvas import BLUE, GREY, ORANGE
from cyclicdask.plot.panel import JobData, Panel, panel_of, panels_of
from cyclicdask.plot.picking import SCANS, StepResult
from cyclicdask.plot.verdicts import OrderVerdict, verdict_of
from cyclicdask.steps.cyclicity.order.ellipse import fit_ellipses

COUNTS = ("channel", "position")
CONSTELLATION = (
    "each point is a channel, and the wave passes them anticlockwise from the positive real axis. Those farthest "
    "from the origin carry the cycle most, and are numbered from leader to follower."
)
CONSTELLATION_SIZE = (7.5, 4.8)


def _unit(array: xr.DataArray) -> str:
    return "segment" if "segment" in array.dims else "scan"


def spectrum(result: StepResult, *, scan: object = None, ax: Axes | None = None) -> Axes:
    """Draw the modulus of each conjugate pair of eigenvalues.

    Parameters
    ----------
    result
        The result of `spectrum`.
    scan
        The label of one scan to draw. Default: every scan, and their median.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    array = picking.require_dims(picking.variable(result, "eigenvalue"), ["mode"])
    array = array if scan is None else picking.select(array, "scan", scan)
    modes = array["mode"].values
    rows = array.values.reshape(-1, array.sizes["mode"])
    rows = rows[np.isfinite(rows).any(axis=1)]
    ax = canvas.ensure_axes(ax)
    [line] = ax.plot(modes, pd.DataFrame(rows).median(), "o-", color=BLUE, zorder=3, clip_on=False)
    if len(rows) > 1:
        lines = list(np.stack(np.broadcast_arrays(modes, rows), axis=-1))
        alpha = float(np.clip(20 / len(rows), 0.02, 0.6))
        ax.add_collection(LineCollection(lines, colors=GREY, linewidths=0.7, alpha=alpha, rasterized=len(rows) > 200))
        ax.autoscale_view()
        entries = [(line, "Median"), (canvas.key(GREY, line="-"), count(len(rows), _unit(array)))]
        canvas.legend(ax, entries, loc="lower left", bbox_to_anchor=None)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set(xlabel="Mode (conjugate pair)", ylabel=canvas.with_units("Eigenvalue modulus |λ|", array), ylim=(0, None))
    canvas.set_title(ax, picking.selection(array, *SCANS))
    return ax


def ratio_histogram(result: StepResult, *, ax: Axes | None = None) -> Axes:
    """Draw how far the first pair of eigenvalues exceeds the second, as a histogram over scans.

    Infinite ratios are counted in the title.

    Parameters
    ----------
    result
        The result of `spectrum`.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    array = picking.require_dims(picking.variable(result, "ratio"), []).compute()
    ratios = array.values[np.isfinite(array.values)]
    infinite = int(np.isinf(array.values).sum())
    ax = canvas.ensure_axes(ax)
    if len(ratios):
        bins = int(np.clip(2 * np.sqrt(len(ratios)), 12, 50))
        ax.hist(ratios, bins, range=(min(1, ratios.min()), max(ratios.max(), 1.1)), color=BLUE, edgecolor="white")
        line = ax.axvline(np.median(ratios), color="black", linestyle="--", linewidth=1)
        canvas.legend(ax, [(line, f"Median {np.median(ratios):.3g}")])
    ax.locator_params(axis="y", integer=True)
    ax.set(xlabel="Eigenvalue ratio |λ₁| / |λ₃|", ylabel=f"{_unit(array).capitalize()}s")
    aside = f", and {infinite:,} with an infinite ratio" if infinite else ""
    canvas.set_title(ax, count(len(ratios), _unit(array)) + aside)
    return ax


def constellation(
    result: StepResult,
    *,
    scan: object = None,
    mode: int = 0,
    group: object = None,
    named: int = 15,
    ax: Axes | None = None,
) -> Axes:
    """Draw one scan's eigenvector in the complex plane with its least-squares ellipse, or one group's template.

    A template's channels are listed with the intervals of their positions. They are not numbered if the subjects have
    no consistent order.

    Parameters
    ----------
    result
        The result of `spectrum` for an eigenvector, or of `cyclic_order` for a template.
    scan
        The label of the scan to draw. Default: the first.
    mode
        The eigenvector to draw, counted from 0.
    group
        The group to draw, if the step ran by groups. Default: the first.
    named
        How many channels of largest modulus to number, in cyclic order.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    array = picking.variable(result, "vector", "template")
    verdict = OrderVerdict()
    intervals = {}
    if array.name == "template":
        array, shows = picking.of_group(result, "template", ["channel"], group)
        verdict = verdict_of(result, group)
        intervals = _position_intervals(result, group)
    else:
        array = picking.values_of(result, "vector", ["channel"], scan=scan, mode=mode)
        shows = picking.selection(array, *SCANS, "mode")
    array = array[np.isfinite(array.values)]
    points = array.values.astype(complex)
    outside = np.zeros(len(array), bool)
    ax = canvas.ensure_axes(ax, CONSTELLATION_SIZE)
    limit = 1.15 * np.abs(points).max(initial=0) or 1
    entries = []
    if len(points) > 2 and array.name == "vector":
        outside = _draw_ellipse(ax, points, limit)
        entries = [(canvas.key(ORANGE, "o"), "Outside the ellipse"), (canvas.key(BLUE, "."), "Inside")]
    size = 30 if len(points) <= 100 else 14
    ax.scatter(points.real, points.imag, np.where(outside, size, 0.6 * size), np.where(outside, ORANGE, BLUE), zorder=3)
    for rule in ax.axhline, ax.axvline:
        rule(0, color=GREY, linewidth=0.5, zorder=0)
    ax.locator_params(nbins=6)
    ax.set(xlim=(-limit, limit), ylim=(-limit, limit), aspect="equal", xlabel="Real part", ylabel="Imaginary part")
    if verdict.allows_order:
        chosen = np.argsort(-np.abs(points), kind="stable")[:named]
        chosen = chosen[np.argsort(np.angle(points[chosen]) % (2 * np.pi))]
        names = [
            "{} ({:.0f}-{:.0f})".format(name, *intervals[name]) if name in intervals else name
            for name in map(str, array["channel"].values[chosen])
        ]
        heading = f"With 95% intervals of\npositions 0 to {len(points) - 1}" if intervals else None
        canvas.legend(ax, [*entries, *canvas.number_points(ax, points[chosen], names)], title=heading, title_fontsize=8)
    canvas.set_title(ax, shows, canvas.readable(verdict.text))
    return ax


def _draw_ellipse(ax: Axes, points: np.ndarray, limit: float) -> np.ndarray:
    """Draw the ellipse that fits the points best, and return a mask of those outside it. It may be open."""
    [(a, b, c)], [levels] = fit_ellipses(points[None])
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 721))
    form = a * circle.real**2 + 2 * b * circle.real * circle.imag + c * circle.imag**2
    ellipse = circle * np.where(form > 1e-4 / limit**2, form, np.nan) ** -0.5
    ax.plot(ellipse.real, ellipse.imag, color="black", linewidth=0.9)
    return levels > 1 + 1e-9


def _position_intervals(result: StepResult, group: object) -> dict[str, np.ndarray]:
    """Return the lowest and highest position in the order, for each channel that has such an interval."""
    if "position_interval" not in picking.dataset(result):
        return {}
    intervals, _ = picking.of_group(result, "position_interval", ["channel", "bound"], group)
    by_name = zip(map(str, intervals["channel"].values), intervals.values, strict=True)
    return {name: bounds for name, bounds in by_name if np.isfinite(bounds).all()}


def _list_size(channels: int, top: int = 30) -> tuple[float, float]:
    """Return the size, in inches, of a figure that lists channels."""
    return 6.5, 1.8 + 0.15 * min(channels, top)


def _list_channels(ax: Axes, shares: xr.DataArray, top: int) -> np.ndarray:
    """Name the channels of largest share from the top down, and return their places."""
    rows = np.argsort(-shares.values, kind="stable")[:top]
    canvas.name_ticks(ax, "y", shares["channel"].values[rows].tolist(), top)
    ax.set(ylim=(len(rows) - 0.4, -0.6), ylabel="Channel")
    canvas.set_title(ax, f"The {len(rows)} highest of {len(shares)} channels" if len(rows) < len(shares) else "")
    return rows


def dominant_channels(result: StepResult, *, top: int = 30, ax: Axes | None = None) -> Axes:
    """Draw how often channels lie outside their scan's ellipse, against the mean over all channels.

    Parameters
    ----------
    result
        The result of `dominant_channels`.
    top
        The number of channels to list, from the highest share down.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    share = picking.values_of(result, "share", ["channel"])
    dominant = picking.values_of(result, "dominant", ["channel"])
    ax = canvas.ensure_axes(ax, _list_size(len(share), top))
    rows = _list_channels(ax, share, top)
    ax.barh(range(len(rows)), share.values[rows], color=np.where(dominant.values[rows], ORANGE, GREY))
    entries = [(canvas.key(ORANGE, "s"), f"Dominant ({int(dominant.sum())})"), (canvas.key(GREY, "s"), "Not dominant")]
    if picking.has_values(share):
        entries.append((ax.axvline(float(share.mean()), color="black", linestyle="--", linewidth=1), "Mean share"))
    canvas.legend(ax, entries)
    ax.set(xlabel="Share of scans outside the ellipse", xlim=(0, None))
    canvas.set_title(ax, ax.get_title(), canvas.readable(verdict_of(result).text))
    return ax


def largest_moduli(result: StepResult, *, top: int = 30, ax: Axes | None = None) -> Axes:
    """Draw how often channels are among a scan's ten largest moduli, in each group.

    Parameters
    ----------
    result
        The result of `dominant_channels`.
    top
        The number of channels to list, from the highest share down.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    array = picking.variable(result, "top_share")
    dim = picking.group_dim(result, array, ["channel"])
    array = picking.require_dims(array, ["channel"], [dim]).compute()
    ax = canvas.ensure_axes(ax, _list_size(array.sizes["channel"], top))
    rows = _list_channels(ax, array.fillna(0).mean([dim]) if dim else array, top)
    entries = []
    for i, shares in enumerate(array if dim else [array]):
        colour = canvas.nth_colour(i)
        [dots] = ax.plot(shares.values[rows], range(len(rows)), canvas.nth_marker(i), color=colour, alpha=0.85)
        entries.append((dots, picking.selection(shares, dim)))
    if dim:
        canvas.legend(ax, entries)
    ax.grid(axis="y", color="0.92")
    ax.set(xlabel="Share of scans among the 10 largest moduli", xlim=(0, None))
    return ax


def permutation_counts(result: StepResult, *, group: object = None, ax: Axes | None = None) -> Axes:
    """Draw how many of a group's scans put each channel at each position.

    Channels are in the group's order, with the intervals of their positions in it. If the subjects have no consistent
    order, the channels stay as they are stored, since sorting them would draw a diagonal in noise too.

    Parameters
    ----------
    result
        The result of `cyclic_order`.
    group
        The group to draw, if the step ran by groups. Default: the first.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    counts, shows = picking.of_group(result, "counts", COUNTS, group)
    verdict = verdict_of(result, group)
    if verdict.allows_order:
        names = [str(name) for name in counts["channel"].values]
        order = picking.of_group(result, "order", ["position"], group)[0].values
        counts = counts.isel(channel=[names.index(str(name)) for name in order if name != ""] or slice(None))
    ax = canvas.ensure_axes(ax, canvas.matrix_size(len(counts)))
    canvas.count_heatmap(ax, counts, "Scans")
    if verdict.allows_order:
        canvas.name_ticks(ax, "x", counts["position"].values.tolist(), 12)
        ax.set(xlabel="Position in a scan's order, from 0", ylabel=f"{ax.get_ylabel()}, from leader to follower")
        _draw_intervals(ax, counts["channel"].values, _position_intervals(result, group))
    else:
        ax.set(xlabel="Position in each scan's own order", xticks=[])
    scans = count(int(picking.of_group(result, "scans", [], group)[0]), "scan")
    canvas.set_title(ax, f"{shows}: {scans}" if shows else scans, canvas.readable(verdict.text))
    return ax


def _draw_intervals(ax: Axes, names: np.ndarray, intervals: dict[str, np.ndarray]) -> None:
    """Draw a line in each channel's row, across the cells that its interval covers."""
    rows = [row for row, name in enumerate(names) if str(name) in intervals]
    if rows:
        lowest, highest = np.transpose([intervals[str(names[row])] for row in rows])
        lines = ax.hlines(rows, lowest - 0.4, highest + 0.4, color=ORANGE, linewidth=min(2, 60 / len(names)))
        canvas.legend(ax, [(lines, "95% interval of position")], loc="upper right", bbox_to_anchor=None, frameon=True)


@panels_of("spectrum")
def _spectrum_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    small = result[["eigenvalue", "ratio"]].compute()
    if not picking.has_values(small["eigenvalue"]):
        return
    caption = "The size of each conjugate pair of eigenvalues. A first mode well above the rest means one main cycle."
    yield panel_of("spectrum", caption, (5.5, 3.8), spectrum, small)
    ratios = small["ratio"].values.ravel()
    if np.isfinite(ratios).sum() > 1:
        caption = (
            "The first eigenvalue pair over the second: higher means that one cycle explains more of the matrix. "
            "A shared signal without lags raises it too, so it is no test of cyclicity."
        )
        yield panel_of("ratio", caption, (6.3, 3.8), ratio_histogram, small)
    if usable := np.count_nonzero(~np.isnan(ratios)):
        middle = np.unravel_index(np.argsort(ratios)[usable // 2], small["ratio"].shape)
        scan = result[["vector"]].isel(dict(zip(small["ratio"].dims, middle, strict=True))).compute()
        caption = (
            f"The leading eigenvector{' of the scan with the median ratio' if usable > 1 else ''}: {CONSTELLATION} "
            f"{OrderVerdict().sentence()}"
        )
        yield panel_of("constellation", caption, CONSTELLATION_SIZE, constellation, scan)


@panels_of("dominant_channels")
def _dominant_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    small = picking.load(result, "share", "dominant", "top_share", "p")
    size = _list_size(result.sizes["channel"])
    if picking.has_values(small["share"]):
        caption = (
            "How often each channel lies outside the ellipse of its scan's constellation, averaged over subjects. "
            "Orange channels are those that the step chose as dominant: they weigh most in the cycle, which does not "
            "make them its leaders."
        )
        yield panel_of("dominant", caption, size, dominant_channels, small)
    if small["top_share"].ndim > 1 and picking.has_values(small["top_share"]) and result.sizes["channel"] > 10:
        caption = "How often each channel is among the ten strongest of a scan's cycle, in each group."
        yield panel_of("largest-moduli", caption, size, largest_moduli, small)


@panels_of("cyclic_order")
def _order_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    small = picking.load(result, "counts", "order", "scans", "template", "note", "position_interval", "p")
    for suffix, group in picking.each_group(small, "counts", COUNTS):
        if not picking.of_group(small, "scans", [], group)[0]:
            continue
        verdict = verdict_of(small, group)
        caption = f"{verdict.sentence()} The cells count the scans that put each channel at each position."
        if verdict.allows_order:
            caption += " Channels are sorted by the same scans, which darkens the diagonal a little even in noise."
            if _position_intervals(small, group):
                caption += " Orange lines are 95% intervals of the positions in the cohort's order."
        else:
            caption += " Channels are not sorted."
        size = canvas.matrix_size(small.sizes["channel"])
        yield panel_of(f"counts{suffix}", caption, size, permutation_counts, small, group=group)
        reading = CONSTELLATION if verdict.allows_order else "each point is a channel, and its angle may be chance."
        caption = f"{verdict.sentence()} The template of the scans' eigenvectors: {reading}"
        yield panel_of(f"template{suffix}", caption, CONSTELLATION_SIZE, constellation, small, group=group)
