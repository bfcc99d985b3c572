"""Draw who leads whom in each group, as a graph in layers."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from cyclicdask.errors import count
from cyclicdask.model.findings import LEVEL
from cyclicdask.model.output import PAIR
from cyclicdask.plot import canvas, picking
from cyclicdask.plot.canvas import BLUE, ORANGE, PALETTE
from cyclicdask.plot.panel import JobData, Panel, panel_of, panels_of
from cyclicdask.plot.picking import StepResult
from cyclicdask.plot.salience import strongest_pairs

MOST_ARROWS = 30
MARKS = {ORANGE: "Significantly reversed", PALETTE[2]: "Differs significantly"}


def _heights(edges: np.ndarray, layer: np.ndarray) -> np.ndarray:
    """Spread each layer's nodes over 0 to 1, near their neighbours so that few arrows cross."""
    linked = np.zeros((len(layer),) * 2)
    linked[edges[:, 0], edges[:, 1]] = linked[edges[:, 1], edges[:, 0]] = 1
    height = np.linspace(0, 1, len(layer))
    for level in np.tile(np.unique(layer), 8):
        nodes = np.flatnonzero(layer == level)
        wanted = linked[nodes] @ height / linked[nodes].sum(axis=1)
        height[nodes[np.argsort(wanted, kind="stable")]] = (np.arange(len(nodes)) + 0.5) / len(nodes)
    return height


def _colours(result: StepResult) -> np.ndarray:
    """Return each pair's colour: one of the `MARKS` if the groups differ in it. Without `p`, nothing was tested."""
    flipped = picking.values_of(result, "flipped", PAIR).values
    p = picking.values_of(result, "p", PAIR).values if "p" in picking.dataset(result).data_vars else np.nan
    reversal, difference = MARKS
    return np.where(p <= LEVEL, np.where(flipped, reversal, difference), BLUE)


def leader_graph(result: StepResult, *, group: object = None, top: int = MOST_ARROWS, ax: Axes | None = None) -> Axes:
    """Draw one group's most consistent pairs as arrows from leader to follower, between layers of channels.

    The arrows describe the sample. Only the pairs in which the groups differ significantly are marked, by colour.

    Parameters
    ----------
    result
        The result of `leader_graph`.
    group
        The group to draw, if the step ran by groups. Default: the first.
    top
        The number of arrows.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    consistency, shows = picking.of_group(result, "consistency", PAIR, group)
    colours = _colours(result)
    pairs = strongest_pairs(consistency.values, top)
    nodes = np.unique(pairs)
    edges = np.searchsorted(nodes, pairs)
    layers = picking.of_group(result, "layer", ["channel"], group)[0].values[nodes]
    levels, layer = np.unique(layers, return_inverse=True)
    places = np.stack([layer, _heights(edges, layer)], axis=1)
    ax = canvas.ensure_axes(ax, _graph_size(layers))
    ring = len(levels) == 1
    if ring:  # all channels are on one cycle, and a single column would hide the arrows
        turn = 2 * np.pi * (np.arange(len(nodes)) + 0.5) / len(nodes)
        places = np.stack([0.2 * np.sin(turn), 0.5 - 0.47 * np.cos(turn)], axis=1)
    for (a, b), (start, end) in zip(pairs, places[edges], strict=True):
        within = start[0] == end[0] and not ring
        bend = 0.4 * np.sign(start[1] - end[1]) if within else 0.08 * (end[0] - start[0] > 1)
        style = {"linewidth": _width(consistency.values[a, b]), "connectionstyle": f"arc3,rad={bend}"}
        canvas.arrow(ax, start, end, color=colours[a, b], **style)
    ax.scatter(places[:, 0], places[:, 1], s=24, c="black", zorder=3)
    for name, (x, y) in zip(consistency[PAIR[0]].values[nodes].tolist(), places, strict=True):
        side, offset = ("right", (-6, 0)) if x <= 0 else ("left", (6, 0)) if x >= layer.max() else ("center", (0, 9))
        box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5}
        label = canvas.escape(name)
        ax.annotate(label, (x, y), offset, textcoords="offset points", ha=side, va="center", fontsize=8, bbox=box)
    canvas.name_ticks(ax, "x", levels.astype(int).tolist())
    ax.set(xlabel="Layer, from leaders to followers", xlim=(-0.3, max(len(levels), 1) - 0.7))
    ax.set(yticks=[], ylim=(1.02, -0.02))
    ax.spines[["left", "top", "right"]].set_visible(False)
    entries = [
        (canvas.key(colour, line="-"), text) for colour, text in MARKS.items() if colour in colours[tuple(pairs.T)]
    ]
    entries += [(canvas.key(BLUE, line="-", width=_width(level)), f"Mean sign {level:g}") for level in (0.2, 1)]
    canvas.legend(ax, entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
    total = int((consistency > 0).sum())
    some = f"the {len(pairs)} most consistent of {total:,} pairs" if total > len(pairs) else count(total, "pair")
    ax.set_title(canvas.escape(f"{shows}: {some}" if shows else canvas.readable(some), 90), fontsize=10, pad=24)
    return ax


def _width(consistency: float) -> float:
    """Return the width of an arrow, in points."""
    return 0.4 + 3 * consistency


def _graph_size(layers: np.ndarray) -> tuple[float, float]:
    """Return the size, in inches, that fits the nodes of these layers."""
    sizes = np.unique(layers, return_counts=True)[1]
    return float(np.clip(4 + 1.2 * len(sizes), 7, 13)), float(np.clip(2 + 0.2 * sizes.max(initial=0), 4.5, 11))


@panels_of("leader_graph")
def _graph_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    small = picking.load(result, "consistency", "flipped", "layer", "p")
    caption = (
        "Arrows run from leader to follower, and are thicker where more subjects agree. "
        "Each channel is one layer after the last that leads it; channels on a cycle share a layer. "
        "Directions and layers are descriptive: noise has them too."
    )
    if "p" in small and picking.has_values(small["p"]):
        caption += (
            f" Only the marked pairs differ significantly between the groups (family-wise p ≤ {LEVEL}): orange ones "
            "also reverse their direction significantly, and green ones do not."
        )
    elif small["consistency"].ndim > len(PAIR):
        caption += " No difference between the groups was tested."
    for suffix, group in picking.each_group(small, "consistency", PAIR):
        nodes = np.unique(strongest_pairs(picking.of_group(small, "consistency", PAIR, group)[0].values, MOST_ARROWS))
        if len(nodes):
            size = _graph_size(picking.of_group(small, "layer", ["channel"], group)[0].values[nodes])
            yield panel_of(f"graph{suffix}", caption, size, leader_graph, small, group=group)
