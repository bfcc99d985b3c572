"""Draw force ramps, and the muscle synergies within them."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from cyclicdask.errors import UsageError
from cyclicdask.model.findings import LEVEL
from cyclicdask.plot import canvas, picking
from cyclicdask.plot.canvas import BLUE, GREY, ORANGE, PALETTE
from cyclicdask.plot.embeddings import embedding
from cyclicdask.plot.panel import JobData, Panel, panel_of, panels_of
from cyclicdask.plot.picking import SCANS, StepResult
from cyclicdask.plot.timeline import SECONDS, clock, time_image

MOST_ANNOTATED = 20


def _stays(data: xr.Dataset) -> list[tuple[float, float, int]]:
    """Return the start, the end and the cluster of each unbroken stay in one cluster."""
    times = clock(data["cluster"], data)[0]
    cluster = data["cluster"].fillna(-1).values[np.isfinite(times)]
    times = times[np.isfinite(times)]
    if len(times) < 2:
        return []
    edges = np.append(times, 2 * times[-1] - times[-2])
    firsts = np.flatnonzero(np.diff(cluster, prepend=-2))
    stays = zip(edges[firsts], edges[[*firsts[1:], -1]], cluster[firsts].astype(int), strict=True)
    return [stay for stay in stays if stay[2] >= 0]


def _draw_stays(ax: Axes, stays: list[tuple[float, float, int]], origin: float, band: tuple[float, float]) -> set[int]:
    """Draw stays as bars that are timed from `origin`, and return their clusters. `band` is a bottom and a height."""
    spans = [(start - origin, end - start) for start, end, _ in stays]
    ax.broken_barh(spans, band, facecolors=[canvas.nth_colour(cluster) for _, _, cluster in stays])
    return {cluster for _, _, cluster in stays}


def _cluster_key(clusters: set[int]) -> list[tuple[Artist, str]]:
    return [(Patch(color=canvas.nth_colour(number)), f"cluster {number}") for number in sorted(clusters)]


def _magnitude(force: xr.DataArray, data: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return the times and the force's magnitude, without its moments, in the scan that `data` comes from."""
    from cyclicdask.steps.emg.force_channels import without_moments  # few reports need numba

    scan = data["scan"].item() if "scan" in data.coords else None
    recorded = picking.choose(force.to_dataset(name="force"), "force", scan=scan)
    along, *across = recorded["force"].dims
    if len(across) > 1 or along not in recorded.coords:
        raise UsageError("the force must be (time, channel), with a time coordinate in seconds. Give it one.")
    times = recorded[along].values
    values = recorded["force"].values.reshape(recorded.sizes[along], -1)
    if recorded[along].attrs.get("units") == "samples" and "force_rate" in recorded.coords:
        times = times / np.nanmax(recorded["force_rate"].values)
    names = [str(name) for name in recorded[across[0]].values] if across else [""]
    used = np.isin(names, without_moments(names)) & np.isfinite(values).any(axis=0)
    return times, np.linalg.norm(values[:, used], axis=1)


