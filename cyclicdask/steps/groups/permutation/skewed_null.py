"""The null distribution of a test under skewed errors, by a bootstrap.

Permuting needs groups with one distribution, and flipping needs symmetric ones. Here each group has its own scale and
skew. Rows are drawn with replacement, the same for all features, and a drawn row gives the quantile of the group's
model at its residual's rank. That keeps the dependence between features.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy.special import erf, ndtr, ndtri

from cyclicdask.numerics.jit import finite_kernel
from cyclicdask.steps.groups.permutation.resampling import TIES, Test, tally, testable_sets
from cyclicdask.steps.groups.permutation.skewness import Errors

BLOCK_VALUES = 2**19


class SkewedFeatures(NamedTuple):
    """Some features: their (row, feature) values, their numbers among all, their statistics and their errors."""

    values: np.ndarray
    numbers: np.ndarray
    t: np.ndarray
    errors: Errors
    sampled: np.ndarray  # for each resample, the number of the feature that stands for all


class HeavyTail(NamedTuple):
    """On the heavy side: each feature's count, and each resample's maximum and its `sampled` feature's statistic.

    `over` is bit-packed along features, and marks both sides.
    """

    exceedances: np.ndarray
    maxima: np.ndarray
    sample: np.ndarray
    over: np.ndarray | None


@functools.lru_cache(maxsize=1)
def _uniforms(count: int, families: int, seed: int) -> np.ndarray:
    return np.random.default_rng([seed, 1]).random((count, families))


def _drawn_rows(uniforms: np.ndarray, families: np.ndarray) -> np.ndarray:
    """(resample, row): the row whose rank each row takes. A family takes those of one family, in turn."""
    order = np.argsort(families, kind="stable")
    family = families[order]
    first = np.searchsorted(family, family)
    size = np.bincount(family)[family]
    place = np.arange(len(family)) - first
    picked = (uniforms[:, family] * len(family)).astype(np.int64)
    shift = place[picked] if np.ptp(size) else 0  # so that each row is drawn equally often
    drawn = np.empty_like(picked)
    drawn[:, order] = order[first[picked] + (shift + place) % size[picked]]
    return drawn


def _ranks(residuals: np.ndarray, groups: np.ndarray, numbers: np.ndarray, seed: int) -> np.ndarray:
    """Each row's rank among all rows, by its quantile in its own group. Ties are broken at random."""
    noise = np.array([np.random.default_rng([seed, 2, number]).random(len(groups)) for number in numbers.tolist()]).T
    quantiles = np.empty(residuals.shape)
    for group in np.unique(groups):
        rows = groups == group
        ranks = (residuals[rows] + 1e-9 * noise[rows]).argsort(axis=0).argsort(axis=0)
        quantiles[rows] = (ranks + noise[rows]) / len(ranks)
    return quantiles.argsort(axis=0).argsort(axis=0)


def _values_at(ranks: np.ndarray, errors: Errors) -> np.ndarray:
    """(group × row, feature): each model's mean over the band of quantiles that a rank stands for. They sum to zero."""
    count = len(ranks)
    edges = ndtri(np.arange(count + 1) / count)[:, None]
    tables = []
    for sigma, scale in zip(errors.sigma, errors.scale, strict=True):
        means = count * np.diff(ndtr(edges - sigma), axis=0) - 1
        tables.append(np.take_along_axis(means, ranks, axis=0) * scale / erf(sigma / 2))
    return np.vstack(tables)


@finite_kernel
def _gathered(weights: np.ndarray, drawn: np.ndarray, width: int) -> np.ndarray:
    """(resample × column, source): the (column, row) weights, summed over the rows that drew each source."""
    columns = len(weights)
    out = np.zeros((len(drawn) * columns, width))
    for resample in range(len(drawn)):
        for column in range(columns):
            for row in range(drawn.shape[1]):
                out[resample * columns + column, drawn[resample, row]] += weights[column, row]
    return out


def heavy_tail(test: Test, features: SkewedFeatures) -> HeavyTail:
    """Compare each feature's |t| with the bootstrap's statistics on that feature's heavy side."""
    design = test.design
    groups = design.groups()
    uniforms = _uniforms(test.count, int(design.families.max()) + 1, test.seed)
    exceedances = np.zeros(len(features.t), np.int64)
    maxima, sample = np.zeros((2, test.count))
    over = np.zeros((test.count, len(features.t)), bool) if test.threshold else None
    for present, model, columns, r in testable_sets(design, features.values):
        statistic = model.statistic(permuted=False)
        errors = features.errors.of(columns)
        table = _values_at(_ranks(model.errors(r), groups[present], features.numbers[columns], test.seed), errors)
        squared = table * table
        basis, weights = np.ascontiguousarray(statistic.basis.T), np.ascontiguousarray(statistic.weights.T)
        reached = np.zeros(len(columns), np.int64)
        step = max(16, BLOCK_VALUES // (len(basis) * max(table.shape)))
        for first in range(0, test.count, step):
            block = slice(first, first + step)
            drawn = _drawn_rows(uniforms[block], design.families[present]) + len(r) * groups[present]
            shape = len(drawn), -1, len(columns)
            u = (_gathered(basis, drawn, len(table)) @ table).reshape(shape)
            null = statistic(u, (_gathered(weights, drawn, len(table)) @ squared).reshape(shape))
            if over is not None:
                over[block][:, columns] = null > test.threshold
            if design.tested.shape[1] == 1:
                null *= statistic.estimates[0] @ u * errors.side > 0
            tally(null, features.t[columns] ** 2 * TIES, reached, maxima[block])
            sample[block] += null.sum(axis=1, where=features.sampled[block, None] == features.numbers[columns])
        exceedances[columns] = reached
    return HeavyTail(exceedances, maxima, sample, None if over is None else np.packbits(over, axis=-1))
