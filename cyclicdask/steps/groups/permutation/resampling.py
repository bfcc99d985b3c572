"""Null distributions from permuting residuals and from flipping their signs, for many features at once."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from cyclicdask.numerics.jit import finite_kernel
from cyclicdask.steps.groups.permutation.contrasts import Design, LinearModel, Statistic
from cyclicdask.steps.groups.permutation.shuffles import shuffles
from cyclicdask.steps.groups.permutation.skewness import l_moments

Scheme = Literal["permute", "flip"]
BLOCK_VALUES = 2**17
TIES = 1 - 1e-9
"""A resample that equals the observed statistic but for rounding error counts as reaching it."""


@dataclass(frozen=True, slots=True)
class PermutationTest:
    """The settings of a test: `count` resamples by each of the `schemes`.

    `threshold` applies to the square of t, or to F. Features over it are marked for the network-based statistic.
    """

    design: Design
    schemes: tuple[Scheme, ...]
    count: int
    seed: int
    threshold: float | None = None
    allows_skew: bool = True


class Resamples(NamedTuple):
    """The statistics of some features, and what their resamples gave."""

    t: np.ndarray
    effect: np.ndarray
    subjects: np.ndarray
    moments: np.ndarray  # from `l_moments`
    exceedances: np.ndarray  # (scheme, feature): the resamples that reach the observed statistic
    maxima: np.ndarray  # (scheme, resample): the largest statistic over the features
    over: np.ndarray | None  # (scheme, resample, bit-packed feature): whether it is over the threshold


@functools.lru_cache(maxsize=2)
def _draws(scheme: Scheme, count: int, seed: int, structure: bytes) -> np.ndarray:
    """Draw the signs or the permutations. Every task gets the same, so that maxima can be taken over all tasks."""
    blocks, families = np.frombuffer(structure, np.int64).reshape(2, -1)
    rng = np.random.default_rng(seed)
    if scheme == "flip":
        return (1 - 2 * rng.integers(2, size=(count, families.max() + 1), dtype=np.int8)).take(families, axis=1)
    return shuffles(blocks, families, count, rng)


@finite_kernel
def _permuted(columns: np.ndarray, draws: np.ndarray, rows: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Permute the present `rows` of some columns by each draw, into a (resample, column, row) array.

    A draw that lands on an absent row follows its cycle on to a present one. That gives a uniform permutation of the
    present rows which is as close as possible to the permutation of all rows.
    """
    out = np.empty((len(draws), len(columns), len(rows)))
    for b in range(len(draws)):
        for i in range(len(rows)):
            target = np.uint32(draws[b, np.uint64(rows[i])])
            while place[target] < 0:
                target = np.uint32(draws[b, target])
            for k in range(len(columns)):
                out[b, k, i] = columns[k, np.uint64(place[target])]
    return out


