"""The similarities between scans, and measures of how well they identify people."""

from typing import NamedTuple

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


def matthews(true: np.ndarray, predicted: np.ndarray) -> float:
    """Compute the multi-class Matthews coefficient of some guesses (R_K of Gorodkin 2004). Classes count from 0."""
    classes = max(true.max(), predicted.max()) + 1
    are, taken = (np.bincount(labels, minlength=classes).astype(float) for labels in (true, predicted))
    total = len(true)
    spread = (total**2 - are @ are) * (total**2 - taken @ taken)
    return float((np.count_nonzero(true == predicted) * total - are @ taken) / np.sqrt(spread)) if spread else 0.0


class Spread(NamedTuple):
    """The number of some values, their mean, and the sum of their squared distances from it."""

    size: np.ndarray
    mean: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Spread":
        """Describe a vector, skipping NaN."""
        known = values[~np.isnan(values)]
        mean = known.sum() / max(len(known), 1)
        return cls(np.array(len(known)), mean, np.sum((known - mean) ** 2))

    def joined(self, other: "Spread") -> "Spread":
        """Describe both sets of values together."""
        size = self.size + other.size
        step = other.mean - self.mean
        weight = other.size / np.maximum(size, 1)
        return Spread(size, self.mean + weight * step, self.squares + other.squares + self.size * weight * step**2)

    def z_scores(self, values: np.ndarray) -> np.ndarray:
        """Standardise values. If there is no spread, they are only centred."""
        return (values - self.mean) / (np.sqrt(self.squares / np.maximum(self.size, 1)) or 1)


class SubjectVariance(NamedTuple):
    """The sums of a one-way analysis of variance by subject, for each feature. `between` and `within` are squares."""

    total: np.ndarray
    mean: np.ndarray
    between: np.ndarray
    within: np.ndarray
    people: np.ndarray
    squared_counts: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, subjects: np.ndarray) -> "SubjectVariance":
        """Analyse each column, skipping NaN. Rows are sorted by subject."""
        mean = np.nan_to_num(mean_of_known(values))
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
        return cls(total, mean, explained, squares - explained, people, squared_counts)

    def joined(self, other: "SubjectVariance") -> "SubjectVariance":
        """Take in the sums of other subjects."""
        total, mean, between = Spread(*self[:3]).joined(Spread(*other[:3]))
        return SubjectVariance(total, mean, between, *map(np.add, self[3:], other[3:]))

    def intraclass_correlations(self) -> np.ndarray:
        """Compute ICC(1,1) of each feature."""
        with np.errstate(invalid="ignore", divide="ignore"):
            between = self.between / (self.people - 1)
            within = self.within / (self.total - self.people)
            repeats = (self.total - self.squared_counts / self.total) / (self.people - 1)
            icc = (between - within) / (between + (repeats - 1) * within)
        return np.where((self.total > self.people) & (self.people > 1), icc, np.nan)
