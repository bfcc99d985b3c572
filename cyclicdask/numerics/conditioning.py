"""Detrending, regression and scaling over the kept rows of (time, channel) arrays."""

import numpy as np

from cyclicdask.numerics.jit import kernel, variable
from cyclicdask.numerics.lanes import WIDTH, add, aligned_rows, load, splat

Line = tuple[np.ndarray, np.ndarray, float]
"""Each channel's mean and slope, and the mean time."""


@kernel
def fitted_line(x: np.ndarray, kept: np.ndarray) -> Line:
    """By least squares."""
    rows, channels = x.shape
    count = middle = spread = 0.0
    for t in range(rows):
        count += kept[t]
        middle += t * kept[t]
    middle /= count
    mean, slope = aligned_rows(1, channels, 0.0)[0], aligned_rows(1, channels, 0.0)[0]
    for t in range(rows):
        if kept[t]:
            spread += (t - middle) ** 2
            for c in range(0, channels, WIDTH):
                value = load(x, t * channels + c, channels - c)
                add(mean, c, value)
                add(slope, c, splat(t - middle) * value)
    for c in range(channels):
        mean[c] /= count
        slope[c] /= spread
    return mean, slope, middle


@kernel
def less_line(x: np.ndarray, kept: np.ndarray, line: Line, first: int, out: np.ndarray) -> np.ndarray:
    """Fill `out` with the rows from `first` on. Censored rows are zero."""
    mean, slope, middle = line
    for i in range(len(out)):
        t = first + i
        for c in range(x.shape[1]):
            out[i, c] = x[t, c] - mean[c] - (t - middle) * slope[c] if kept[t] else 0.0
    return out


def centred(x: np.ndarray, kept: np.ndarray, detrend: bool) -> np.ndarray:
    """A copy without each channel's mean and, if asked, its least-squares line. Censored rows are zero."""
    out = np.empty(x.shape)  # NumPy asks for huge pages, and numba does not
    _centre(x, kept, detrend, out)
    return out


@kernel
def _centre(x: np.ndarray, kept: np.ndarray, detrend: bool, out: np.ndarray) -> None:
    mean, slope, middle = fitted_line(x, kept)
    if not detrend:
        slope[:] = 0.0
    less_line(x, kept, (mean, slope, middle), variable(0), out)


@kernel
def moments(x: np.ndarray, kept: np.ndarray, follows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the mean, standard deviation and root quadratic variation of roughly centred channels.

    The variation is summed over the steps into the rows that `follows` marks.
    """
    rows, channels = x.shape
    sums = aligned_rows(4, channels, 0.0)
    mean, deviation, drift, variation = sums[0, :channels], sums[1, :channels], sums[2, :channels], sums[3, :channels]
    count = steps = 0
    for t in range(rows):
        if kept[t]:
            count += 1
            before = t - 1 if follows[t] else t
            steps += t - before
            for c in range(0, channels, WIDTH):
                value = load(x, t * channels + c, channels - c)
                step = value - load(x, before * channels + c, channels - c)
                add(mean, c, value)
                add(deviation, c, value * value)
                add(drift, c, step)
                add(variation, c, step * step)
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
    """The residual of `x` on `regressors` and a constant, fitted on the kept rows.

    A regressor whose standard deviation is at its `floor` is rounding error, and is ignored.
    """
    design = regressors - regressors[kept].mean(axis=0)
    size = design[kept].std(axis=0)
    design = design[:, size > floor] / size[size > floor]
    design[~kept] = 0
    basis, strength, _ = np.linalg.svd(design, full_matrices=False)
    basis = basis[:, strength > 1e-10 * strength.max(initial=0)]
    return x - basis @ (basis.T @ x)
