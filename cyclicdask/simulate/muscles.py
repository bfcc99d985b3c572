"""EMG with force ramps and planted synergies (Abraham 2022, sections 5.3 to 5.6)."""

import numpy as np
import xarray as xr

from cyclicdask.errors import UsageError, suggestion

REST, HOLD, RELEASE = 1.5, 1.0, 0.5
DELAY = 0.05
"""Seconds by which force follows EMG."""
SWITCH = 0.04
"""Seconds in which one synergy gives way to the next."""
AXES = ("Fx", "Fy", "Fz", "Mx", "My", "Mz")
NEWTONS, LEVER, VOLTS = 100.0, 0.2, 1e-3


def _wrenches(rng: np.random.Generator, count: int) -> np.ndarray:
    """For each synergy a force of unit size and its moment, turned by a right angle from the one before."""
    frames = [np.linalg.qr(rng.normal(size=(3, 3)))[0][np.arange(count) % 3] for _ in range(2)]
    return np.hstack([frames[0], LEVER * frames[1]])


def emg(
    ramps: int = 4, muscles: int = 8, *, changes: int = 1, rise: float = 3.0, rate: float = 1000.0,
    force_rate: float = 100.0, faulty: str | None = None, task: int = 0, noise: float = 0.02, seed: int = 0,
) -> xr.Dataset:  # fmt: skip
    """Simulate raw EMG with planted synergies, and the force and moments that it exerts.

    In each ramp the force rises evenly, holds and is released. While it rises the synergy changes, and 50 ms after each
    change the force turns.

    Parameters
    ----------
    ramps
        The number of ramps.
    muscles
        The number of muscles on each side.
    changes
        How often the synergy changes in a ramp.
    rise
        The seconds for which the force rises.
    rate
        EMG samples a second.
    force_rate
        Force samples a second.
    faulty
        The name of a channel that gets large spikes in both directions.
    task
        The number of the task, on which alone the synergies' weights depend.
    noise
        The size of the background noise and the mains hum, as a share of the strongest activity.
    seed
        The seed of the random numbers.

    Returns
    -------
    xarray.Dataset
        The `series` in volts, the `force`, the true `synergy` at each time, its `weights` and each `change_time`.
        `ramp_start` and `ramp_end` are when the force passes 30% and 90% of its peak.
    """
    names = [f"muscle{i + 1:02d}_{side}" for side in "LR" for i in range(muscles)]
    if faulty is not None and faulty not in names:
        raise UsageError(f"there is no channel {faulty!r}. {suggestion(faulty, names)}")
    rng, body = np.random.default_rng([seed, task]), np.random.default_rng(task)
    weights = np.array([body.permutation(np.geomspace(0.1, 1, len(names))) for _ in range(changes + 1)])
    period = REST + rise + HOLD + RELEASE
    onsets, peaks = REST + period * np.arange(ramps), rng.uniform(0.7, 1, ramps)
    shares = (np.arange(changes) + 1 + rng.uniform(-0.4, 0.4, (ramps, changes))) / (changes + 1)
    change_time = onsets[:, None] + rise * (0.3 + 0.6 * shares) - DELAY

    def drive(time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The effort, and each synergy's share of it."""
        effort, stage = np.zeros((2, len(time)))
        for onset, peak, switches in zip(onsets - DELAY, peaks, change_time, strict=True):
            own = np.interp(time - onset, np.cumsum([0, rise, HOLD, RELEASE]), [0, peak, peak, 0])
            effort += own
            stage += (own > 0) * np.clip((time[:, None] - switches) / SWITCH + 0.5, 0, 1).sum(axis=1)
        return effort[:, None], np.maximum(1 - np.abs(stage[:, None] - np.arange(changes + 1)), 0)

    time, force_time = (np.arange(round((ramps * period + REST) * own)) / own for own in (rate, force_rate))
    effort, blend = drive(time)
    x = VOLTS * (effort * (blend @ weights) + noise) * rng.normal(size=(len(time), len(names)))
    x += VOLTS * noise * np.sin(2 * np.pi * 60 * time)[:, None]
    if faulty:
        spikes = rng.choice(len(time), 2 * round(time[-1]), replace=False)
        x[spikes, names.index(faulty)] += 30 * VOLTS * (-1) ** np.arange(len(spikes))
    exerted, mix = drive(force_time - DELAY)
    wrench = mix @ _wrenches(body, changes + 1)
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
