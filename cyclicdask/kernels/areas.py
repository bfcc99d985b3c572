"""Closed paths and the signed areas that they enclose."""

import numpy as np

from cyclicdask.kernels.jit import kernel

BLOCK_VALUES = 2**17
"""A longer path is closed and multiplied a block at a time, which stays in the cache."""


@kernel
def _closing_line(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The mean, the slope through the ends, and the mean time, for each channel."""
    rows, channels = x.shape
    line = np.zeros((3, channels))
    mean, count, middle = line[0], 0.0, 0.0
    for t in range(rows):
        if kept[t]:
            count += 1
            middle += t
            for c in range(channels):
                mean[c] += x[t, c]
    for c in range(channels):
        mean[c] /= count
        line[1, c], line[2, c] = (x[rows - 1, c] - x[0, c]) / (rows - 1), middle / count
    return line


@kernel
def _less_line(x: np.ndarray, kept: np.ndarray, line: np.ndarray, first: int, path: np.ndarray) -> np.ndarray:
    """Fill `path` with the rows from `first` on."""
    for i in range(len(path)):
        t, time = first + i, first + i - line[2, 0]
        for c in range(x.shape[1]):
            path[i, c] = x[t, c] - line[0, c] - time * line[1, c] if kept[t] else 0.0
    return path


@kernel
def _less_origins(x: np.ndarray, kept: np.ndarray, origins: np.ndarray, first: int, path: np.ndarray) -> np.ndarray:
    """As `_less_line`. Each unbroken stretch starts at zero, where its closing chord adds no area."""
    for i in range(len(path)):
        t = first + i
        for c in range(x.shape[1]):
            path[i, c] = x[t, c] - x[origins[t], c] if kept[t] else 0.0
    return path


def end_matched(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """`x` less the line through its ends, centred. Censored rows are zero, so they add no area."""
    return _less_line(x, kept, _closing_line(x, kept), 0, np.empty(x.shape))


@kernel
def _straddle(path: np.ndarray) -> None:
    """Replace each even row by half the step from it to the next even row (zero past the end)."""
    rows = len(path)
    for t in range(0, rows - 1, 2):
        inside = t + 2 < rows
        after = t + 2 if inside else t + 1
        for c in range(path.shape[1]):
            path[t, c] = 0.5 * ((path[after, c] if inside else 0.0) - path[t, c])


def enclosed_areas(x: np.ndarray, kept: np.ndarray, chord: bool) -> np.ndarray:
    """`½ Σ (a[t] b[t+1] − b[t] a[t+1])` for all pairs, over the path closed by chords or by end-matching.

    The two terms that share an odd row sum to `x[t] ∧ (x[t+1] − x[t−1])`, which halves the product.
    """
    if chord:
        close, closure = _less_origins, np.maximum.accumulate(np.arange(1, len(x) + 1) * ~kept)
    else:
        close, closure = _less_line, _closing_line(x, kept)
    steps, total = max(BLOCK_VALUES // x.shape[1], 1024), None
    block = np.empty((min(steps + 1, len(x)), x.shape[1]))
    for first in range(0, len(x) - 1, steps):
        path = close(x, kept, closure, first, block[: len(x) - first])
        _straddle(path)
        product = path[1::2].T @ path[:-1:2]
        total = product if total is None else total + product
    assert total is not None
    return total - total.T
