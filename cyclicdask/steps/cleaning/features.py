"""Per-scan results as rows of features, for the steps that compare scans."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cyclicdask.model.output import PAIR, Output
from cyclicdask.model.stack import Stack, seconds_to_read
from cyclicdask.model.table import Cell, ScanTable

BLOCK_VALUES = 2**25


@dataclass(frozen=True, slots=True)
class FeatureMap:
    """Which entries of a variable are features: of a matrix that mirrors itself, those that repeat no other.

    A channel is no pair with itself, so a pair matrix has no diagonal. A symmetric matrix of networks keeps it.
    """

    shape: tuple[int, ...]
    entries: np.ndarray  # flat indices
    mirror: int  # +1 or -1 when the lower triangle of the last two axes follows from the upper; else 0

    @classmethod
    def of(cls, output: Output, shape: tuple[int, ...], *, upper: bool = False) -> "FeatureMap":
        """Find the features of an output. With `upper`, a matrix is taken as symmetric unless it is antisymmetric."""
        mirror = -1 if output.antisymmetric else int(output.symmetric or upper)
        used = np.ones(shape, bool)
        if mirror:
            used &= ~np.tri(shape[-1], k=-1, dtype=bool)
        if mirror == -1 or output.dims[-2:] == PAIR:
            used &= ~np.eye(shape[-1], dtype=bool)
        return cls(shape, np.flatnonzero(used), mirror)

    @classmethod
    def of_stack(cls, stack: Stack, *, upper: bool = False) -> "FeatureMap":
        name = next(iter(stack.names.values()))
        return cls.of(stack.axes.outputs[name], stack.axes.shape(name), upper=upper)

    def __len__(self) -> int:
        return len(self.entries)

    def blocks(self, rows: int) -> list[np.ndarray]:
        """Divide the entries into as few blocks as fit in memory, with so many `rows` each."""
        return np.array_split(self.entries, max(1, -(-rows * len(self) // BLOCK_VALUES)))

    def fold(self, values: np.ndarray, *, signed: bool = False) -> np.ndarray:
        """Put a last axis of features back into the variable's shape. `signed` values flip with the pair's order."""
        full = np.full((*values.shape[:-1], math.prod(self.shape)), np.nan)
        full[..., self.entries] = values
        if self.mirror:
            *outer, a, b = np.unravel_index(self.entries, self.shape)
            full[..., np.ravel_multi_index((*outer, b, a), self.shape)] = values * (self.mirror if signed else 1)
        return full.reshape((*values.shape[:-1], *self.shape))


@dataclass(frozen=True, slots=True)
class FeatureValues:
    """The (row, feature) values of some features, to hand to workers in pieces. `numbers` counts among all features.

    Values that fit in memory are read once, and are the `source`. Else that is a function which reads the features with
    some numbers, and each piece makes its own pass over the stored results, on its worker.
    """

    rows: int
    numbers: np.ndarray
    source: np.ndarray | Callable[[np.ndarray], np.ndarray]

    @classmethod
    def of(cls, values: np.ndarray) -> "FeatureValues":
        return cls(len(values), np.arange(values.shape[1]), values)

    def read(self) -> np.ndarray:
        """Return the values. They must not be written to."""
        return self.source(self.numbers) if callable(self.source) else self.source

    def take(self, columns: slice | np.ndarray) -> "FeatureValues":
        """Return the features that a slice or a mask selects."""
        source = self.source if callable(self.source) else self.source[:, columns]
        return replace(self, numbers=self.numbers[columns], source=source)

    def pieces(self, most: int = BLOCK_VALUES) -> list["FeatureValues"]:
        """Divide the features into pieces that fit in memory, and have at `most` so many each."""
        size = max(1, min(most, BLOCK_VALUES // self.rows))
        return [self.take(slice(first, first + size)) for first in range(0, max(len(self.numbers), 1), size)]


@dataclass(frozen=True, slots=True)
class Units:
    """Rows that are averaged together: a subject's scans at one value of each of some columns."""

    of_row: np.ndarray  # -1 for a row that lacks a value
    table: ScanTable  # each unit's first row

    @classmethod
    def by(cls, table: ScanTable, columns: Sequence[str], usable: np.ndarray | None = None) -> "Units":
        """Make a unit of each subject at each combination of the columns' values, from the `usable` rows."""
        codes = np.array([table.levels(name)[1] for name in ("subject", *columns)])
        rows = np.flatnonzero((codes >= 0).all(axis=0) & (True if usable is None else usable))
        rows = rows[np.lexsort(codes[::-1, rows])]
        first = np.diff(codes[:, rows], prepend=-1).any(axis=0)
        of_row = np.full(len(table), -1)
        of_row[rows] = np.cumsum(first) - 1
        return cls(of_row, table.take(rows[first].tolist()))

    def __len__(self) -> int:
        return len(self.table)

    def levels(self, column: str) -> tuple[tuple[Cell, ...], np.ndarray]:
        return self.table.levels(column)

    def read(self, stack: Stack, entries: np.ndarray) -> np.ndarray:
        """Read the (unit, feature) means over each unit's rows, skipping values that are not finite."""
        return unit_means(stack, self.of_row, entries)

    def values(
        self, stack: Stack, features: FeatureMap, minus: tuple[np.ndarray, np.ndarray] | None = None
    ) -> FeatureValues:
        """Open the units' means of all the features, or the differences between the two lists of units in `minus`."""
        read = functools.partial(_read_features, stack, self.of_row, features.entries, minus)
        numbers = np.arange(len(features))
        return FeatureValues(len(self), numbers, read if len(self) * len(features) > BLOCK_VALUES else read(numbers))


def _read_features(
    stack: Stack,
    of_row: np.ndarray,
    entries: np.ndarray,
    minus: tuple[np.ndarray, np.ndarray] | None,
    numbers: np.ndarray,
) -> np.ndarray:
    values = unit_means(stack, of_row, entries[numbers])
    return values if minus is None else values[minus[0]] - values[minus[1]]


def seconds_to_read_features(scans: int, values: int, most: int = BLOCK_VALUES) -> float:
    """Return the rough time to read features, which are half of the `values`, in pieces of at `most` so many."""
    passes = 1 if scans * values <= 2 * BLOCK_VALUES else math.ceil(values / 2 / min(most, BLOCK_VALUES / scans))
    return scans * (1e-8 * values + (1 + passes) * seconds_to_read(values))


def unit_means(stack: Stack, of_row: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """Read the (unit, feature) means, given each row's unit. Units are numbered from 0, and a row of -1 is not read."""
    rows = np.argsort(of_row, kind="stable")[np.count_nonzero(of_row < 0) :]
    results = iter(stack.take(rows.tolist()).each(next(iter(stack.names))))
    sizes = np.bincount(of_row[rows])
    means = np.zeros((len(sizes), len(entries)))
    with np.errstate(invalid="ignore"):
        for mean, size in zip(means, sizes.tolist(), strict=True):
            counts = np.zeros(len(entries), np.int32)
            for result in itertools.islice(results, size):
                values = result.take(entries)
                known = np.isfinite(values)
                np.add(mean, values, out=mean, where=known)
                counts += known
            mean /= counts
    return means
