"""Complexity over time, coupling modes, hidden states, and identification by them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import SymLogNorm, to_hex, to_rgb
from matplotlib.patches import Patch

from cyclicdask.core.output import PAIR
from cyclicdask.errors import UsageError
from cyclicdask.kernels.grouped import mean_of_known
from cyclicdask.plot.canvas import (
    MISSING,
    PALETTE,
    SEQUENTIAL,
    axes,
    heatmap,
    key,
    legend,
    literal,
    matrix_size,
    name_ticks,
    title,
    words,
    write_cells,
)
from cyclicdask.plot.dynamics import Event, clock, shade_events
from cyclicdask.plot.embeddings import choose, column, example, grouping, having
from cyclicdask.plot.muscles import each_segment, time_image
from cyclicdask.plot.panel import Panel, Surroundings, panel_of, panels_of
from cyclicdask.plot.picking import SCANS, StepResult, known, naming, parameter
from cyclicdask.plot.scores import identification_matrix

Category = tuple[str, str]
"""A colour, and its label in the legend."""
PALENESS = 0.6


def _mean(variable: xr.DataArray, dims: Iterable[str]) -> xr.DataArray:
    """Of the known values, over those of `dims` that it has. A lazy variable is read a chunk at a time."""
    over = [dim for dim in dims if dim in variable.dims]
    count = variable.count(over)
    return (variable.sum(over) / count.where(count > 0)).compute()


def _at_middles(data: xr.Dataset) -> xr.Dataset:
    """In a segment, `time` counts from the first window's middle, which lies half a window after `start`."""
    if "start" not in data.coords or "time" not in data.dims or data["time"].values[0]:
        return data
    return data.assign_coords(start=data["start"] + (parameter(data, "window", None) or 0) / 2)


def _complexity(result: StepResult, normalized: bool) -> tuple[xr.Dataset, str, str]:
    name, label = ("normalized", "Normalised complexity") if normalized else ("bdm", "Complexity (bit)")
    return having(result, name, ("time", "channel")), name, label


