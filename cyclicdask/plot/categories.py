"""Name, colour and draw categories: coupling modes and hidden states."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.patches import Patch

from cyclicdask.plot import canvas
from cyclicdask.plot.canvas import PALETTE
from cyclicdask.plot.timeline import time_image

Category = tuple[str, str]
"""A colour, and its label in the legend."""
PALENESS = 0.6


def mode_labels(data: xr.Dataset) -> list[str]:
    """Return the modes' names for display: `4-8` becomes `4–8 Hz`, and `4-8:30-45` becomes `4–8 → 30–45 Hz`."""
    names = (str(name) for name in data["coupling"].values)
    return [name if name == "none" else f"{name.replace('-', '–').replace(':', ' → ')} Hz" for name in names]


def distinct_colours(count: int) -> list[str]:
    """Return so many different colours. None of them is grey, which marks what is missing."""
    if count < len(PALETTE):
        return list(PALETTE[:count])
    return [to_hex(colour) for colour in colormaps[canvas.SEQUENTIAL](np.linspace(0, 1, count))]


def mode_colours(data: xr.Dataset) -> list[Category]:
    """Give each mode a colour: white for none, one for each band, and a pale one from that band to any faster."""
    names = mode_labels(data)[1:]
    bands = [name for name in names if "→" not in name]
    colours = dict(zip(bands, distinct_colours(len(bands)), strict=True))
    found = [("white", "none"), *((colours[band], band) for band in bands)]
    for name in names[len(bands) :]:
        slow = f"{name.split()[0]} Hz"
        pale = PALENESS + (1 - PALENESS) * np.array(to_rgb(colours[slow]))
        found.append((to_hex(tuple(pale)), f"{slow} → faster"))
    return found


def category_image(ax: Axes, codes: np.ndarray, categories: Sequence[Category], meaning: str, **options: Any) -> None:
    """Draw codes, which are indices into `categories`, as an image with a legend of those that occur."""
    every = [*categories, (canvas.MISSING, "no value")]
    places = np.nan_to_num(codes, nan=len(categories)).astype(int)
    ax.imshow(np.array([to_rgb(colour) for colour, _ in every])[places], interpolation="nearest", **options)
    seen = dict.fromkeys(every[place] for place in np.unique(places))
    entries = [(Patch(facecolor=colour, edgecolor="0.3", linewidth=0.5), label) for colour, label in seen]
    canvas.legend(ax, entries, title=meaning, ncols=1 + len(entries) // 20)


def sequence_image(ax: Axes, data: xr.Dataset, name: str, categories: Sequence[Category], meaning: str) -> Axes:
    """Draw one scan's categories as an image of channels over time."""
    codes, options = time_image(data, name, ax)
    category_image(ax, codes, categories, meaning, **options)
    return ax
