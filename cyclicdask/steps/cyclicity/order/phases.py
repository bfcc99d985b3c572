"""Orders of points on the circle."""

import numpy as np

from cyclicdask.numerics.jit import kernel

TURN = 2 * np.pi


@kernel
def ranks(values: np.ndarray) -> np.ndarray:
    """Each value's place in increasing order, from 0. Ties keep their order."""
    place = np.empty(len(values), np.int64)
    for i in range(len(values)):
        value, below = values[i], 0
        for j in range(len(values)):
            below += (values[j] < value) | ((values[j] == value) & (j < i))
        place[i] = below
    return place


@kernel
def cut_at_largest_gap(vector: np.ndarray) -> np.ndarray:
    """Rotate in place so that phase zero is in the middle of the largest angular gap; return the ranks."""
    count = len(vector)
    angle, ordered = np.empty(count), np.empty(count)
    for i in range(count):
        angle[i] = np.arctan2(vector[i].imag, vector[i].real)
    place = ranks(angle)
    for i in range(count):
        ordered[place[i]] = angle[i]
    first, widest = 0, ordered[0] + TURN - ordered[count - 1]
    for i in range(1, count):
        if ordered[i] - ordered[i - 1] > widest:
            first, widest = i, ordered[i] - ordered[i - 1]
    cut = ordered[first] - widest / 2
    turn = complex(np.cos(cut), -np.sin(cut))
    for i in range(count):
        vector[i] *= turn
        place[i] = (place[i] - first + count) % count
    return place


def phase(vectors: np.ndarray) -> np.ndarray:
    """Angles in [0, 2π)."""
    angle = np.angle(vectors)
    return np.where(angle < 0, angle + TURN, angle)


def positions(values: np.ndarray) -> np.ndarray:
    """`ranks` of each row."""
    place = np.empty(values.shape, np.int64)
    np.put_along_axis(place, np.argsort(values, axis=-1, kind="stable"), np.arange(values.shape[-1]), axis=-1)
    return place
