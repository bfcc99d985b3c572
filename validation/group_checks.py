"""The checks of the steps that compare subjects by a label."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import cyclicdask as cd
from cyclicdask.errors import JobError
from validation import cohorts, recordings, series, tables
from validation.check import NOMINAL, Check, seed_from

TESTS = ("p", "q", "p_fwe", "p_network")
Data = Callable[[np.random.Generator, bool], tuple[xr.DataArray, dict]]
"""Results along `scan`, with a planted effect or without, and the settings that a user would give for them."""


def drawn(cohort: Callable[[np.random.Generator], tables.Cohort], size: float = 1.2) -> Data:
    """The effect shifts the first group up and the others down, so that the planted pairs also flip."""

    def data(rng: np.random.Generator, planted: bool) -> tuple[xr.DataArray, dict]:
        values, columns, settings = cohort(rng)
        values = tables.with_effect(values, (columns["group"] == 0) - 0.5, size * planted)
        return tables.matrices(values, **columns), settings

    return data


def measured(cohort: cohorts.Maker, measure: Callable[[xr.DataArray], xr.DataArray], **cleaning: Any) -> Data:
    """The effect is a wave over the first four channels of the first group."""

    def data(rng: np.random.Generator, planted: bool) -> tuple[xr.DataArray, dict]:
        scans, columns = cohort(rng)
        for scan in scans[: len(scans) // 2] if planted else ():
            scan[:, :4] = series.with_lag(rng, scan[:, :4], 1.5)
        return measure(cd.Preprocess(**cleaning)(cohorts.stacked(scans, **columns))), {}

    return data


def lead(clean: xr.Dataset) -> xr.DataArray:
    return cd.LeadMatrix()(clean)["matrix"]


def correlation(clean: xr.Dataset) -> xr.DataArray:
    return cd.Correlation()(clean)["matrix"]


def tangent(clean: xr.Dataset) -> xr.DataArray:
    return cd.Tangent()(clean)["matrix"]


def dtw(clean: xr.Dataset) -> xr.DataArray:
    return cd.Dtw()(clean)["matrix"]


def events(clean: xr.Dataset) -> xr.DataArray:
    return cd.AreaDynamics()(clean)["events"]


def one_sample(errors: tables.Errors, size: float = 0.8) -> Data:
    def data(rng: np.random.Generator, planted: bool) -> tuple[xr.DataArray, dict]:
        values = tables.with_effect(errors(rng, np.zeros(20)), np.ones(20), size * planted)
        return tables.matrices(values), {"group": None}

    return data


def three_groups(errors: tables.Errors, size: float) -> Data:
    group = np.repeat([0, 1, 2], [12, 15, 20])
    return drawn(lambda rng: (errors(rng, group), {"group": group}, {"levels": [0, 1, 2]}), size)


def a_number(errors: tables.Errors, spreading: float) -> Data:
    """The errors grow with the number by a factor of `exp(spreading)` for each standard deviation."""

    def data(rng: np.random.Generator, planted: bool) -> tuple[xr.DataArray, dict]:
        number = rng.normal(size=50)
        values = errors(rng, number) * np.exp(spreading * number)[:, None]
        return tables.matrices(tables.with_effect(values, number, 0.8 * planted), group=number), {}

    return data


def visits(errors: tables.Errors, count: int, size: float, numeric: bool = False) -> Data:
    """Twenty subjects at each of some visits. With a number, each subject also has slopes of their own."""

    def data(rng: np.random.Generator, planted: bool) -> tuple[xr.DataArray, dict]:
        subject, visit = np.divmod(np.arange(20 * count), count)
        values = errors(rng, visit) + numeric * visit[:, None] * rng.normal(size=(20, tables.PAIRS))[subject]
        values = tables.with_effect(values, visit / (count - 1), size * planted)
        values += 3 * rng.normal(size=(20, tables.PAIRS))[subject]
        group = visit + rng.uniform(20, 70, 20)[subject] if numeric else visit.astype(str)
        return tables.matrices(values, subject=subject, group=group), {}

    return data


def blocks(scans: Callable[[np.random.Generator], list[np.ndarray]]) -> Data:
    """Resting scans at TR 2 s, cut into invented blocks of 60 s and 20 s. The effect is a wave that reverses."""
    onsets = np.arange(0, 280, 20)[[0, 3, 4, 7, 8, 11]]
    cuts = pd.DataFrame({"onset": onsets, "duration": [60, 20] * 3, "trial_type": ["long", "short"] * 3})
    wave = np.arange(4)
    in_short = np.isin(np.arange(1000) // 10, onsets[1::2] // 20)

    def data(rng: np.random.Generator, planted: bool) -> tuple[xr.DataArray, dict]:
        own = [scan.copy() for scan in scans(rng)]
        for scan in own if planted else ():
            forward, backward = (series.with_lag(rng, scan[:, order], 1.5)[:, order] for order in (wave, wave[::-1]))
            scan[:, wave] = np.where(in_short[: len(scan), None], backward, forward)
        clean = cd.Preprocess()(cohorts.stacked(own))
        return lead(cd.Epochs()(clean, events=cuts)), {"group": "condition"}

    return data


def _lagged_scans(rng: np.random.Generator) -> list[np.ndarray]:
    return [series.with_lag(rng, series.band_passed(rng, cohorts.SAMPLES, cohorts.CHANNELS)) for _ in range(20)]


def _abide_scans(rng: np.random.Generator) -> list[np.ndarray]:
    real = recordings.abide()
    regions = rng.permutation(real[0].shape[1])[: tables.CHANNELS]
    return [real[i][rng.integers(30) :, regions] for i in rng.permutation(len(real))[:30]]


@functools.cache
def _abide_leads() -> np.ndarray:
    return lead(cd.Preprocess()(cohorts.stacked(recordings.abide()))).values


def _real_leads(rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
    leads = _abide_leads()
    regions = rng.permutation(leads.shape[1])[: tables.CHANNELS]
    return leads[np.ix_(rng.permutation(len(leads))[: len(groups)], regions, regions)][:, *tables.UPPER]


def _real_complexity(rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
    """Windows' values, less their mean, with the first group's doubled."""
    values = recordings.eeg_complexity()
    values = (values - values.mean(axis=0))[rng.integers(len(values), size=len(groups))]
    return values[:, np.arange(tables.PAIRS) % values.shape[1]] * np.where(groups == 0, 2, 1)[:, None]


def difference(data: Data, rng: np.random.Generator, planted: bool) -> Mapping[str, float]:
    """`p` is the share of the pairs, or of the planted ones. The corrected ones count a cohort with any finding."""
    results, settings = data(rng, planted)
    step = cd.GroupDifference(**{"group": "group", "permutations": 999, "network_threshold": 2.5} | settings)
    found = step(results, seed=seed_from(rng))
    p = found["p"].values[:4, :4] if planted else found["p"].values
    corrected = {name: np.nanmin(found[name].values) <= NOMINAL for name in TESTS[1:]}
    return {"p": np.mean(p[~np.isnan(p)] <= NOMINAL), **corrected}


def classification(data: Data, rng: np.random.Generator, planted: bool) -> Mapping[str, float]:
    results, settings = data(rng, planted)
    step = cd.Classify(target="group", repeats=3, permutations=19, **settings)
    return {"p": step(results, seed=seed_from(rng))["p"].item() <= NOMINAL}


def flips(data: Data, rng: np.random.Generator, planted: bool) -> Mapping[str, float]:
    results, settings = data(rng, planted)
    best = cd.Wilks(group="group", subsamples=1, **settings)(results)
    found = cd.LeaderGraph(group="group", permutations=199, **settings)(results, pairs=best, seed=seed_from(rng))
    return {"p": np.nanmin(found["p"].values) <= NOMINAL, "flipped": found["flipped"].values.any()}


def demographics(data: Data, rng: np.random.Generator, planted: bool) -> Mapping[str, float]:
    """One pair's value stands for a number, and whether another's is above its median for a category."""
    results, _ = data(rng, planted)
    other = results.values[:, 0, 2]
    columns = {"number": ("scan", results.values[:, 0, 1]), "category": ("scan", np.where(other > 0, "yes", "no"))}
    variables = ["number", "category"] if "family" in results.coords else ["number"]
    step = cd.Demographics(group="group", variables=variables)
    return {"p": np.mean(step(results.assign_coords(columns), seed=seed_from(rng))["p"].values <= NOMINAL)}


def _or_refused(
    trial: Callable, data: Data, names: tuple[str, ...], rng: np.random.Generator, planted: bool
) -> Mapping:
    try:
        return trial(data, rng, planted)
    except JobError as error:
        if "cannot be told apart" not in str(error):
            raise
        return dict.fromkeys(names, np.nan)


def _plain(errors: tables.Errors, size: float = 1.2) -> Data:
    return drawn(tables.independent(errors), size)


NULLS: dict[str, Data] = {
    "Gaussian": _plain(tables.gaussian),
    "correlated pairs": _plain(tables.correlated),
    "unequal variances": _plain(tables.unequal_variances),
    "unequal variances, dead channels": _plain(tables.dead_channels),
    "lognormal": _plain(tables.lognormal, 2.5),
    "lognormal, unequal variances": _plain(tables.lognormal_unequal, 2.5),
    "lognormal, unequal variances, correlated": _plain(tables.lognormal_correlated, 2.5),
    "only the small group skewed": _plain(tables.first_group_skewed, 2.5),
    "gamma of mixed shapes": _plain(tables.mixed_shapes, 2.5),
    "outliers in the small group": _plain(tables.outliers, 2.5),
    "overdispersed counts": _plain(tables.counts, 2.5),
    "mostly zeros in the small group": _plain(tables.mostly_zeros, 2.5),
    "heavy tails, unequal variances": _plain(tables.heavy_tails),
    "unequal numbers of scans": drawn(tables.several_scans),
    "sites": drawn(tables.sites),
    "age as a covariate": drawn(tables.age),
    "label follows motion": drawn(tables.motion),
    "relatives": drawn(tables.relatives),
    "relatives with mixed labels": drawn(tables.mixed_relatives),
    "three groups, unequal variances": three_groups(tables.unequal_variances, 1.2),
    "three groups, lognormal, unequal variances": three_groups(tables.lognormal_unequal, 4),
    "a number, growing variance": a_number(tables.gaussian, 0.4),
    "a number, lognormal, growing variance": a_number(tables.lognormal, 0.4),
    "one sample, Gaussian": one_sample(tables.gaussian),
    "one sample, lognormal": one_sample(tables.lognormal),
    "one sample, gamma of mixed shapes": one_sample(tables.mixed_shapes, 1.5),
    "two visits, lognormal, unequal variances": visits(tables.lognormal_unequal, 2, 2.5),
    "three visits, unequal variances": visits(tables.unequal_variances, 3, 1.2),
    "three visits, lognormal, unequal variances": visits(tables.lognormal_unequal, 3, 4),
    "age over three visits, own slopes": visits(tables.gaussian, 3, 1.2, numeric=True),
    "lead, blocks of 60 s and 20 s": blocks(_lagged_scans),
    "lead, one group 40% shorter": measured(cohorts.one_group_shorter, lead),
    "correlation, one group 40% shorter": measured(cohorts.one_group_shorter, correlation),
    "events, one group 40% shorter": measured(cohorts.one_group_shorter, events),
    "events, overlapping lengths": measured(cohorts.overlapping_lengths, events),
    "DTW, overlapping lengths": measured(cohorts.overlapping_lengths, dtw),
    "lead, one group censored more": measured(cohorts.one_group_censored, lead),
    "lead, band-passed, 200 subjects, one group censored more": measured(cohorts.many_censored, lead, band=series.BAND),
    "correlation, one group censored more": measured(cohorts.one_group_censored, correlation),
    "DTW, one group censored more": measured(cohorts.one_group_censored, dtw),
    "lead, one group under a slow envelope": measured(cohorts.one_group_swelling, lead),
    "lead, one group moves more": measured(cohorts.one_group_moves_more, lead),
    "correlation, one group moves more": measured(cohorts.one_group_moves_more, correlation),
    "correlation, spikes in one group only": measured(cohorts.only_one_group_moves, correlation),
    "DTW, one group moves more": measured(cohorts.one_group_moves_more, dtw),
    "DTW, spikes in one group only": measured(cohorts.only_one_group_moves, dtw),
    "tangent, spikes in one group only": measured(cohorts.only_one_group_moves, tangent),
    "ABIDE, random labels": _plain(_real_leads),
    "ABIDE, blocks of 60 s and 20 s": blocks(_abide_scans),
    "EEG complexity, unequal variances": _plain(_real_complexity, 2.5),
}
QUICK = {
    "lognormal, unequal variances",
    "only the small group skewed",
    "one sample, lognormal",
    "relatives",
    "label follows motion",
}


def _checks(step: str, names: tuple[str, ...], trial: Callable, nulls: list[str], quick_trials: int) -> list[Check]:
    return [
        Check(
            step,
            names,
            null,
            functools.partial(_or_refused, trial, NULLS[null], names),
            quick_trials=quick_trials * (null in QUICK),
            real=null.startswith(("ABIDE", "EEG")),
        )
        for null in nulls
    ]


_OF_PEOPLE = ["Gaussian", "unequal variances", "lognormal, unequal variances", "relatives"]
_OF_LABELS = ["Gaussian", "lognormal", "sites", "label follows motion", "relatives", "lead, one group 40% shorter"]
_OF_SERIES = [
    "correlation, one group 40% shorter",
    "correlation, spikes in one group only",
    "DTW, one group censored more",
    "correlation, one group moves more",
    "ABIDE, random labels",
]
CHECKS = [
    *_checks("group_difference", TESTS, difference, list(NULLS), 150),
    *_checks("classify", ("p",), classification, [*_OF_LABELS, "unequal numbers of scans", *_OF_SERIES], 30),
    *_checks("leader_graph", ("p", "flipped"), flips, [*_OF_LABELS, *_OF_PEOPLE[1:3], "ABIDE, random labels"], 60),
    *_checks("demographics", ("p",), demographics, _OF_PEOPLE, 150),
]
