"""Similarities between scans, and how well they identify people."""

import numpy as np

from cyclicdask.numerics.jit import kernel

CACHED_VALUES = 2**16


@kernel
def _zero_gaps(x: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Make NaN zero in place, mark the rest as `known`, and give each row's sum of squares."""
    squares = np.empty((len(x), 1))
    for row in range(len(x)):
        total = 0.0
        for i in range(x.shape[1]):
            known[row, i] = x[row, i] == x[row, i]
            x[row, i] = x[row, i] if known[row, i] else 0.0
            total += x[row, i] ** 2
        squares[row] = total
    return squares


def _squares_shared_with(known: np.ndarray, x: np.ndarray) -> np.ndarray:
    """(row of `x`, row of `known`). Rows that lack the same columns, as for one dead channel, share a sum."""
    firsts: dict[bytes, int] = {}
    alike = [firsts.setdefault(bits.tobytes(), row) for row, bits in enumerate(np.packbits(known, axis=1))]
    rows, pattern = np.unique(alike, return_inverse=True)
    masks, step = known[rows].T.astype(float), max(64, CACHED_VALUES // x.shape[1])
    return np.vstack([np.square(x[first : first + step]) @ masks for first in range(0, len(x), step)]).take(pattern, 1)


class Cosines:
    """Cosines between the rows of two matrices that arrive in runs of columns, over the columns that both have."""

    def __init__(self, rows: int, columns: int) -> None:
        self._dots = np.zeros((rows, columns))
        self._squares: list[np.ndarray] = [np.zeros((rows, 1)), np.zeros((1, columns))]

    def add(self, a: np.ndarray, b: np.ndarray) -> None:
        """NaN becomes zero, in place."""
        known = [np.empty(x.shape, bool) for x in (a, b)]
        whole = list(map(_zero_gaps, (a, b), known))
        for side, (x, theirs) in enumerate(zip((a, b), known[::-1], strict=True)):
            squares = whole[side] if theirs.all() else _squares_shared_with(theirs, x)
            self._squares[side] = self._squares[side] + (squares.T if side else squares)
        self._dots += np.matmul(a, b.T)

    def finish(self) -> np.ndarray:
        with np.errstate(invalid="ignore", divide="ignore"):
            for squares in self._squares:
                self._dots /= np.sqrt(squares)
        return self._dots


def matthews(confusion: np.ndarray) -> float:
    """The multi-class Matthews coefficient, R_K of Gorodkin 2004."""
    true, predicted = confusion.sum(axis=1).astype(float), confusion.sum(axis=0).astype(float)
    total = true.sum()
    spread = (total**2 - true @ true) * (total**2 - predicted @ predicted)
    return float((np.trace(confusion) * total - true @ predicted) / np.sqrt(spread)) if spread else 0.0


@kernel
def intraclass_correlations(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """ICC(1,1) of each column, from a one-way analysis of variance. Rows are sorted by subject; NaN is skipped."""
    rows, size = values.shape
    total, mean = np.zeros(size), np.zeros(size)
    for row in range(rows):
        for i in range(size):
            known = values[row, i] == values[row, i]
            total[i], mean[i] = total[i] + known, mean[i] + (values[row, i] if known else 0.0)
    for i in range(size):
        mean[i] /= total[i]
    sums, counts, squares = np.zeros(size), np.zeros(size), np.zeros(size)
    explained, groups, pairs = np.zeros(size), np.zeros(size), np.zeros(size)
    for row in range(rows):
        for i in range(size):
            known = values[row, i] == values[row, i]
            centred = values[row, i] - mean[i] if known else 0.0
            sums[i], counts[i], squares[i] = sums[i] + centred, counts[i] + known, squares[i] + centred**2
        if row + 1 == rows or subjects[row + 1] != subjects[row]:
            for i in range(size):
                explained[i] += sums[i] ** 2 / (counts[i] if counts[i] > 0 else 1.0)
                groups[i], pairs[i] = groups[i] + (counts[i] > 0), pairs[i] + counts[i] ** 2
                sums[i] = counts[i] = 0.0
    icc = np.empty(size)
    for i in range(size):
        between, within = explained[i] / (groups[i] - 1), (squares[i] - explained[i]) / (total[i] - groups[i])
        repeats = (total[i] - pairs[i] / total[i]) / (groups[i] - 1)
        icc[i] = (between - within) / (between + (repeats - 1) * within) if total[i] > groups[i] > 1 else np.nan
    return icc
