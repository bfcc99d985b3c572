"""The chain of offsets (Abraham 2022, section 3.1; Zimmerman et al. 2019, Fig. 10), alone and in a cohort."""

import numpy as np
import xarray as xr

CLOCK_KNOTS_A_CYCLE = 2


def _clock(rng: np.random.Generator, samples: int, cycles: float, jitter: float) -> np.ndarray:
    """A phase that always advances, at a speed that wanders, through `cycles` turns."""
    knots = rng.normal(size=int(CLOCK_KNOTS_A_CYCLE * cycles) + 2)
    speed = np.exp(jitter * np.interp(np.linspace(0, len(knots) - 1, samples), np.arange(len(knots)), knots))
    return rng.uniform(0, 2 * np.pi) + 2 * np.pi * cycles * np.cumsum(speed) / speed.sum()


def _offsets(rng: np.random.Generator, channels: int, span: float, shuffle: bool) -> np.ndarray:
    """Evenly spaced over `span` turns; a whole turn does not repeat its start."""
    offsets = np.linspace(0, 2 * np.pi * span, channels, endpoint=span < 1)
    return rng.permutation(offsets) if shuffle else offsets


def _names(count: int) -> np.ndarray:
    return np.array([f"roi{i:02d}" for i in range(count)], object)


def _time(samples: int, rate: float) -> tuple[str, np.ndarray, dict[str, str]]:
    return "time", np.arange(samples) / rate, {"units": "s"}


def chain(
    channels: int = 9,
    samples: int = 1200,
    *,
    cycles: float = 30,
    span: float = 0.35,
    noise: float = 0.1,
    jitter: float = 0.4,
    second_harmonic: float = 0.0,
    shared: float = 0.0,
    shuffle: bool = True,
    rate: float = 1.0,
    seed: int = 0,
) -> xr.Dataset:
    """Simulate channels that follow one wave, each at its own offset, under a random clock.

    Parameters
    ----------
    channels
        The number of channels.
    samples
        The length of the series.
    cycles
        How many turns the wave makes.
    span
        The share of a turn that the offsets cover.
    noise
        The standard deviation of each channel's own noise.
    jitter
        How much the clock's speed wanders, on a logarithmic scale.
    second_harmonic
        The amplitude of the wave's second harmonic, which has doubled offsets.
    shared
        The standard deviation of a signal that all the channels share.
    shuffle
        Give the offsets to the channels in a random order.
    rate
        Samples a second.
    seed
        The seed of the random numbers.

    Returns
    -------
    xarray.Dataset
        The `series`, each channel's `offset`, and the `order` from leader to follower. With a second harmonic, also its
        `second_offset` and `second_order`.
    """
    rng, names = np.random.default_rng(seed), _names(channels)
    clock, offsets = _clock(rng, samples, cycles, jitter)[:, None], _offsets(rng, channels, span, shuffle)
    x = np.cos(clock - offsets) + noise * rng.normal(size=(samples, channels))
    x += shared * rng.normal(size=(samples, 1))
    truth = {"offset": ("channel", offsets), "order": ("position", names[np.argsort(offsets)])}
    if second_harmonic:
        second = 2 * offsets % (2 * np.pi)
        x += second_harmonic * np.cos(2 * clock - second)
        truth |= {"second_offset": ("channel", second), "second_order": ("position", names[np.argsort(second)])}
    coordinates = {"time": _time(samples, rate), "channel": names}
    return xr.Dataset({"series": (("time", "channel"), x), **truth}, coordinates, {"rate": rate})


def cohort(
    subjects: int = 24,
    visits: int = 2,
    *,
    channels: int = 40,
    chained: int = 8,
    samples: int = 300,
    rate: float = 0.5,
    frequency: float = 0.03,
    noise: float = 0.5,
    individuality: float = 0.08,
    effect: float = 0.1,
    seed: int = 0,
) -> xr.Dataset:
    """Simulate two groups of subjects, in whom some channels follow one wave and the rest are noise.

    Parameters
    ----------
    subjects
        The number of subjects. Every second one is in the group `patient`, and the others in `control`.
    visits
        The number of scans of each subject.
    channels
        The number of channels.
    chained
        How many of them follow the wave.
    samples
        The length of each scan.
    rate
        Samples a second.
    frequency
        The wave's mean frequency, in Hz.
    noise
        The standard deviation of each channel's noise.
    individuality
        By how many radians a subject's offsets differ from the cohort's, alike at each visit.
    effect
        By how many radians the second channel of `effect_pair` lags further behind in patients.
    seed
        The seed of the random numbers.

    Returns
    -------
    xarray.Dataset
        The `series` as `(scan, time, channel)`, the `order` of the chained channels from leader to follower, and the
        `effect_pair`. The scans have the coordinates `subject`, `session` and `group`.
    """
    rng, names = np.random.default_rng(seed), _names(channels)
    members = rng.permutation(channels)[:chained]
    offsets = _offsets(rng, chained, 0.35, shuffle=False)
    x = noise * rng.normal(size=(subjects, visits, samples, channels))
    for subject in range(subjects):
        own = offsets + individuality * rng.normal(size=chained)
        own[-1] += effect * (subject % 2)
        for scan in x[subject]:
            scan[:, members] += np.cos(_clock(rng, samples, frequency * samples / rate, 0.4)[:, None] - own)
    labels = np.array([f"{subject + 1:02d}" for subject in range(subjects)], object)
    return xr.Dataset(
        {
            "series": (("scan", "time", "channel"), x.reshape(-1, samples, channels)),
            "order": ("position", names[members]),
            "effect_pair": ("member", names[members[[0, -1]]]),
        },
        {
            "time": _time(samples, rate),
            "channel": names,
            "subject": ("scan", np.repeat(labels, visits)),
            "session": ("scan", np.tile(np.array([str(visit + 1) for visit in range(visits)], object), subjects)),
            "group": ("scan", np.repeat(np.resize(np.array(["control", "patient"], object), subjects), visits)),
        },
        {"rate": rate},
    )
