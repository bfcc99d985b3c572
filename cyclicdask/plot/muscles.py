"""Force ramps, and the muscle synergies within them."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from cyclicdask.errors import UsageError
from cyclicdask.model.findings import LEVEL
from cyclicdask.plot.canvas import GREY, ORANGE, PALETTE, axes, heatmap, legend, literal, name_ticks, nth_colour, title
from cyclicdask.plot.embeddings import embedding
from cyclicdask.plot.panel import Panel, Surroundings, panel_of, panels_of
from cyclicdask.plot.picking import (
    SCANS,
    StepResult,
    choose,
    dataset,
    each_segment,
    example,
    having,
    known,
    naming,
    parameter,
)
from cyclicdask.plot.timeline import SECONDS, clock, time_image

MOST_ANNOTATED = 20


def _stays(data: xr.Dataset) -> list[tuple[float, float, int]]:
    """The start, the end and the cluster of each unbroken stay in one."""
    times, cluster = clock(data["cluster"], data)[0], data["cluster"].values
    times, cluster = times[np.isfinite(times)], np.nan_to_num(cluster[np.isfinite(times)], nan=-1)
    if len(times) < 2:
        return []
    edges, firsts = np.append(times, 2 * times[-1] - times[-2]), np.flatnonzero(np.diff(cluster, prepend=-2))
    stays = zip(edges[firsts], edges[[*firsts[1:], -1]], cluster[firsts].astype(int), strict=True)
    return [stay for stay in stays if stay[2] >= 0]


def _cluster_key(clusters: set[int]) -> list[tuple[Patch, str]]:
    return [(Patch(color=nth_colour(number)), f"cluster {number}") for number in sorted(clusters)]


def _magnitude(force: xr.DataArray, data: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Times, and the magnitude over the channels that are no moments, in the scan of `data`."""
    from cyclicdask.steps.emg.force_channels import without_moments  # few reports need numba

    scan = data["scan"].item() if "scan" in data.coords else None
    own = choose(force.to_dataset(name="force"), "force", scan=scan)
    along, *across = force_dims = own["force"].dims
    if len(force_dims) > 2 or along not in own.coords:
        raise UsageError("the force must be (time, channel), with a time coordinate in seconds. Give it one.")
    times, values = own[along].values, own["force"].values.reshape(own.sizes[along], -1)
    if own[along].attrs.get("units") == "samples" and "force_rate" in own.coords:
        times = times / np.nanmax(own["force_rate"].values)
    names = [str(name) for name in own[across[0]].values] if across else [""]
    used = np.isin(names, without_moments(names)) & np.isfinite(values).any(axis=0)
    return times, np.linalg.norm(values[:, used], axis=1)


