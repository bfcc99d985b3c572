"""Null distributions by permuting and by flipping residuals, for many features at once."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from cyclicdask.numerics.jit import finite_kernel
from cyclicdask.steps.groups.permutation.contrasts import Design, Model, Statistic
from cyclicdask.steps.groups.permutation.shuffles import shuffles
from cyclicdask.steps.groups.permutation.skewness import l_moments

Scheme = Literal["permute", "flip"]
BLOCK_VALUES = 2**17
TIES = 1 - 1e-9


@dataclass(frozen=True, slots=True)
class Test:
    """`threshold` is on the square of t, or on F; features over it are marked for the network statistic."""

    design: Design
    schemes: tuple[Scheme, ...]
    count: int
    seed: int
    threshold: float | None = None
    allows_skew: bool = True


class Outcome(NamedTuple):
    """Of some features. The last three go by scheme; `over` is bit-packed along features."""

    t: np.ndarray
    effect: np.ndarray
    subjects: np.ndarray
    moments: np.ndarray
    exceedances: np.ndarray
    maxima: np.ndarray
    over: np.ndarray | None


@functools.lru_cache(maxsize=2)
def _draws(scheme: Scheme, count: int, seed: int, structure: bytes) -> np.ndarray:
    """The same in every task, so that a resample's maximum is over all features."""
    blocks, families = np.frombuffer(structure, np.int64).reshape(2, -1)
    rng = np.random.default_rng(seed)
    if scheme == "flip":
        return (1 - 2 * rng.integers(2, size=(count, families.max() + 1), dtype=np.int8)).take(families, axis=1)
    return shuffles(blocks, families, count, rng)


@finite_kernel
def _permuted(columns: np.ndarray, draws: np.ndarray, rows: np.ndarray, place: np.ndarray) -> np.ndarray:
    """(resample, column, row). A draw that lands on an absent row follows its cycle on to a present one.

    That is a uniform permutation of the present rows, and as close to the whole one as can be.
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


@finite_kernel
def tally(null: np.ndarray, observed: np.ndarray, exceedances: np.ndarray, maxima: np.ndarray) -> None:
    """Add (resample, feature) statistics to each feature's count, and to each resample's maximum."""
    bits = null.view(np.int64)  # of non-negative doubles, which sort alike
    for b in range(len(null)):
        largest = 0
        for f in range(len(observed)):
            exceedances[f] += null[b, f] >= observed[f]
            largest = max(largest, bits[b, f])
        maxima[b] = max(maxima[b], np.int64(largest).view(np.float64))


def _null(
    test: Test, scheme: Scheme, statistic: Statistic, present: np.ndarray, r: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    structure = np.array([test.design.blocks, test.design.families], np.int64)
    draws = _draws(scheme, test.count, test.seed, structure.tobytes())
    rows, place, (count, features) = np.flatnonzero(present), np.where(present, np.cumsum(present) - 1, -1), r.shape
    basis, weights, squared = np.ascontiguousarray(statistic.basis.T), np.ascontiguousarray(statistic.weights.T), r * r
    squares, step = (weights @ squared)[None], max(128, BLOCK_VALUES // max(features, count)) // len(basis) + 1
    for first in range(0, test.count, step):
        block = draws[first : first + step]
        moved = block[:, None, rows] * basis if scheme == "flip" else _permuted(basis, block, rows, place)
        if scheme == "permute" and test.design.robust:
            squares = (_permuted(weights, block, rows, place).reshape(-1, count) @ squared).reshape(
                len(block), -1, features
            )
        yield (
            slice(first, first + step),
            statistic((moved.reshape(-1, count) @ r).reshape(len(block), -1, features), squares),
        )


def _effect(model: Model, r: np.ndarray) -> np.ndarray:
    """Hedges' g for one or two groups, Cohen's f for more, and the partial correlation for a number."""
    explained = ((model.effect.T @ r) ** 2).sum(axis=0)
    left = np.maximum(1 - explained, 1e-300)
    if model.design.tested.shape[1] > 1:
        return np.sqrt(explained / left)
    if not np.isin(model.design.tested, (0, 1)).all():
        return np.sign(model.contrast() @ r) * np.sqrt(explained)
    return model.contrast() @ r / np.sqrt(left / model.freedom) * (1 - 3 / (4 * model.freedom - 1))


def testable_sets(design: Design, y: np.ndarray) -> Iterator[tuple[np.ndarray, Model, np.ndarray, np.ndarray]]:
    """Sets of features that have the same rows: those rows, their model, the features, and their residuals.

    The residuals are the nuisance model's, at unit norm. Features that cannot be tested are in no set.
    """
    known = ~np.isnan(y)
    patterns: dict[bytes, list[int]] = {}
    for feature, pattern in enumerate(np.packbits(known, axis=0).T):
        patterns.setdefault(pattern.tobytes(), []).append(feature)
    for alike in patterns.values():
        present = known[:, alike[0]]
        if np.count_nonzero(present) < 2 or not (model := Model(design.rows(present))).testable:
            continue
        r = y[np.ix_(present, alike)]
        raw = np.linalg.norm(r, axis=0)
        r -= model.null @ (model.null.T @ r)
        size = np.linalg.norm(r, axis=0)
        varies = size > 1e-11 * raw
        if varies.any():
            yield present, model, np.array(alike)[varies], np.ascontiguousarray(r[:, varies] / size[varies])


def resample(test: Test, y: np.ndarray) -> Outcome:
    """Test each column of (row, feature) on the rows that it has. One that cannot be tested is NaN."""
    features, groups = y.shape[1], test.design.groups()
    t, effect = np.full((2, features), np.nan)
    moments = np.full((4, groups.max() + 1, features), np.nan)
    exceedances, maxima = np.zeros((len(test.schemes), features), np.int64), np.zeros((len(test.schemes), test.count))
    over = np.zeros((len(test.schemes), test.count, features), bool) if test.threshold else None
    for present, model, columns, r in testable_sets(test.design, y):
        effect[columns] = _effect(model, r)
        if test.allows_skew:
            moments[..., columns] = l_moments(model.errors(r), groups[present], groups.max() + 1)
        for s, scheme in enumerate(test.schemes):
            statistic = model.statistic(scheme == "permute")
            observed = statistic((statistic.basis.T @ r)[None], (statistic.weights.T @ (r * r))[None])[0]
            t[columns], reached = np.copysign(np.sqrt(observed), effect[columns]), np.zeros(len(columns), np.int64)
            for block, null in _null(test, scheme, statistic, present, r):
                tally(null, observed * TIES, reached, maxima[s, block])
                if over is not None:
                    over[s, block][:, columns] = null > test.threshold
            exceedances[s, columns] = reached
    packed = None if over is None else np.packbits(over, axis=-1)
    return Outcome(t, effect, np.count_nonzero(~np.isnan(y), axis=0), moments, exceedances, maxima, packed)


def adjusted(observed: np.ndarray, maxima: np.ndarray) -> np.ndarray:
    """The share of resamples whose maximum reaches each value, under whichever scheme gives more."""
    reached = [len(own) - np.searchsorted(np.sort(own), observed * TIES) for own in maxima]
    return np.where(np.isnan(observed), np.nan, (1 + np.max(reached, axis=0)) / (1 + maxima.shape[1]))
