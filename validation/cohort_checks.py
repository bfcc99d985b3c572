"""The checks of the steps that find a cohort's order, identify people, or compare measures."""

import functools
from collections.abc import Mapping

import numpy as np
import xarray as xr

import cyclicdask as cd
from validation import cohorts, series, tables
from validation.check import NOMINAL, Check, seed_from

ORDER_NULLS: dict[str, cohorts.Maker] = {
    "steady Gaussian": cohorts.alike("white"),
    "autocorrelated": cohorts.alike("autocorrelated"),
    "shared slow envelope": cohorts.alike("shared_envelope"),
    "separate slow envelopes": cohorts.alike("separate_envelopes"),
    "censored rows": cohorts.alike("band_passed_censored"),
    "spikes": cohorts.alike("spikes"),
    "skew": cohorts.alike("skewed"),
    "unequal variances": cohorts.alike("unequal_variances"),
    "unequal lengths": cohorts.unequal_lengths,
    "sites": cohorts.sites,
    "relatives": cohorts.relatives,
    "ABIDE's covariances": cohorts.abide_covariances,
    "ABIDE, reversed at random": cohorts.abide_reversed,
}


def _modes(cohort: cohorts.Maker, rng: np.random.Generator, planted: bool) -> xr.Dataset:
    """The effect is a wave over the first three channels."""
    scans, columns = cohort(rng)
    if planted:
        scans = [np.hstack([series.with_lag(rng, scan[:, :3], 2), scan[:, 3:]]) for scan in scans]
    return cd.Spectrum()(cd.LeadMatrix()(cd.Preprocess()(cohorts.stacked(scans, **columns))))


def order(cohort: cohorts.Maker, by: bool, rng: np.random.Generator, planted: bool) -> Mapping[str, float]:
    """With `by`, a cohort counts if either of two groups is given an order."""
    modes = _modes(cohort, rng, planted)
    modes.coords["half"] = "scan", np.arange(modes.sizes["scan"]) % 2
    step = cd.CyclicOrder(bootstraps=0, by="half" if by else None)
    return {"p": step(modes, seed=seed_from(rng))["p"].values.min() <= NOMINAL}


def dominance(cohort: cohorts.Maker, rng: np.random.Generator, planted: bool) -> Mapping[str, float]:
    found = cd.DominantChannels(subsets=2)(_modes(cohort, rng, planted), seed=seed_from(rng))
    return {"p": found["p"].item() <= NOMINAL, "q": np.nanmin(found["q"].values) <= NOMINAL}


SUBJECT, SESSION = np.divmod(np.arange(60), 2)
SITE = SUBJECT % 5


def identity(errors: tables.Errors, sites: bool, rng: np.random.Generator, planted: bool) -> Mapping[str, float]:
    """The effect is a pattern of each person's own."""
    values = errors(rng, SUBJECT % 2)
    values += 0.5 * planted * np.nanstd(values) * rng.normal(size=(30, tables.PAIRS))[SUBJECT]
    columns = {"subject": SUBJECT, "session": SESSION}
    if sites:
        values += rng.normal(size=(5, tables.PAIRS))[SITE]
        columns["site"] = SITE
    found = cd.Fingerprint(permutations=199)(tables.matrices(values, **columns), seed=seed_from(rng))
    return {"p": found["p"].item() <= NOMINAL}


def symbol_identity(null: str, rng: np.random.Generator, planted: bool) -> Mapping[str, float]:
    """Sequences of three symbols. The effect is that each person has frequencies of their own."""
    chances = rng.dirichlet([3, 3, 3], (5, 2))[SITE] if null == "sites" else np.full((60, 2, 3), 1 / 3)
    if planted:
        chances = (chances + rng.dirichlet([1, 1, 1], (30, 2))[SUBJECT]) / 2
    symbols = (rng.random((60, 100, 2, 1)) > chances.cumsum(axis=-1)[:, None]).sum(axis=-1).astype(float)
    scans = list(symbols)
    if null == "unequal lengths, censored rows":
        scans = [series.censor(rng, scan[: 30 + 2 * subject]) for scan, subject in zip(scans, SUBJECT, strict=True)]
    columns = {"subject": SUBJECT, "session": SESSION} | ({"site": SITE} if null == "sites" else {})
    step = cd.HmmFingerprint(states=2, permutations=199)
    return {"p": step(cohorts.stacked(scans, **columns), seed=seed_from(rng))["p"].item() <= NOMINAL}


def robustness(errors: tables.Errors, related: bool, rng: np.random.Generator, planted: bool) -> Mapping[str, float]:
    """Three measures that a choice changes equally. The effect is that it changes the first one more."""
    family = np.arange(30) // 3 if related else np.arange(30)
    measures = {}
    for name, size in zip("abc", (1 + 0.6 * planted, 1, 1), strict=True):
        before = errors(rng, family % 2)
        change = size * np.exp(0.3 * rng.normal(size=(30, 1)))[family] * errors(rng, family % 2)
        both = [tables.matrices(values, family=family) for values in (before, before + 0.5 * change)]
        measures[name] = xr.concat(both, "gsr").assign_coords(gsr=[False, True])
    found = cd.Robustness(parameter="gsr")(measures)
    return {"p": found["p"].item() <= NOMINAL, "pairwise_p": np.nanmin(found["pairwise_p"].values) <= NOMINAL}


def _check(step: str, findings: tuple[str, ...], null: str, *trial: object, quick_trials: int = 0) -> Check:
    real = null.startswith("ABIDE")
    return Check(step, findings, null, functools.partial(*trial), quick_trials=quick_trials, real=real)


CHECKS = [
    *(
        _check("cyclic_order", ("p",), null, order, cohort, False, quick_trials=60 * (null in ("sites", "relatives")))
        for null, cohort in ORDER_NULLS.items()
    ),
    _check("cyclic_order", ("p",), "either of two groups", order, cohorts.alike("autocorrelated"), True),
    *(
        _check("dominant_channels", ("p", "q"), null, dominance, ORDER_NULLS[null], quick_trials=60 * (null == "sites"))
        for null in ("steady Gaussian", "spikes", "unequal variances", "sites", "relatives", "ABIDE's covariances")
    ),
    _check("fingerprint", ("p",), "Gaussian", identity, tables.gaussian, False),
    _check("fingerprint", ("p",), "lognormal, unequal variances", identity, tables.lognormal_unequal, False),
    _check("fingerprint", ("p",), "dead channels", identity, tables.dead_channels, False),
    _check("fingerprint", ("p",), "sites", identity, tables.gaussian, True, quick_trials=100),
    *(
        _check("hmm_fingerprint", ("p",), null, symbol_identity, null)
        for null in ("random symbols", "unequal lengths, censored rows", "sites")
    ),
    _check("robustness", ("p", "pairwise_p"), "Gaussian", robustness, tables.gaussian, False),
    _check(
        "robustness", ("p", "pairwise_p"), "lognormal, unequal variances", robustness, tables.lognormal_unequal, False
    ),
    _check("robustness", ("p", "pairwise_p"), "relatives", robustness, tables.gaussian, True),
]
