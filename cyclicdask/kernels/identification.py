"""Similarities between scans, and how well they identify people."""

import numpy as np


class Cosines:
    """Cosines between the rows of two matrices that arrive in runs of columns, over the columns that both have."""

    def __init__(self, rows: int, columns: int) -> None:
        self._dots = np.zeros((rows, columns))
        self._squares: list[np.ndarray] = [np.zeros((rows, 1)), np.zeros((1, columns))]

    def add(self, a: np.ndarray, b: np.ndarray) -> None:
        """NaN becomes zero, in place."""
        lacking = []
        for x in (a, b):
            rows = np.flatnonzero(np.isnan(x.sum(axis=1)))
            missing = np.isnan(x[rows])
            x[rows] = np.where(missing, 0, x[rows])
            lacking.append((rows, missing))
        for side, (x, other, (rows, missing)) in enumerate(zip((a, b), (b, a), lacking[::-1], strict=True)):
            squares = np.einsum("if,if->i", x, x)[:, None]
            if len(rows):
                squares = np.repeat(squares, len(other), axis=1)
                squares[:, rows] = (x * x) @ (~missing).astype(float).T
            self._squares[side] = self._squares[side] + (squares.T if side else squares)
        self._dots += a @ b.T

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


def intraclass_correlations(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """ICC(1,1) of each column, from a one-way analysis of variance. Rows are sorted by subject; NaN is skipped."""
    from scipy.sparse import csr_array

    members = csr_array((np.ones(len(subjects)), (subjects, np.arange(len(subjects)))))
    results = []
    for block in np.array_split(values, 1 + values.size // 2**20, axis=1):
        known = ~np.isnan(block)
        counts = members @ known.astype(float) if not known.all() else members.sum(axis=1)[:, None]
        total, groups = counts.sum(axis=0), np.count_nonzero(counts, axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            x = np.where(known, block, 0)
            x -= x.sum(axis=0) / total
            x *= known
            sums = members @ x
            explained = np.einsum("sf,sf->f", sums, sums / np.maximum(counts, 1))
            between, within = explained / (groups - 1), (np.einsum("rf,rf->f", x, x) - explained) / (total - groups)
            repeats = (total - (counts**2).sum(axis=0) / total) / (groups - 1)
            results.append((between - within) / (between + (repeats - 1) * within))
    return np.concatenate(results)
