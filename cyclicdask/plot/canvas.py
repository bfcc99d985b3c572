"""Provide what all figures share: axes, colours, legends, and labels that stay plain text."""

import math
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

DIVERGING = "RdBu_r"
SEQUENTIAL = "viridis"
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")  # Okabe and Ito
BLUE = PALETTE[0]
ORANGE = PALETTE[1]
GREY = PALETTE[-1]
MARKERS = "os^Dv"
MISSING = "#d9d9d9"
MOST_TICKS = 40
MOST_ROW_NAMES = 80
MOST_WRITTEN_CELLS = 150
LONGEST_LABEL = 28


def ensure_axes(ax: Axes | None, size: tuple[float, float] = (6, 4)) -> Axes:
    """Return the given axes, or those of a new pyplot figure of this size in inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def nth_colour(number: int) -> str:
    """Return a colour of the palette, which repeats when it runs out."""
    return PALETTE[number % len(PALETTE)]


def nth_marker(number: int) -> str:
    """Return one of the markers, which repeat when they run out."""
    return MARKERS[number % len(MARKERS)]


def as_text(value: object) -> str:
    """Return a label as text, with a float in its short form."""
    return f"{value:g}" if isinstance(value, float) else str(value)


def escape(value: object, longest: int | None = LONGEST_LABEL) -> str:
    """Escape a user's name so that matplotlib shows it unchanged. A long one loses its middle."""
    text = "".join(c if c.isprintable() else " " for c in as_text(value))
    if longest is not None and len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-(longest // 2) :]}"
    return text.replace("$", r"\$")


def with_units(name: str, variable: xr.DataArray) -> str:
    """Return an axis label with the variable's units, if it has any."""
    units = variable.attrs.get("units")
    return escape(f"{name} ({units})" if units else name, None)


def name_ticks(ax: Axes, axis: Literal["x", "y"], names: Iterable[object], most: int = MOST_TICKS) -> None:
    """Label the ticks at 0, 1, 2 and so on. Of more than `most` names, an evenly spaced few are shown."""
    labels = [escape(name) for name in names]
    places = range(0, len(labels), math.ceil(len(labels) / most) or 1)
    upright = axis == "x" and sum(len(labels[place]) + 2 for place in places) > 50
    size = 9 if len(places) <= 20 else 7 if len(places) <= MOST_TICKS else 5.5
    set_ticks = ax.set_xticks if axis == "x" else ax.set_yticks
    set_ticks(places, [labels[place] for place in places], fontsize=size, rotation=90 if upright else 0)


def heatmap(ax: Axes, values: np.ndarray, label: str, *, signed: bool = False, **options: Any) -> AxesImage:
    """Draw an image with a colour bar. Signed values are centred on zero, and missing ones are grey."""
    if signed:
        limit = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
        options = {"cmap": DIVERGING, "vmin": -limit, "vmax": limit} | options
    ax.set_facecolor(MISSING)
    options = {"cmap": SEQUENTIAL, "interpolation": "nearest", **options}
    image = ax.imshow(values, **options)
    ax.figure.colorbar(image, ax=ax, label=label, shrink=0.85)
    return image


def set_title(ax: Axes, *lines: str) -> None:
    """Set a title from those of the lines that are not empty."""
    ax.set_title("\n".join(escape(line, 90) for line in lines if line), fontsize=10)


def axis_label(variable: xr.DataArray) -> str:
    """Return a variable's description and units as an axis label. A long description gives way to its name."""
    meaning = str(variable.attrs.get("long_name", "")).split(";")[0].replace("`", "")
    if meaning.startswith("The "):
        meaning = readable(meaning.removeprefix("The "))
    return with_units(meaning if 0 < len(meaning) <= 55 else readable(variable.name), variable)


def dim_label(array: xr.DataArray, dim: Hashable, most: int = MOST_TICKS) -> str:
    """Return the label for an axis with `name_ticks`. It says so when only some names are shown."""
    step = math.ceil(array.sizes[dim] / most)
    return escape(readable(dim)) + (f" (1 in {step} named)" if step > 1 else "")


def readable(name: object) -> str:
    """Turn a name such as `effect_size` into the words of a label."""
    text = str(name).replace("_", " ")
    return text[:1].upper() + text[1:]


def matrix_size(rows: int) -> tuple[float, float]:
    """Return the size, in inches, at which a square matrix's names can be read."""
    side = 4.4 + 0.048 * min(rows, MOST_ROW_NAMES)
    return side + 1.1, side


def named_heatmap(ax: Axes, matrix: xr.DataArray, label: str, **options: Any) -> AxesImage:
    """Draw a two-dimensional array as a heatmap, with its coordinates as ticks."""
    image = heatmap(ax, matrix.values.astype(float), label, **options)
    rows, columns = matrix.dims
    for axis, dim in ("y", rows), ("x", columns):
        most = MOST_ROW_NAMES if matrix.sizes[dim] <= MOST_ROW_NAMES else MOST_TICKS
        name_ticks(ax, axis, matrix[dim].values.tolist(), most)  # type: ignore[arg-type]
        ax.set(**{f"{axis}label": dim_label(matrix, dim, most)})
    ax.tick_params(length=2)
    return image


def count_heatmap(ax: Axes, counts: xr.DataArray, label: str) -> AxesImage:
    """Draw whole numbers as a heatmap that is white at zero."""
    image = named_heatmap(ax, counts, label, cmap="Blues", vmin=0, vmax=counts.values.max(initial=1))
    assert image.colorbar
    image.colorbar.locator = MaxNLocator(6, integer=True)
    return image


def write_cells(ax: Axes, image: AxesImage, values: np.ndarray, spec: str) -> None:
    """Write each known value on its cell in the format `spec`, if the cells are few enough."""
    if values.size > MOST_WRITTEN_CELLS:
        return
    light = image.to_rgba(values)[..., :3] @ (0.3, 0.59, 0.11) > 0.5
    for row, column in np.argwhere(np.isfinite(values)):
        colour = "black" if light[row, column] else "white"
        ax.text(column, row, format(values[row, column], spec), ha="center", va="center", color=colour, fontsize=9)


def key(colour: str, marker: str = "", line: Literal["", "-"] = "", width: float | None = None) -> Line2D:
    """Return a marker or a line that stands for a colour in a legend."""
    return Line2D([], [], color=colour, marker=marker, linestyle=line, linewidth=width)


def legend(ax: Axes, entries: Sequence[tuple[Artist, object]], **options: Any) -> Legend:
    """Put a legend beside the axes. Labels are set last, as matplotlib may drop one that starts with an underscore."""
    options = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False, "fontsize": 8, **options}
    box = ax.legend([handle for handle, _ in entries], ["-"] * len(entries), **options)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set_text(escape(label, 44))
    return box


