"""What all figures share: axes, colours, and labels that stay text."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

DIVERGING, SEQUENTIAL = "RdBu_r", "viridis"
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")  # Okabe and Ito
BLUE, ORANGE, GREY = PALETTE[0], PALETTE[1], PALETTE[-1]
MARKERS = "os^Dv"
MISSING = "#d9d9d9"
MOST_TICKS = 40
MOST_ROW_NAMES = 80
MOST_WRITTEN_CELLS = 150
LONGEST_LABEL = 28


def axes(ax: Axes | None, size: tuple[float, float] = (6, 4)) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def nth_colour(number: int) -> str:
    return PALETTE[number % len(PALETTE)]


def nth_marker(number: int) -> str:
    return MARKERS[number % len(MARKERS)]


def literal(value: object, longest: int | None = LONGEST_LABEL) -> str:
    """A user's name as matplotlib must get it to show it unchanged. A long one loses its middle."""
    text = "".join(c if c.isprintable() else " " for c in (f"{value:g}" if isinstance(value, float) else str(value)))
    if longest is not None and len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-(longest // 2) :]}"
    return text.replace("$", r"\$")


def with_units(name: str, variable: xr.DataArray) -> str:
    units = variable.attrs.get("units")
    return literal(f"{name} ({units})" if units else name, None)


def name_ticks(ax: Axes, axis: Literal["x", "y"], names: Iterable[object], most: int = MOST_TICKS) -> None:
    """Names at 0, 1, 2 and so on; of many, an evenly spaced few."""
    labels = [literal(name) for name in names]
    places = range(0, len(labels), -(-len(labels) // most) or 1)
    upright = axis == "x" and sum(len(labels[place]) + 2 for place in places) > 50
    getattr(ax, f"set_{axis}ticks")(
        places,
        [labels[place] for place in places],
        fontsize=9 if len(places) <= 20 else 7 if len(places) <= MOST_TICKS else 5.5,
        rotation=90 if upright else 0,
    )


def heatmap(ax: Axes, values: np.ndarray, label: str, *, signed: bool, **options: Any) -> AxesImage:
    """With a colour bar. Signed values are centred on zero, and missing ones are grey."""
    if signed:
        limit = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
        options = {"cmap": DIVERGING, "vmin": -limit, "vmax": limit} | options
    ax.set_facecolor(MISSING)
    options = {"cmap": SEQUENTIAL, "interpolation": "nearest", **options}
    image = ax.imshow(values, **options)
    ax.figure.colorbar(image, ax=ax, label=label, shrink=0.85)
    return image


def title(ax: Axes, *lines: str) -> None:
    ax.set_title("\n".join(literal(line, 90) for line in lines if line), fontsize=10)


def axis_label(variable: xr.DataArray) -> str:
    """A variable's meaning, up to any aside, and its units."""
    meaning = str(variable.attrs.get("long_name", "")).split(";")[0].replace("`", "")
    if meaning.startswith("The "):
        meaning = words(meaning.removeprefix("The "))
    return with_units(meaning if 0 < len(meaning) <= 55 else words(variable.name), variable)


def dim_label(array: xr.DataArray, dim: Hashable, most: int = MOST_TICKS) -> str:
    """The label of an axis with `name_ticks`, which says when only some names are shown."""
    step = -(-array.sizes[dim] // most)
    return literal(words(dim)) + (f" (1 in {step} named)" if step > 1 else "")


def words(name: object) -> str:
    text = str(name).replace("_", " ")
    return text[:1].upper() + text[1:]


def matrix_size(rows: int) -> tuple[float, float]:
    """Inches in which a square matrix's names can be read."""
    side = 4.4 + 0.048 * min(rows, MOST_ROW_NAMES)
    return side + 1.1, side


def named_heatmap(ax: Axes, matrix: xr.DataArray, label: str, *, signed: bool, **options: Any) -> AxesImage:
    """A two-dimensional array, with its coordinates as ticks. Too many to name in full are thinned to a few."""
    image = heatmap(ax, matrix.values.astype(float), label, signed=signed, **options)
    rows, columns = matrix.dims
    for axis, dim in ("y", rows), ("x", columns):
        most = MOST_ROW_NAMES if matrix.sizes[dim] <= MOST_ROW_NAMES else MOST_TICKS
        name_ticks(ax, axis, matrix[dim].values.tolist(), most)  # type: ignore[arg-type]
        ax.set(**{f"{axis}label": dim_label(matrix, dim, most)})
    ax.tick_params(length=2)
    return image


def count_heatmap(ax: Axes, counts: xr.DataArray, label: str) -> AxesImage:
    """Whole numbers, on a scale from white at zero."""
    image = named_heatmap(ax, counts, label, signed=False, cmap="Blues", vmin=0, vmax=counts.values.max(initial=1))
    assert image.colorbar
    image.colorbar.locator = MaxNLocator(6, integer=True)
    return image


def write_cells(ax: Axes, image: AxesImage, values: np.ndarray, spec: str) -> None:
    """Each known value on its cell, in black or white, if the cells are few enough."""
    if values.size > MOST_WRITTEN_CELLS:
        return
    light = image.to_rgba(values)[..., :3] @ (0.3, 0.59, 0.11) > 0.5
    for row, column in np.argwhere(np.isfinite(values)):
        colour = "black" if light[row, column] else "white"
        ax.text(column, row, format(values[row, column], spec), ha="center", va="center", color=colour, fontsize=9)


def key(colour: str, marker: str = "", line: Literal["", "-"] = "") -> Line2D:
    """A legend's sample."""
    return Line2D([], [], color=colour, marker=marker, linestyle=line)


def legend(ax: Axes, entries: Sequence[tuple[Artist, object]], **options: Any) -> Legend:
    """Beside the axes. Labels are set afterwards, since matplotlib may drop one that starts with an underscore."""
    options = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False, "fontsize": 8, **options}
    box = ax.legend([handle for handle, _ in entries], ["-"] * len(entries), **options)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set_text(literal(label, 44))
    return box


def number_points(ax: Axes, points: np.ndarray, names: Sequence[object]) -> list[tuple[Artist, object]]:
    """Number complex points from 1, each on its emptiest side, and return the legend's entries that name them."""
    reach = 0.035 * np.ptp(ax.get_xlim())
    sides, taken = np.exp(2j * np.pi * (np.arange(8) + 1) / 8), list(points)
    for i, point in enumerate(points):
        others = np.array([*taken[:i], *taken[i + 1 :], np.inf])
        side = sides[np.abs((point + reach * sides)[:, None] - others).min(axis=1).argmax()]
        taken.append(point + reach * side)
        place: dict[str, Any] = {"xytext": (8 * side.real, 8 * side.imag), "textcoords": "offset points"}
        ax.annotate(str(i + 1), (point.real, point.imag), ha="center", va="center", fontsize=7, **place)
    return [(key("none"), f"{i}  {name}") for i, name in enumerate(names, 1)]


def arrow(ax: Axes, start: Sequence[float], end: Sequence[float], **style: Any) -> None:
    style = {"arrowstyle": "-|>", "shrinkA": 4, "shrinkB": 4, "mutation_scale": 10} | style
    ax.annotate("", (end[0], end[1]), (start[0], start[1]), arrowprops=style, zorder=2).set_in_layout(False)