def force_ramps(
    result: StepResult, *, force: xr.DataArray | None = None, scan: object = None, ax: Axes | None = None
) -> Axes:
    """Draw a scan's ramps as bars, each as high as the peak of force that follows it.

    Parameters
    ----------
    result
        The result of `ramps`, or of `synergies` to colour the ramps by cluster.
    force
        The force, such as `open_cohort(store)["force"]`. Its magnitude is drawn over the ramps.
    scan
        The label of the scan to draw. Default: the first.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    clustered = "cluster" in picking.dataset(result)
    name, dim = ("cluster", "time") if clustered else ("dropped", "channel")
    data = picking.require(result, name, [dim])
    if "peak" not in data.variables:
        raise UsageError("this result is not of ramps. Give the step a `ramps` step as its input.")
    data = picking.choose(data, "peak", scan=scan)
    data = data.drop_vars("series", errors="ignore").compute()
    ax = canvas.ensure_axes(ax, (8, 3))
    seen: set[int] = set()
    ramps = [ramp for ramp in picking.each_segment(data) if picking.has_values(ramp["peak"])]
    for ramp in ramps:
        stays = _stays(ramp) if clustered else [(float(ramp["start"]), float(ramp["end"]), 0)]
        seen |= _draw_stays(ax, stays, 0, (0, float(ramp["peak"])))
    entries: list[tuple[Artist, str]] = _cluster_key(seen) if clustered else [(Patch(color=BLUE), "ramp")]
    if force is not None:
        entries.append((ax.plot(*_magnitude(force, data), color="black", linewidth=0.8)[0], "force"))
    units = (None if force is None else force.attrs.get("units")) or "sensor's units"
    ax.set(xlabel=SECONDS, ylabel=canvas.escape(f"{'Peak force' if force is None else 'Force'} ({units})", None))
    ax.set(xlim=(0, None), ylim=(0, None))
    canvas.legend(ax, entries)
    canvas.set_title(ax, picking.selection(data, *SCANS))
    return ax


def muscle_activity(
    result: StepResult,
    *,
    synergies: StepResult | None = None,
    scan: object = None,
    segment: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each muscle's activity during one ramp.

    Parameters
    ----------
    result
        The result of `ramps`. In a job, that step needs `keep`.
    synergies
        The result of `synergies`. A line marks each change of cluster.
    scan
        The label of the scan to draw. Default: the first.
    segment
        The number of the ramp to draw. Default: the first.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = picking.pick(result, "series", ("time", "channel"), scan=scan, segment=segment)
    ax = canvas.ensure_axes(ax)
    values, options = time_image(data, "series", ax)
    finite = values[np.isfinite(values)]
    signed = finite.min(initial=0) < -0.25 * finite.max(initial=0)  # An envelope rings a little below zero.
    canvas.heatmap(ax, values, "Activity (as preprocessed)", signed=signed, **options)
    if synergies is not None:
        place = {dim: data[dim].item() for dim in ("scan", "segment") if dim in data.coords}
        changes = picking.pick(synergies, "change_time", ("change",), **place)["change_time"].values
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
    data = picking.require(result, "dropped", ("channel",))
    flags = data[["faulty", "dropped"]].compute() == 1
    flags = flags.any("segment") if "segment" in flags.dims else flags
    counts = flags.sum("scan") if "scan" in flags.dims else flags.astype(int)
    counts = counts.isel(channel=counts["dropped"].values > 0)
    ax = canvas.ensure_axes(ax)
    faulty = counts["faulty"].values
    rows = np.arange(counts.sizes["channel"])
    ax.barh(rows, faulty, color=ORANGE)
    ax.barh(rows, counts["dropped"].values - faulty, left=faulty, color=PALETTE[5])
    canvas.legend(ax, [(Patch(color=ORANGE), "has spikes"), (Patch(color=PALETTE[5]), "its partner has spikes")])
    canvas.name_ticks(ax, "y", counts["channel"].values)
    ax.set(xlabel="Scans in which it was dropped", ylabel="Muscle", ylim=(max(len(rows), 1) - 0.5, -0.5))
    ax.locator_params(axis="x", integer=True)
    return ax


def synergy_timeline(result: StepResult, *, scan: object = None, ax: Axes | None = None) -> Axes:
    """Draw a row for each of a scan's ramps, coloured by cluster, with the p-value of its match with the force.

    Parameters
    ----------
    result
        The result of `synergies`.
    scan
        The label of the scan to draw. Default: the first.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    data = picking.pick(result, "cluster", ("time",), scan=scan).compute()
    ax = canvas.ensure_axes(ax)
    seen: set[int] = set()
    ramps = [ramp for ramp in picking.each_segment(data) if picking.has_values(ramp["cluster"])]
    unit = clock(ramps[0]["cluster"], ramps[0])[1] if ramps else "Time"
    for row, ramp in enumerate(ramps):
        stays = _stays(ramp)
        origin = float(ramp["start"]) if "start" in ramp.coords and unit == SECONDS else 0.0
        seen |= _draw_stays(ax, stays, origin, (row - 0.4, 0.8))
        if stays and len(ramps) <= MOST_ANNOTATED and picking.has_values(ramp["p"]):
            place = (stays[-1][1] - origin, row)
            text = f"p = {float(ramp['p']):.2g}"
            ax.annotate(text, place, (4, 0), textcoords="offset points", va="center", fontsize=8)
    segmented = "segment" in data.coords
    canvas.name_ticks(ax, "y", [ramp["segment"].item() for ramp in ramps] if segmented else [])
    ax.set(xlabel=unit)
    if segmented:
        ax.set(xlabel=unit.replace("Time", "Time in the segment"), ylabel="Segment")
    ax.set(xlim=(0, 1.18 * ax.get_xlim()[1]), ylim=(max(len(ramps), 1) - 0.5, -0.5))
    canvas.legend(ax, _cluster_key(seen))
    canvas.set_title(ax, picking.selection(data, *SCANS))
    return ax


