"""Cohorts of series that share no order, and whose groups differ only in how they were recorded."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from validation import recordings, series

SUBJECTS = 20
SAMPLES = 150
CHANNELS = 8
Scans = tuple[list[np.ndarray], dict[str, Any]]
"""(time, channel) series, and their columns."""
Maker = Callable[[np.random.Generator], Scans]


def stacked(scans: Sequence[np.ndarray], **columns: Any) -> xr.DataArray:
    """One array, in which shorter scans end in NaN. Each scan is a subject, unless `subject` is given."""
    values = np.full((len(scans), max(map(len, scans)), scans[0].shape[1]), np.nan)
    for row, scan in zip(values, scans, strict=True):
        row[: len(scan)] = scan
    columns.setdefault("subject", np.arange(len(scans)))
    coordinates = {name: ("scan", np.asarray(cells)) for name, cells in columns.items()}
    return xr.DataArray(values, coordinates, ("scan", "time", "channel"), attrs={"rate": series.RATE})


def alike(kind: str) -> Maker:
    """Everyone has lag-free series of one kind."""
    return lambda rng: ([series.lag_free(rng, kind, SAMPLES, CHANNELS) for _ in range(SUBJECTS)], {})


def _with_covariances(rng: np.random.Generator, covariances: Sequence[np.ndarray], lengths: Any = SAMPLES) -> list:
    lengths = np.broadcast_to(lengths, len(covariances))
    return [series.with_covariance(rng, length, own) for length, own in zip(lengths, covariances, strict=True)]


def abide_covariances(rng: np.random.Generator) -> Scans:
    """Each subject has the covariance of a real scan's first 30 regions."""
    real = recordings.abide()
    return _with_covariances(rng, [np.cov(real[i][:, :30].T) for i in rng.permutation(len(real))[:SUBJECTS]]), {}


def abide_reversed(rng: np.random.Generator) -> Scans:
    """Real scans' first 30 regions, each run forwards or backwards at random."""
    real = recordings.abide()
    return [real[i][:: rng.choice([-1, 1]), :30] for i in rng.permutation(len(real))[:SUBJECTS]], {}


def unequal_lengths(rng: np.random.Generator) -> Scans:
    covariance = series.realistic_covariance(rng, CHANNELS)
    return _with_covariances(rng, [covariance] * SUBJECTS, rng.integers(30, 2 * SAMPLES, SUBJECTS)), {}


def sites(rng: np.random.Generator) -> Scans:
    """Each of three sites has its own covariance."""
    site = np.arange(SUBJECTS) % 3
    covariances = [series.realistic_covariance(rng, CHANNELS) for _ in range(3)]
    return _with_covariances(rng, [covariances[own] for own in site]), {"site": site.astype(str)}


def relatives(rng: np.random.Generator) -> Scans:
    """Twins share a strong order, and each pair of twins has its own."""
    scans = []
    for _ in range(SUBJECTS):
        order = rng.permutation(CHANNELS)
        scans += [series.with_lag(rng, series.autocorrelated(rng, SAMPLES, CHANNELS), 1)[:, order] for _ in range(2)]
    return scans, {"family": np.arange(2 * SUBJECTS) // 2}


GROUP = np.repeat([0, 1], SUBJECTS)


def _two_groups(rng: np.random.Generator, lengths: Any = SAMPLES) -> list[np.ndarray]:
    """Everyone has the same covariance, and the same lags of about the strength that resting scans have."""
    scans = _with_covariances(rng, [series.realistic_covariance(rng, CHANNELS)] * len(GROUP), lengths)
    return [series.with_lag(rng, scan, 0.3, 2) for scan in scans]


def one_group_shorter(rng: np.random.Generator) -> Scans:
    """The first group's scans are all 40% shorter."""
    return _two_groups(rng, np.where(GROUP, SAMPLES, round(0.6 * SAMPLES))), {"group": GROUP}


def overlapping_lengths(rng: np.random.Generator) -> Scans:
    return _two_groups(rng, rng.integers(60, 160, len(GROUP)) + 40 * GROUP), {"group": GROUP}


def one_group_censored(rng: np.random.Generator) -> Scans:
    """Up to 40% of the rows are censored in the first group, and up to 10% in the other."""
    shares = rng.uniform(0, np.where(GROUP, 0.1, 0.4))
    return [series.censor(rng, scan, share) for scan, share in zip(_two_groups(rng), shares, strict=True)], {
        "group": GROUP
    }


def one_group_swelling(rng: np.random.Generator) -> Scans:
    """The first group's scans, which have no lags, are under a shared slow envelope."""
    kinds = np.where(GROUP, "autocorrelated", "shared_envelope")
    return [series.lag_free(rng, kind, SAMPLES, CHANNELS) for kind in kinds], {"group": GROUP}


def _moving(rng: np.random.Generator, expected_jerks: np.ndarray) -> Scans:
    """Each jerk of the head adds a spike to all channels, and adds to the mean displacement."""
    scans, displacement = _two_groups(rng), []
    pattern = rng.uniform(0.5, 1.5, CHANNELS)
    for scan, expected in zip(scans, expected_jerks, strict=True):
        rows = rng.choice(len(scan), min(rng.poisson(expected), len(scan)), replace=False)
        sizes = rng.uniform(0.5, 1.5, len(rows))
        scan[rows] += 4 * np.outer(sizes * rng.choice([-1, 1], len(rows)), pattern)
        displacement.append(rng.uniform(0.045, 0.055) + 2 * sizes.sum() / len(scan))
    return scans, {"group": GROUP, "mean_displacement": displacement}


def one_group_moves_more(rng: np.random.Generator) -> Scans:
    return _moving(rng, np.where(GROUP, 2, 5) * np.exp(0.5 * rng.normal(size=len(GROUP))))


def only_one_group_moves(rng: np.random.Generator) -> Scans:
    return _moving(rng, np.where(GROUP, 0, 5))


def many_censored(rng: np.random.Generator) -> Scans:
    """As `one_group_censored`, in 200 subjects with strong lags."""
    group = np.repeat([0, 1], 100)
    scans = [series.with_lag(rng, series.autocorrelated(rng, SAMPLES, CHANNELS), 1.5) for _ in group]
    shares = rng.uniform(0, np.where(group, 0.1, 0.4))
    return [series.censor(rng, scan, share) for scan, share in zip(scans, shares, strict=True)], {"group": group}
