"""The similarities between scans, and measures of how well they identify people."""

import numpy as np

from cyclicdask.numerics.grouped import mean_of_known


def _shared_squares(x: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Sum the squares of each row of `x` over the columns that each row of `known` marks.

    Rows of `known` that lack the same columns, as scans with the same dead channel do, share one sum.
    """
    if known.all():
        return np.vecdot(x, x)[:, None]
    firsts: dict[bytes, int] = {}
    alike = [firsts.setdefault(bits.tobytes(), row) for row, bits in enumerate(np.packbits(known, axis=1))]
    rows, pattern = np.unique(alike, return_inverse=True)
    return (np.square(x) @ known[rows].T.astype(float)).take(pattern, axis=1)


class Cosines:
    """The cosines between the rows of two matrices that arrive a few columns at a time.

    Two rows are compared on the columns that both have.
    """

    def __init__(self, rows: int, columns: int) -> None:
        self._dots = np.zeros((rows, columns))
        self._squares_a: np.ndarray = np.zeros((rows, 1))
        self._squares_b: np.ndarray = np.zeros((1, columns))

    def add(self, a: np.ndarray, b: np.ndarray) -> None:
        """Take in more columns of the two matrices. Their NaN are set to zero in place."""
        missing_a = np.isnan(a)
        missing_b = np.isnan(b)
        a[missing_a] = 0
        b[missing_b] = 0
        self._squares_a = self._squares_a + _shared_squares(a, ~missing_b)
        self._squares_b = self._squares_b + _shared_squares(b, ~missing_a).T
        self._dots += a @ b.T

    def finish(self) -> np.ndarray:
        """Return the cosines, with NaN for two rows that have nothing in common."""
        with np.errstate(invalid="ignore", divide="ignore"):
            self._dots /= np.sqrt(self._squares_a)
            self._dots /= np.sqrt(self._squares_b)
        return self._dots


def matthews(confusion: np.ndarray) -> float:
    """Compute the multi-class Matthews coefficient of a confusion matrix (R_K of Gorodkin 2004)."""
    true = confusion.sum(axis=1, dtype=float)
    predicted = confusion.sum(axis=0, dtype=float)
    total = true.sum()
    spread = (total**2 - true @ true) * (total**2 - predicted @ predicted)
    return float((np.trace(confusion) * total - true @ predicted) / np.sqrt(spread)) if spread else 0.0


def intraclass_correlations(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Compute ICC(1,1) of each column by a one-way analysis of variance, skipping NaN. Rows are sorted by subject."""
    mean = mean_of_known(values)
    total, people, squared_counts, squares, explained = np.zeros((5, values.shape[1]))
    for rows in np.split(values, np.flatnonzero(np.diff(subjects)) + 1):
        known = ~np.isnan(rows)
        centred = np.where(known, rows - mean, 0)
        count = known.sum(axis=0)
        total += count
        people += count > 0
        squared_counts += count**2
        squares += (centred**2).sum(axis=0)
        explained += centred.sum(axis=0) ** 2 / np.maximum(count, 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        between = explained / (people - 1)
        within = (squares - explained) / (total - people)
        repeats = (total - squared_counts / total) / (people - 1)
        icc = (between - within) / (between + (repeats - 1) * within)
    return np.where((total > people) & (people > 1), icc, np.nan)
