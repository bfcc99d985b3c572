"""The least that a peer must do about dead channels and censored rows."""

import numpy as np


def usable(x):
    """The live channels' kept rows, and which channels those are."""
    kept = ~np.isnan(x[:, 0])
    x = x if kept.all() else x[kept]
    live = (x[:16] != x[0]).any(axis=0)
    return x if live.all() else x[:, live], live


def full(values, live):
    """An array over the live channels on every axis, as one over all."""
    if live.all():
        return values
    out = np.full((len(live),) * values.ndim, np.nan)
    out[np.ix_(*[live] * values.ndim)] = values
    return out


def closed(x):
    x = x - np.linspace(0, 1, len(x))[:, None] * (x[-1] - x[0])
    return x - x.mean(axis=0)


def by_subject(matrices, table):
    """Each subject's mean upper triangle, without gaps, and group. Subjects have two scans each, in order."""
    x = np.nan_to_num(matrices[:, *np.triu_indices(matrices.shape[1], 1)], copy=False)
    return (x[::2] + x[1::2]) / 2, np.array(table["group"][::2]) == "b"
