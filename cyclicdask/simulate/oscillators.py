"""Oscillators that switch between planted coupling modes."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from cyclicdask.errors import UsageError, suggestion
from cyclicdask.numerics.bands import BANDS, Band, band_pairs, mode_names

MODES = ("4-8", "4-8:30-45", "none", "13-20")


def _oscillation(rng: np.random.Generator, band: Band, samples: int, rate: float) -> np.ndarray:
    """A unit phasor whose phase wanders as that of noise in the middle four fifths of the band."""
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
    """Simulate pairs of oscillators of unit amplitude that switch between coupling modes.

    Channels 0 and 1 go through the modes in turn, channels 2 and 3 begin one mode later, and so on. Channels of
    different pairs are never coupled.

    Parameters
    ----------
    channels
        The number of channels.
    modes
        The modes, named as by `coupling_modes`.
    dwell
        The seconds spent in a mode, as one number or one for each mode.
    rate
        Samples a second.
    bands
        The bands to which the modes refer, in Hz.
    lag
        By how many radians the second channel follows the first. Across bands, it is the amplitude of the second's fast
        oscillation that follows the first's slow phase.
    noise
        The standard deviation of each channel's own white noise.
    shared
        The standard deviation of white noise that all the channels share, at zero lag.
    seed
        The seed of the random numbers.

    Returns
    -------
    xarray.Dataset
        The `series`, each pair's true `mode` as a position along `coupling`, and each `switch_time`. The coordinates
        `first` and `second` name a pair's channels.
    """
    names, pairs = mode_names(bands), band_pairs(bands)
    for name in modes:
        if name not in names:
            raise UsageError(f"there is no mode {name!r}. {suggestion(name, names)}")
    if channels < 2 or not len(modes) or np.size(dwell) not in (1, len(modes)) or np.min(dwell) * rate < 1:
        raise UsageError("give at least two channels and one mode, and one positive dwell, or one for each mode.")
    numbers = np.array([names.index(name) for name in modes])
    if (top := max((bands[pairs[number - 1][1]][1] for number in numbers if number), default=0)) >= rate / 2:
        raise UsageError(f"a band reaches {top:g} Hz, which a rate of {rate:g} Hz cannot hold. Raise the rate.")
    rng, ends = np.random.default_rng(seed), np.cumsum(np.broadcast_to(dwell, len(modes)), dtype=float)
    time = np.arange(round(ends[-1] * rate)) / rate
    truth = numbers[(np.searchsorted(ends, time, "right")[:, None] + np.arange(channels // 2)) % len(modes)]
    x = noise * rng.normal(size=(len(time), channels)) + shared * rng.normal(size=(len(time), 1))
    for pair, own in enumerate(truth.T):
        for number in np.unique(own[own > 0]):
            (slow, fast), active = pairs[number - 1], own == number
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
