"""The two-bar linkage (Abraham 2022, section 5.2)."""

import numpy as np
import xarray as xr

from cyclicdask.errors import UsageError

REACH, HEIGHT = 1.2, 1.0
CHANNELS = ("velocity_1", "velocity_2", "acceleration_1", "acceleration_2")


def _angles(time: np.ndarray, sway: float, cycles: float, elbow: int) -> np.ndarray:
    """Inverse kinematics of two bars of unit length, whose tip rises at a constant speed."""
    x, y = REACH + sway * np.sin(2 * np.pi * cycles * time), HEIGHT * time
    bend = elbow * np.arccos((x**2 + y**2) / 2 - 1)
    return np.stack([np.arctan2(y, x) - bend / 2, bend], axis=1)


def linkage(
    samples: int = 500, *, sway: float = 0.2, cycles: float = 2, elbow: int = 1, noise: float = 0.0, seed: int = 0
) -> xr.Dataset:
    """Simulate the joints of a two-bar linkage in two motor modes of one second each.

    In mode 0 the tip rises in a straight line. In mode 1 it also swings sideways.

    Parameters
    ----------
    samples
        The length of each mode.
    sway
        How far the tip swings, in lengths of a bar. It lies between 0 and 0.5.
    cycles
        How often it swings.
    elbow
        1 or -1, which chooses between the two solutions for the joints' angles.
    noise
        The standard deviation of each channel's noise.
    seed
        The seed of the random numbers.

    Returns
    -------
    xarray.Dataset
        The `series` of standardised velocities and accelerations, the true `mode` at each time, and each joint's
        `angle`.
    """
    if not 0 < sway < 0.5 or elbow not in (1, -1):
        raise UsageError("the tip must stay within reach. Give a sway between 0 and 0.5, and an elbow of 1 or -1.")
    time, step = np.arange(samples) / samples, 1e-4
    before, angle, after = (
        np.concatenate([_angles(time + offset, own, cycles, elbow) for own in (0, sway)]) for offset in (-step, 0, step)
    )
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
