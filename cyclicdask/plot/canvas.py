"""What all figures share: axes, colours, and labels that stay text."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

DIVERGING, SEQUENTIAL = "RdBu_r", "viridis"
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")  # Okabe and Ito
MISSING = "#d9d9d9"
MOST_TICKS = 40
LONGEST_LABEL = 28


def axes(ax: Axes | None, size: tuple[float, float] = (6, 4)) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def literal(value: object, longest: int | None = LONGEST_LABEL) -> str:
    """A user's name as matplotlib must get it to show it unchanged. A long one loses its middle."""
    text = "".join(c if c.isprintable() else " " for c in (f"{value:g}" if isinstance(value, float) else str(value)))
    if longest is not None and len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-(longest // 2) :]}"
    return text.replace("$", r"\$")


def with_units(name: str, variable: xr.DataArray) -> str:
    units = variable.attrs.get("units")
    return literal(f"{name} ({units})" if units else name, None)


def name_ticks(ax: Axes, axis: Literal["x", "y"], names: Iterable[object]) -> None:
    """Names at 0, 1, 2 and so on; of many, an evenly spaced few."""
    labels = [literal(name) for name in names]
    places = range(0, len(labels), -(-len(labels) // MOST_TICKS) or 1)
    upright = axis == "x" and sum(len(labels[place]) + 2 for place in places) > 50
    getattr(ax, f"set_{axis}ticks")(
        places,
        [labels[place] for place in places],
        fontsize=9 if len(places) <= 20 else 7,
        rotation=90 if upright else 0,
    )


def heatmap(ax: Axes, values: np.ndarray, label: str, *, signed: bool, **options: Any) -> AxesImage:
    """With a colour bar. Signed values are centred on zero, and missing ones are grey."""
    if signed:
        limit = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
        options = {"cmap": DIVERGING, "vmin": -limit, "vmax": limit} | options
    ax.set_facecolor(MISSING)
    image = ax.imshow(values, **{"cmap": SEQUENTIAL, "interpolation": "nearest"} | options)
    ax.figure.colorbar(image, ax=ax, label=label, shrink=0.85)
    return image
