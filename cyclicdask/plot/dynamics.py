"""Draw area curves, their events, and bursts over time."""

from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from cyclicdask.errors import UsageError
from cyclicdask.model.findings import LEVEL, p_text
from cyclicdask.model.output import PAIR
from cyclicdask.model.scan import Event
from cyclicdask.plot import canvas, picking
from cyclicdask.plot.canvas import BLUE, GREY, ORANGE
from cyclicdask.plot.matrices import matrix_panel
from cyclicdask.plot.panel import JobData, Panel, panel_of, panels_of
from cyclicdask.plot.picking import SCANS, StepResult
from cyclicdask.plot.timeline import SECONDS, clock, shade_events

FOLLOWS = BLUE
LEADS = ORANGE
WIDE = (7.5, 3.4)
MOST_PAIRS = 4


def _of_pair(result: StepResult, name: str, dim: str, scan: object, pair: str | None) -> xr.DataArray:
    """Load a variable along `dim` for one scan and one pair."""
    if "bursts" in picking.dataset(result) and name not in picking.dataset(result):
        raise UsageError('the step stored no curves. Give it `pairs`, such as [["V1", "M1"]].')
    return picking.values_of(result, name, [dim], scan=scan, pair=pair)


def _test_of_events(result: StepResult, scan: object) -> str:
    """Say what the step's test found in one scan's events, or that they are untested."""
    p = float(picking.values_of(result, "p", [], scan=scan)) if "p" in picking.dataset(result).data_vars else np.nan
    if np.isnan(p):
        return "Untested events"
    return f"{'Significant' if p <= LEVEL else 'No significant'} events in this scan ({p_text(p)})"


def _pair_title(ax: Axes, curve: xr.DataArray, *more: str) -> None:
    canvas.set_title(ax, ", ".join(filter(None, [str(curve["pair"].item()), picking.selection(curve, *SCANS)])), *more)


