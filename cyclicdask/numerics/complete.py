"""Single passes over a series. Each call of NumPy hands the GIL to another thread, so these replace several."""

import numpy as np

from cyclicdask.numerics.jit import kernel


@kernel
def is_complete(x: np.ndarray) -> bool:
    """Check that every value is finite, and that every channel changes from the first row to the second."""
    if len(x) < 2:
        return False
    for c in range(x.shape[1]):
        if x[0, c] == x[1, c]:
            return False
    finite = 0
    for t in range(len(x)):
        for c in range(x.shape[1]):
            finite += abs(x[t, c]) < np.inf
    return finite == x.size


@kernel
def largest_magnitudes(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Give each channel's largest absolute value over the kept rows."""
    largest = np.zeros(x.shape[1])
    for t in range(len(x)):
        if kept[t]:
            for c in range(x.shape[1]):
                size = abs(x[t, c])
                largest[c] = size if size > largest[c] else largest[c]
    return largest
