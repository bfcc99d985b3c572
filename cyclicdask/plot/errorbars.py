"""Draw each group's mean and standard error, with subjects as the unit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from cyclicdask.plot import canvas, picking
from cyclicdask.plot.picking import SCANS


def errorbars(ax: Axes, data: xr.Dataset, values: xr.DataArray, by: str | None, names: Sequence[object]) -> None:
    """Draw each group's mean and standard error over its subjects, after averaging each subject's scans.

    `values` has one dimension besides scans and segments, whose ticks are `names`. The column `by` gives the groups.
    """
    (along,) = (dim for dim in values.dims if dim not in SCANS)
    labels = [
        picking.column(data, by) if by else xr.DataArray(""),
        data.coords.get("subject", data.coords.get("scan", 0)),
    ]
    rows = values.isel({along: 0}, drop=True)
    keys = [np.ravel(xr.DataArray(label).broadcast_like(rows).transpose(*rows.dims)) for label in labels]
    table = pd.DataFrame(values.transpose(..., along).values.reshape(rows.size, -1))
    groups = table.groupby(keys).mean().dropna(how="all").groupby(level=0)
    entries = []
    few = len(names) <= 64
    for number, (level, subjects) in enumerate(groups):
        places = np.arange(len(names)) + 0.5 * ((number + 0.5) / len(groups) - 0.5)
        style: dict[str, Any] = {"markersize": 4 if few else 1.5, "elinewidth": 1 if few else 0.3, "linestyle": ""}
        colour = canvas.nth_colour(number)
        marker = canvas.nth_marker(number)
        ax.errorbar(places, subjects.mean(), subjects.sem().fillna(0), color=colour, marker=marker, **style)
        entries.append((canvas.key(colour, marker), f"{canvas.as_text(level)} (n = {len(subjects)})"))
    canvas.name_ticks(ax, "x", names)
    if by:
        canvas.legend(ax, entries, title=canvas.escape(canvas.readable(by)))
