"""The peak of each pair's cross-correlation within a range of lags."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cyclicdask.kernels.jit import finite_kernel
from cyclicdask.kernels.missing import stretches

MOST_DIRECT_LAGS = 12
TILE_VALUES = 2**23


def _block_spectra(x: np.ndarray, lags: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """(frequency, block, channel) of consecutive blocks: each alone, and each with the samples that follow it."""
    hop = size - lags
    padded = np.concatenate([x, np.zeros((-len(x) % hop + lags, x.shape[1]))])
    windows = sliding_window_view(padded, size, axis=0)[::hop].transpose(2, 0, 1)
    return np.fft.rfft(windows[:hop], size, axis=0).conj(), np.fft.rfft(windows, axis=0)


class _Products:
    """`Σ a[t] b[t + lag]` for lags from 0, as (lag, a, b): a matrix product for each lag, or for each frequency."""

    def __init__(self, x: np.ndarray, lags: int) -> None:
        self._x, self._lags = x, lags
        self.depth = lags + 1
        if lags > MOST_DIRECT_LAGS:
            self.depth = min(2 ** math.ceil(math.log2(2 * lags)), 2 ** math.ceil(math.log2(len(x) + lags)))
            self._spectra = _block_spectra(x, lags, self.depth)

    def __call__(self, a: slice, b: slice) -> np.ndarray:
        x, lags = self._x, self._lags
        if lags <= MOST_DIRECT_LAGS:
            products = np.empty((lags + 1, x[:, a].shape[1], x[:, b].shape[1]))
            for lag in range(lags + 1):
                np.matmul(x[: len(x) - lag, a].T, x[lag:, b], out=products[lag])
            return products
        cross = self._spectra[0][..., a].mT @ self._spectra[1][..., b]
        return np.ascontiguousarray(np.fft.irfft(cross, axis=0)[: lags + 1])


def _apart(x: np.ndarray, kept: np.ndarray, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """The stretches, too far apart for a lag to join two, and weights that make up for the pairs lost at gaps.

    Without the weights each gap would shrink the longer lags, and pull every delay toward zero.
    """
    weights = np.ones((2, lags + 1, x.shape[1]))
    if kept.all():
        return x, weights
    runs, lag = stretches(kept), np.arange(lags + 1)
    energy = np.concatenate([np.zeros((1, x.shape[1])), np.cumsum(x * x, axis=0)])

    def used(start: int, stop: int) -> np.ndarray:
        """The energy of the earlier and of the later samples of the pairs, at each lag."""
        return np.stack(
            [
                energy[np.maximum(stop - lag, start)] - energy[start],
                energy[stop] - energy[np.minimum(start + lag, stop)],
            ]
        )

    remaining = sum(used(start, stop) for start, stop in runs)
    weights = np.sqrt(used(0, len(x)) / np.where(remaining > 0, remaining, np.inf))
    gap = np.zeros((lags, x.shape[1]))
    return np.concatenate([part for start, stop in runs for part in (x[start:stop], gap)][:-1]), weights


@finite_kernel
def _peaks(forward: np.ndarray, backward: np.ndarray, refine: bool) -> np.ndarray:
    """The value, lag and edge flag of each largest magnitude. Both inputs are (lag, pair); ties go to short lags."""
    lags, pairs = len(forward) - 1, forward.shape[1]
    out = np.zeros((3, pairs))
    best, where = out[0], out[1]
    for lag in range(lags + 1):
        for p in range(pairs):
            ahead, behind = abs(forward[lag, p]), abs(backward[lag, p])
            larger = ahead if ahead >= behind else behind
            signed = lag if ahead >= behind else -lag
            where[p] = signed if larger > best[p] else where[p]
            best[p] = larger if larger > best[p] else best[p]
    for p in range(pairs):
        lag = int(where[p])
        peak = forward[lag, p] if lag >= 0 else backward[-lag, p]
        out[2, p] = abs(lag) == lags
        if refine and abs(lag) < lags:
            before = forward[lag - 1, p] if lag > 0 else backward[1 - lag, p]
            after = forward[lag + 1, p] if lag >= 0 else backward[-1 - lag, p]
            bend = before - 2 * peak + after
            shift = 0.5 * (before - after) / bend if bend != 0 else 0.0
            where[p] += shift
            peak -= 0.25 * (before - after) * shift
        best[p] = min(max(peak, -1.0), 1.0)
    return out


def correlation_peaks(x: np.ndarray, kept: np.ndarray, lags: int, refine: bool) -> np.ndarray:
    """Each pair's peak, its lag in samples, and whether it is on the edge. `x` is centred, with unit norms."""
    gaps, size = not kept.all(), x.shape[1]
    x, weights = _apart(x, kept, lags)
    products, found = _Products(x, lags), np.empty((3, size, size))

    def weighted(a: slice, b: slice) -> np.ndarray:
        return products(a, b) * weights[0][:, a, None] * weights[1][:, None, b] if gaps else products(a, b)

    side = max(1, math.isqrt(TILE_VALUES // products.depth))
    tiles = [slice(first, first + side) for first in range(0, size, side)]
    for i, a in enumerate(tiles):
        for b in tiles[i:]:
            forward = weighted(a, b)
            backward = np.ascontiguousarray((forward if a == b else weighted(b, a)).mT)
            peaks = _peaks(forward.reshape(lags + 1, -1), backward.reshape(lags + 1, -1), refine)
            found[:, a, b] = peaks.reshape(3, *forward.shape[1:])
    upper = np.triu(found, 1)
    found = upper + upper.mT * np.array([1, -1, 1])[:, None, None]
    np.fill_diagonal(found[0], 1)
    return found