def force_correspondence(result: StepResult, *, ax: Axes | None = None) -> Axes:
    """Draw how well the changes of cluster match those of the force, as a histogram over all ramps.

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
    data = picking.require(result, "correspondence", ())
    ax = canvas.ensure_axes(ax)
    match = data["correspondence"].values.ravel().clip(-1, 1)
    p = np.where(np.isfinite(match), data["p"].values.ravel(), np.nan)
    parts = [match[p <= LEVEL], match[p > LEVEL]]
    colours = [ORANGE, GREY]
    ax.hist(parts, np.linspace(-1, 1, 21).tolist(), stacked=True, color=colours, edgecolor="white")
    labels = [f"p {sign} {LEVEL} ({len(part):,})" for sign, part in zip("≤>", parts, strict=True)]
    chance = ax.axvline(0, color="black", linestyle="--", linewidth=0.8)
    canvas.legend(ax, [*zip((Patch(color=colour) for colour in colours), labels, strict=True), (chance, "chance")])
    ax.set(xlabel="Correspondence with changes in the force", ylabel="Ramps" if "peak" in data.coords else "Count")
    ax.locator_params(axis="y", integer=True)
    return ax


@panels_of("ramps")
def _ramp_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    if picking.example_scan(result, "peak") is not None:
        caption = "Each bar spans one rise in force, and is as high as the peak that follows it."
        yield panel_of("ramps", caption, (8, 3), force_ramps, result, force=job.force())
    if picking.example_scan(result, "series") is not None:
        caption = "Each muscle's activity during one ramp. A grey row is a sensor that was dropped or is missing."
        yield panel_of("activity", caption, (6, 4.5), muscle_activity, result)
    if "dropped" in result and (result["dropped"].values == 1).any():
        caption = "Sensors that were left out, for spikes in their own signal or in that of the opposite muscle."
        yield panel_of("dropped", caption, (6, 3.5), dropped_sensors, result)


@panels_of("synergies")
def _synergy_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    if picking.example_scan(result, "cluster") is None:
        return
    caption = (
        "Each row is coloured by cluster, numbered afresh as they appear in it. "
        "A small p means that the cluster changes when the force's profile does."
    )
    yield panel_of("clusters", caption, (7, 4), synergy_timeline, result)
    source = job.input_of(result)
    if "coordinates" in source and set(source["coordinates"].dims) <= {*result.dims, "component"}:
        caption = "The embedded time points, coloured by cluster. Distinct synergies form separate clumps."
        yield panel_of("embedding", caption, (6, 4.5), embedding, source, color=result)
    if picking.has_values(result["correspondence"]):
        caption = (
            "How well changes of cluster match changes in the force, from 0 by chance to 1 at best. "
            "By chance, one in twenty has p ≤ 0.05."
        )
        yield panel_of("correspondence", caption, (6, 3.5), force_correspondence, result)