def _null(
    test: PermutationTest, scheme: Scheme, statistic: Statistic, present: np.ndarray, r: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the statistics of the residuals `r` for a few resamples at a time, with the slice of those resamples."""
    structure = np.array([test.design.blocks, test.design.families], np.int64)
    draws = _draws(scheme, test.count, test.seed, structure.tobytes())
    count, features = r.shape
    rows = np.flatnonzero(present)
    place = np.where(present, np.cumsum(present) - 1, -1)
    basis = np.ascontiguousarray(statistic.basis.T)
    weights = np.ascontiguousarray(statistic.weights.T)
    squared = r * r
    squares = (weights @ squared)[None]
    step = max(128, BLOCK_VALUES // max(features, count)) // len(basis) + 1
    for first in range(0, test.count, step):
        block = draws[first : first + step]
        shape = len(block), -1, features
        moved = block[:, None, rows] * basis if scheme == "flip" else _permuted(basis, block, rows, place)
        if scheme == "permute" and test.design.robust:
            squares = (_permuted(weights, block, rows, place).reshape(-1, count) @ squared).reshape(shape)
        projections = (moved.reshape(-1, count) @ r).reshape(shape)
        yield slice(first, first + step), statistic(projections, squares)


def _effect(model: LinearModel, r: np.ndarray) -> np.ndarray:
    """Compute Hedges' g for one or two groups, Cohen's f for more, or the partial correlation for a number."""
    explained = ((model.effect.T @ r) ** 2).sum(axis=0)
    left = np.maximum(1 - explained, 1e-300)
    if model.design.tested.shape[1] > 1:
        return np.sqrt(explained / left)
    if not np.isin(model.design.tested, (0, 1)).all():
        return np.sign(model.contrast() @ r) * np.sqrt(explained)
    return model.contrast() @ r / np.sqrt(left / model.freedom) * (1 - 3 / (4 * model.freedom - 1))


def testable_sets(design: Design, y: np.ndarray) -> Iterator[tuple[np.ndarray, LinearModel, np.ndarray, np.ndarray]]:
    """Group the features by the rows that they have. Yield those rows, their model, the features and their residuals.

    The residuals are those of the nuisance model, scaled to unit norm. A feature that cannot be tested is in no set.
    """
    known = ~np.isnan(y)
    patterns: dict[bytes, list[int]] = {}
    for feature, pattern in enumerate(np.packbits(known, axis=0).T):
        patterns.setdefault(pattern.tobytes(), []).append(feature)
    for alike in patterns.values():
        present = known[:, alike[0]]
        if np.count_nonzero(present) < 2:
            continue
        model = LinearModel(design.rows(present))
        if not model.testable:
            continue
        r = y[np.ix_(present, alike)]
        raw = np.linalg.norm(r, axis=0)
        r -= model.null @ (model.null.T @ r)
        size = np.linalg.norm(r, axis=0)
        varies = size > 1e-11 * raw
        if varies.any():
            yield present, model, np.array(alike)[varies], np.ascontiguousarray(r[:, varies] / size[varies])


def resample(test: PermutationTest, y: np.ndarray) -> Resamples:
    """Test each column of a (row, feature) array on the rows that it has. One that cannot be tested gets NaN."""
    features = y.shape[1]
    groups = test.design.groups()
    t, effect = np.full((2, features), np.nan)
    moments = np.full((4, groups.max() + 1, features), np.nan)
    exceedances = np.zeros((len(test.schemes), features), np.int64)
    maxima = np.zeros((len(test.schemes), test.count))
    over = np.zeros((len(test.schemes), test.count, features), bool) if test.threshold else None
    for present, model, columns, r in testable_sets(test.design, y):
        effect[columns] = _effect(model, r)
        if test.allows_skew:
            moments[..., columns] = l_moments(model.errors(r), groups[present], groups.max() + 1)
        for s, scheme in enumerate(test.schemes):
            statistic = model.statistic(scheme == "permute")
            observed = statistic((statistic.basis.T @ r)[None], (statistic.weights.T @ (r * r))[None])[0]
            t[columns] = np.copysign(np.sqrt(observed), effect[columns])
            for block, null in _null(test, scheme, statistic, present, r):
                exceedances[s, columns] += (null >= observed * TIES).sum(axis=0, dtype=np.int32)
                maxima[s, block] = np.maximum(maxima[s, block], null.max(axis=1))
                if over is not None:
                    over[s, block][:, columns] = null > test.threshold
    packed = None if over is None else np.packbits(over, axis=-1)
    return Resamples(t, effect, np.count_nonzero(~np.isnan(y), axis=0), moments, exceedances, maxima, packed)


def adjusted(observed: np.ndarray, maxima: np.ndarray) -> np.ndarray:
    """Return the share of resamples whose maximum reaches each value, under the scheme that gives the most."""
    reached = [len(own) - np.searchsorted(np.sort(own), observed * TIES) for own in maxima]
    return np.where(np.isnan(observed), np.nan, (1 + np.max(reached, axis=0)) / (1 + maxima.shape[1]))
