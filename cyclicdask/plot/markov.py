"""Draw transitions between modes or states, and a hidden Markov model's paths and emissions."""

from collections.abc import Iterator
from typing import Any

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import SymLogNorm

from cyclicdask.plot import canvas, picking
from cyclicdask.plot.categories import distinct_colours, mode_labels, sequence_image
from cyclicdask.plot.panel import JobData, Panel, panel_of, panels_of
from cyclicdask.plot.picking import SCANS, StepResult


def transitions(
    result: StepResult,
    *,
    scan: object = None,
    segment: int | None = None,
    channel: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the chance of going from each coupling mode, or hidden state, to each.

    Modes are averaged over the scans, segments and channels that are not chosen. States are numbered afresh in each
    model, so only one model is shown: the first, unless another is chosen.

    Parameters
    ----------
    result
        The result of `coupling_modes` or `hmm`.
    scan
        The label of one scan.
    segment
        The number of one segment.
    channel
        The name of one channel.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = picking.require(result, "transition", ("channel", "coupling", "next_coupling", "state", "next_state"))
    hidden = "state" in data.dims
    wanted = {"scan": scan, "segment": segment, "channel": channel}
    chosen = {dim: label for dim, label in wanted.items() if hidden or label is not None}
    data = picking.choose(data, "transition", **chosen)
    dim, word = ("state", "state") if hidden else ("coupling", "mode")
    names = data["state"].values if hidden else mode_labels(data)
    ax = canvas.ensure_axes(ax, (7, 6))
    chances = picking.mean_over(data["transition"], wanted).transpose(dim, f"next_{dim}").values
    scale: dict[str, Any] = {"vmin": 0, "vmax": 1} if hidden else {"norm": SymLogNorm(1e-3, 0.5, 0, 1)}
    canvas.write_cells(ax, canvas.heatmap(ax, chances, "Probability", **scale), chances, ".2f")
    canvas.name_ticks(ax, "x", names)
    canvas.name_ticks(ax, "y", names)
    ax.set(xlabel=f"Next {word}", ylabel=word.capitalize())
    canvas.set_title(ax, picking.selection(data, *SCANS, "channel"))
    return ax


def hidden_states(
    result: StepResult, *, scan: object = None, segment: int | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each channel's likeliest sequence of hidden states.

    Parameters
    ----------
    result
        The result of `hmm`.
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
    data = picking.pick(result, "path", ("time", "channel"), scan=scan, segment=segment)
    states = [(colour, str(state)) for state, colour in enumerate(distinct_colours(data.sizes["state"]))]
    return sequence_image(canvas.ensure_axes(ax, (8, 4.5)), data, "path", states, "State")


def emissions(
    result: StepResult,
    *,
    scan: object = None,
    segment: int | None = None,
    channel: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the chance of each symbol in each hidden state of one channel's model.

    Parameters
    ----------
    result
        The result of `hmm`.
    scan
        The label of the scan to draw. Default: the first.
    segment
        The number of the segment to draw, if the result has segments. Default: the first.
    channel
        The name of the channel. Default: the first.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = picking.pick(result, "emission", ("channel", "state", "symbol"), scan=scan, segment=segment, channel=channel)
    ax = canvas.ensure_axes(ax, (7, 3))
    chances = data["emission"].transpose("state", "symbol")
    canvas.named_heatmap(ax, chances, "Probability", vmin=0, vmax=1, aspect="auto")
    canvas.set_title(ax, picking.selection(data, *SCANS, "channel"))
    return ax


@panels_of("hmm")
def _hmm_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    if (scan := picking.example_scan(result, "path")) is None:
        return
    caption = "The likeliest hidden states. Each channel has its own model, so compare colours only along a row."
    yield panel_of("states", caption, (8, 4.5), hidden_states, scan)
    caption = "In one channel's model, the chance of going from the row's state to the column's."
    yield panel_of("transitions", caption, (5, 4), transitions, scan)
    caption = "In the same model, the chance of each symbol in each state. States differ where their rows do."
    yield panel_of("emissions", caption, (7, 3), emissions, scan)
