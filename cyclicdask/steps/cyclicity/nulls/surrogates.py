"""Series without lags that keep every spectrum and every zero-lag covariance."""

import numpy as np

from cyclicdask.numerics.conditioning import bridge_gaps, end_matched

TERM_VALUES = 2**20


def cycle_spectrum(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return the Fourier coefficients of one turn of the end-matched path, which lacks the repeated last sample."""
    path = end_matched(x, kept)
    bridge_gaps(path, kept)
    return np.fft.rfft(path[:-1], axis=0)


def area_factors(spectrum: np.ndarray, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Find rows u and v, one for each frequency, such that the lead matrix of the turn is `Σ u vᵀ − v uᵀ`.

    Conjugating a frequency changes the sign of its term.
    """
    weight = 2 / samples * np.sin(2 * np.pi * np.arange(len(spectrum)) / samples)
    return spectrum.imag * weight[:, None], np.ascontiguousarray(spectrum.real)


def flipped_areas(u: np.ndarray, v: np.ndarray, flips: np.ndarray) -> np.ndarray:
    """Return the lead matrix's upper triangle for each row of `flips`, which marks the conjugated frequencies."""
    rows = min(max(16, TERM_VALUES // u.shape[1] ** 2), 2048)
    a, b = np.triu_indices(u.shape[1], 1)
    areas = np.zeros((len(flips), len(a)))
    for first in range(0, len(u), rows):
        block = slice(first, first + rows)
        areas += (1.0 - 2.0 * flips[:, block]) @ (u[block, a] * v[block, b] - v[block, a] * u[block, b])
    return areas
