"""Draw coupling modes over time, by pair and over the cohort."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from cyclicdask.model.output import PAIR
from cyclicdask.plot import canvas, picking
from cyclicdask.plot.categories import category_image, mode_colours, mode_labels, sequence_image
from cyclicdask.plot.errorbars import errorbars
from cyclicdask.plot.markov import transitions
from cyclicdask.plot.panel import JobData, Panel, panel_of, panels_of
from cyclicdask.plot.picking import SCANS, StepResult


def modes_over_time(
    result: StepResult, *, scan: object = None, segment: int | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the commonest coupling mode among each channel's pairs, window by window.

    Parameters
    ----------
    result
        The result of `coupling_modes`.
    scan
        The label of the scan to draw. Default: the first.
    segment
        The number of the segment to draw, if the result has segments. Default: the first.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = picking.pick(result, "channel_mode", ("time", "channel"), scan=scan, segment=segment)
    return sequence_image(canvas.ensure_axes(ax, (8, 4.5)), data, "channel_mode", mode_colours(data), "Mode")


def modes_by_pair(
    result: StepResult, *, scan: object = None, segment: int | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the mode in which each pair spends most of the time that it is coupled.

    Parameters
    ----------
    result
        The result of `coupling_modes`.
    scan
        The label of the scan to draw. Default: the first.
    segment
        The number of the segment to draw, if the result has segments. Default: the first.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = picking.require(result, "share", ("coupling", *PAIR))
    data = picking.choose(data, "flexibility", scan=scan, segment=segment)
    shares = data["share"].transpose("coupling", *PAIR).values
    ax = canvas.ensure_axes(ax, (7, 5))
    coupled = np.nan_to_num(shares[1:])
    codes = np.where(coupled.max(axis=0) > 0, coupled.argmax(axis=0) + 1.0, 0)
    codes[np.isnan(shares[0]) | np.eye(len(codes), dtype=bool)] = np.nan
    category_image(ax, codes, mode_colours(data), "Mode")
    canvas.name_ticks(ax, "y", data[PAIR[0]].values)
    canvas.name_ticks(ax, "x", data[PAIR[1]].values)
    canvas.set_title(ax, picking.selection(data, *SCANS, "channel"))
    return ax


def mode_shares(result: StepResult, *, by: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the share of pairs and windows in each mode, with its standard error over subjects.

    Parameters
    ----------
    result
        The result of `coupling_modes`.
    by
        A column of the scans. Each of its values gets its own colour.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = picking.require(result, "share", ("coupling", *PAIR))
    ax = canvas.ensure_axes(ax, (8, 4.5))
    distinct = xr.DataArray(~np.eye(data.sizes[PAIR[0]], dtype=bool), dims=PAIR)
    shares = 100 * picking.mean_over(data["share"].isel(coupling=slice(1, None)).where(distinct), PAIR)
    errorbars(ax, data, shares, by, mode_labels(data)[1:])
    ax.set(xlabel="Coupling mode", ylabel="Pairs and windows (%)", ylim=(0, None))
    return ax


@panels_of("coupling_modes")
def _coupling_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    if (scan := picking.example_scan(result, "channel_mode")) is None:
        return
    pale = "A pale colour means that this band's phase is locked to a faster band's envelope."
    caption = f"The commonest mode among each channel's coupled pairs, window by window. {pale}"
    yield panel_of("over-time", caption, (8, 4.5), modes_over_time, scan)
    if "share" in result:
        caption = f"The mode in which each pair of channels spends most of its coupled time, in one scan. {pale}"
        yield panel_of("by-pair", caption, (7, 5), modes_by_pair, scan)
        alpha = picking.parameter(result, "alpha", 0.05)
        caption = (
            "How often pairs are in each mode, with one standard error over subjects. "
            "An arrow goes from a slow band's phase to a faster band's envelope. "
            f"Noise alone has some mode in about {100 * alpha:g}% of pairs and windows."
        )
        yield panel_of("shares", caption, (8, 4.5), mode_shares, result, by=picking.group_column(result))
    if "transition" in result:
        caption = (
            "The chance that a pair in the row's mode is in the column's one window later, averaged over channels "
            "and scans, on a logarithmic scale. Overlapping windows favour the diagonal; a grey mode was never seen."
        )
        yield panel_of("transitions", caption, (7.5, 6.5), transitions, result)