def force_ramps(
    result: StepResult, *, force: xr.DataArray | None = None, scan: object = None, ax: Axes | None = None
) -> Axes:
    """Draw where a scan's ramps lie, each as high as the peak that follows it.

    Parameters
    ----------
    result
        The result of `ramps`, or of `synergies` to colour the ramps by cluster.
    force
        The force, such as `open_cohort(store)["force"]`, whose magnitude is then drawn too.
    scan
        The label of the scan to show. Default: the first.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = (
        having(result, "cluster", ("time",))
        if "cluster" in dataset(result)
        else having(result, "dropped", ("channel",))
    )
    if "peak" not in data.variables:
        raise UsageError("this result is not of ramps. Give the step a `ramps` step as its input.")
    data = choose(data, "peak", scan=scan)
    data, ax = data.drop_vars("series", errors="ignore").compute(), axes(ax, (8, 3))
    seen: set[int] = set()
    ramps = [ramp for ramp in each_segment(data) if known(ramp["peak"])]
    for ramp in ramps:
        stays = _stays(ramp) if "cluster" in ramp else [(float(ramp["start"]), float(ramp["end"]), 0)]
        spans, clusters = [(start, end - start) for start, end, _ in stays], [stay[2] for stay in stays]
        ax.broken_barh(spans, (0, float(ramp["peak"])), facecolors=[nth_colour(number) for number in clusters])
        seen.update(clusters)
    entries: list[tuple[Artist, str]] = (
        [*_cluster_key(seen)] if "cluster" in data else [(Patch(color=nth_colour(0)), "ramp")]
    )
    if force is not None:
        entries.append((ax.plot(*_magnitude(force, data), color="black", linewidth=0.8)[0], "force"))
    units = (None if force is None else force.attrs.get("units")) or "sensor's units"
    ax.set(xlabel=SECONDS, ylabel=literal(f"{'Peak force' if force is None else 'Force'} ({units})", None))
    ax.set(xlim=(0, None), ylim=(0, None))
    legend(ax, entries)
    title(ax, naming(data, *SCANS))
    return ax


def muscle_activity(
    result: StepResult,
    *,
    synergies: StepResult | None = None,
    scan: object = None,
    segment: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each muscle's activity in one ramp.

    Parameters
    ----------
    result
        The result of `ramps`. In a job, that step needs `keep = true`.
    synergies
        The result of `synergies`. A line is drawn wherever its cluster changes.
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
    data = choose(having(result, "series", ("time", "channel")), "series", scan=scan, segment=segment)
    values, options = time_image(data, "series", ax := axes(ax))
    finite = values[np.isfinite(values)]
    signed = finite.min(initial=0) < -0.25 * finite.max(initial=0)  # An envelope rings a little below zero.
    heatmap(ax, values, "Activity (as preprocessed)", signed=signed, **options)
    if synergies is not None:
        place = {dim: data[dim].item() for dim in ("scan", "segment") if dim in data.coords}
        changes = choose(having(synergies, "change_time", ("change",)), "change_time", **place)["change_time"].values
        for time in changes[np.isfinite(changes)]:
            ax.axvline(time, color=ORANGE, linewidth=2)
    return ax


def dropped_sensors(result: StepResult, *, ax: Axes | None = None) -> Axes:
    """Draw in how many scans each channel was dropped, for its own spikes or for its partner's.

    Parameters
    ----------
    result
        The result of `ramps`.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = having(result, "dropped", ("channel",))
    flags = data[["faulty", "dropped"]].compute() == 1
    flags = flags.any("segment") if "segment" in flags.dims else flags
    counts = flags.sum("scan") if "scan" in flags.dims else flags.astype(int)
    counts, ax = counts.isel(channel=counts["dropped"].values > 0), axes(ax)
    faulty, rows = counts["faulty"].values, np.arange(counts.sizes["channel"])
    ax.barh(rows, faulty, color=ORANGE)
    ax.barh(rows, counts["dropped"].values - faulty, left=faulty, color=PALETTE[5])
    legend(ax, [(Patch(color=ORANGE), "has spikes"), (Patch(color=PALETTE[5]), "its partner has spikes")])
    name_ticks(ax, "y", counts["channel"].values)
    ax.set(xlabel="Scans in which it was dropped", ylabel="Muscle", ylim=(max(len(rows), 1) - 0.5, -0.5))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def synergy_timeline(result: StepResult, *, scan: object = None, ax: Axes | None = None) -> Axes:
    """Draw a row for each of a scan's ramps, coloured by cluster, with the `p` of its match with the force.

    Parameters
    ----------
    result
        The result of `synergies`.
    scan
        The label of the scan to show. Default: the first.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = choose(having(result, "cluster", ("time",)), "cluster", scan=scan).compute()
    ax = axes(ax)
    seen: set[int] = set()
    ramps = [ramp for ramp in each_segment(data) if known(ramp["cluster"])]
    unit = clock(ramps[0]["cluster"], ramps[0])[1] if ramps else "Time"
    for row, ramp in enumerate(ramps):
        stays = _stays(ramp)
        origin = float(ramp["start"]) if "start" in ramp.coords and unit == SECONDS else 0.0
        spans = [(start - origin, end - start) for start, end, _ in stays]
        ax.broken_barh(spans, (row - 0.4, 0.8), facecolors=[nth_colour(stay[2]) for stay in stays])
        seen.update(stay[2] for stay in stays)
        if spans and len(ramps) <= MOST_ANNOTATED and known(ramp["p"]):
            place, text = (sum(spans[-1]), row), f"p = {float(ramp['p']):.2g}"
            ax.annotate(text, place, (4, 0), textcoords="offset points", va="center", fontsize=8)
    segmented = "segment" in data.coords
    name_ticks(ax, "y", [ramp["segment"].item() for ramp in ramps] if segmented else [])
    ax.set(xlabel=unit.replace("Time", "Time in the segment") if segmented else unit, ylabel="Segment" * segmented)
    ax.set(xlim=(0, 1.18 * ax.get_xlim()[1]), ylim=(max(len(ramps), 1) - 0.5, -0.5))
    legend(ax, _cluster_key(seen))
    title(ax, naming(data, *SCANS))
    return ax


def force_correspondence(result: StepResult, *, ax: Axes | None = None) -> Axes:
    """Draw a histogram, over all ramps, of how well the changes of cluster match those of the force.

    Parameters
    ----------
    result
        The result of `synergies`.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data, ax = having(result, "correspondence", ()), axes(ax)
    match, p = (data[name].values.ravel() for name in ("correspondence", "p"))
    match, p = match[np.isfinite(match)].clip(-1, 1), p[np.isfinite(match)]
    parts, colours = [match[p <= LEVEL], match[p > LEVEL]], [ORANGE, GREY]
    ax.hist(parts, np.linspace(-1, 1, 21).tolist(), stacked=True, color=colours, edgecolor="white")
    labels = [f"p {sign} {LEVEL} ({len(part):,})" for sign, part in zip("≤>", parts, strict=True)]
    chance = ax.axvline(0, color="black", linestyle="--", linewidth=0.8)
    legend(ax, [*zip((Patch(color=colour) for colour in colours), labels, strict=True), (chance, "chance")])
    ax.set(xlabel="Correspondence with changes in the force", ylabel="Ramps" if "peak" in data.coords else "Count")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


