"""Measuring and scaling the kept rows of (time, channel) arrays."""

import numpy as np

from cyclicdask.numerics.jit import kernel


@kernel
def moments(x: np.ndarray, kept: np.ndarray, follows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the mean, standard deviation and root quadratic variation of roughly centred channels.

    The variation is summed over the steps into the rows that `follows` marks.
    """
    rows, channels = x.shape
    mean = np.zeros(channels)
    deviation = np.zeros(channels)
    drift = np.zeros(channels)
    variation = np.zeros(channels)
    count = steps = 0
    for t in range(rows):
        if kept[t]:
            count += 1
            before = t - 1 if follows[t] else t
            steps += t - before
            for c in range(channels):
                value = x[t, c]
                step = value - x[before, c]
                mean[c] += value
                deviation[c] += value * value
                drift[c] += step
                variation[c] += step * step
    for c in range(channels):
        mean[c] /= count
        deviation[c] = np.sqrt(max(deviation[c] / count - mean[c] ** 2, 0.0))
        about_drift = variation[c] - drift[c] ** 2 / max(steps, 1)
        variation[c] = np.sqrt(about_drift) if about_drift > 1e-13 * variation[c] else 0.0
    return mean, deviation, variation


@kernel
def standardise(x: np.ndarray, kept: np.ndarray, offset: np.ndarray, factor: np.ndarray) -> None:
    """Set `x` to `(x - offset) * factor`, with NaN in censored rows."""
    for t in range(len(x)):
        for c in range(x.shape[1]):
            x[t, c] = (x[t, c] - offset[c]) * factor[c] if kept[t] else np.nan
