"""Draw how well subjects are identified and labels predicted."""

import itertools
from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from cyclicdask.errors import UsageError, count
from cyclicdask.model.output import PAIR
from cyclicdask.plot import canvas, picking
from cyclicdask.plot.canvas import BLUE, ORANGE
from cyclicdask.plot.panel import JobData, Panel, panel_of, panels_of
from cyclicdask.plot.picking import StepResult
from cyclicdask.plot.salience import salience_panels

CONFUSION = ("true", "predicted")
HEADLINES = ("balanced_accuracy", "accuracy")


def _against_chance(result: StepResult) -> str:
    """Return a title with the step's score and the level of chance."""
    score = picking.variable(result, *HEADLINES)
    chance = picking.variable(result, "chance")
    return f"{canvas.readable(score.name)} {float(score):.3f} (chance {float(chance):.2g})"


def identification_matrix(result: StepResult, *, ax: Axes | None = None) -> Axes:
    """Draw how often each subject was taken for each other one.

    Parameters
    ----------
    result
        The result of `fingerprint`.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    if not picking.variable(result, "confusion").size:
        raise UsageError("there are too many subjects for a confusion matrix. Read `taken_for` instead.")
    counts = picking.values_of(result, "confusion", CONFUSION)
    ax = canvas.ensure_axes(ax, canvas.matrix_size(len(counts)))
    canvas.count_heatmap(ax, counts, "Identifications")
    ax.set(ylabel="True subject", xlabel="Taken for")
    canvas.set_title(ax, _against_chance(result))
    return ax


def identification_accuracy(result: StepResult, *, per: str = "channel", ax: Axes | None = None) -> Axes:
    """Draw how well each channel or network identifies people by itself, against chance and the step's accuracy.

    Parameters
    ----------
    result
        The result of `hmm_fingerprint`.
    per
        What a bar stands for: "channel" or "network".
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    name = f"{per}_accuracy"
    data = picking.require(result, name, (per,))
    ax = canvas.ensure_axes(ax, (8, 4))
    ax.bar(np.arange(data.sizes[per]), data[name].values, 0.8 if data.sizes[per] <= 64 else 1, color=BLUE)
    accuracy = float(data["accuracy"])
    chance = float(data["chance"])
    together = ax.axhline(accuracy, color=ORANGE)
    guessing = ax.axhline(chance, color="black", linestyle="--")
    canvas.legend(ax, [(together, f"together ({accuracy:.2f})"), (guessing, f"chance ({chance:.2f})")])
    canvas.name_ticks(ax, "x", data[per].values)
    ax.set(xlabel=per.capitalize(), ylabel="Identification accuracy", ylim=(0, 1.03))
    return ax


