"""The null suite's rows for the steps that test one scan at a time."""

import functools
from collections.abc import Callable

import numpy as np
import xarray as xr
from scipy import signal

import cyclicdask as cd
from validation import recordings, series
from validation.check import NOMINAL, Check, seed_from

Source = Callable[[np.random.Generator], np.ndarray]
"""Makes one (time, channel) series without lags."""

SAMPLES = 200
CHANNELS = 8
MANY_CHANNELS = 40
REGIONS = 20
EMG_RATE = 250
EEG_RATE = 100
ENVELOPE = cd.Preprocess(
    detrend=False, filter="butterworth", order=6, band="emg", notch=60, skip_above_nyquist=True, envelope=5, scale="max"
)
"""The first step of the preset `muscle-synergies`."""

DESCRIPTIONS = {
    "white": "steady Gaussian",
    "autocorrelated": "autocorrelated, with shared signals",
    "band_passed": "band-passed",
    "shared_envelope": "a shared slow envelope",
    "separate_envelopes": "separate slow envelopes",
    "censored": "censored rows",
    "band_passed_censored": "band-passed, with censored rows",
    "spikes": "spikes",
    "skewed": "skew",
    "unequal_variances": "unequal variances",
    "heavy_tails": "heavy tails",
    "amplitude_steps": "steps in amplitude",
}


def _of_kind(kind: str, samples: int = SAMPLES, channels: int = CHANNELS) -> Source:
    return functools.partial(series.lag_free, kind=kind, samples=samples, channels=channels)


def _short(rng: np.random.Generator) -> np.ndarray:
    return series.autocorrelated(rng, int(rng.integers(50, 150)), CHANNELS)


def _drifting(rng: np.random.Generator) -> np.ndarray:
    """Each channel drifts along its own straight line, by several standard deviations."""
    return series.autocorrelated(rng, SAMPLES, CHANNELS) + np.linspace(0, rng.normal(0, 8, CHANNELS), SAMPLES)


def _long_gap(rng: np.random.Generator) -> np.ndarray:
    x = series.band_passed(rng, 300, CHANNELS)
    x[100:200] = np.nan
    return x


def _blinks(rng: np.random.Generator) -> np.ndarray:
    """A long recording of pulses that rise at once and fade slowly, and that reach every channel without delay."""
    samples = 8000
    onsets = (rng.random((samples, 2)) < 0.02) * rng.exponential(5, (samples, 2))
    pulses = signal.lfilter([1], [1, -0.9], onsets, axis=0)
    return pulses @ rng.random((2, CHANNELS)) + 0.3 * series.white(rng, samples, CHANNELS)


def _emg(rng: np.random.Generator, ramps: int, changes: int = 0) -> xr.Dataset:
    return cd.simulate.emg(ramps, 4, changes=changes, rise=2, rate=EMG_RATE, task=seed_from(rng), seed=seed_from(rng))


def _raw_emg(rng: np.random.Generator) -> np.ndarray:
    return _emg(rng, 1)["series"].values


def _emg_envelopes(rng: np.random.Generator) -> np.ndarray:
    """At a tenth of the rate, which is ample for envelopes."""
    return ENVELOPE(_emg(rng, 4))["series"].values[::10]


def _real_covariance(rng: np.random.Generator) -> np.ndarray:
    """Gaussian channels with the covariance of some regions in one real scan."""
    scans = recordings.abide()
    scan = scans[rng.integers(len(scans))]
    regions = rng.choice(scan.shape[1], REGIONS, replace=False)
    return series.with_covariance(rng, len(scan), np.cov(scan[:, regions].T))


def _real_strangers(rng: np.random.Generator) -> np.ndarray:
    """Real channels, each from another person, so that none can lead another."""
    scans = recordings.abide()
    people = rng.choice(len(scans), CHANNELS, replace=False)
    return np.column_stack([scans[person][:, rng.integers(scans[person].shape[1])] for person in people])


SIMULATED: dict[str, Source] = {
    **{description: _of_kind(kind) for kind, description in DESCRIPTIONS.items()},
    "short and unequal lengths": _short,
    "linear drifts": _drifting,
    "band-passed, with one long gap": _long_gap,
    "shared pulses that fade slowly": _blinks,
    "two channels": _of_kind("shared_envelope", channels=2),
    f"{MANY_CHANNELS} channels": _of_kind("shared_envelope", channels=MANY_CHANNELS),
    "raw EMG of one synergy": _raw_emg,
    "EMG envelopes of one synergy": _emg_envelopes,
}
REAL: dict[str, Source] = {
    "autocorrelated, with a real covariance": _real_covariance,
    "real regions, each from another person": _real_strangers,
}


