"""Closed paths and the signed areas that they enclose."""

from typing import Any

import numpy as np

from cyclicdask.numerics.conditioning import Line, fitted_line, less_line
from cyclicdask.numerics.jit import kernel

SMALL_PRODUCT = 10**6
"""Up to so many multiplications OpenBLAS does not repack its operands. Such a block also stays in the cache."""


@kernel
def _closing_line(x: np.ndarray, kept: np.ndarray, centre: bool) -> Line:
    """The chord between the ends, or its parallel through the mean."""
    mean, slope, middle = fitted_line(x, kept) if centre else (x[0].copy(), np.empty(x.shape[1]), 0.0)
    for c in range(x.shape[1]):
        slope[c] = (x[-1, c] - x[0, c]) / (len(x) - 1)
    return mean, slope, middle


@kernel
def _less_origins(x: np.ndarray, kept: np.ndarray, origins: np.ndarray, first: int, path: np.ndarray) -> np.ndarray:
    """As `less_line`. Each unbroken stretch starts at zero, where its closing chord adds no area."""
    for i in range(len(path)):
        t = first + i
        for c in range(x.shape[1]):
            path[i, c] = x[t, c] - x[origins[t], c] if kept[t] else 0.0
    return path


def end_matched(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """`x` less the line through its ends, centred. Censored rows are zero, so they add no area."""
    return less_line(x, kept, _closing_line(x, kept, True), 0, np.empty(x.shape))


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
    close: Any
    closure: Any
    if chord:
        close, closure = _less_origins, np.maximum.accumulate(np.arange(1, len(x) + 1) * ~kept)
    else:  # only censored rows make an area depend on the origin
        close, closure = less_line, _closing_line(x, kept, int(np.count_nonzero(kept)) < len(x))
    fitting = 2 * (SMALL_PRODUCT // x.shape[1] ** 2)
    steps, total = min(fitting, 4096) if fitting >= 128 else 1024, None
    block = np.empty((min(steps + 1, len(x)), x.shape[1]))
    for first in range(0, len(x) - 1, steps):
        path = close(x, kept, closure, first, block[: len(x) - first])
        _straddle(path)
        product = path[1::2].T @ path[:-1:2]
        total = product if total is None else total + product
    assert total is not None
    return total - total.T


def swept_areas(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The same sum over the path as it is, left open: the area that it sweeps about the origin."""
    path = np.where(kept[:, None], x, 0)
    products = path[:-1].T @ path[1:]
    return (products - products.T) / 2
