"""Series without lags that keep every spectrum and every zero-lag covariance."""

from collections.abc import Iterator

import numpy as np

from cyclicdask.kernels.areas import end_matched
from cyclicdask.kernels.missing import bridge_gaps, frozen


def cycle_spectrum(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Fourier coefficients of one turn of the end-matched path, which lacks the repeated last sample."""
    path = end_matched(x, kept)
    bridge_gaps(path, kept)
    return np.fft.rfft(path[:-1], axis=0)


def conjugated(x: np.ndarray, kept: np.ndarray, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Closed paths in which, at each frequency, all channels' coefficients are conjugated or none."""
    spectrum = cycle_spectrum(x, kept)
    for _ in range(count):
        flip = rng.random((len(spectrum), 1)) < 0.5
        turn = np.fft.irfft(np.where(flip, spectrum.conj(), spectrum), len(x) - 1, axis=0)
        yield frozen(np.concatenate([turn, turn[:1]]))
