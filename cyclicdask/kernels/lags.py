"""The peak of each pair's cross-correlation within a range of lags."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cyclicdask.kernels.jit import finite_kernel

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


def _gap_weights(x: np.ndarray, kept: np.ndarray, lags: int) -> np.ndarray:
    """Factors, for the earlier and the later sample of a pair, that make up for the energy lost at gaps.

    Without them each gap would shrink every lag but zero, and pull delays toward it. They are capped, so that a
    lag with few pairs left is not inflated.
    """
    energy, mask = x * x, kept.astype(float)
    weights = np.empty((2, lags + 1, x.shape[1]))
    for side, (own, partner) in enumerate([(energy, mask), (energy[::-1].copy(), mask[::-1].copy())]):
        whole = np.cumsum(own, axis=0)[::-1][: lags + 1]
        paired = np.array([partner[lag:] @ own[: len(x) - lag] for lag in range(lags + 1)])
        weights[side] = np.sqrt(whole / np.maximum(paired, whole / 2 + 1e-300))
    return weights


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
    weights, size = None if kept.all() else _gap_weights(x, kept, lags), x.shape[1]
    products, found = _Products(x, lags), np.empty((3, size, size))

    def weighted(a: slice, b: slice) -> np.ndarray:
        return products(a, b) if weights is None else products(a, b) * weights[0][:, a, None] * weights[1][:, None, b]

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
