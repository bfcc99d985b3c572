"""Draw pair matrices, in cyclic order where they have one."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from cyclicdask.errors import UsageError, suggestion
from cyclicdask.model.output import PAIR
from cyclicdask.plot import canvas, picking
from cyclicdask.plot.panel import JobData, Panel, panel_of, panels_of
from cyclicdask.plot.picking import StepResult
from cyclicdask.plot.verdicts import OrderVerdict, verdict_on_matrices

DIRECTED = "Red means that the row's channel leads the column's, and blue that it follows."
SORTED = (
    "Channels are in the cyclic order of this matrix's leading eigenvector, which makes even noise somewhat red above "
    "the diagonal."
)


def is_directed(matrix: np.ndarray) -> bool:
    """Tell whether a matrix is antisymmetric and not all zero."""
    values = np.where(np.isfinite(matrix), matrix, 0)
    return bool(values.any() and np.abs(values + values.T).max() <= 1e-5 * np.abs(values).max())


def _cyclic_order(matrix: np.ndarray) -> np.ndarray:
    """Return the rows from leader to follower, as `spectrum` ranks them, followed by those without any value.

    The kernel of `spectrum` is not used, since it would take longer to load than the figure takes to draw.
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
    """Draw the cohort's mean matrix, or one scan's.

    The diagonal of a symmetric matrix is left out of the colours.

    Parameters
    ----------
    result
        The result of `lead_matrix`, or of any step that gives a matrix over pairs of channels.
    variable
        The variable to draw, such as `matrix` or `delay`.
    scan
        The label of one scan to draw. Default: the mean over all scans.
    order
        "cyclic" puts an antisymmetric matrix in the cyclic order of its own leading eigenvector. Noise has such an
        order too, so the title calls it untested. A list of names shows those channels in that order, and None keeps
        the stored order.
    ax
        The axes to draw on. Default: those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    array = picking.require_dims(picking.variable(result, variable), PAIR)
    matrix = picking.cohort_mean(array if scan is None else picking.select(array, "scan", scan)).astype(float)
    values = matrix.values
    names = [str(name) for name in matrix[PAIR[0]].values]
    square = names == [str(name) for name in matrix[PAIR[1]].values]
    directed = square and is_directed(values)
    note = ""
    if square and not directed and np.allclose(values, values.T, equal_nan=True):
        matrix = matrix.where(~np.eye(len(values), dtype=bool))
    if isinstance(order, str) and order == "cyclic":
        if directed:
            matrix = matrix.isel(dict.fromkeys(PAIR, _cyclic_order(values)))
            note = ", in cyclic order"
    elif order is not None:
        for name in [order] if isinstance(order, str) else order:
            if str(name) not in names:
                raise UsageError(f"order names no channel {str(name)!r}. {suggestion(str(name), names)}")
        matrix = matrix.isel(dict.fromkeys(PAIR, np.array([names.index(str(name)) for name in order], int)))
    ax = canvas.ensure_axes(ax, canvas.matrix_size(len(matrix)))
    canvas.named_heatmap(ax, matrix, canvas.axis_label(matrix), signed=directed or bool((matrix < 0).any()))
    ax.set(ylabel=ax.get_ylabel() + note, xlabel=ax.get_xlabel() + note)
    verdict = matrix.attrs.get("verdict", OrderVerdict().text if note else "")
    canvas.set_title(ax, matrix.attrs["shows"], canvas.readable(verdict))
    return ax


def matrix_panel(name: str, caption: str, matrix: xr.DataArray, **options: Any) -> Iterator[Panel]:
    """Yield the panel of a single matrix, unless it has no values."""
    if picking.has_values(matrix):
        size = canvas.matrix_size(len(matrix))
        yield panel_of(name, caption, size, pair_matrix, matrix.to_dataset(name="matrix"), **options)


@panels_of("lead_matrix", "winding_number", "correlation", "lagged_correlation", "dtw")
def _matrix_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    for name in [name for name in ("matrix", "delay") if name in result]:
        mean = picking.cohort_mean(result[name])
        plain = f"{mean.attrs.get('long_name', 'The value')}, for each pair of channels. Grey cells have no value."
        if not is_directed(mean.values):
            yield from matrix_panel(name, plain, mean)
            continue
        verdict = verdict_on_matrices(result, job)
        mean = mean.assign_attrs(verdict=verdict.text)
        if verdict.allows_order:
            yield from matrix_panel(name, f"{DIRECTED} {SORTED} {verdict.sentence()}", mean)
        else:
            caption = f"{verdict.sentence()} Each cell is a pair's mean, which may be chance. Channels are not sorted."
            yield from matrix_panel(name, caption, mean, order=None)


@panels_of("tangent")
def _tangent_panels(result: xr.Dataset, job: JobData) -> Iterator[Panel]:
    caption = "How the first scan's covariance deviates from the cohort's. The mean over scans is zero by construction."
    yield from matrix_panel("matrix", caption, picking.cohort_mean(picking.first_scan(result)["matrix"]))
