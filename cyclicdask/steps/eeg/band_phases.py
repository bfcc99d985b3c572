"""Hilbert phases of bands, and of bands' envelopes, straight from a spectrum and at a rate that suits each band."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from cyclicdask.numerics.jit import kernel

OVERSAMPLING = 6
"""Samples of a phase for each cycle of its band's width. A phase difference changes no faster than that width."""


def band_gain(frequencies: np.ndarray, band: tuple[float, float], transition: float) -> np.ndarray:
    """1 inside the band, ½ at its edges and 0 outside, joined by raised cosines."""
    inside = np.minimum(frequencies - band[0], band[1] - frequencies) / _skirt(band, transition)
    return 0.5 + 0.5 * np.sin(np.pi / 2 * np.clip(inside, -1, 1))


def _skirt(band: tuple[float, float], transition: float) -> float:
    """How far the gain reaches past an edge."""
    return min(transition / 2, (band[1] - band[0]) / 4, band[0] / 2)


@kernel
def _unit_rows(z: np.ndarray, first: int, stop: int) -> np.ndarray:
    """(channel, time) complex values as (time, 2, channel) cosines and sines."""
    out = np.empty((stop - first, 2, len(z)))
    for t in range(first, stop):
        for c in range(len(z)):
            out[t - first, 0, c], out[t - first, 1, c] = z[c, t].real, z[c, t].imag
        real, imaginary = out[t - first, 0], out[t - first, 1]
        for c in range(len(z)):
            scale = 1 / np.sqrt(real[c] * real[c] + imaginary[c] * imaginary[c] + 1e-300)
            real[c] *= scale
            imaginary[c] *= scale
    return out


@dataclass(frozen=True, slots=True)
class Spectra:
    """(channel, frequency) Fourier coefficients of `samples` samples, mirrored to `padded` with `pad` in front."""

    values: np.ndarray
    samples: int
    pad: int
    padded: int
    rate: float
    transition: float
    least_rate: float

    @classmethod
    def of(
        cls, x: np.ndarray, rate: float, bands: tuple[tuple[float, float], ...], transition: float, least_rate: float
    ) -> "Spectra":
        """Of (time, channel), up to the highest band. No phase will be sampled below `least_rate`."""
        pad = min(len(x), math.ceil(2 * rate / min(_skirt(band, transition) for band in bands)))
        padded = fft.next_fast_len(len(x) + 2 * pad, real=True)
        top = max(band[1] + _skirt(band, transition) for band in bands)
        values = np.empty((x.shape[1], min(padded // 2, math.ceil(top * padded / rate)) + 1), complex)
        for row, channel in zip(values, x.T, strict=True):
            channel = channel - channel.mean()
            mirrored = np.pad(channel / np.abs(channel).max(), (pad, padded - pad - len(x)), "reflect")
            row[:] = fft.rfft(mirrored)[: len(row)]
        return cls(values, len(x), pad, padded, rate, transition, least_rate)

    def take(self, channels: slice) -> "Spectra":
        return replace(self, values=self.values[channels])

    def _points(self, band: tuple[float, float], least_rate: float = 0.0) -> int:
        rate = max(OVERSAMPLING * (band[1] - band[0]), least_rate, self.least_rate)
        return min(self.padded, fft.next_fast_len(math.ceil(self.padded * rate / self.rate), real=True))

    def _analytic(self, band: tuple[float, float], points: int) -> np.ndarray:
        """Exact samples of the band's analytic signal, since the band is narrower than their rate."""
        gain = band_gain(np.arange(self.values.shape[1]) * self.rate / self.padded, band, self.transition)
        bins, folded = np.flatnonzero(gain), np.zeros((len(self.values), points), complex)
        folded[:, bins % points] = self.values[:, bins] * gain[bins]
        return fft.ifft(folded, overwrite_x=True)

    def envelope(self, band: tuple[float, float]) -> "Spectra":
        """The spectra of a band's amplitude, as far as slower bands reach."""
        values = fft.rfft(np.abs(self._analytic(band, self._points(band, 4 * band[0]))))
        return replace(self, values=values[:, : math.ceil(1.25 * band[0] * self.padded / self.rate) + 1].copy())

    def phasors(self, band: tuple[float, float]) -> np.ndarray:
        """(time, 2, channel): the cosine and sine of the band's phase, over the scan and one sample more."""
        points = self._points(band)
        first = round(self.pad * points / self.padded)
        stop = min(points, first + math.ceil(self.samples * points / self.padded) + 1)
        return _unit_rows(self._analytic(band, points), first, stop)

    def thinned(self, samples: np.ndarray | int, band: tuple[float, float]) -> np.ndarray:
        """Numbers of samples of the scan, as numbers of rows of the band's phasors."""
        return np.round(np.multiply(samples, self._points(band) / self.padded)).astype(np.int64)
