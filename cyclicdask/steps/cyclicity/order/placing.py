"""Where a group's scans put each channel. Every sum over the scans is made of the shares' partial sums."""

import functools
from typing import NamedTuple

import numpy as np

from cyclicdask.model.step import Context
from cyclicdask.steps.cyclicity.order.phases import cut_at_largest_gap, phase, positions
from cyclicdask.steps.cyclicity.order.templates import (
    leading_vector,
    reweighted_templates,
    rotate_onto,
    template_of,
    weighted_images,
)
from cyclicdask.steps.cyclicity.order.vectors import Vectors, has_order

RESAMPLES_AT_ONCE = 100


def _read(share: Vectors, channels: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the vectors that have an order, with zero where missing, and masks of their entries and their scans."""
    vectors = share.read(channels)
    used = has_order(vectors)
    vectors = vectors[used]
    known = ~np.isnan(vectors)
    vectors[~known] = 0
    return vectors, known, used


class Alignment(NamedTuple):
    """How circles are cut: each scan's vector on the `channels` is rotated onto the `reference`."""

    channels: tuple[str, ...]
    template: np.ndarray
    reference: np.ndarray

    def places(self, vectors: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Give each channel's place in each scan. One that a scan lacks is where the template has it."""
        return positions(phase(np.where(known, rotate_onto(vectors, self.reference), self.template)))


def _moments(channels: tuple[str, ...], share: Vectors) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sum `v v*`, the vectors as their centres of mass turn them, and the scans that have each channel."""
    v, known, _ = _read(share, channels)
    return v.T @ v.conj(), rotate_onto(v, np.ones(len(channels))).sum(axis=0), known.sum(axis=0)


def align(shares: list[Vectors], channels: tuple[str, ...], by_template: bool, context: Context) -> Alignment | None:
    """Find the template, on those of the channels that any scan has. None means that no scan has two."""
    products, centred, scans = context.sum(functools.partial(_moments, channels), shares)
    live = np.flatnonzero(scans)
    if not len(live):
        return None
    channels = tuple(channels[i] for i in live)
    if len(shares) == 1:  # With fewer scans than channels, this way is quicker.
        template = template_of(_read(shares[0], channels)[0])
    else:
        template = leading_vector(products[np.ix_(live, live)])
    if not by_template:
        return Alignment(channels, rotate_onto(template[None], centred[live])[0], np.ones(len(live)))
    template = cut_at_largest_gap(template[None])[0]
    return Alignment(channels, template, template)


def count_places(alignment: Alignment, share: Vectors) -> tuple[np.ndarray, list[np.ndarray]]:
    """Count a share's scans by (channel, place). Also list their agreement with the template, or NaN if unused."""
    v, known, used = _read(share, alignment.channels)
    size = len(alignment.channels)
    cells = alignment.places(v, known) + size * np.arange(size)
    agreement = np.full(len(used), np.nan)
    agreement[used] = np.minimum(np.abs(v @ alignment.template.conj()) / np.linalg.norm(v, axis=1), 1)
    return np.bincount(cells[known], minlength=size**2).reshape(size, size), [agreement]


Weighted = tuple[Vectors, np.ndarray]
"""A share, and how often each resample draws each of its scans that is used."""


def _images(channels: tuple[str, ...], points: np.ndarray, weighted: Weighted) -> np.ndarray:
    share, weights = weighted
    return weighted_images(_read(share, channels)[0], weights, points)


def _summed_places(alignment: Alignment, mean_position: np.ndarray, weighted: Weighted) -> np.ndarray:
    share, weights = weighted
    v, known, _ = _read(share, alignment.channels)
    return weights @ np.where(known, alignment.places(v, known), mean_position)


def _resampled_phases(alignment: Alignment, weighted: list[Weighted], context: Context) -> np.ndarray:
    """Find the phases of each resample's template."""
    share, weights = weighted[0]
    if len(weighted) == 1:
        v = _read(share, alignment.channels)[0].astype(np.complex64)
        templates = reweighted_templates(
            functools.partial(weighted_images, v, weights), len(weights), alignment.template
        )
    else:

        def images(points: np.ndarray) -> np.ndarray:
            return context.sum(functools.partial(_images, alignment.channels, points), weighted)

        templates = reweighted_templates(images, len(weights), alignment.template)
    return phase(rotate_onto(templates, alignment.template))


def resampled_places(
    shares: list[Vectors],
    families: list[np.ndarray],
    alignment: Alignment,
    mean_position: np.ndarray | None,
    resamples: int,
    rng: np.random.Generator,
    context: Context,
) -> np.ndarray:
    """Find each channel's place in the order of each bootstrap sample of the families.

    `families` are those of each share's scans that are used. With a `mean_position`, channels are sorted by their mean
    place, and else by the phases of the template.
    """
    distinct = np.unique(np.concatenate(families))
    count = len(distinct)
    rankings = []
    for first in range(0, resamples, RESAMPLES_AT_ONCE):
        draws = np.empty((min(RESAMPLES_AT_ONCE, resamples - first), count), np.uint8)
        for own in draws:
            own[:] = np.bincount(rng.integers(count, size=count), minlength=count)
        weighted = [
            (share, draws.take(distinct.searchsorted(own), axis=1)) for share, own in zip(shares, families, strict=True)
        ]
        if mean_position is None:
            rankings.append(_resampled_phases(alignment, weighted, context))
        else:
            rankings.append(context.sum(functools.partial(_summed_places, alignment, mean_position), weighted))
    return positions(np.concatenate(rankings))
