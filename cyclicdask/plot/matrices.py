"""Pair matrices, in cyclic order where they have one."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from cyclicdask.errors import UsageError, suggestion
from cyclicdask.model.output import PAIR
from cyclicdask.plot.canvas import axes, axis_label, matrix_size, named_heatmap, title, words
from cyclicdask.plot.panel import Panel, Surroundings, panel_of, panels_of
from cyclicdask.plot.picking import StepResult, cohort_mean, first_of, first_scan, known, one, only
from cyclicdask.plot.verdicts import OrderVerdict, verdict_on_matrices

DIRECTED = "Red means that the row's channel leads the column's, and blue that it follows."
SORTED = (
    "Channels are in the cyclic order of this matrix's leading eigenvector, which makes even noise somewhat red above "
    "the diagonal."
)


def is_directed(matrix: np.ndarray) -> bool:
    values = np.where(np.isfinite(matrix), matrix, 0)
    return bool(values.any() and np.abs(values + values.T).max() <= 1e-5 * np.abs(values).max())


def _cyclic_order(matrix: np.ndarray) -> np.ndarray:
    """Rows from leader to follower, as `spectrum` ranks them, then those without any value.

    `spectrum`'s kernel would take longer to load than the figure takes to draw.
    """
    values = np.where(np.isfinite(matrix), matrix, 0)
    live = values.any(axis=1)
    skew = values[np.ix_(live, live)] / np.abs(values).max()
    squares, vectors = np.linalg.eigh(skew.T @ skew)
    angles = np.arctan2(-skew @ vectors[:, -1], np.sqrt(squares[-1]) * vectors[:, -1])
    order = np.argsort(angles, kind="stable")
    gaps = np.diff(angles[order], prepend=angles.max() - 2 * np.pi)
    return np.r_[np.flatnonzero(live)[np.roll(order, -gaps.argmax())], np.flatnonzero(~live)]


def pair_matrix(
    result: StepResult,
    *,
    variable: str = "matrix",
    scan: object = None,
    order: Literal["cyclic"] | Sequence[str] | None = "cyclic",
    ax: Axes | None = None,
) -> Axes:
    """Draw the cohort's mean pair matrix, or one scan's.

    A symmetric matrix's diagonal is left out of the colours. Noise has a cyclic order too, so the title calls that
    order untested.

    Parameters
    ----------
    result
        The result of a step that gives a pair matrix.
    variable
        The output to draw.
    scan
        The label of the scan to show. Default: the mean over all scans.
    order
        "cyclic" puts an antisymmetric matrix in the cyclic order of its own leading eigenvector. A list names the
        channels to show, and None keeps the stored order.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    array = only(first_of(result, variable), PAIR)
    matrix = cohort_mean(array if scan is None else one(array, "scan", scan)).astype(float)
    values, names = matrix.values, [str(name) for name in matrix[PAIR[0]].values]
    square = names == [str(name) for name in matrix[PAIR[1]].values]
    directed, note = square and is_directed(values), ""
    if square and not directed and np.allclose(values, values.T, equal_nan=True):
        matrix = matrix.where(~np.eye(len(values), dtype=bool))
    if isinstance(order, str) and order == "cyclic":
        if directed:
            matrix, note = matrix.isel(dict.fromkeys(PAIR, _cyclic_order(values))), ", in cyclic order"
    elif order is not None:
        for name in [order] if isinstance(order, str) else order:
            if str(name) not in names:
                raise UsageError(f"order names no channel {str(name)!r}. {suggestion(str(name), names)}")
        matrix = matrix.isel(dict.fromkeys(PAIR, np.array([names.index(str(name)) for name in order], int)))
    ax = axes(ax, matrix_size(len(matrix)))
    named_heatmap(ax, matrix, axis_label(matrix), signed=directed or bool((matrix < 0).any()))
    ax.set(ylabel=ax.get_ylabel() + note, xlabel=ax.get_xlabel() + note)
    title(ax, matrix.attrs["shows"], words(matrix.attrs.get("verdict", OrderVerdict().text if note else "")))
    return ax


def matrix_panel(name: str, caption: str, matrix: xr.DataArray, **options: Any) -> Iterator[Panel]:
    """The panel of a matrix that is already reduced, unless it is empty."""
    if known(matrix):
        yield panel_of(
            name, caption, matrix_size(len(matrix)), pair_matrix, matrix.to_dataset(name="matrix"), **options
        )


@panels_of("lead_matrix", "winding_number", "correlation", "lagged_correlation", "dtw")
def _matrix_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    for name in [name for name in ("matrix", "delay") if name in result]:
        mean = cohort_mean(result[name])
        plain = f"{mean.attrs.get('long_name', 'The value')}, for each pair of channels. Grey cells have no value."
        if not is_directed(mean.values):
            yield from matrix_panel(name, plain, mean)
            continue
        verdict = verdict_on_matrices(result, around)
        mean = mean.assign_attrs(verdict=verdict.text)
        if verdict.allows_order:
            yield from matrix_panel(name, f"{DIRECTED} {SORTED} {verdict.sentence()}", mean)
        else:
            caption = f"{verdict.sentence()} Each cell is a pair's mean, which may be chance. Channels are not sorted."
            yield from matrix_panel(name, caption, mean, order=None)


@panels_of("tangent")
def _tangent_panels(result: xr.Dataset, around: Surroundings) -> Iterator[Panel]:
    caption = "How the first scan's covariance deviates from the cohort's. The mean over scans is zero by construction."
    yield from matrix_panel("matrix", caption, cohort_mean(first_scan(result)["matrix"]))