def _cyclicity(source: Source, rng: np.random.Generator, planted: bool) -> dict[str, float]:
    x = source(rng)
    if planted:
        x = series.with_lag(rng, x, strength=1.0)
    result = cd.CyclicityTest(surrogates=99)(x, seed=seed_from(rng))
    return {"p": float(result["p"] <= NOMINAL)}


def _bursts(source: Source, rng: np.random.Generator, planted: bool) -> dict[str, float]:
    x = source(rng)
    if planted:
        x = series.with_burst(rng, x, strength=4.0)
    result = cd.AreaDynamics(surrogates=19)(x, seed=seed_from(rng))
    return {"p": float(result["p"] <= NOMINAL), "events": float(result["events"].sum() > 0)}


def _whole_force(rng: np.random.Generator, force: xr.DataArray) -> xr.DataArray:
    return force


def _force_size(rng: np.random.Generator, force: xr.DataArray) -> xr.DataArray:
    """One channel, as a grip sensor gives: the force along the direction in which the first ramp ends."""
    first_ramp = force.sel(force_time=slice(None, 5))
    peak = first_ramp.isel(force_time=int((first_ramp**2).sum("force_channel").argmax("force_time")))
    return force.dot(peak.drop_vars("force_time")).expand_dims(force_channel=["F"], axis=1)


def _trembling_force(rng: np.random.Generator, force: xr.DataArray) -> xr.DataArray:
    """Noise that grows with the force, as a muscle's does."""
    return force * (1 + 0.03 * series.autocorrelated(rng, *force.shape))


def _synergies(
    measure: Callable[[np.random.Generator, xr.DataArray], xr.DataArray], rng: np.random.Generator, planted: bool
) -> dict[str, float]:
    """The steps of `muscle-synergies`, on four ramps."""
    recording = _emg(rng, 4, changes=int(planted))
    force = measure(rng, recording["force"])
    ramps = cd.Ramps()(ENVELOPE(recording["series"]), force=force)
    embedding = cd.Embedding(method="laplacian_eigenmap", metric="cosine")(ramps)
    p = cd.Synergies()(embedding, force=force)["p"].values
    return {"p": float(np.mean(p[~np.isnan(p)] <= NOMINAL))}


def _coupling(source: Source, rng: np.random.Generator, planted: bool) -> dict[str, float]:
    """The planted coupling is a wave of about 6 Hz that passes every channel in turn."""
    x = source(rng)
    if planted:
        samples, channels = x.shape
        cycles = 6 * samples / EEG_RATE
        wave = cd.simulate.chain(channels, samples, cycles=cycles, noise=0, seed=seed_from(rng))["series"].values
        x = x + np.nanstd(x, axis=0) * wave
    return {"coupled": float(cd.CouplingModes()(x, rate=EEG_RATE, seed=seed_from(rng))["coupled"])}


def _lag_checks(step: str, findings: tuple[str, ...], trial: Callable, quick: dict[str, int]) -> list[Check]:
    """A row for each series without lags. `quick` names those that the tests run, with their trials."""
    return [
        Check(step, findings, null, functools.partial(trial, source), 1000, quick.get(null, 0), null in REAL)
        for null, source in (SIMULATED | REAL).items()
    ]


FORCES = {
    "EMG of one synergy": _whole_force,
    "EMG of one synergy, with one force channel": _force_size,
    "EMG of one synergy, with a trembling force": _trembling_force,
}
COUPLING_SOURCES = {
    DESCRIPTIONS[kind]: _of_kind(kind, 30 * EEG_RATE, 6)
    for kind in DESCRIPTIONS
    if not kind.startswith("band_passed") and kind != "unequal_variances"
} | {"the shortest scans allowed": _of_kind("autocorrelated", 18 * EEG_RATE, 6)}

CHECKS: list[Check] = [
    *_lag_checks(
        "cyclicity_test", ("p",), _cyclicity, {"a shared slow envelope": 1000, "raw EMG of one synergy": 1000}
    ),
    *_lag_checks("area_dynamics", ("p", "events"), _bursts, {"a shared slow envelope": 1000, "spikes": 1000}),
    # A trial of these two holds many tests: four ramps, or fifteen pairs in each of up to 25 windows.
    *(Check("synergies", ("p",), null, functools.partial(_synergies, force), 250) for null, force in FORCES.items()),
    *(
        Check("coupling_modes", ("coupled",), null, functools.partial(_coupling, source), 40)
        for null, source in COUPLING_SOURCES.items()
    ),
]
