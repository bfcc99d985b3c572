"""The time points of several scans or segments as one cloud."""

import contextlib

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.model.stack import Stack
from cyclicdask.numerics.missing import usable


def pooled(stack: Stack, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The kept samples on the channels that are live in every row, and a (row, time) mask of where they were.

    A row gives at `most` so many samples, evenly spaced; one without usable samples gives none.
    """
    name = next(iter(stack.names))
    kept, clouds, lives = np.zeros((len(stack), stack.axes.shape(stack.names[name])[0]), bool), [], []
    for row, values in enumerate(stack.each(name)):
        with contextlib.suppress(ScanError):
            x = usable(values.reshape(len(values), -1))
            times = np.flatnonzero(x.kept)
            if most and len(times) > most:
                times = times[np.linspace(0, len(times) - 1, most).round().astype(int)]
            kept[row, x.first + times] = True
            clouds.append(x.channels(x.values[times]))
            lives.append(x.live)
    if not lives or not np.all(lives, axis=0).any():
        raise ScanError("its scans have no live channel in common. Check the recordings.")
    return np.concatenate(clouds).compress(np.all(lives, axis=0), axis=1), kept
