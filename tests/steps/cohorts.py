"""Small cohorts of per-scan results, for the group steps."""

import numpy as np
import xarray as xr


def vectors(values, **columns):
    """(scan, channel), with a subject for each scan unless one is given."""
    columns.setdefault("subject", np.arange(len(values)))
    return xr.DataArray(
        values, {name: ("scan", np.asarray(cells)) for name, cells in columns.items()}, ("scan", "channel")
    )


def antisymmetric(rng, scans, size, **columns):
    x = rng.normal(size=(scans, size, size))
    columns.setdefault("subject", np.arange(scans))
    coordinates = {name: ("scan", np.asarray(cells)) for name, cells in columns.items()}
    return xr.DataArray((x - x.mT) / 2**0.5, coordinates, ("scan", "channel_a", "channel_b"))


def plant(data, rows, a, b, size):
    data.values[rows, a, b] += size
    data.values[rows, b, a] -= size
