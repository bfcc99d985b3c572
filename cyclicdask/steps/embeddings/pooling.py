"""Pool the time points of several scans or segments into one set of points."""

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.model.stack import Stack
from cyclicdask.numerics.missing import usable


def pooled(stack: Stack, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the uncensored samples of all scans as (point, channel), and a (scan, time) mask of where they came from.

    Only channels that are live in every scan are used. Each scan gives at `most` that many samples, evenly spaced.
    A scan without usable samples gives none.
    """
    name = next(iter(stack.names))
    kept = np.zeros((len(stack), stack.axes.shape(stack.names[name])[0]), bool)
    points = []
    live = []
    for row, values in enumerate(stack.each(name)):
        try:
            x = usable(values.reshape(len(values), -1))
        except ScanError:
            continue
        times = np.flatnonzero(x.kept)
        if most and len(times) > most:
            times = times[np.linspace(0, len(times) - 1, most).round().astype(int)]
        kept[row, x.first + times] = True
        points.append(x.channels(x.values[times]))
        live.append(x.live)
    shared = np.all(live, axis=0)
    if not points or not shared.any():
        raise ScanError("its scans have no live channel in common. Check the recordings.")
    return np.concatenate(points).compress(shared, axis=1), kept