@panels_of("ramps")
def _ramp_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    if example(result, "peak") is not None:
        caption = "Each bar spans one rise in force, and is as high as the peak that follows it."
        yield panel_of("ramps", caption, (8, 3), force_ramps, result, force=around.force())
    if example(result, "series") is not None:
        caption = "Each muscle's activity during one ramp. A grey row is a sensor that was dropped or is missing."
        yield panel_of("activity", caption, (6, 4.5), muscle_activity, result)
    if "dropped" in result and (result["dropped"].values == 1).any():
        caption = "Sensors that were left out, for spikes in their own signal or in that of the opposite muscle."
        yield panel_of("dropped", caption, (6, 3.5), dropped_sensors, result)


@panels_of("synergies")
def _synergy_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    if example(result, "cluster") is None:
        return
    caption = (
        "Each row is coloured by cluster, numbered afresh as they appear in it. "
        "A small p means that the cluster changes when the force's profile does."
    )
    yield panel_of("clusters", caption, (7, 4), synergy_timeline, result)
    source = around.steps.get((parameter(result, "input", None) or "").partition(".")[0])
    if (
        source is not None
        and "coordinates" in source
        and set(source["coordinates"].dims) <= {*result.dims, "component"}
    ):
        caption = "The embedded time points, coloured by cluster. Distinct synergies form separate clumps."
        yield panel_of("embedding", caption, (6, 4.5), embedding, source, color=result)
    if known(result["correspondence"]):
        caption = (
            "How well changes of cluster match changes in the force, from 0 by chance to 1 at best. "
            "By chance, one in twenty has p ≤ 0.05."
        )
        yield panel_of("correspondence", caption, (6, 3.5), force_correspondence, result)
