"""Test one linear model on many features, by each way of resampling, and report the largest p-value."""

import functools
from typing import NamedTuple

import numpy as np

from cyclicdask.model.step import Context
from cyclicdask.steps.cleaning.features import FeatureMap, FeatureValues, seconds_to_read_features
from cyclicdask.steps.groups.permutation import skewness
from cyclicdask.steps.groups.permutation.contrasts import LinearModel
from cyclicdask.steps.groups.permutation.resampling import PermutationTest, Resamples, adjusted, resample
from cyclicdask.steps.groups.permutation.skewed_null import HeavyTail, SkewedFeatures, heavy_tail

FEATURES_A_TASK = 1152
FEATURES_COMPARED = 64
HARMLESS_EXCESS = 1.05
"""The bootstrap counts for the network statistic if it puts this many times as many pairs over the threshold."""


class Significance(NamedTuple):
    """The results of a test, with a value for each feature. `skewed` marks those that needed the bootstrap."""

    t: np.ndarray
    effect: np.ndarray
    subjects: np.ndarray
    p: np.ndarray
    p_fwe: np.ndarray
    p_network: np.ndarray | None
    skewed: np.ndarray


def permutation_test(
    test: PermutationTest, values: FeatureValues, context: Context, pairs: FeatureMap | None = None
) -> Significance:
    """Test every feature. If the test has a `threshold`, `pairs` says which two channels each feature joins."""
    spacing = 2 ** (max(len(values.numbers) - 1, 0) // FEATURES_COMPARED).bit_length()
    found = list(context.map(functools.partial(_resample, test, spacing), values.pieces(FEATURES_A_TASK)))
    parts = [part for part, _ in found]
    t = np.concatenate([part.t for part in parts])
    exceedances = np.hstack([part.exceedances for part in parts]).max(axis=0)
    p = np.where(np.isnan(t), np.nan, (1 + exceedances) / (1 + test.count))
    p_fwe = adjusted(t**2, np.max([part.maxima for part in parts], axis=0))
    skewed = np.zeros(len(t), bool)
    tails: list[HeavyTail] = []
    if test.allows_skew and not np.isnan(t).all():
        moments = np.concatenate([part.moments for part in parts], axis=-1)
        by_ties = skewness.chance_of_constant_group(moments)
        p = np.maximum(p, by_ties)
        p_fwe = np.maximum(p_fwe, 1 - (1 - by_ties) ** np.count_nonzero(~np.isnan(t)))
        errors, skewed, at_risk = _harmful_errors(test, moments, t, np.hstack([sample for _, sample in found]))
        tails += context.map(functools.partial(heavy_tail, test), _skewed_tasks(values, t, errors, skewed, test.count))
        if tails:
            p, p_fwe = _allowing_for_skew(test, t, p, p_fwe, tails, skewed, at_risk)
    p_network = _network_p(test, t, parts, tails, skewed, pairs) if test.threshold and pairs else None
    effect = np.concatenate([part.effect for part in parts])
    subjects = np.concatenate([part.subjects for part in parts])
    return Significance(t, effect, subjects, p, p_fwe, p_network, skewed)


def seconds_of_test(scans: int, values: int, resamples: int) -> float:
    """Return the rough processor time of a test of so many `scans`, half of whose `values` are features."""
    reading = seconds_to_read_features(scans, values, FEATURES_A_TASK)
    return reading + resamples * (5e-8 * scans + values * (1e-8 + 1e-10 * scans))


def memory_of_test(scans: int, values: int, resamples: int) -> int:
    """Return the rough peak memory of that test in bytes."""
    return min(4 * scans * values + 40 * scans * min(values, FEATURES_A_TASK), 2**30) + 16 * scans * resamples


def _resample(test: PermutationTest, spacing: int, piece: FeatureValues) -> tuple[Resamples, np.ndarray]:
    """Test some features. Also return the values of those that belong to an evenly spaced sample."""
    values = piece.read()
    return resample(test, values), values[:, piece.numbers % spacing == 0]


def _harmful_errors(
    test: PermutationTest, moments: np.ndarray, t: np.ndarray, sample: np.ndarray
) -> tuple[skewness.ErrorModel, np.ndarray, np.ndarray]:
    """Apply `skewness.harmful_errors` to the features that were tested, and spread its results over all."""
    tested = ~np.isnan(t)
    shared = skewness.redundancy(sample)
    one_contrast = test.design.tested.shape[1] == 1
    weights = np.bincount(test.design.groups(), LinearModel(test.design).contrast()) if one_contrast else None
    permuted = "permute" in test.schemes
    errors, affected, at_risk = skewness.harmful_errors(moments[..., tested], shared, weights, t[tested], permuted)
    place = np.cumsum(tested) - 1
    return errors.of(place), affected[place] & tested, at_risk[place] & tested


def _skewed_tasks(
    values: FeatureValues, t: np.ndarray, errors: skewness.ErrorModel, skewed: np.ndarray, resamples: int
) -> list[SkewedFeatures]:
    """Divide the skewed features into tasks."""
    if not skewed.any():
        return []
    sampled = np.flatnonzero(skewed)[np.arange(resamples) * np.count_nonzero(skewed) // resamples]
    pieces = values.take(skewed).pieces(FEATURES_A_TASK)
    return [SkewedFeatures(piece, t[piece.numbers], errors.of(piece.numbers), sampled) for piece in pieces]


def _allowing_for_skew(
    test: PermutationTest,
    t: np.ndarray,
    p: np.ndarray,
    p_fwe: np.ndarray,
    tails: list[HeavyTail],
    skewed: np.ndarray,
    at_risk: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Raise the p-values of the features at risk to those of the bootstrap.

    The heavy tail gets half of the level. A feature's own model of errors comes from the very sample that is tested, so
    the feature is also compared with the skewed features at large. Those get their share of the family-wise level, and
    so cost the other features nothing. A feature that does not look skewed may still be, so the skewed features' tail
    counts against it too, the more so the more common they are.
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
    test: PermutationTest,
    t: np.ndarray,
    parts: list[Resamples],
    tails: list[HeavyTail],
    skewed: np.ndarray,
    pairs: FeatureMap,
) -> np.ndarray:
    """Test the components of the pairs over the threshold by their numbers of pairs (Zalesky et al. 2010)."""
    nodes = pairs.shape[0]
    ends = np.stack(np.divmod(pairs.entries, nodes), axis=1)
    sizes_of_parts = [len(part.t) for part in parts]
    null = np.concatenate([part.over for part in parts if part.over is not None], axis=-1)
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


def component_sizes(packed: np.ndarray, ends: np.ndarray, nodes: int) -> np.ndarray:
    """Count the edges in each node's component, for each row of bit-packed edges whose two nodes are in `ends`."""
    from scipy.sparse import coo_array, csgraph

    sizes = []
    for rows in np.array_split(packed, 1 + packed.size // 2**17):  # many rows make one graph, with nodes of their own
        row, edge = np.divmod(np.flatnonzero(np.unpackbits(rows).view(bool)), 8 * rows.shape[1])
        a, b = ends[edge].T + nodes * row
        graph = coo_array((np.ones(len(a)), (a, b)), (len(rows) * nodes,) * 2)
        count, component = csgraph.connected_components(graph, directed=False)
        sizes.append(np.bincount(component[a], minlength=count)[component])
    return np.concatenate(sizes).reshape(-1, nodes)


def _share_reaching(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Return the p-value of each observed statistic, less the share that the observation itself counts for."""
    return adjusted(observed, null[None]) - 1 / (1 + len(null))


def _padded(values: np.ndarray, sizes: list[int]) -> np.ndarray:
    """Lay out a value for each feature like the tasks' packed bits, in which each task ends on a whole byte."""
    pieces = np.split(values, np.cumsum(sizes)[:-1])
    return np.concatenate([np.pad(part, [(0, -len(part) % 8)] + [(0, 0)] * (part.ndim - 1)) for part in pieces])
