"""Cohorts of pair matrices, drawn directly, in which a label has no effect on any mean."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

CHANNELS = 12
UPPER = np.triu_indices(CHANNELS, 1)
PAIRS = len(UPPER[0])
CLIQUE = np.flatnonzero(UPPER[1] < 6)
"""The fifteen pairs among the first six channels, where effects are planted."""
Errors = Callable[[np.random.Generator, np.ndarray], np.ndarray]
"""From each row's group, counted from 0, to (row, pair) errors with a mean of zero."""


def matrices(values: np.ndarray, **columns: Any) -> xr.DataArray:
    """Antisymmetric matrices with these (scan, pair) values. Each scan is a subject, unless `subject` is given."""
    full = np.zeros((len(values), CHANNELS, CHANNELS))
    full[:, *UPPER] = values
    columns.setdefault("subject", np.arange(len(values)))
    coordinates = {name: ("scan", np.asarray(cells)) for name, cells in columns.items()}
    return xr.DataArray(full - full.mT, coordinates, ("scan", "channel_a", "channel_b"))


def with_effect(values: np.ndarray, weights: np.ndarray, size: float) -> np.ndarray:
    """Shift the clique's pairs by `size` of their standard deviations, times each row's weight."""
    values = values.copy()
    values[:, CLIQUE] += size * np.outer(weights, np.nanstd(values[:, CLIQUE], axis=0))
    return values


def _lognormal(normal: np.ndarray) -> np.ndarray:
    return (np.exp(normal) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1))


def _first_doubled(groups: np.ndarray) -> np.ndarray:
    return np.where(groups == 0, 2, 1)[:, None]


def gaussian(rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
    return rng.normal(size=(len(groups), PAIRS))


def correlated(rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
    return 0.5**0.5 * (gaussian(rng, groups) + rng.normal(size=(len(groups), 1)))


def unequal_variances(rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
    return gaussian(rng, groups) * _first_doubled(groups)


def dead_channels(rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
    """Unequal variances, and two channels that some scans lack."""
    values = unequal_variances(rng, groups)
    for channel in CHANNELS - 1, CHANNELS - 2:
        values[np.ix_(rng.random(len(groups)) < 0.25, (UPPER[0] == channel) | (UPPER[1] == channel))] = np.nan
    return values


def lognormal(rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
    return _lognormal(gaussian(rng, groups))


def lognormal_unequal(rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
    return lognormal(rng, groups) * _first_doubled(groups)


def lognormal_correlated(rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
    return _lognormal(correlated(rng, groups)) * _first_doubled(groups)


def first_group_skewed(rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
    return np.where(groups[:, None] == 0, lognormal_unequal(rng, groups), gaussian(rng, groups))


def mixed_shapes(rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
    """Gamma errors, with a shape, a direction and a ratio of variances of its own for each pair."""
    shapes = 10 ** rng.uniform(-0.3, 1.5, PAIRS)
    values = (rng.gamma(shapes, size=(len(groups), PAIRS)) - shapes) / np.sqrt(shapes)
    return values * rng.choice([-1, 1], PAIRS) * np.where(groups[:, None] == 0, 3 ** rng.uniform(-1, 1, PAIRS), 1)


def outliers(rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
    """A tenth of the first group's values are five standard deviations too high."""
    jumps = 5 * ((rng.random((len(groups), PAIRS)) < 0.1) - 0.1)
    return gaussian(rng, groups) + jumps * (groups == 0)[:, None]


def counts(rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
    """Counts with a mean of two, which are overdispersed in the first group."""
    shape = len(groups), PAIRS
    return np.where(groups[:, None] == 0, rng.negative_binomial(1, 1 / 3, shape), rng.poisson(2, shape)) - 2.0


def mostly_zeros(rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
    """The first group's values are zero four times in five, and so much the larger otherwise."""
    chance = np.where(groups == 0, 0.2, 0.8)[:, None]
    shape = len(groups), PAIRS
    return (rng.random(shape) < chance) * rng.gamma(4, 1 / 4, shape) / chance - 1


def heavy_tails(rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
    return rng.standard_t(3, (len(groups), PAIRS)) * _first_doubled(groups)


Cohort = tuple[np.ndarray, dict[str, np.ndarray], dict[str, Any]]
"""(scan, pair) values, the scans' columns, and the settings that a user would give for them."""
TWO_GROUPS = np.repeat([0, 1], [15, 32])


def independent(errors: Errors) -> Callable[[np.random.Generator], Cohort]:
    return lambda rng: (errors(rng, TWO_GROUPS), {"group": TWO_GROUPS}, {})


def sites(rng: np.random.Generator) -> Cohort:
    """Three sites, with offsets and noise of their own, that recruit the groups at different rates."""
    site = np.arange(60) % 3
    group = np.concatenate([rng.permutation(np.arange(20) >= first) for first in (4, 10, 16)]).reshape(3, 20).T.ravel()
    values = gaussian(rng, site) * np.array([1, 1.5, 0.8])[site, None] + rng.normal(size=(3, PAIRS))[site]
    return values, {"group": group.astype(int), "site": site.astype(str)}, {}


def age(rng: np.random.Generator) -> Cohort:
    """The first group is older, and age has an effect."""
    years = rng.normal(size=len(TWO_GROUPS)) + (TWO_GROUPS == 0)
    values = gaussian(rng, TWO_GROUPS) + np.outer(years, rng.normal(size=PAIRS))
    return values, {"group": TWO_GROUPS, "age": 50 + 10 * years}, {"covariates": ["age"]}


def motion(rng: np.random.Generator) -> Cohort:
    """The label depends on motion alone, which shifts the pairs and adds noise."""
    displacement = np.exp(0.5 * rng.normal(size=60))
    group = (np.log(displacement) + 0.4 * rng.normal(size=60)).argsort().argsort() // 30
    values = gaussian(rng, group) * np.sqrt(displacement)[:, None] + np.outer(displacement, rng.normal(size=PAIRS))
    return values, {"group": group, "mean_displacement": 0.1 * displacement}, {}


def relatives(rng: np.random.Generator) -> Cohort:
    """Families of one to three share their label and 70% of their variance."""
    family = np.repeat(np.arange(32), rng.integers(1, 4, 32))
    values = 0.7**0.5 * rng.normal(size=(32, PAIRS))[family] + 0.3**0.5 * gaussian(rng, family)
    return values, {"group": family % 2, "family": family}, {}


def mixed_relatives(rng: np.random.Generator) -> Cohort:
    """As `relatives`, but a third of the people have the other label than their family's."""
    values, columns, _ = relatives(rng)
    return values, columns | {"group": columns["group"] ^ (rng.random(len(values)) < 1 / 3)}, {}


def several_scans(rng: np.random.Generator) -> Cohort:
    """The first group has one scan each, and the other up to five."""
    subject = np.repeat(np.arange(len(TWO_GROUPS)), np.where(TWO_GROUPS, rng.integers(2, 6, len(TWO_GROUPS)), 1))
    values = 0.5 * gaussian(rng, TWO_GROUPS)[subject] + gaussian(rng, subject)
    return values, {"group": TWO_GROUPS[subject], "subject": subject}, {}
