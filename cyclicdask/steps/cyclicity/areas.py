"""The signed areas that the pairs of channels enclose. Censored rows are set to zero, so they add no area."""

import numpy as np

from cyclicdask.numerics.conditioning import closing_line, less_line
from cyclicdask.numerics.jit import kernel

SMALL_PRODUCT = 10**6
"""Up to this many multiplications, OpenBLAS does not repack a product's operands, and they stay in the cache."""


@kernel
def _less_origins(x: np.ndarray, kept: np.ndarray, origins: np.ndarray, first: int, path: np.ndarray) -> np.ndarray:
    """Fill `path` with the rows from `first` on, less the first row of their unbroken stretch.

    Each stretch then starts at zero, so the chord that closes it adds no area.
    """
    for i in range(len(path)):
        t = first + i
        for c in range(x.shape[1]):
            path[i, c] = x[t, c] - x[origins[t], c] if kept[t] else 0.0
    return path


@kernel
def _straddle(path: np.ndarray) -> None:
    """Replace each even row by half the step from it to the next even row. Rows past the end count as zero."""
    rows = len(path)
    for t in range(0, rows - 1, 2):
        inside = t + 2 < rows
        after = t + 2 if inside else t + 1
        for c in range(path.shape[1]):
            path[t, c] = 0.5 * ((path[after, c] if inside else 0.0) - path[t, c])


def enclosed_areas(x: np.ndarray, kept: np.ndarray, chord: bool) -> np.ndarray:
    """Compute `½ Σ (a[t] b[t+1] − b[t] a[t+1])` for all pairs, over the path closed by chords or by end-matching.

    The two terms that share an odd row t sum to `x[t] ∧ (x[t+1] − x[t−1])`, which halves the matrix product.
    """
    if chord:
        origins = np.maximum.accumulate(np.arange(1, len(x) + 1) * ~kept)
    else:
        line = closing_line(x, kept, centre=not kept.all())  # only censored rows make the origin matter
    fitting = 2 * (SMALL_PRODUCT // x.shape[1] ** 2)
    steps = min(fitting, 4096) if fitting >= 128 else 1024
    block = np.empty((min(steps + 1, len(x)), x.shape[1]))
    total = np.zeros((x.shape[1], x.shape[1]))
    for first in range(0, len(x) - 1, steps):
        path = block[: len(x) - first]
        if chord:
            _less_origins(x, kept, origins, first, path)
        else:
            less_line(x, kept, line, first, path)
        _straddle(path)
        total += path[1::2].T @ path[:-1:2]
    return total - total.T


def swept_areas(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Compute the same sum over the open path, which is the area that it sweeps about the origin."""
    path = np.where(kept[:, None], x, 0)
    products = path[:-1].T @ path[1:]
    return (products - products.T) / 2