def confusion_matrix(result: StepResult, *, ax: Axes | None = None) -> Axes:
    """Draw the share of each class's test subjects that got each prediction, over all splits.

    Parameters
    ----------
    result
        The result of `classify`.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    counts = picking.values_of(result, "confusion", CONFUSION)
    totals = counts.sum("predicted")
    shares = counts / totals.where(totals > 0)
    ax = canvas.ensure_axes(ax, (5, 4))
    image = canvas.named_heatmap(ax, shares, "Share of the true class", cmap="Blues", vmin=0, vmax=1)
    canvas.write_cells(ax, image, shares.values, ".2f")
    ax.set(ylabel="True class", xlabel="Predicted class")
    canvas.set_title(ax, _against_chance(result))
    return ax


def _table_size(score: xr.DataArray) -> tuple[float, float]:
    return min(3.8 + 0.75 * score.shape[-1], 11), min(2.2 + 0.35 * score.size / score.shape[-1], 10)


def sweep_table(result: StepResult, *, variable: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw a score at every setting of a sweep, with the last swept parameter in columns and the others in rows.

    Parameters
    ----------
    result
        The result of `fingerprint` or `classify`, with all the settings of its sweep.
    variable
        The score to draw. Default: the balanced accuracy if there is one, and else the accuracy.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    score = picking.variable(result, *([variable] if variable else HEADLINES)).compute()
    swept = picking.variable(result, "chance").dims
    if not swept:
        raise UsageError("the result has no swept dimension. Give the step or its input a `sweep`, and select nothing.")
    score = picking.require_dims(score, swept, ())
    values = score.values.reshape(-1, score.shape[-1]).astype(float)
    *outer, last = swept
    ax = canvas.ensure_axes(ax, _table_size(score))
    lowest = -1 if (values < 0).any() else 0
    scale = {"vmin": lowest, "vmax": 1} if not (values > 1).any() else {}
    image = canvas.heatmap(
        ax, values, canvas.escape(canvas.readable(score.name)), signed=lowest < 0, aspect="auto", **scale
    )
    canvas.write_cells(ax, image, values, ".3f")
    canvas.name_ticks(ax, "x", score[last].values.tolist())
    settings = itertools.product(*(score[dim].values for dim in outer))
    canvas.name_ticks(ax, "y", (", ".join(map(str, setting)) for setting in settings))
    ax.tick_params(length=0)
    ax.set(xlabel=canvas.escape(last), ylabel=canvas.escape(", ".join(map(str, outer)), 60))
    chance = np.unique(picking.variable(result, "chance").values.round(3))
    beside = f"; chance is {chance[0]:.2g}" if len(chance) == 1 and score.name in HEADLINES else ""
    canvas.set_title(ax, count(score.size, "setting") + beside)
    return ax


def sweep_panels(result: xr.Dataset) -> Iterator[Panel]:
    """Yield the table over all settings of a sweep, for the kinds of step that have a score."""
    if result.attrs.get("kind") in ("fingerprint", "classify"):
        score = picking.variable(result, *HEADLINES).compute()
        caption = (
            f"{canvas.readable(score.name)} at every setting of the sweep. The best cell was picked after the fact, "
            "so it overstates what new data would give."
        )
        if picking.has_values(score):
            yield panel_of("sweep", caption, _table_size(score), sweep_table, result[[score.name, "chance"]].compute())


@panels_of("fingerprint", "hmm_fingerprint")
def _identification_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    for per in ("network", "channel"):
        if f"{per}_accuracy" in result and picking.has_values(result[f"{per}_accuracy"]):
            caption = (
                f"The share of people whom each {per} identifies by itself. The solid line is the step's accuracy."
            )
            yield panel_of(f"by-{per}", caption, (8, 4), identification_accuracy, result, per=per)
    if "confusion" in result and result["confusion"].values.any():
        caption = "Each row is a subject, and each column whom their scan was taken for. The diagonal is correct."
        yield panel_of(
            "identification", caption, canvas.matrix_size(result.sizes["true"]), identification_matrix, result
        )


def _network_weights(weights: xr.DataArray, ax: Axes) -> None:
    """Draw a classifier's weights, summed between networks."""
    canvas.named_heatmap(ax, weights, "Sum of absolute weights", cmap="Blues", vmin=0)


@panels_of("classify")
def _classify_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    small = result[["confusion", "balanced_accuracy", "chance", "network_weight"]].compute()
    if (small["confusion"] > 0).any():
        caption = (
            "Each row shows how the test subjects of one class were labelled, over all splits. "
            "The diagonal holds each class's recall."
        )
        yield panel_of("confusion", caption, (5, 4), confusion_matrix, small)
    weights = small["network_weight"]
    if weights.size > 1 and (weights > 0).any():
        caption = "The classifier's absolute weights, summed between networks. Larger networks have more terms."
        yield panel_of("network-weights", caption, canvas.matrix_size(len(weights)), _network_weights, weights)
    if result["weight"].dims == PAIR:
        yield from salience_panels(result, "weight", "with the largest weights", job)