def number_points(ax: Axes, points: np.ndarray, names: Sequence[object]) -> list[tuple[Artist, object]]:
    """Number complex points from 1, each on its emptiest side, and return the legend's entries that name them."""
    reach = 0.035 * np.ptp(ax.get_xlim())
    sides = np.exp(2j * np.pi * (np.arange(8) + 1) / 8)
    taken = list(points)
    for i, point in enumerate(points):
        others = np.array([*taken[:i], *taken[i + 1 :], np.inf])
        side = sides[np.abs((point + reach * sides)[:, None] - others).min(axis=1).argmax()]
        taken.append(point + reach * side)
        place: dict[str, Any] = {"xytext": (8 * side.real, 8 * side.imag), "textcoords": "offset points"}
        ax.annotate(str(i + 1), (point.real, point.imag), ha="center", va="center", fontsize=7, **place)
    return [(key("none"), f"{i}  {name}") for i, name in enumerate(names, 1)]


def arrow(ax: Axes, start: Sequence[float], end: Sequence[float], **style: Any) -> None:
    """Draw an arrow between two points, stopping just short of both."""
    style = {"arrowstyle": "-|>", "shrinkA": 4, "shrinkB": 4, "mutation_scale": 10} | style
    ax.annotate("", (end[0], end[1]), (start[0], start[1]), arrowprops=style, zorder=2).set_in_layout(False)
