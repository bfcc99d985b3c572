"""Closed paths and the signed areas that they enclose."""

import numpy as np

from cyclicdask.kernels.jit import kernel


@kernel
def end_matched(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """`x` less the line through its ends, centred. Censored rows are zero, so they add no area."""
    rows, channels = x.shape
    mean, slope = np.zeros(channels), np.empty(channels)
    count = middle = 0.0
    for t in range(rows):
        if kept[t]:
            count += 1
            middle += t
            for c in range(channels):
                mean[c] += x[t, c]
    middle /= count
    for c in range(channels):
        mean[c] /= count
        slope[c] = (x[rows - 1, c] - x[0, c]) / (rows - 1)
    path = np.empty((rows, channels))
    for t in range(rows):
        for c in range(channels):
            path[t, c] = x[t, c] - mean[c] - (t - middle) * slope[c] if kept[t] else 0.0
    return path


@kernel
def chord_closed(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Each unbroken stretch moved to start at the origin, where its closing chord adds no area."""
    path = np.zeros(x.shape)
    origin = 0
    for t in range(len(x)):
        if not kept[t]:
            origin = t + 1
            continue
        for c in range(x.shape[1]):
            path[t, c] = x[t, c] - x[origin, c]
    return path


@kernel
def _straddle(path: np.ndarray) -> None:
    """Replace each even row by half the step from it to the next even row (zero past the end)."""
    rows = len(path)
    for t in range(0, rows - 1, 2):
        inside = t + 2 < rows
        after = t + 2 if inside else t + 1
        for c in range(path.shape[1]):
            path[t, c] = 0.5 * ((path[after, c] if inside else 0.0) - path[t, c])


def enclosed_areas(path: np.ndarray) -> np.ndarray:
    """`½ Σ (a[t] b[t+1] − b[t] a[t+1])` for all pairs. `path` is overwritten.

    The two terms that share an odd row sum to `x[t] ∧ (x[t+1] − x[t−1])`, which halves the product.
    """
    _straddle(path)
    product = path[1::2].T @ path[:-1:2]
    return product - product.T