def complexity_over_time(
    result: StepResult,
    *,
    scan: object = None,
    events: Iterable[Event] = (),
    normalized: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Each channel's complexity in a scan's windows or segments, and their mean.

    `events` are shaded, and given as (onset, duration, type) in seconds.
    """
    data, name, label = _complexity(result, normalized)
    data = choose(data, name, scan=scan)
    if not {"time", "segment"} & set(data[name].dims):
        raise UsageError("this complexity has one value for each channel. Give the step a window to follow it in time.")
    data = data[[own for own in (name, "seconds") if own in data]].compute()
    if "time" in data[name].dims:
        parts = each_segment(_at_middles(data))
        clocks = [clock(part[name], part) for part in parts]
        # A gap follows each segment's windows.
        x, unit = np.concatenate([np.append(times, np.nan) for times, _ in clocks]), clocks[0][1]
        gap = np.full((data.sizes["channel"], 1), np.nan)
        each = np.hstack([own for part in parts for own in (part[name].transpose("channel", "time").values, gap)])
    else:
        x, unit = (data["start"] + data["end"]).values / 2, "Time (s)"
        each = data[name].transpose("channel", "segment").values
    y = mean_of_known(each)
    ax, lines = axes(ax, (8, 3.5)), np.stack(np.broadcast_arrays(x, each), axis=-1)
    faint = LineCollection(list(lines), colors="0.5", linewidths=0.5, rasterized=each.size > 20_000)
    faint.set_alpha(float(np.clip(8 / len(each), 0.05, 0.5)))
    ax.add_collection(faint)
    (line,) = ax.plot(x, y, color="black", linewidth=1.5, marker="." if np.isfinite(y).sum() <= 50 else "")
    ax.margins(x=0.01)
    limits = ax.get_xlim()
    legend(ax, [(line, "mean"), (key("0.7", line="-"), "one channel"), *shade_events(ax, events)])
    ax.set(xlabel=unit, ylabel=label, xlim=limits)
    title(ax, naming(data, *SCANS, "channel"))
    return ax


def _by_group(ax: Axes, data: xr.Dataset, values: xr.DataArray, by: str | None, names: Sequence[object]) -> None:
    """Along the one dimension that is no scan or segment: each group's mean and standard error over its subjects."""
    (along,) = (dim for dim in values.dims if dim not in SCANS)
    labels = [column(data, by) if by else xr.DataArray(""), data.coords.get("subject", data.coords.get("scan", 0))]
    rows = values.isel({along: 0}, drop=True)
    keys = [np.ravel(xr.DataArray(own).broadcast_like(rows).transpose(*rows.dims)) for own in labels]
    table = pd.DataFrame(values.transpose(..., along).values.reshape(rows.size, -1))
    groups = table.groupby(keys).mean().dropna(how="all").groupby(level=0)
    entries, few = [], len(names) <= 64
    for number, (level, own) in enumerate(groups):
        places = np.arange(len(names)) + 0.5 * ((number + 0.5) / len(groups) - 0.5)
        style: dict[str, Any] = {"markersize": 4 if few else 1.5, "elinewidth": 1 if few else 0.3, "linestyle": ""}
        colour, marker = PALETTE[number % len(PALETTE)], "os^Dv"[number % 5]
        ax.errorbar(places, own.mean(), own.sem().fillna(0), color=colour, marker=marker, **style)
        entries.append((key(colour, marker), f"{f'{level:g}' if isinstance(level, float) else level} (n = {len(own)})"))
    name_ticks(ax, "x", names)
    if by:
        legend(ax, entries, title=literal(words(by)))


def complexity_by_channel(
    result: StepResult, *, by: str | None = None, normalized: bool = False, ax: Axes | None = None
) -> Axes:
    """Each channel's mean complexity, with its standard error over subjects, for each value of the column `by`."""
    data, name, label = _complexity(result, normalized)
    ax = axes(ax, (8, 4))
    values = _mean(data["mean_bdm" if name == "bdm" and "mean_bdm" in data else name], ["time"])
    _by_group(ax, data, values, by, data["channel"].values.tolist())
    ax.set(xlabel="Channel", ylabel=label)
    return ax


def _modes(data: xr.Dataset) -> list[str]:
    """`4-8` becomes `4–8 Hz`, and `4-8:30-45` becomes `4–8 → 30–45 Hz`."""
    names = (str(name) for name in data["coupling"].values)
    return [name if name == "none" else f"{name.replace('-', '–').replace(':', ' → ')} Hz" for name in names]


def _colours(count: int) -> list[str]:
    """None of them is grey, which marks what is missing."""
    if count < len(PALETTE):
        return list(PALETTE[:count])
    return [to_hex(colour) for colour in colormaps[SEQUENTIAL](np.linspace(0, 1, count))]


def _mode_colours(data: xr.Dataset) -> list[Category]:
    """White for none, a colour for each band, and a pale one for all modes from that band to a faster one."""
    names = _modes(data)[1:]
    bands = [name for name in names if "→" not in name]
    colours = dict(zip(bands, _colours(len(bands)), strict=True))
    found = [("white", "none"), *((colours[band], band) for band in bands)]
    for name in names[len(bands) :]:
        slow = f"{name.split()[0]} Hz"
        pale = PALENESS + (1 - PALENESS) * np.array(to_rgb(colours[slow]))
        found.append((to_hex(tuple(pale)), f"{slow} → faster"))
    return found


def _categories(ax: Axes, codes: np.ndarray, categories: Sequence[Category], meaning: str, **options: Any) -> None:
    """An image of positions among `categories`, and a legend of those that occur."""
    every = [*categories, (MISSING, "no value")]
    places = np.nan_to_num(codes, nan=len(categories)).astype(int)
    ax.imshow(np.array([to_rgb(colour) for colour, _ in every])[places], interpolation="nearest", **options)
    seen = dict.fromkeys(every[place] for place in np.unique(places))
    entries = [(Patch(facecolor=colour, edgecolor="0.3", linewidth=0.5), label) for colour, label in seen]
    legend(ax, entries, title=meaning, ncols=1 + len(entries) // 20)


def _sequences(ax: Axes, data: xr.Dataset, name: str, categories: Sequence[Category], meaning: str) -> Axes:
    codes, options = time_image(data, name, ax)
    _categories(ax, codes, categories, meaning, **options)
    return ax


def modes_over_time(
    result: StepResult, *, scan: object = None, segment: int | None = None, ax: Axes | None = None
) -> Axes:
    """The commonest coupling mode among each channel's pairs, window by window."""
    data = choose(having(result, "channel_mode", ("time", "channel")), "channel_mode", scan=scan, segment=segment)
    return _sequences(axes(ax, (8, 4.5)), _at_middles(data), "channel_mode", _mode_colours(data), "Mode")


def modes_by_pair(
    result: StepResult, *, scan: object = None, segment: int | None = None, ax: Axes | None = None
) -> Axes:
    """The mode in which each pair spends most of the time that it is coupled."""
    data = choose(having(result, "share", ("coupling", *PAIR)), "flexibility", scan=scan, segment=segment)
    shares, ax = data["share"].transpose("coupling", *PAIR).values, axes(ax, (7, 5))
    coupled = np.nan_to_num(shares[1:])
    codes = np.where(coupled.max(axis=0) > 0, coupled.argmax(axis=0) + 1.0, 0)
    codes[np.isnan(shares[0]) | np.eye(len(codes), dtype=bool)] = np.nan
    _categories(ax, codes, _mode_colours(data), "Mode")
    name_ticks(ax, "y", data[PAIR[0]].values)
    name_ticks(ax, "x", data[PAIR[1]].values)
    title(ax, naming(data, *SCANS, "channel"))
    return ax


def mode_shares(result: StepResult, *, by: str | None = None, ax: Axes | None = None) -> Axes:
    """The share of pairs and windows in each mode, with its standard error over subjects, for each value of `by`."""
    data, ax = having(result, "share", ("coupling", *PAIR)), axes(ax, (8, 4.5))
    distinct = xr.DataArray(~np.eye(data.sizes[PAIR[0]], dtype=bool), dims=PAIR)
    shares = 100 * _mean(data["share"].isel(coupling=slice(1, None)).where(distinct), PAIR)
    _by_group(ax, data, shares, by, _modes(data)[1:])
    ax.set(xlabel="Coupling mode", ylabel="Pairs and windows (%)", ylim=(0, None))
    return ax


def transitions(
    result: StepResult,
    *,
    scan: object = None,
    segment: int | None = None,
    channel: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The chance of going from each coupling mode, or hidden state, to each.

    Modes are averaged over the scans, segments and channels that are not chosen. States are numbered afresh in each
    model, so those of one are shown.
    """
    data = having(result, "transition", ("channel", "coupling", "next_coupling", "state", "next_state"))
    hidden, wanted = "state" in data.dims, {"scan": scan, "segment": segment, "channel": channel}
    data = choose(data, "transition", **{dim: own for dim, own in wanted.items() if hidden or own is not None})
    dim, word = ("state", "state") if hidden else ("coupling", "mode")
    names, ax = data["state"].values if hidden else _modes(data), axes(ax, (7, 6))
    chances = _mean(data["transition"], wanted).transpose(dim, f"next_{dim}").values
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
    """Each channel's likeliest sequence of hidden states."""
    data = choose(having(result, "path", ("time", "channel")), "path", scan=scan, segment=segment)
    states = [(colour, str(state)) for state, colour in enumerate(_colours(data.sizes["state"]))]
    return _sequences(axes(ax, (8, 4.5)), data, "path", states, "State")


def emissions(
    result: StepResult,
    *,
    scan: object = None,
    segment: int | None = None,
    channel: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The chance of each symbol in each hidden state of one channel's model."""
    data = having(result, "emission", ("channel", "state", "symbol"))
    data, ax = choose(data, "emission", scan=scan, segment=segment, channel=channel), axes(ax, (7, 3))
    chances = data["emission"].transpose("state", "symbol").values
    heatmap(ax, chances, "Probability", signed=False, vmin=0, vmax=1, aspect="auto")
    name_ticks(ax, "x", data["symbol"].values)
    name_ticks(ax, "y", data["state"].values)
    ax.set(xlabel="Symbol", ylabel="State")
    title(ax, naming(data, *SCANS, "channel"))
    return ax


def identification_accuracy(result: StepResult, *, per: str = "channel", ax: Axes | None = None) -> Axes:
    """How well each "channel" or "network" identifies people by itself, against chance and the step's accuracy."""
    name = f"{per}_accuracy"
    data, ax = having(result, name, (per,)), axes(ax, (8, 4))
    ax.bar(np.arange(data.sizes[per]), data[name].values, 0.8 if data.sizes[per] <= 64 else 1, color=PALETTE[0])
    levels = (("accuracy", "together", PALETTE[1], "-"), ("chance", "chance", "black", "--"))
    entries = [
        (ax.axhline(float(data[own]), color=colour, linestyle=dashes), f"{label} ({float(data[own]):.2f})")
        for own, label, colour, dashes in levels
    ]
    legend(ax, entries)
    name_ticks(ax, "x", data[per].values)
    ax.set(xlabel=per.capitalize(), ylabel="Identification accuracy", ylim=(0, 1.03))
    return ax


@panels_of("complexity")
def _complexity_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    if (one := example(result, "bdm")) is None:
        return
    if {"time", "segment"} & set(one["bdm"].dims):
        events = around.events(str(one["scan"].item())) if "scan" in one.coords else []
        caption = "Complexity in one scan: the higher, the less the signal repeats itself."
        caption += " Task blocks are shaded." * bool(events)
        yield panel_of("over-time", caption, (8, 3.5), complexity_over_time, one, events=events)
    caption = "Each channel's mean complexity. Bars are one standard error over subjects."
    yield panel_of("by-channel", caption, (8, 4), complexity_by_channel, result, by=grouping(result))


@panels_of("coupling_modes")
def _coupling_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    if (one := example(result, "channel_mode")) is None:
        return
    pale = "A pale colour means that this band's phase is locked to a faster band's envelope."
    caption = f"The commonest mode among each channel's coupled pairs, window by window. {pale}"
    yield panel_of("over-time", caption, (8, 4.5), modes_over_time, one)
    if "share" in result:
        caption = f"The mode in which each pair of channels spends most of its coupled time, in one scan. {pale}"
        yield panel_of("by-pair", caption, (7, 5), modes_by_pair, one)
        caption = (
            "How often pairs are in each mode, with one standard error over subjects. "
            "An arrow goes from a slow band's phase to a faster band's envelope."
        )
        yield panel_of("shares", caption, (8, 4.5), mode_shares, result, by=grouping(result))
    if "transition" in result:
        caption = (
            "The chance that a pair in the row's mode is in the column's one window later, averaged over channels "
            "and scans, on a logarithmic scale. Overlapping windows favour the diagonal; a grey mode was never seen."
        )
        yield panel_of("transitions", caption, (7.5, 6.5), transitions, result)


@panels_of("hmm")
def _hmm_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    if (one := example(result, "path")) is None:
        return
    caption = "The likeliest hidden states. Each channel has its own model, so compare colours only along a row."
    yield panel_of("states", caption, (8, 4.5), hidden_states, one)
    caption = "In one channel's model, the chance of going from the row's state to the column's."
    yield panel_of("transitions", caption, (5, 4), transitions, one)
    caption = "In the same model, the chance of each symbol in each state. States differ where their rows do."
    yield panel_of("emissions", caption, (7, 3), emissions, one)


@panels_of("hmm_fingerprint")
def _identification_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    for per in ("network", "channel"):
        if f"{per}_accuracy" in result and known(result[f"{per}_accuracy"]):
            caption = (
                f"The share of people whom each {per} identifies by itself. The solid line is the step's accuracy."
            )
            yield panel_of(f"by-{per}", caption, (8, 4), identification_accuracy, result, per=per)
    if "confusion" in result and result["confusion"].values.any():
        caption = "Whom each subject was taken for. Correct identifications lie on the diagonal."
        yield panel_of("confusion", caption, matrix_size(result.sizes["true"]), identification_matrix, result)
