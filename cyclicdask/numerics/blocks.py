"""Working through a long recording in blocks, so that no second copy of it is needed."""

import math
from collections.abc import Sequence

import numpy as np

VALUES_AT_ONCE = 2**21
"""An array with more values than this is long."""
FEW_BLOCKS = 16
"""Work that has a high cost for each block is done in at most so many."""


def blocks(length: int, width: int, few: bool = False) -> list[slice]:
    """Cut an axis of this `length` into blocks, when each place on it has `width` values."""
    step = max(1, VALUES_AT_ONCE // max(width, 1), math.ceil(length / FEW_BLOCKS) if few else 1)
    return [slice(first, min(first + step, length)) for first in range(0, length, step)]


def take_columns_in_place(x: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    """Give `x[:, columns]` in the memory of `x`, which is overwritten. `x` is contiguous, and at least as wide."""
    taken = x.reshape(-1)[: len(x) * len(columns)].reshape(len(x), len(columns))
    for rows in blocks(*x.shape):
        taken[rows] = x[rows].take(columns, axis=1)
    return taken
