"""Each group's mean and standard error, with subjects as the unit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from cyclicdask.plot.canvas import key, legend, literal, name_ticks, nth_colour, nth_marker, words
from cyclicdask.plot.picking import SCANS, column


def errorbars(ax: Axes, data: xr.Dataset, values: xr.DataArray, by: str | None, names: Sequence[object]) -> None:
    """Along the one dimension that is no scan or segment: each group's mean and standard error over its subjects."""
    (along,) = (dim for dim in values.dims if dim not in SCANS)
    labels = [column(data, by) if by else xr.DataArray(""), data.coords.get("subject", data.coords.get("scan", 0))]
    rows = values.isel({along: 0}, drop=True)
    keys = [np.ravel(xr.DataArray(own).broadcast_like(rows).transpose(*rows.dims)) for own in labels]
    table = pd.DataFrame(values.transpose(..., along).values.reshape(rows.size, -1))
    groups = table.groupby(keys).mean().dropna(how="all").groupby(level=0)
    entries, few = [], len(names) <= 64
    for number, (level, own) in enumerate(groups):
        places = np.arange(len(names)) + 0.5 * ((number + 0.5) / len(groups) - 0.5)
        style: dict[str, Any] = {"markersize": 4 if few else 1.5, "elinewidth": 1 if few else 0.3, "linestyle": ""}
        colour, marker = nth_colour(number), nth_marker(number)
        ax.errorbar(places, own.mean(), own.sem().fillna(0), color=colour, marker=marker, **style)
        entries.append((key(colour, marker), f"{f'{level:g}' if isinstance(level, float) else level} (n = {len(own)})"))
    name_ticks(ax, "x", names)
    if by:
        legend(ax, entries, title=literal(words(by)))
