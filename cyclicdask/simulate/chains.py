"""The chain of offsets (Abraham 2022, section 3.1; Zimmerman et al. 2019, Fig. 10), alone and in a cohort."""

import numpy as np
import xarray as xr

SPEED_CHANGES_PER_CYCLE = 2


def _phase(rng: np.random.Generator, samples: int, cycles: float, jitter: float) -> np.ndarray:
    """Return a phase that advances through `cycles` turns, at a speed that wanders but is always positive."""
    knots = rng.normal(size=int(SPEED_CHANGES_PER_CYCLE * cycles) + 2)
    speed = np.exp(jitter * np.interp(np.linspace(0, len(knots) - 1, samples), np.arange(len(knots)), knots))
    return rng.uniform(0, 2 * np.pi) + 2 * np.pi * cycles * np.cumsum(speed) / speed.sum()


def _offsets(rng: np.random.Generator, channels: int, span: float, shuffle: bool) -> np.ndarray:
    """Return offsets that are evenly spaced over `span` turns. A whole turn does not repeat its start."""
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
    """Simulate channels that follow one wave, each at its own offset, at a speed that wanders.

    Parameters
    ----------
    channels
        The number of channels.
    samples
        The number of time points.
    cycles
        The number of turns that the wave makes.
    span
        The share of a turn over which the offsets are evenly spread.
    noise
        The standard deviation of each channel's own noise. The wave has an amplitude of 1.
    jitter
        How much the wave's speed wanders, on a logarithmic scale. At 0 the wave is a pure cosine.
    second_harmonic
        The amplitude of the wave's second harmonic, whose offsets are doubled.
    shared
        The standard deviation of a noise that all channels share.
    shuffle
        Deal the offsets out at random, so that the stored order of the channels tells nothing.
    rate
        The sampling rate, in Hz.
    seed
        The seed of the random numbers.

    Returns
    -------
    xarray.Dataset
        `series` is `(time, channel)`. `offset` is each channel's lag in radians, and `order` lists the channels from
        leader to follower. A second harmonic adds its own `second_offset` and `second_order`.
    """
    rng = np.random.default_rng(seed)
    names = _names(channels)
    phase = _phase(rng, samples, cycles, jitter)[:, None]
    offsets = _offsets(rng, channels, span, shuffle)
    x = np.cos(phase - offsets) + noise * rng.normal(size=(samples, channels))
    x += shared * rng.normal(size=(samples, 1))
    truth = {"offset": ("channel", offsets), "order": ("position", names[np.argsort(offsets)])}
    if second_harmonic:
        second = 2 * offsets % (2 * np.pi)
        x += second_harmonic * np.cos(2 * phase - second)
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
    """Simulate subjects in two groups, in whom some channels follow one wave and the rest are noise.

    Parameters
    ----------
    subjects
        The number of subjects. They alternate between the groups `control` and `patient`.
    visits
        The number of scans of each subject.
    channels
        The number of channels.
    chained
        How many of the channels follow the wave.
    samples
        The number of time points in a scan.
    rate
        The sampling rate, in Hz.
    frequency
        The wave's mean frequency, in Hz.
    noise
        The standard deviation of each channel's own noise. The wave has an amplitude of 1.
    individuality
        The standard deviation, in radians, of a subject's offsets about the cohort's. They are alike at each visit.
    effect
        The radians by which the last chained channel lags further behind in patients.
    seed
        The seed of the random numbers.

    Returns
    -------
    xarray.Dataset
        `series` is `(scan, time, channel)`, with the coordinates `subject`, `session` and `group`. `order` lists the
        chained channels from leader to follower, and `effect_pair` names the first and the last of them.
    """
    rng = np.random.default_rng(seed)
    names = _names(channels)
    members = rng.permutation(channels)[:chained]
    offsets = _offsets(rng, chained, 0.35, shuffle=False)
    x = noise * rng.normal(size=(subjects, visits, samples, channels))
    for subject in range(subjects):
        personal = offsets + individuality * rng.normal(size=chained)
        personal[-1] += effect * (subject % 2)
        for scan in x[subject]:
            scan[:, members] += np.cos(_phase(rng, samples, frequency * samples / rate, 0.4)[:, None] - personal)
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
