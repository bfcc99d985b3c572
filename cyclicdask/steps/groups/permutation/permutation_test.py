"""One linear model, tested on many features: the p-values of each way of resampling, and the largest of them."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cyclicdask.model.step import Context
from cyclicdask.steps.cleaning.features import FeatureMap
from cyclicdask.steps.groups.permutation import skewness
from cyclicdask.steps.groups.permutation.contrasts import Model
from cyclicdask.steps.groups.permutation.graphs import component_sizes
from cyclicdask.steps.groups.permutation.resampling import Outcome, Test, adjusted, resample
from cyclicdask.steps.groups.permutation.skewed_null import HeavyTail, SkewedFeatures, heavy_tail

FEATURES_A_TASK = 1152
FEATURES_COMPARED = 64
HARMLESS_EXCESS = 1.05
"""The bootstrap counts for the network statistic if it puts this many times as many pairs over the threshold."""
Blocks = Callable[[], Iterable[np.ndarray]]
"""Reads the (row, feature) values, in runs of features that fit in memory."""


class Tested(NamedTuple):
    """Each has a value for each feature. `skewed` marks those for which the bootstrap was needed."""

    t: np.ndarray
    effect: np.ndarray
    subjects: np.ndarray
    p: np.ndarray
    p_fwe: np.ndarray
    p_network: np.ndarray | None
    skewed: np.ndarray


def permutation_test(test: Test, blocks: Blocks, context: Context, pairs: FeatureMap | None = None) -> Tested:
    """Test every feature. With the test's `threshold`, `pairs` says which pair of channels each feature is."""
    outcomes: list[Outcome] = []
    sample: dict[int, np.ndarray] = {}
    for block, numbers in _numbered(blocks):
        sample = _thinned(sample, block, numbers)
        parts = np.split(block, range(FEATURES_A_TASK, block.shape[1], FEATURES_A_TASK), axis=1)
        outcomes += context.map(functools.partial(resample, test), parts)
    t = np.concatenate([outcome.t for outcome in outcomes])
    exceedances = np.hstack([outcome.exceedances for outcome in outcomes]).max(axis=0)
    p = np.where(np.isnan(t), np.nan, (1 + exceedances) / (1 + test.count))
    p_fwe = adjusted(t**2, np.max([outcome.maxima for outcome in outcomes], axis=0))
    skewed = np.zeros(len(t), bool)
    tails: list[HeavyTail] = []
    if test.allows_skew and not np.isnan(t).all():
        moments = np.concatenate([outcome.moments for outcome in outcomes], axis=-1)
        by_ties = skewness.chance_of_constant_group(moments)
        p = np.maximum(p, by_ties)
        p_fwe = np.maximum(p_fwe, 1 - (1 - by_ties) ** np.count_nonzero(~np.isnan(t)))
        again = (lambda: [block]) if block.shape[1] == len(t) else blocks
        errors, skewed, at_risk = _harmful_errors(test, moments, t, np.transpose(list(sample.values())))
        for tasks in _skewed_tasks(again, t, errors, skewed, test.count):
            tails += context.map(functools.partial(heavy_tail, test), tasks)
        if tails:
            p, p_fwe = _allowing_for_skew(test, t, p, p_fwe, tails, skewed, at_risk)
    p_network = _network_p(test, t, outcomes, tails, skewed, pairs) if test.threshold and pairs else None
    effect = np.concatenate([outcome.effect for outcome in outcomes])
    subjects = np.concatenate([outcome.subjects for outcome in outcomes])
    return Tested(t, effect, subjects, p, p_fwe, p_network, skewed)


