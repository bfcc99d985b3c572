"""The null distribution of a test under skewed errors, by a bootstrap.

Permuting needs groups with one distribution, and flipping needs symmetric ones. Here each group has its own scale and
skew. Rows are drawn with replacement, and the same rows for all features. A drawn row stands for the quantile of the
group's model at the rank of its residual, which keeps the dependence between the features.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy.special import erf, ndtr, ndtri

from cyclicdask.steps.cleaning.features import FeatureValues
from cyclicdask.steps.groups.permutation.resampling import TIES, PermutationTest, testable_sets
from cyclicdask.steps.groups.permutation.skewness import ErrorModel

BLOCK_VALUES = 2**19


class SkewedFeatures(NamedTuple):
    """The features of one task: their values, their statistics and their errors."""

    values: FeatureValues
    t: np.ndarray
    errors: ErrorModel
    sampled: np.ndarray  # for each resample, the number of the feature that stands for all


class HeavyTail(NamedTuple):
    """What the bootstrap gave on the heavy side of each feature's statistic."""

    exceedances: np.ndarray  # for each feature, the resamples that reach its statistic
    maxima: np.ndarray  # for each resample, the largest statistic
    sample: np.ndarray  # for each resample, the statistic of its `sampled` feature
    over: np.ndarray | None  # (resample, bit-packed feature): whether it is over the threshold, on either side


@functools.lru_cache(maxsize=1)
def _uniforms(count: int, families: int, seed: int) -> np.ndarray:
    return np.random.default_rng([seed, 1]).random((count, families))


def _drawn_rows(uniforms: np.ndarray, families: np.ndarray) -> np.ndarray:
    """For each resample and row, pick the row whose rank it takes. A family takes those of one family, in turn."""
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
    """Rank each row among all rows by its quantile in its own group. Ties are broken at random."""
    noise = np.array([np.random.default_rng([seed, 2, number]).random(len(groups)) for number in numbers.tolist()]).T
    quantiles = np.empty(residuals.shape)
    for group in np.unique(groups):
        rows = groups == group
        ranks = (residuals[rows] + 1e-9 * noise[rows]).argsort(axis=0).argsort(axis=0)
        quantiles[rows] = (ranks + noise[rows]) / len(ranks)
    return quantiles.argsort(axis=0).argsort(axis=0)


def _values_at(ranks: np.ndarray, errors: ErrorModel) -> np.ndarray:
    """Tabulate each group's model at each rank, as a (group × row, feature) array.

    A rank stands for a band of quantiles, and gets the model's mean over that band. A group's values sum to zero.
    """
    count = len(ranks)
    edges = ndtri(np.arange(count + 1) / count)[:, None]
    tables = []
    for sigma, scale in zip(errors.sigma, errors.scale, strict=True):
        means = count * np.diff(ndtr(edges - sigma), axis=0) - 1
        tables.append(np.take_along_axis(means, ranks, axis=0) * scale / erf(sigma / 2))
    return np.vstack(tables)


def _gathered(weights: np.ndarray, drawn: np.ndarray, width: int) -> np.ndarray:
    """Sum (row, column) weights over the rows that drew each source, into a (resample × column, source) array."""
    places = (drawn + width * np.arange(len(drawn))[:, None]).ravel()
    sums = [np.bincount(places, np.tile(column, len(drawn)), len(drawn) * width) for column in weights.T]
    return np.stack([own.reshape(-1, width) for own in sums], axis=1).reshape(-1, width)


def heavy_tail(test: PermutationTest, features: SkewedFeatures) -> HeavyTail:
    """Compare each feature's |t| with the bootstrap's statistics on that feature's heavy side."""
    design = test.design
    groups = design.groups()
    numbers = features.values.numbers
    uniforms = _uniforms(test.count, int(design.families.max()) + 1, test.seed)
    exceedances = np.zeros(len(features.t), np.int64)
    maxima, sample = np.zeros((2, test.count))
    over = np.zeros((test.count, len(features.t)), bool) if test.threshold else None
    for present, model, columns, r in testable_sets(design, features.values.read()):
        statistic = model.statistic(permuted=False)
        errors = features.errors.of(columns)
        table = _values_at(_ranks(model.errors(r), groups[present], numbers[columns], test.seed), errors)
        squared = table * table
        step = max(16, BLOCK_VALUES // (statistic.basis.shape[1] * max(table.shape)))
        for first in range(0, test.count, step):
            block = slice(first, first + step)
            drawn = _drawn_rows(uniforms[block], design.families[present]) + len(r) * groups[present]
            shape = len(drawn), -1, len(columns)
            u = (_gathered(statistic.basis, drawn, len(table)) @ table).reshape(shape)
            null = statistic(u, (_gathered(statistic.weights, drawn, len(table)) @ squared).reshape(shape))
            if over is not None:
                over[block][:, columns] = null > test.threshold
            if design.tested.shape[1] == 1:
                null *= statistic.estimates[0] @ u * errors.side > 0
            exceedances[columns] += (null >= features.t[columns] ** 2 * TIES).sum(axis=0)
            maxima[block] = np.maximum(maxima[block], null.max(axis=1))
            sample[block] += null.sum(axis=1, where=features.sampled[block, None] == numbers[columns])
    return HeavyTail(exceedances, maxima, sample, None if over is None else np.packbits(over, axis=-1))
