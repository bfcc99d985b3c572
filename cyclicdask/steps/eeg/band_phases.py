"""The Hilbert phases of bands and of their envelopes, taken straight from a spectrum at a rate that suits each band.

Each side of a break has a Fourier transform of its own. Their lengths are multiples of one length, so that every side's
phases come out at the same rate.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import fft

from cyclicdask.numerics.bands import Band

OVERSAMPLING = 6
"""Samples of a phase for each cycle of its band's width. A phase difference changes no faster than that width."""


def band_gain(frequencies: np.ndarray, band: Band, transition: float) -> np.ndarray:
    """Return a gain that is 1 inside the band, ½ at its edges and 0 outside, joined by raised cosines."""
    inside = np.minimum(frequencies - band[0], band[1] - frequencies) / _skirt(band, transition)
    return 0.5 + 0.5 * np.sin(np.pi / 2 * np.clip(inside, -1, 1))


def _skirt(band: Band, transition: float) -> float:
    """Return how far the gain reaches past an edge, in Hz."""
    return min(transition / 2, (band[1] - band[0]) / 4, band[0] / 2)


class SideSpectrum(NamedTuple):
    """The (channel, frequency) coefficients of some rows, mirrored to `padded` samples with `pad` of those in front."""

    values: np.ndarray
    rows: slice
    pad: int
    padded: int


@dataclass(frozen=True, slots=True)
class Spectra:
    """The spectra of a series' sides. Each is padded to a multiple of `unit` samples."""

    sides: list[SideSpectrum]
    unit: int
    rate: float
    transition: float
    least_rate: float

    @classmethod
    def of(
        cls, x: np.ndarray, sides: list[slice], rate: float, bands: Sequence[Band], transition: float, least_rate: float
    ) -> Self:
        """Transform the `sides` of (time, channel) up to the highest band. No phase is sampled below `least_rate`."""
        settling = math.ceil(2 * rate / min(_skirt(band, transition) for band in bands))
        top = max(band[1] + _skirt(band, transition) for band in bands)
        shortest = min(len(x[rows]) for rows in sides)
        unit = fft.next_fast_len(shortest + 2 * min(shortest, settling), real=True)
        spectra = []
        for rows in sides:
            samples = len(x[rows])
            pad = min(samples, settling)
            padded = unit * math.ceil((samples + 2 * pad) / unit)
            values = np.empty((x.shape[1], min(padded // 2, math.ceil(top * padded / rate)) + 1), complex)
            for row, channel in zip(values, x[rows].T, strict=True):
                channel = channel - channel.mean()
                mirrored = np.pad(channel / (np.abs(channel).max() or 1), (pad, padded - pad - samples), "reflect")
                row[:] = fft.rfft(mirrored)[: len(row)]
            spectra.append(SideSpectrum(values, rows, pad, padded))
        return cls(spectra, unit, rate, transition, least_rate)

    @property
    def channels(self) -> int:
        return len(self.sides[0].values)

    def _changed(self, change: Callable[[SideSpectrum], np.ndarray]) -> Self:
        return replace(self, sides=[side._replace(values=change(side)) for side in self.sides])

    def take(self, channels: slice) -> Self:
        """Return the spectra of some channels."""
        return self._changed(lambda side: side.values[channels])

    def _points(self, band: Band, least_rate: float = 0.0) -> int:
        """Count the samples that a band needs for each `unit` of the scan's."""
        rate = max(OVERSAMPLING * (band[1] - band[0]), least_rate, self.least_rate)
        return min(self.unit, fft.next_fast_len(math.ceil(self.unit * rate / self.rate), real=True))

    def _analytic(self, side: SideSpectrum, band: Band, least_rate: float = 0.0) -> np.ndarray:
        """Sample a band's analytic signal. The samples are exact, since the band is narrower than their rate."""
        points = self._points(band, least_rate) * side.padded // self.unit
        gain = band_gain(np.arange(side.values.shape[1]) * self.rate / side.padded, band, self.transition)
        bins = np.flatnonzero(gain)
        folded = np.zeros((self.channels, points), complex)
        folded[:, bins % points] = side.values[:, bins] * gain[bins]
        return fft.ifft(folded, overwrite_x=True)

    def envelope(self, band: Band) -> Self:
        """Return the spectra of a band's amplitude, as far as slower bands reach."""

        def transform(side: SideSpectrum) -> np.ndarray:
            values = fft.rfft(np.abs(self._analytic(side, band, 4 * band[0])))
            return values[:, : math.ceil(1.25 * band[0] * side.padded / self.rate) + 1].copy()

        return self._changed(transform)

    def _unpadded(self, side: SideSpectrum, band: Band) -> slice:
        """Find the samples of a band that cover the side itself, and one more."""
        points = self._points(band)
        first = round(side.pad * points / self.unit)
        count = math.ceil((side.rows.stop - side.rows.start) * points / self.unit) + 1
        return slice(first, min(points * side.padded // self.unit, first + count))

    def phasors(self, band: Band) -> np.ndarray:
        """Return the (time, 2, channel) cosines and sines of a band's phase, for one side after another."""
        z = np.concatenate([self._analytic(side, band).T[self._unpadded(side, band)] for side in self.sides])
        phasors = np.empty((len(z), 2, self.channels))
        phasors[:, 0] = z.real
        phasors[:, 1] = z.imag
        phasors /= np.sqrt(np.einsum("tpc,tpc->tc", phasors, phasors) + 1e-300)[:, None]
        return phasors

    def windows(self, band: Band, firsts: np.ndarray, length: int) -> tuple[np.ndarray, int]:
        """Convert the first rows and the length of windows in the scan to rows of the band's phasors.

        A window that is not within one side is moved into one, and its result must not be used.
        """
        ratio = self._points(band) / self.unit
        length = round(length * ratio)
        parts = [self._unpadded(side, band) for side in self.sides]
        sizes = np.array([part.stop - part.start for part in parts])
        starts = np.array([side.rows.start for side in self.sides])
        side = np.maximum(np.searchsorted(starts, firsts, "right") - 1, 0)
        within = np.clip(np.round((firsts - starts[side]) * ratio).astype(np.int64), 0, sizes[side] - length)
        return (np.cumsum(sizes) - sizes)[side] + within, length
