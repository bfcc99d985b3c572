"""The similarities between scans in tiles. A tile compares two blocks of subjects, and keeps only each scan's best."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cyclicdask.model.stack import Stack
from cyclicdask.model.step import Context
from cyclicdask.steps.cleaning.features import FeatureMap, Units, unit_means
from cyclicdask.steps.groups.identification import Cosines, Spread, SubjectVariance

UNITS_A_BLOCK = 2048
COMBINED = -1
"""Stands for the mean of several inputs' z-scores, where other numbers stand for one input."""
Tile = tuple[int, int]
Levels = tuple[int, int]
Similarities = dict[Levels, np.ndarray]
"""For each two levels of `across`, the similarity of each unit of the first to each unit of the second."""


class Nearest(NamedTuple):
    """What is kept of some probes' similarities to a gallery. Each array has an entry for each probe.

    `best` is the highest similarity, and `subject` is whose that is. `own` is the similarity to the probe's own
    subject, or NaN. `total` is the sum of the similarities that are not NaN, and `known` their number.
    """

    best: np.ndarray
    subject: np.ndarray
    own: np.ndarray
    total: np.ndarray
    known: np.ndarray

    @classmethod
    def of(cls, similarity: np.ndarray, probes: np.ndarray, gallery: np.ndarray) -> "Nearest":
        """Sum up a (probe, gallery) matrix, given the subjects of its rows and of its columns."""
        known = ~np.isnan(similarity)
        ranked = similarity if known.all() else np.where(known, similarity, -np.inf)
        best = ranked.max(axis=1)
        nearest = (ranked == best[:, None]).argmax(axis=1)
        _, rows, columns = np.intersect1d(probes, gallery, assume_unique=True, return_indices=True)
        own = np.full(len(probes), np.nan)
        own[rows] = similarity[rows, columns]
        return cls(best, gallery[nearest], own, similarity.sum(axis=1, where=known), known.sum(axis=1))

    def joined(self, later: "Nearest") -> "Nearest":
        """Take in a later part of the gallery. The earlier one wins a tie."""
        return Nearest(
            np.maximum(self.best, later.best),
            np.where(later.best > self.best, later.subject, self.subject),
            np.fmax(self.own, later.own),
            self.total + later.total,
            self.known + later.known,
        )


class Partial(dict):
    """Partial results by key, for `context.sum`. Two with the same key are joined."""

    def __add__(self, later: "Partial") -> "Partial":
        return Partial(self | {key: self[key].joined(part) if key in self else part for key, part in later.items()})


@dataclass(frozen=True, slots=True)
class Tiling:
    """The inputs, and each unit's level, subject and block. Units are sorted by subject."""

    stacks: list[Stack]
    of_row: np.ndarray
    level: np.ndarray
    subject: np.ndarray
    block: np.ndarray

    @classmethod
    def of(cls, stacks: list[Stack], units: Units, level: np.ndarray, subject: np.ndarray) -> "Tiling":
        blocks = -(-len(units) // UNITS_A_BLOCK)
        block = np.searchsorted(subject, subject) * blocks // len(units)
        return cls(stacks, units.of_row, level, subject, np.unique(block, return_inverse=True)[1])

    def compare(self, context: Context) -> tuple[dict[tuple[int, int, int], Nearest], list[np.ndarray]]:
        """Match all the units. Also return each input's intraclass correlations.

        The matches are listed by input, level of the gallery and level of the probes.
        """
        blocks = range(self.block[-1] + 1)
        tiles = list(itertools.product(blocks, blocks))
        # A z-score needs the spread of all the tiles, so with several inputs each tile is computed twice.
        spreads = context.sum(self._spreads, tiles) if len(self.stacks) > 1 and len(tiles) > 1 else None
        found, variances = context.sum(functools.partial(self._match, spreads), tiles)
        nearest = {}
        for key, keys in itertools.groupby(sorted(found), lambda key: key[:3]):
            nearest[key] = Nearest(*map(np.concatenate, zip(*map(found.get, keys), strict=True)))
        return nearest, [variances[measure].intraclass_correlations() for measure in range(len(self.stacks))]

    def _measure(self, stack: Stack, tile: Tile) -> tuple[Similarities, SubjectVariance | None]:
        """Compute one input's similarities in a tile. A tile of a block with itself also analyses its variance."""
        first = (self.block == tile[0]) & (self.level < self.level.max())
        second = (self.block == tile[1]) & (self.level > 0)
        units = np.flatnonzero(first | second)
        level = self.level[units]
        rows = {i: first[units] & (level == i) for i in np.unique(self.level[first]).tolist()}
        columns = {j: second[units] & (level == j) for j in np.unique(self.level[second]).tolist()}
        cosines = {(i, j): Cosines(rows[i].sum(), columns[j].sum()) for i in rows for j in columns if i < j}
        variances = []
        of_row = np.where(np.isin(self.of_row, units), units.searchsorted(self.of_row), -1)
        for entries in FeatureMap.of_stack(stack, upper=True).blocks(len(units)) if len(units) else ():
            values = unit_means(stack, of_row, entries)
            if tile[0] == tile[1]:
                variances.append(SubjectVariance.of(values, self.subject[units]))
            for some in np.array_split(values, 1 + values.size // 2**23, axis=1):
                for (i, j), cosine in cosines.items():
                    cosine.add(some[rows[i]], some[columns[j]])
        variance = SubjectVariance(*map(np.concatenate, zip(*variances, strict=True))) if variances else None
        return {levels: cosine.finish() for levels, cosine in cosines.items()}, variance

    def _spreads(self, tile: Tile) -> Partial:
        return _spreads_of([self._measure(stack, tile)[0] for stack in self.stacks])

    def _match(self, spreads: Partial | None, tile: Tile) -> tuple[Partial, Partial]:
        """Return a tile's `Nearest` by input, gallery's level, probes' level and their block, and its variances."""
        similarities, variances = zip(*(self._measure(stack, tile) for stack in self.stacks), strict=True)
        by_measure = dict(enumerate(similarities))
        if len(similarities) > 1:
            spreads = spreads or _spreads_of(similarities)
            by_measure[COMBINED] = {
                levels: np.mean([spreads[m, levels].z_scores(own[levels]) for m, own in enumerate(similarities)], 0)
                for levels in similarities[0]
            }
        found = Partial()
        for measure, own in by_measure.items():
            for (i, j), similarity in own.items():
                rows = self.subject[(self.block == tile[0]) & (self.level == i)]
                columns = self.subject[(self.block == tile[1]) & (self.level == j)]
                found[measure, j, i, tile[0]] = Nearest.of(similarity, rows, columns)
                found[measure, i, j, tile[1]] = Nearest.of(similarity.T, columns, rows)
        return found, Partial({measure: own for measure, own in enumerate(variances) if own})


def _spreads_of(similarities: Sequence[Similarities]) -> Partial:
    """Give the spread of a tile's similarities, by input and by the two levels."""
    return Partial(
        {
            (measure, levels): Spread.of(x.ravel())
            for measure, own in enumerate(similarities)
            for levels, x in own.items()
        }
    )
