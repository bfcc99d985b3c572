"""Series in which no channel leads another, and lags to plant in them.

Every kind is as likely to be drawn backwards as forwards, so any lag that a step finds in it is false.
Series are (time, channel) arrays, with NaN in censored rows.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage, signal

RATE = 0.5
"""The rate, in Hz, at which `BAND` is meant."""
BAND = (0.008, 0.08)
RUN_IN = 100
"""Samples that a filter is given to forget its start."""
CENSORED_SHARE = 0.15
SPIKE_SHARE = 0.02
ENVELOPE_WIDTH = 15
"""The standard deviation, in samples, of the Gaussian that smooths an envelope."""

Maker = Callable[[np.random.Generator, int, int], np.ndarray]


def white(rng: np.random.Generator, samples: int, channels: int) -> np.ndarray:
    """Independent Gaussian noise."""
    return rng.normal(size=(samples, channels))


def realistic_covariance(rng: np.random.Generator, channels: int) -> np.ndarray:
    """A correlation matrix like that of resting fMRI: a global signal, four networks, and each channel's own noise."""
    loadings = np.zeros((channels, 5))
    loadings[:, 0] = rng.uniform(0.4, 1.2, channels)
    loadings[np.arange(channels), rng.integers(1, 5, channels)] = rng.uniform(0.4, 1.0, channels)
    covariance = loadings @ loadings.T + 0.5 * np.eye(channels)
    deviations = np.sqrt(np.diag(covariance))
    return covariance / np.outer(deviations, deviations)


def mixed(sources: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Mix independent sources of unit variance, without delay, into channels with this covariance."""
    variances, axes = np.linalg.eigh(covariance)
    return sources @ (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T


def remembering(innovations: np.ndarray, memory: float = 0.7) -> np.ndarray:
    """An autoregression of order one with the innovations' variance. It is `RUN_IN` samples shorter than they are."""
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], innovations, axis=0)[RUN_IN:]


def with_covariance(rng: np.random.Generator, samples: int, covariance: np.ndarray) -> np.ndarray:
    """Autocorrelated Gaussian channels with this covariance, such as that of a real scan."""
    return mixed(remembering(white(rng, samples + RUN_IN, len(covariance))), covariance)


def autocorrelated(rng: np.random.Generator, samples: int, channels: int) -> np.ndarray:
    """Autocorrelated Gaussian channels that share signals at zero lag."""
    return with_covariance(rng, samples, realistic_covariance(rng, channels))


def band_passed(rng: np.random.Generator, samples: int, channels: int) -> np.ndarray:
    """Correlated channels in the band of resting fMRI."""
    sections = signal.butter(4, BAND, "bandpass", fs=RATE, output="sos")
    x = signal.sosfiltfilt(sections, white(rng, samples + 2 * RUN_IN, channels), axis=0)[RUN_IN:-RUN_IN]
    return mixed(x / x.std(), realistic_covariance(rng, channels))


def envelopes(rng: np.random.Generator, samples: int, count: int) -> np.ndarray:
    """Slow positive gains, whose logarithm has a standard deviation of 0.7."""
    smooth = ndimage.gaussian_filter1d(white(rng, samples + 2 * RUN_IN, count), ENVELOPE_WIDTH, axis=0)
    return np.exp(0.7 * np.sqrt(2 * np.sqrt(np.pi) * ENVELOPE_WIDTH) * smooth[RUN_IN:-RUN_IN])


def shared_envelope(rng: np.random.Generator, samples: int, channels: int) -> np.ndarray:
    """All channels swell and fade together."""
    return autocorrelated(rng, samples, channels) * envelopes(rng, samples, 1)


def separate_envelopes(rng: np.random.Generator, samples: int, channels: int) -> np.ndarray:
    """Each channel swells and fades by itself."""
    return autocorrelated(rng, samples, channels) * envelopes(rng, samples, channels)