def area_curve(result: StepResult, *, scan: object = None, pair: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw one pair's running area in one scan, with its events shaded by direction.

    Parameters
    ----------
    result
        The result of `area_dynamics` with `pairs`.
    scan
        The label of the scan to draw. Default: the first.
    pair
        The pair to draw, named as in `"V1 → M1"`. Default: the first.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    curve = _of_pair(result, "curve", "time", scan, pair)
    events = [_of_pair(result, f"event_{part}", "event", scan, pair).values for part in ("start", "end", "direction")]
    ax = canvas.ensure_axes(ax, WIDE)
    (times, label) = clock(curve, result)
    ax.plot(times, curve.values, color="black", linewidth=1.2)
    for start, end, direction in zip(*events, strict=True):
        if np.isfinite(start):
            ax.axvspan(start, end, color=LEADS if direction > 0 else FOLLOWS, alpha=0.3, linewidth=0)
    sides = (LEADS, "First channel leads"), (FOLLOWS, "Second channel leads")
    canvas.legend(ax, [(Patch(color=colour, alpha=0.3, linewidth=0), text) for colour, text in sides])
    ax.margins(x=0)
    ax.set(xlabel=label, ylabel=canvas.with_units("Running signed area", curve))
    _pair_title(ax, curve, _test_of_events(result, scan))
    return ax


def _persistence(curve: np.ndarray) -> np.ndarray:
    """Return the (birth, death) levels of the detrended curve's sublevel sets, then of its superlevel sets."""
    from cyclicdask.steps.cyclicity.events.persistence_events import sublevel_pairs  # few reports need numba

    times = np.flatnonzero(np.isfinite(curve))
    if len(times) < 2:
        return np.empty((0, 2))
    level = curve[times] - np.polyval(np.polyfit(times, curve[times], 1), times)
    level = level[np.r_[True, np.diff(np.diff(level) > 0), True]]
    return np.concatenate([level[sublevel_pairs(sign * level)] for sign in (1, -1)])


def persistence_diagram(
    result: StepResult,
    *,
    scan: object = None,
    pair: str | None = None,
    threshold: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the valleys of one detrended area curve above the diagonal, and its peaks below.

    Parameters
    ----------
    result
        The result of `area_dynamics` with `pairs`.
    scan
        The label of the scan to draw. Default: the first.
    pair
        The pair to draw, named as in `"V1 → M1"`. Default: the first.
    threshold
        The share of the largest persistence beyond which points are coloured. Default: the job's, or 0.5 after a direct
        call.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    curve = _of_pair(result, "curve", "time", scan, pair)
    births, deaths = _persistence(curve.values).T
    share = picking.parameter(result, "threshold", 0.5) if threshold is None else threshold
    swings = deaths - births
    cut = share * swings.max(initial=0)
    ax = canvas.ensure_axes(ax, (6.5, 4.4))
    colours = np.select([swings > cut, swings < -cut], [LEADS, FOLLOWS], GREY)
    ax.scatter(births, deaths, 22, colours, zorder=3, rasterized=len(births) > 1000)
    limit = 1.1 * np.abs([births, deaths]).max(initial=0) or 1
    ends = np.array([-limit, limit])
    ax.plot(ends, ends, color="black", linewidth=0.8)
    line, _ = ax.plot(ends, ends[:, None] + [cut, -cut], color="black", linewidth=0.8, linestyle="--")
    entries = [(canvas.key(LEADS, "o"), "Deep valley"), (canvas.key(FOLLOWS, "o"), "High peak")]
    canvas.legend(ax, [*entries, (line, f"{100 * share:g}% of the largest")])
    ax.locator_params(nbins=5)
    ax.set(xlim=ends, ylim=ends, aspect="equal", xlabel="Birth (detrended area)", ylabel="Death (detrended area)")
    _pair_title(ax, curve)
    return ax


def bursts(result: StepResult, *, scan: object = None, events: Sequence[Event] = (), ax: Axes | None = None) -> Axes:
    """Draw how many pairs are in an event at each time of one scan.

    Parameters
    ----------
    result
        The result of `area_dynamics`.
    scan
        The label of the scan to draw. Default: the first.
    events
        Task blocks to shade, each as (onset, duration, type) in seconds.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    array = picking.values_of(result, "bursts", ["time"], scan=scan)
    times, label = clock(array, result)
    if len(events) and label != SECONDS:
        raise UsageError("events are in seconds, and this scan has no sampling rate. Give it one, or leave them out.")
    ax = canvas.ensure_axes(ax, WIDE)
    ax.plot(times, array.values, color="black", linewidth=1, drawstyle="steps-post")
    ax.margins(x=0)
    ax.set(xlim=ax.get_xlim(), ylim=(0, max(ax.get_ylim()[1], 1)), xlabel=label, ylabel="Pairs in an event")
    ax.locator_params(axis="y", integer=True)
    if len(events):
        canvas.legend(ax, shade_events(ax, events))
    canvas.set_title(ax, picking.selection(array, *SCANS), _test_of_events(result, scan))
    return ax


@panels_of("area_dynamics")
def _dynamics_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    share = picking.cohort_mean(result["directed_fraction"])
    net = share.copy(data=share.values - share.values.T).assign_attrs(long_name="Net share of time in which a leads b")
    caption = (
        "The share of time in events in which the row's channel leads the column's, less the share in which it "
        "follows. Red means that it mostly leads. "
    )
    if "p" in result.data_vars:
        caption += "Each scan's events passed a test over all its pairs, which one scan in twenty may do by chance."
    else:
        caption += "The events are each pair's strongest, and are untested: noise has as many."
    if (share > 0).any():
        yield from matrix_panel("direction", caption, net)
    scan = picking.first_scan(result.drop_dims(PAIR)).compute()
    if picking.has_values(scan["bursts"]):
        timed = "scan" in scan.coords and clock(scan["bursts"], scan)[1] == SECONDS
        events = job.events(str(scan["scan"].item())) if timed else []
        caption = "How many pairs are in an event at each moment of the first scan; peaks are bursts that many share."
        caption += " Task blocks are shaded." if events else ""
        yield panel_of("bursts", caption, WIDE, bursts, scan, events=events)
    for i, pair in enumerate(scan["pair"].values[:MOST_PAIRS].tolist() if "curve" in scan else [], 1):
        if not picking.has_values(scan["curve"].sel(pair=pair)):
            continue
        caption = "The area that a pair has enclosed so far. It rises while the first channel leads; events are shaded."
        yield panel_of(f"curve-{i}", caption, WIDE, area_curve, scan, pair=pair)
        if picking.parameter(result, "method", "slope") == "persistence":
            caption = (
                "Each point is a valley of the detrended area curve (above the diagonal) or a peak (below). "
                "Those beyond the dashed lines are swings large enough to be events."
            )
            yield panel_of(f"persistence-{i}", caption, (6.5, 4.4), persistence_diagram, scan, pair=pair)
