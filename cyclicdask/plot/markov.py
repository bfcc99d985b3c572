"""Transitions between modes or states, and a hidden Markov model's paths and emissions."""

from collections.abc import Iterator
from typing import Any

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import SymLogNorm

from cyclicdask.plot.canvas import axes, heatmap, name_ticks, title, write_cells
from cyclicdask.plot.categories import distinct_colours, mode_labels, sequence_image
from cyclicdask.plot.panel import Panel, Surroundings, panel_of, panels_of
from cyclicdask.plot.picking import SCANS, StepResult, choose, example, having, mean_over, naming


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
    model, so by default those of the first are shown.

    Parameters
    ----------
    result
        The result of `coupling_modes` or `hmm`.
    scan
        The label of the scan to show.
    segment
        The number of the segment to show.
    channel
        The name of the channel to show.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = having(result, "transition", ("channel", "coupling", "next_coupling", "state", "next_state"))
    hidden, wanted = "state" in data.dims, {"scan": scan, "segment": segment, "channel": channel}
    data = choose(data, "transition", **{dim: own for dim, own in wanted.items() if hidden or own is not None})
    dim, word = ("state", "state") if hidden else ("coupling", "mode")
    names, ax = data["state"].values if hidden else mode_labels(data), axes(ax, (7, 6))
    chances = mean_over(data["transition"], wanted).transpose(dim, f"next_{dim}").values
    scale: dict[str, Any] = {"vmin": 0, "vmax": 1} if hidden else {"norm": SymLogNorm(1e-3, 0.5, 0, 1)}
    write_cells(ax, heatmap(ax, chances, "Probability", signed=False, **scale), chances, ".2f")
    name_ticks(ax, "x", names)
    name_ticks(ax, "y", names)
    ax.set(xlabel=f"Next {word}", ylabel=word.capitalize())
    title(ax, naming(data, *SCANS, "channel"))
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
        The label of the scan to show. Default: the first.
    segment
        The number of the segment to show. Default: the first.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = choose(having(result, "path", ("time", "channel")), "path", scan=scan, segment=segment)
    states = [(colour, str(state)) for state, colour in enumerate(distinct_colours(data.sizes["state"]))]
    return sequence_image(axes(ax, (8, 4.5)), data, "path", states, "State")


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
        The label of the scan to show. Default: the first.
    segment
        The number of the segment to show. Default: the first.
    channel
        The name of the channel to show. Default: the first.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = having(result, "emission", ("channel", "state", "symbol"))
    data, ax = choose(data, "emission", scan=scan, segment=segment, channel=channel), axes(ax, (7, 3))
    chances = data["emission"].transpose("state", "symbol").values
    heatmap(ax, chances, "Probability", signed=False, vmin=0, vmax=1, aspect="auto")
    name_ticks(ax, "x", data["symbol"].values)
    name_ticks(ax, "y", data["state"].values)
    ax.set(xlabel="Symbol", ylabel="State")
    title(ax, naming(data, *SCANS, "channel"))
    return ax


@panels_of("hmm")
def _hmm_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    if (scan := example(result, "path")) is None:
        return
    caption = "The likeliest hidden states. Each channel has its own model, so compare colours only along a row."
    yield panel_of("states", caption, (8, 4.5), hidden_states, scan)
    caption = "In one channel's model, the chance of going from the row's state to the column's."
    yield panel_of("transitions", caption, (5, 4), transitions, scan)
    caption = "In the same model, the chance of each symbol in each state. States differ where their rows do."
    yield panel_of("emissions", caption, (7, 3), emissions, scan)
