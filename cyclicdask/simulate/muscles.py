"""EMG with force ramps and planted synergies (Abraham 2022, sections 5.3 to 5.6)."""

import numpy as np
import xarray as xr

from cyclicdask.errors import UsageError, suggestion

REST = 1.5
HOLD = 1.0
RELEASE = 0.5
DELAY = 0.05
"""Seconds by which force follows EMG."""
SWITCH = 0.04
"""Seconds in which one synergy gives way to the next."""
AXES = ("Fx", "Fy", "Fz", "Mx", "My", "Mz")
NEWTONS = 100.0
LEVER = 0.2
VOLTS = 1e-3


def _wrenches(rng: np.random.Generator, count: int) -> np.ndarray:
    """Return a force of unit size and its moment for each synergy, at right angles to those of the one before."""
    frames = [np.linalg.qr(rng.normal(size=(3, 3)))[0][np.arange(count) % 3] for _ in range(2)]
    return np.hstack([frames[0], LEVER * frames[1]])


def emg(
    ramps: int = 4, muscles: int = 8, *, changes: int = 1, rise: float = 3.0, rate: float = 1000.0,
    force_rate: float = 100.0, faulty: str | None = None, task: int = 0, noise: float = 0.02, seed: int = 0,
) -> xr.Dataset:  # fmt: skip
    """Simulate raw EMG during ramps of force, with synergies that change within each ramp.

    The force rises evenly, holds and is released. It turns 50 ms after each change of synergy.

    Parameters
    ----------
    ramps
        The number of ramps.
    muscles
        The number of muscles on each side of the task_rng.
    changes
        How often the synergy changes within a ramp.
    rise
        The seconds for which the force rises.
    rate
        The sampling rate of the EMG, in Hz.
    force_rate
        The sampling rate of the force, in Hz.
    faulty
        The name of a channel, such as `"muscle03_R"`, that gets large spikes in both directions.
    task
        The number of the task. The synergies' weights depend on it alone.
    noise
        The size of the sensors' noise and of the 60 Hz hum, as a share of the strongest activity.
    seed
        The seed of everything but the synergies' weights and directions.

    Returns
    -------
    xarray.Dataset
        `series` is the EMG in volts, and `force` holds three forces and three moments. `ramp_start` and `ramp_end` are
        the times at which the force passes 30% and 90% of its peak, and `change_time` holds the changes between them.
        `synergy` is the one that is active at each time, or -1 at rest, and `weights` is each one's pattern.
    """
    names = [f"muscle{i + 1:02d}_{side}" for side in "LR" for i in range(muscles)]
    if faulty is not None and faulty not in names:
        raise UsageError(f"there is no channel {faulty!r}. {suggestion(faulty, names)}")
    rng = np.random.default_rng([seed, task])
    task_rng = np.random.default_rng(task)
    weights = np.array([task_rng.permutation(np.geomspace(0.1, 1, len(names))) for _ in range(changes + 1)])
    period = REST + rise + HOLD + RELEASE
    onsets = REST + period * np.arange(ramps)
    peaks = rng.uniform(0.7, 1, ramps)
    shares = (np.arange(changes) + 1 + rng.uniform(-0.4, 0.4, (ramps, changes))) / (changes + 1)
    change_time = onsets[:, None] + rise * (0.3 + 0.6 * shares) - DELAY

    def drive(time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the effort at each time, and each synergy's share of it."""
        effort, stage = np.zeros((2, len(time)))
        for onset, peak, switches in zip(onsets - DELAY, peaks, change_time, strict=True):
            level = np.interp(time - onset, np.cumsum([0, rise, HOLD, RELEASE]), [0, peak, peak, 0])
            effort += level
            stage += (level > 0) * np.clip((time[:, None] - switches) / SWITCH + 0.5, 0, 1).sum(axis=1)
        return effort[:, None], np.maximum(1 - np.abs(stage[:, None] - np.arange(changes + 1)), 0)

    duration = ramps * period + REST
    time = np.arange(round(duration * rate)) / rate
    force_time = np.arange(round(duration * force_rate)) / force_rate
    effort, blend = drive(time)
    x = VOLTS * (effort * (blend @ weights) + noise) * rng.normal(size=(len(time), len(names)))
    x += VOLTS * noise * np.sin(2 * np.pi * 60 * time)[:, None]
    if faulty:
        spikes = rng.choice(len(time), 2 * round(time[-1]), replace=False)
        x[spikes, names.index(faulty)] += 30 * VOLTS * (-1) ** np.arange(len(spikes))
    exerted, mix = drive(force_time - DELAY)
    wrench = mix @ _wrenches(task_rng, changes + 1)
    wrench *= exerted / np.linalg.norm(wrench[:, :3], axis=1, keepdims=True)
    force = NEWTONS * (wrench + noise / 4 * np.repeat([1, LEVER], 3) * rng.normal(size=wrench.shape))
    return xr.Dataset(
        {
            "series": (("time", "channel"), x),
            "force": (("force_time", "force_channel"), force),
            "synergy": ("time", np.where(effort[:, 0] > 0, blend.argmax(axis=1), -1)),
            "weights": (("stage", "channel"), weights),
            "ramp_start": ("ramp", onsets + 0.3 * rise),
            "ramp_end": ("ramp", onsets + 0.9 * rise),
            "change_time": (("ramp", "change"), change_time),
        },
        {
            "time": ("time", time, {"units": "s"}),
            "force_time": ("force_time", force_time, {"units": "s"}),
            "channel": np.array(names, object),
            "force_channel": np.array(AXES, object),
        },
    )