def _numbered(blocks: Blocks) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each block, with the numbers of its features."""
    done = 0
    for block in blocks():
        yield block, done + np.arange(block.shape[1])
        done += block.shape[1]


def _thinned(sample: dict[int, np.ndarray], block: np.ndarray, numbers: np.ndarray) -> dict[int, np.ndarray]:
    """Evenly spaced features among those read so far, by number. Which they are does not depend on the blocks."""
    spacing = 2 ** int(numbers.max(initial=0) // FEATURES_COMPARED).bit_length()
    earlier = {number: values for number, values in sample.items() if number % spacing == 0}
    return earlier | {
        number: block[:, number - numbers[0]].copy() for number in numbers[numbers % spacing == 0].tolist()
    }


def _harmful_errors(
    test: Test, moments: np.ndarray, t: np.ndarray, sample: np.ndarray
) -> tuple[skewness.Errors, np.ndarray, np.ndarray]:
    tested = ~np.isnan(t)
    shared = skewness.redundancy(sample)
    one_contrast = test.design.tested.shape[1] == 1
    weights = np.bincount(test.design.groups(), Model(test.design).contrast()) if one_contrast else None
    permuted = "permute" in test.schemes
    errors, affected, at_risk = skewness.harmful_errors(moments[..., tested], shared, weights, t[tested], permuted)
    place = np.cumsum(tested) - 1
    return errors.of(place), affected[place] & tested, at_risk[place] & tested


def _skewed_tasks(
    blocks: Blocks, t: np.ndarray, errors: skewness.Errors, skewed: np.ndarray, resamples: int
) -> Iterator[list[SkewedFeatures]]:
    """For each block, its skewed features, in tasks."""
    if not skewed.any():
        return
    sampled = np.flatnonzero(skewed)[np.arange(resamples) * np.count_nonzero(skewed) // resamples]
    for block, own in _numbered(blocks):
        numbers = own[skewed[own]]
        parts = [numbers[first : first + FEATURES_A_TASK] for first in range(0, len(numbers), FEATURES_A_TASK)]
        yield [SkewedFeatures(block[:, part - own[0]], part, t[part], errors.of(part), sampled) for part in parts]


def _allowing_for_skew(
    test: Test,
    t: np.ndarray,
    p: np.ndarray,
    p_fwe: np.ndarray,
    tails: list[HeavyTail],
    skewed: np.ndarray,
    at_risk: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Raise the p-values of the features at risk to the bootstrap's. The heavy tail gets half of the level.

    A feature's own model rests on the sample that it judges, so it is also compared with the skewed features at large.
    Those get their share of the family-wise level, and so cost the others nothing. A feature that does not look skewed
    may still be one of them, and their tail counts against it the more, the more common they are.
    """
    floor = 1 / (1 + test.count)
    own = np.zeros(len(t))
    own[skewed] = floor * np.concatenate([tail.exceedances for tail in tails])
    at_large = _share_reaching(t**2, np.sum([tail.sample for tail in tails], axis=0))
    among_all = _share_reaching(t**2, np.max([tail.maxima for tail in tails], axis=0))
    share = np.count_nonzero(skewed) / np.count_nonzero(~np.isnan(t))
    single = floor + 2 * np.maximum(own, at_large * np.where(skewed, 1, share**2))
    family_wise = floor + 2 * among_all * np.where(skewed, 1 / share, share**2)
    p = np.maximum(p, at_risk * np.minimum(single.round(12), 1))
    return p, np.maximum(p_fwe, at_risk * np.minimum(family_wise.round(12), 1))


def _network_p(
    test: Test, t: np.ndarray, outcomes: list[Outcome], tails: list[HeavyTail], skewed: np.ndarray, pairs: FeatureMap
) -> np.ndarray:
    """The network-based statistic (Zalesky et al. 2010): a component's size is its number of pairs."""
    nodes = pairs.shape[0]
    ends = np.stack(np.divmod(pairs.entries, nodes), axis=1)
    sizes_of_parts = [len(outcome.t) for outcome in outcomes]
    null = np.concatenate([outcome.over for outcome in outcomes if outcome.over is not None], axis=-1)
    padded_ends = _padded(ends, sizes_of_parts)
    over = t**2 > test.threshold
    sizes = np.where(np.isnan(t), np.nan, over * component_sizes(np.packbits(over)[None], ends, nodes)[0, ends[:, 0]])
    p = adjusted(sizes, np.array([component_sizes(scheme, padded_ends, nodes).max(axis=1) for scheme in null]))
    if not tails:
        return p
    others = null[-1] & np.packbits(_padded(~skewed, sizes_of_parts))  # these come from the last scheme
    mixed = np.hstack([others, *(tail.over for tail in tails if tail.over is not None)])
    if np.bitwise_count(mixed).sum() <= HARMLESS_EXCESS * np.bitwise_count(null).sum(axis=(1, 2)).max():
        return p
    all_ends = np.vstack([padded_ends, _padded(ends[skewed], [len(tail.exceedances) for tail in tails])])
    reached = _share_reaching(sizes, component_sizes(mixed, all_ends, nodes).max(axis=1))
    doubling = 1 + np.count_nonzero(skewed) / np.count_nonzero(~np.isnan(t))  # as for the heavy tail
    return np.maximum(p, np.minimum(1 / (1 + test.count) + doubling * reached, 1).round(12))


def _share_reaching(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """A p-value, less the share that the observed data themselves count for."""
    return adjusted(observed, null[None]) - 1 / (1 + len(null))


def _padded(values: np.ndarray, sizes: list[int]) -> np.ndarray:
    """Lay out a value for each feature like the tasks' packed bits, where each task ends on a whole byte."""
    parts = np.split(values, np.cumsum(sizes)[:-1])
    return np.concatenate([np.pad(part, [(0, -len(part) % 8)] + [(0, 0)] * (part.ndim - 1)) for part in parts])
