"""The two-bar linkage (Abraham 2022, section 5.2)."""

import numpy as np
import xarray as xr

from cyclicdask.errors import UsageError

REACH = 1.2
HEIGHT = 1.0
CHANNELS = ("velocity_1", "velocity_2", "acceleration_1", "acceleration_2")


def _angles(time: np.ndarray, sway: float, cycles: float, elbow: int) -> np.ndarray:
    """Return the joint angles of two bars of unit length, whose tip rises at a constant speed."""
    x = REACH + sway * np.sin(2 * np.pi * cycles * time)
    y = HEIGHT * time
    bend = elbow * np.arccos((x**2 + y**2) / 2 - 1)
    return np.stack([np.arctan2(y, x) - bend / 2, bend], axis=-1)


def linkage(
    samples: int = 500, *, sway: float = 0.2, cycles: float = 2, elbow: int = 1, noise: float = 0.0, seed: int = 0
) -> xr.Dataset:
    """Simulate the joints of a two-bar linkage in two motor modes, which last one second each.

    In the first mode the tip rises in a straight line. In the second it also swings sideways.

    Parameters
    ----------
    samples
        The number of time points in each mode.
    sway
        How far the tip swings, in lengths of a bar. It must be between 0 and 0.5.
    cycles
        The number of swings.
    elbow
        Which way the linkage bends: 1 or -1.
    noise
        The standard deviation of the noise on each channel.
    seed
        The seed of the random numbers.

    Returns
    -------
    xarray.Dataset
        `series` holds the two joints' velocities and accelerations, standardised. `mode` is 0 or 1 at each time, and
        `angle` holds the joints' angles in radians.
    """
    if not 0 < sway < 0.5 or elbow not in (1, -1):
        raise UsageError("the tip must stay within reach. Give a sway between 0 and 0.5, and an elbow of 1 or -1.")
    time = np.arange(samples) / samples
    step = 1e-4
    nearby = time + np.array([[-step], [0], [step]])
    before, angle, after = np.hstack([_angles(nearby, 0, cycles, elbow), _angles(nearby, sway, cycles, elbow)])
    x = np.hstack([(after - before) / (2 * step), (after - 2 * angle + before) / step**2])
    x = (x - x.mean(axis=0)) / x.std(axis=0) + noise * np.random.default_rng(seed).normal(size=x.shape)
    return xr.Dataset(
        {
            "series": (("time", "channel"), x),
            "mode": ("time", np.repeat([0, 1], samples)),
            "angle": (("time", "joint"), angle),
        },
        {"time": ("time", np.arange(len(x)) / samples, {"units": "s"}), "channel": np.array(CHANNELS, object)},
        {"rate": float(samples)},
    )
