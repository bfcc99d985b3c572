"""Scaling and regression over the kept rows of (time, channel) arrays."""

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
def standardise(x: np.ndarray, kept: np.ndarray, offset: np.ndarray, size: np.ndarray) -> None:
    """Set `x` to `(x - offset) / size`, with NaN in censored rows and in channels without a size."""
    factor = np.empty(len(size))
    for c in range(len(size)):
        factor[c] = 1 / size[c] if size[c] > 0 else np.nan
    for t in range(len(x)):
        for c in range(x.shape[1]):
            x[t, c] = (x[t, c] - offset[c]) * factor[c] if kept[t] else np.nan


def regress_out(x: np.ndarray, regressors: np.ndarray, kept: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Return the residual of `x` on `regressors` and a constant, fitted on the kept rows.

    A regressor whose standard deviation is at its `floor` is rounding error, and is ignored.
    """
    design = regressors - regressors[kept].mean(axis=0)
    size = design[kept].std(axis=0)
    design = design[:, size > floor] / size[size > floor]
    design[~kept] = 0
    basis, strength, _ = np.linalg.svd(design, full_matrices=False)
    basis = basis[:, strength > 1e-10 * strength.max(initial=0)]
    return x - basis @ (basis.T @ x)
