"""Oscillators that switch between planted coupling modes."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from cyclicdask.errors import UsageError, suggestion
from cyclicdask.numerics.bands import BANDS, Band, band_pairs, mode_names

MODES = ("4-8", "4-8:30-45", "none", "13-20")


def _oscillation(rng: np.random.Generator, band: Band, samples: int, rate: float) -> np.ndarray:
    """Return a unit phasor whose phase wanders like that of noise in the middle four fifths of the band."""
    inside = np.abs(np.fft.fftfreq(samples, 1 / rate) - np.mean(band)) <= 0.4 * (band[1] - band[0])
    return np.exp(1j * np.angle(np.fft.ifft(inside * (rng.normal(size=samples) + 1j * rng.normal(size=samples)))))


def coupled_oscillators(
    channels: int = 4,
    modes: Sequence[str] = MODES,
    *,
    dwell: float | Sequence[float] = 30.0,
    rate: float = 200.0,
    bands: Sequence[Band] = BANDS,
    lag: float = np.pi / 2,
    noise: float = 0.5,
    shared: float = 0.0,
    seed: int = 0,
) -> xr.Dataset:
    """Simulate pairs of channels that go through a sequence of coupling modes.

    Channels 0 and 1 begin at the first mode, 2 and 3 at the second, and so on. Other pairs are never coupled.

    Parameters
    ----------
    channels
        The number of channels.
    modes
        The sequence of modes, named as by `coupling_modes`: `"4-8"`, `"4-8:30-45"` or `"none"`, for example.
    dwell
        The seconds spent in each mode: one number, or one for each mode.
    rate
        The sampling rate, in Hz.
    bands
        The frequency bands, as (low, high) in Hz.
    lag
        The radians by which a pair's second channel follows the first. Across bands, it is the amplitude of the
        second's fast oscillation that follows the first's slow phase.
    noise
        The standard deviation of each channel's own white noise. Oscillations have an amplitude of 1.
    shared
        The standard deviation of a noise that all channels share, at zero lag.
    seed
        The seed of the random numbers.

    Returns
    -------
    xarray.Dataset
        `series` is `(time, channel)`. `mode` is the truth for each time and pair, as an index into `coupling`, and
        `switch_time` says when it moves on. `first` and `second` name each pair's channels.
    """
    names = mode_names(bands)
    pairs = band_pairs(bands)
    for name in modes:
        if name not in names:
            raise UsageError(f"there is no mode {name!r}. {suggestion(name, names)}")
    if channels < 2 or not len(modes) or np.size(dwell) not in (1, len(modes)) or np.min(dwell) * rate < 1:
        raise UsageError("give at least two channels and one mode, and one positive dwell, or one for each mode.")
    numbers = np.array([names.index(name) for name in modes])
    top = max((bands[pairs[number - 1][1]][1] for number in numbers if number), default=0)
    if top >= rate / 2:
        raise UsageError(f"a band reaches {top:g} Hz, which a rate of {rate:g} Hz cannot hold. Raise the rate.")
    rng = np.random.default_rng(seed)
    ends = np.cumsum(np.broadcast_to(dwell, len(modes)), dtype=float)
    time = np.arange(round(ends[-1] * rate)) / rate
    truth = numbers[(np.searchsorted(ends, time, "right")[:, None] + np.arange(channels // 2)) % len(modes)]
    x = noise * rng.normal(size=(len(time), channels)) + shared * rng.normal(size=(len(time), 1))
    for pair, sequence in enumerate(truth.T):
        for number in np.unique(sequence[sequence > 0]):
            (slow, fast) = pairs[number - 1]
            active = sequence == number
            leader = _oscillation(rng, bands[slow], len(time), rate)
            follower = (leader * np.exp(-1j * lag)).real
            if fast != slow:
                follower = (1 + follower) * np.cos(np.pi * sum(bands[fast]) * time + rng.uniform(0, 2 * np.pi))
            x[active, 2 * pair] += leader.real[active]
            x[active, 2 * pair + 1] += follower[active]
    labels = np.array([f"osc{i:02d}" for i in range(channels)], object)
    return xr.Dataset(
        {
            "series": (("time", "channel"), x),
            "mode": (("time", "pair"), truth),
            "switch_time": ("switch", ends[:-1], {"units": "s"}),
        },
        {
            "time": ("time", time, {"units": "s"}),
            "channel": labels,
            "coupling": np.array(names, object),
            "first": ("pair", labels[: channels // 2 * 2 : 2]),
            "second": ("pair", labels[1::2]),
        },
        {"rate": rate},
    )
