"""Dynamic time warping of many pairs: a pair in each lane, and several rows of the recurrence in each pass."""

import numpy as np

from cyclicdask.numerics.jit import exact_kernel, inlined
from cyclicdask.numerics.lanes import WIDTH, Lanes, aligned_rows, load, maximum, minimum, splat, store

ROWS = 6


@inlined
def _cell(x: Lanes, y: Lanes, diagonal: Lanes, left: Lanes, up: Lanes, squared: bool, outside: bool) -> Lanes:
    if outside:
        return splat(np.inf)
    best, gap = minimum(minimum(diagonal, left), up), x - y
    return gap * gap + best if squared else maximum(gap, y - x) + best


@inlined
def _column(
    x: tuple[Lanes, ...], y: Lanes, left: tuple[Lanes, ...], up: Lanes, squared: bool, first: int, last: int
) -> tuple[Lanes, ...]:
    """The next column of a pass, with the row above it in front. Rows from `first` to `last` are in the band."""
    a = _cell(x[0], y, left[0], left[1], up, squared, not first <= 0 <= last)
    b = _cell(x[1], y, left[1], left[2], a, squared, not first <= 1 <= last)
    c = _cell(x[2], y, left[2], left[3], b, squared, not first <= 2 <= last)
    d = _cell(x[3], y, left[3], left[4], c, squared, not first <= 3 <= last)
    e = _cell(x[4], y, left[4], left[5], d, squared, not first <= 4 <= last)
    f = _cell(x[5], y, left[5], left[6], e, squared, not first <= 5 <= last)
    return up, a, b, c, d, e, f


@inlined
def _rows(strip: np.ndarray, i: int) -> tuple[Lanes, ...]:
    at = i * WIDTH
    return (
        load(strip, at, WIDTH), load(strip, at + WIDTH, WIDTH), load(strip, at + 2 * WIDTH, WIDTH),
        load(strip, at + 3 * WIDTH, WIDTH), load(strip, at + 4 * WIDTH, WIDTH), load(strip, at + 5 * WIDTH, WIDTH),
    )  # fmt: skip


@exact_kernel
def warping_costs(series: np.ndarray, pairs: np.ndarray, radius: int, squared: bool) -> np.ndarray:
    """The cheapest alignment of each pair of rows of `series`, with samples at most `radius` apart."""
    length, far = series.shape[1], splat(np.inf)
    memory = aligned_rows(3, (length + ROWS) * WIDTH, 0.0)
    xs, ys, above = memory[0], memory[1], memory[2]
    costs = np.empty(len(pairs))
    for strip in range(0, len(pairs), WIDTH):
        for lane in range(min(WIDTH, len(pairs) - strip)):
            a, b = series[pairs[strip + lane, 0]], series[pairs[strip + lane, 1]]
            for t in range(length):
                xs[t * WIDTH + lane], ys[t * WIDTH + lane], above[t * WIDTH + lane] = a[t], b[t], np.inf
        for i in range(0, length, ROWS):
            x, start, stop = _rows(xs, i), max(i - radius, 0), min(i + ROWS + radius, length)
            corner = load(above, (start - 1) * WIDTH, WIDTH) if start else far if i else splat(0.0)
            column, j = (corner, far, far, far, far, far, far), start
            while j < stop:
                if i + ROWS - 1 - radius <= j <= i + radius:  # every row is in the band
                    end = min(i + radius + 1, length)
                    if squared:
                        for at in range(j * WIDTH, end * WIDTH, WIDTH):
                            column = _column(x, load(ys, at, WIDTH), column, load(above, at, WIDTH), True, 0, ROWS)
                            store(above, at, WIDTH, column[ROWS])
                    else:
                        for at in range(j * WIDTH, end * WIDTH, WIDTH):
                            column = _column(x, load(ys, at, WIDTH), column, load(above, at, WIDTH), False, 0, ROWS)
                            store(above, at, WIDTH, column[ROWS])
                    j = end
                else:
                    y, up = load(ys, j * WIDTH, WIDTH), load(above, j * WIDTH, WIDTH)
                    column = _column(x, y, column, up, squared, j - radius - i, j + radius - i)
                    store(above, j * WIDTH, WIDTH, column[ROWS])
                    j += 1
            if i + ROWS >= length:
                store(costs, strip, len(pairs) - strip, column[length - i])
    return costs