def censor(rng: np.random.Generator, x: np.ndarray, share: float = CENSORED_SHARE) -> np.ndarray:
    """A copy in which about this share of the rows is NaN, in runs of one to five."""
    x = x.copy()
    for first in rng.integers(len(x), size=round(share * len(x) / 3)):
        x[first : first + rng.integers(1, 6)] = np.nan
    return x


def censored(rng: np.random.Generator, samples: int, channels: int) -> np.ndarray:
    """Autocorrelated channels with censored rows."""
    return censor(rng, autocorrelated(rng, samples, channels))


def band_passed_censored(rng: np.random.Generator, samples: int, channels: int) -> np.ndarray:
    """Band-passed channels with censored rows."""
    return censor(rng, band_passed(rng, samples, channels))


def spikes(rng: np.random.Generator, samples: int, channels: int) -> np.ndarray:
    """A few rows jump in every channel at once, by about six standard deviations, as when a head moves."""
    x = autocorrelated(rng, samples, channels)
    rows = rng.choice(samples, max(1, round(SPIKE_SHARE * samples)), replace=False)
    x[rows] += 6 * white(rng, len(rows), channels)
    return x


def skewed(rng: np.random.Generator, samples: int, channels: int) -> np.ndarray:
    """Lognormal channels."""
    return np.exp(autocorrelated(rng, samples, channels))


def unequal_variances(rng: np.random.Generator, samples: int, channels: int) -> np.ndarray:
    """Channels whose standard deviations span a factor of up to a hundred."""
    return autocorrelated(rng, samples, channels) * 10 ** rng.uniform(-1, 1, channels)


def heavy_tails(rng: np.random.Generator, samples: int, channels: int) -> np.ndarray:
    """Rows from a multivariate t distribution with three degrees of freedom."""
    return autocorrelated(rng, samples, channels) / np.sqrt(rng.chisquare(3, (samples, 1)) / 3)


def amplitude_steps(rng: np.random.Generator, samples: int, channels: int) -> np.ndarray:
    """All channels are four times as large between two random times."""
    x = autocorrelated(rng, samples, channels)
    first, last = np.sort(rng.choice(samples + 1, 2, replace=False))
    x[first:last] *= 4
    return x


KINDS: dict[str, Maker] = {
    maker.__name__: maker
    for maker in (
        white,
        autocorrelated,
        band_passed,
        shared_envelope,
        separate_envelopes,
        censored,
        band_passed_censored,
        spikes,
        skewed,
        unequal_variances,
        heavy_tails,
        amplitude_steps,
    )
}


def lag_free(rng: np.random.Generator, kind: str, samples: int, channels: int) -> np.ndarray:
    """A (time, channel) series of one of the `KINDS`."""
    return KINDS[kind](rng, samples, channels)


def _deviations(x: np.ndarray) -> np.ndarray:
    """Each channel's standard deviation, with its gaps left out."""
    return np.nanstd(x, axis=0)


def with_lag(rng: np.random.Generator, x: np.ndarray, strength: float = 0.7, delay: int = 3) -> np.ndarray:
    """Add a slow signal that reaches the first channel first, and the last `delay` samples later.

    Its standard deviation is `strength` times each channel's own.
    """
    samples, channels = x.shape
    source = ndimage.gaussian_filter1d(rng.normal(size=samples + delay), 2, mode="wrap")
    times = np.arange(samples)[:, None] + np.linspace(delay, 0, channels)
    wave = np.interp(times, np.arange(len(source)), source / source.std())
    return x + strength * _deviations(x) * wave


def with_burst(
    rng: np.random.Generator, x: np.ndarray, strength: float = 3.0, length: int = 40, period: int = 12
) -> np.ndarray:
    """Add `length` samples of a tone, at a random time, in which the first channel leads the second by a quarter turn.

    Its amplitude is `strength` times each channel's standard deviation.
    """
    x = x.copy()
    first = rng.integers(len(x) - length + 1)
    angle = 2 * np.pi * (np.arange(length) / period + rng.random())
    x[first : first + length, :2] += strength * _deviations(x)[:2] * np.column_stack([np.cos(angle), np.sin(angle)])
    return x
