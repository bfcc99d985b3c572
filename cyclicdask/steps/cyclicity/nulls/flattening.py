"""Taking slow changes of amplitude out of a series, so that Fourier surrogates can stand for it."""

import numpy as np

ENVELOPE_WIDTH = 2.0
"""The standard deviation of the window that gives a channel's envelope, in time scales."""
FEWEST_TIME_SCALES = 25
"""About four cycles, as a cycle lasts 2π time scales. Surrogates cannot stand for a shorter series."""
QUIETEST = 1e-12
"""A local variance under this share of the channel's own is not scaled up any further."""


def _exponential_sums(x: np.ndarray, decay: float) -> np.ndarray:
    """For each place t along the last axis, sum `decay ** |t − s| · x[s]` over all the places s."""
    from scipy.signal import lfilter

    earlier = lfilter([1], [1, -decay], x)
    later = lfilter([0, decay], [1, -decay], x[..., ::-1])
    return earlier + later[..., ::-1]


def local_means(x: np.ndarray, kept: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Average each column around each kept row, over the kept rows. Other rows are zero.

    The window is a bell of two exponential passes, with a standard deviation of `widths` rows for each column. It is
    the same forwards and backwards, so it adds no lag, and its cost does not grow with its width.
    """
    decays = (np.hypot(1, widths) - 1) / (np.hypot(1, widths) + 1)
    means = np.empty(x.shape)
    for column, decay in enumerate(decays):
        sums, weights = _exponential_sums(_exponential_sums(np.array([x[:, column] * kept, kept]), decay), decay)
        means[:, column] = sums * kept / np.maximum(weights, 1)
    return means


def z_scores(x: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the z-scores of the kept rows, with zero in the others, and each channel's standard deviation."""
    centred = np.where(kept[:, None], x - x[kept].mean(axis=0), 0)
    deviations = np.sqrt(np.einsum("tc,tc->c", centred, centred) / np.count_nonzero(kept))
    return centred / np.where(deviations > 0, deviations, 1), deviations


def _squared_steps(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return np.diff(x, axis=0) ** 2 * (kept[1:] & kept[:-1])[:, None]


def time_scales_of(scores: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return the time scale of each channel of z-scores y, which is `1 / √mean(Δy²)` samples."""
    steps = max(np.count_nonzero(kept[1:] & kept[:-1]), 1)
    return (_squared_steps(scores, kept).sum(axis=0) / steps + 1 / len(scores) ** 2) ** -0.5


def flattened(scores: np.ndarray, kept: np.ndarray, time_scales: np.ndarray, step_weight: float = 0.0) -> np.ndarray:
    """Divide each channel of z-scores by its envelope.

    The envelope is the root mean square of the channel's values, over a few time scales. The channel's steps, scaled to
    unit variance too, count in it `step_weight` times as much.
    """
    steps = _squared_steps(scores, kept) * (step_weight / 2 * time_scales**2)
    energy = scores**2
    energy[1:] += steps
    energy[:-1] += steps
    return scores / np.sqrt(local_means(energy, kept, ENVELOPE_WIDTH * time_scales) + QUIETEST)


def has_enough_cycles(kept: np.ndarray, time_scales: np.ndarray) -> bool:
    """Check whether a series is long enough to be tested, beside its typical channel's time scale."""
    return bool(np.count_nonzero(kept) >= FEWEST_TIME_SCALES * np.median(time_scales))
