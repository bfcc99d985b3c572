"""Taking slow changes of amplitude out of a series, so that Fourier surrogates can stand for it."""

import numpy as np

from cyclicdask.numerics.jit import kernel

ENVELOPE_WIDTH = 2.0
"""The standard deviation of the window that gives a channel's envelope, in time scales."""
FEWEST_TIME_SCALES = 25
"""About four cycles, as a cycle lasts 2π time scales. Surrogates cannot stand for a shorter series."""
QUIETEST = 1e-12
"""A local variance under this share of the channel's own is not scaled up any further."""


@kernel
def _exponential_sums(x: np.ndarray, decay: np.ndarray) -> np.ndarray:
    """For each row t and column c, the sum over the rows s of `decay[c] ** |t − s| · x[s, c]`."""
    rows, columns = x.shape
    sums = np.empty((rows, columns))
    earlier = np.zeros(columns)
    later = np.zeros(columns)
    for t in range(rows):
        for c in range(columns):
            earlier[c] = decay[c] * earlier[c] + x[t, c]
            sums[t, c] = earlier[c]
    for t in range(rows - 1, -1, -1):
        for c in range(columns):
            sums[t, c] += later[c]
            later[c] = decay[c] * (later[c] + x[t, c])
    return sums


def local_means(x: np.ndarray, kept: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Each column's mean around each kept row, over the kept rows. Other rows are zero.

    The window is a bell of two exponential passes, with a standard deviation of `widths` rows for each column. It is
    the same forwards and backwards, so it adds no lag, and its cost does not grow with its width.
    """
    decay = (np.hypot(1, widths) - 1) / (np.hypot(1, widths) + 1)
    weights = np.repeat(kept[:, None].astype(float), x.shape[1], axis=1)
    sums = _exponential_sums(_exponential_sums(x * weights, decay), decay)
    totals = _exponential_sums(_exponential_sums(weights, decay), decay)
    return sums * (weights / np.maximum(totals, 1))


def z_scores(x: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The z-scores of the kept rows, with zero in the others; and each channel's standard deviation."""
    centred = np.where(kept[:, None], x - x[kept].mean(axis=0), 0)
    deviations = np.sqrt(np.einsum("tc,tc->c", centred, centred) / np.count_nonzero(kept))
    return centred / np.where(deviations > 0, deviations, 1), deviations


def flattened(scores: np.ndarray, kept: np.ndarray, step_weight: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Divide each channel of z-scores y by its envelope. Also give its time scale, `1 / √mean(Δy²)` samples.

    The envelope is the root mean square, over a few time scales, of the channel's values. Its steps, scaled to unit
    variance too, count in it `step_weight` times as much.
    """
    unbroken = kept[1:] & kept[:-1]
    steps = np.diff(scores, axis=0) ** 2 * unbroken[:, None]
    mean_steps = steps.sum(axis=0) / max(np.count_nonzero(unbroken), 1) + 1 / len(scores) ** 2
    time_scales = mean_steps**-0.5
    steps *= step_weight / 2 / mean_steps
    energy = scores**2
    energy[1:] += steps
    energy[:-1] += steps
    envelopes = np.sqrt(local_means(energy, kept, ENVELOPE_WIDTH * time_scales) + QUIETEST)
    return scores / envelopes, time_scales


def has_enough_cycles(kept: np.ndarray, time_scales: np.ndarray) -> bool:
    """Whether a series is long enough, beside its typical channel's time scale, to be tested against surrogates."""
    return bool(np.count_nonzero(kept) >= FEWEST_TIME_SCALES * np.median(time_scales))
