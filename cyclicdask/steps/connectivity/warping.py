"""Dynamic time warping of many pairs at once.

The cost of a cell is `d(x[i], y[j]) + min(diagonal, left, up)`. Each lane of a vector holds another pair. One pass
along y computes `ROWS` rows of cells, so that only the last of them has to be written to memory.
"""

import numpy as np

from cyclicdask.numerics.jit import exact_kernel, inlined
from cyclicdask.numerics.lanes import WIDTH, Lanes, aligned_zeros, load, maximum, minimum, splat, store

ROWS = 6


@inlined
def _cell(x: Lanes, y: Lanes, diagonal: Lanes, left: Lanes, up: Lanes, squared: bool, outside: bool) -> Lanes:
    if outside:
        return splat(np.inf)
    best = minimum(minimum(diagonal, left), up)
    gap = x - y
    return gap * gap + best if squared else maximum(gap, y - x) + best


@inlined
def _column(
    x: tuple[Lanes, ...], y: Lanes, left: tuple[Lanes, ...], up: Lanes, squared: bool, first: int, last: int
) -> tuple[Lanes, ...]:
    """Compute the next column of a pass, with the cell above it in front. Rows `first` to `last` are in the band."""
    a = _cell(x[0], y, left[0], left[1], up, squared, not first <= 0 <= last)
    b = _cell(x[1], y, left[1], left[2], a, squared, not first <= 1 <= last)
    c = _cell(x[2], y, left[2], left[3], b, squared, not first <= 2 <= last)
    d = _cell(x[3], y, left[3], left[4], c, squared, not first <= 3 <= last)
    e = _cell(x[4], y, left[4], left[5], d, squared, not first <= 4 <= last)
    f = _cell(x[5], y, left[5], left[6], e, squared, not first <= 5 <= last)
    return up, a, b, c, d, e, f


@inlined
def _rows(xs: np.ndarray, i: int) -> tuple[Lanes, ...]:
    """Load the samples of the `ROWS` rows from row i on."""
    at = i * WIDTH
    return (
        load(xs, at), load(xs, at + WIDTH), load(xs, at + 2 * WIDTH),
        load(xs, at + 3 * WIDTH), load(xs, at + 4 * WIDTH), load(xs, at + 5 * WIDTH),
    )  # fmt: skip


@exact_kernel
def warping_costs(series: np.ndarray, pairs: np.ndarray, radius: int, squared: bool) -> np.ndarray:
    """Find the cost of the best alignment of each pair of rows of `series`, with samples at most `radius` apart."""
    length = series.shape[1]
    far = splat(np.inf)
    xs = aligned_zeros((length + ROWS) * WIDTH)
    ys = aligned_zeros(length * WIDTH)
    above = aligned_zeros(length * WIDTH)  # the last row of the previous pass
    costs = np.empty(len(pairs) + WIDTH)
    for strip in range(0, len(pairs), WIDTH):
        above[:] = np.inf
        for lane in range(min(WIDTH, len(pairs) - strip)):
            for t in range(length):
                xs[t * WIDTH + lane] = series[pairs[strip + lane, 0], t]
                ys[t * WIDTH + lane] = series[pairs[strip + lane, 1], t]
        for i in range(0, length, ROWS):
            x = _rows(xs, i)
            j = max(i - radius, 0)
            corner = far if i else splat(0.0)
            if j:
                corner = load(above, (j - 1) * WIDTH)
            column = (corner, far, far, far, far, far, far)
            while j < min(i + ROWS + radius, length):
                if i + ROWS - 1 - radius <= j <= i + radius:
                    # Every row is in the band. Each kind of cost has its own loop, so that neither has a branch.
                    end = min(i + radius + 1, length)
                    if squared:
                        for at in range(j * WIDTH, end * WIDTH, WIDTH):
                            column = _column(x, load(ys, at), column, load(above, at), True, 0, ROWS)
                            store(above, at, column[ROWS])
                    else:
                        for at in range(j * WIDTH, end * WIDTH, WIDTH):
                            column = _column(x, load(ys, at), column, load(above, at), False, 0, ROWS)
                            store(above, at, column[ROWS])
                    j = end
                else:
                    at = j * WIDTH
                    column = _column(x, load(ys, at), column, load(above, at), squared, j - radius - i, j + radius - i)
                    store(above, at, column[ROWS])
                    j += 1
            if i + ROWS >= length:
                store(costs, strip, column[length - i])
    return costs[: len(pairs)]
