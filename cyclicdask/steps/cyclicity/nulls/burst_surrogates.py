"""Series without lags or changes of amplitude, in which chance bursts are at least as steady as in a given series."""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from cyclicdask.steps.cyclicity.nulls.flattening import local_means
from cyclicdask.steps.cyclicity.nulls.gap_filling import filled

SPECTRUM_WIDTH = 0.03
"""The standard deviation of the window that smooths the spectrum, in half-cycles to a time scale."""
SHARPENING = 0.2
"""Each frequency's amplitude is multiplied by this power of its channel's smoothed spectrum."""


def burst_surrogates(
    flat: np.ndarray, kept: np.ndarray, time_scales: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[Iterator[np.ndarray], np.ndarray]:
    """Draw `count` (channel, time) surrogates of a flattened series. Also return which of their samples count as kept.

    Each cosine coefficient gets a random sign, the same in all channels, which keeps what they share at zero lag.
    Cosines need no closed path, whose closing line would change the spectrum. Flattening widens the spectrum, and a
    wider one has less steady bursts, so the spectrum's peaks are first made a little sharper.
    """
    series, kept = filled(flat, kept, time_scales)
    coefficients = fft.dct(series, norm="ortho", axis=0)
    coefficients[0] = 0
    widths = SPECTRUM_WIDTH * len(series) / np.maximum(time_scales, 1)
    coefficients *= local_means(coefficients**2, np.ones(len(series), bool), widths) ** SHARPENING
    coefficients = np.ascontiguousarray(coefficients.T)
    signs = (rng.choice([-1.0, 1.0], len(series)) for _ in range(count))
    return (fft.idct(coefficients * sign, norm="ortho") for sign in signs), kept
