"""The peak of each pair's cross-correlation within a range of lags.

The series is cut into short blocks. Their spectra are multiplied and summed at each frequency, which gives the sums
`Σ a[t] b[t + lag]` for lags from 0.
"""

import math

import numpy as np

from cyclicdask.numerics.jit import finite_kernel

TILE_VALUES = 2**18
"""Pairs are computed in square tiles of about this many values."""


@finite_kernel
def _gap_weights(x: np.ndarray, kept: np.ndarray, lags: int) -> np.ndarray:
    """Compute (side, lag, channel) factors that make up for the energy that each lag loses at gaps.

    Side 0 is the earlier sample of a pair, and side 1 the later. Without these factors each gap would shrink every lag
    but zero, and pull delays toward zero. They are capped, so that a lag with few pairs left is not inflated.
    """
    rows, channels = x.shape
    lost = np.zeros((2, lags + 1, channels))
    for side in range(2):
        for gap in range(rows):
            room = rows - 1 - gap if side else gap
            for lag in range(0 if kept[gap] else min(lags, room) + 1):
                for c in range(channels):
                    lost[side, lag, c] += x[gap + lag if side else gap - lag, c] ** 2
        whole = np.ones(channels)
        for lag in range(lags + 1):
            for c in range(channels):
                lost[side, lag, c] = np.sqrt(1 / max(1 - lost[side, lag, c] / max(whole[c], 1e-300), 0.5))
                whole[c] -= x[lag if side else rows - 1 - lag, c] ** 2
    return lost


@finite_kernel
def _strongest(products: np.ndarray, weights: np.ndarray, first_a: int, first_b: int) -> np.ndarray:
    """Weight the (lag, a, b) products in place, and return the first lag at which each pair's is largest in size."""
    _, rows, columns = products.shape
    where = np.zeros((rows, columns))
    best = np.empty(columns)
    for a in range(rows):
        best[:] = 0.0
        for lag in range(len(products)):
            early = weights[0, lag, first_a + a]
            late = weights[1, lag, first_b:]
            for b in range(columns):
                value = products[lag, a, b] * early * late[b]
                products[lag, a, b] = value
                where[a, b] = lag if abs(value) > best[b] else where[a, b]
                best[b] = abs(value) if abs(value) > best[b] else best[b]
    return where


@finite_kernel
def _peaks(
    forward: np.ndarray, ahead: np.ndarray, backward: np.ndarray, behind: np.ndarray, first_a: int, first_b: int,
    refine: bool, found: np.ndarray,
) -> None:  # fmt: skip
    """Write each pair's peak, lag and edge flag into `found`, for one tile of pairs and its mirror image.

    `forward` holds the products in which a comes first, and `ahead` their strongest lags. `backward` and `behind` are
    the same with b first. The stronger of the two directions wins.
    """
    lags = len(forward) - 1
    for a in range(forward.shape[1]):
        row = first_a + a
        found[:, row, row] = 1.0, 0.0, 0.0
        for b in range(max(row + 1 - first_b, 0), forward.shape[2]):
            lag = int(ahead[a, b])
            other = int(behind[b, a])
            peak = forward[lag, a, b]
            rival = backward[other, b, a]
            if abs(rival) > abs(peak) or (abs(rival) == abs(peak) and other < lag):
                lag = -other
                peak = rival
            shift = 0.0
            if refine and abs(lag) < lags:
                before = forward[lag - 1, a, b] if lag > 0 else backward[1 - lag, b, a]
                after = forward[lag + 1, a, b] if lag >= 0 else backward[-1 - lag, b, a]
                bend = before - 2 * peak + after
                shift = 0.5 * (before - after) / bend if bend != 0 else 0.0
                peak -= 0.25 * (before - after) * shift
            column = first_b + b
            found[0, row, column] = found[0, column, row] = min(max(peak, -1.0), 1.0)
            found[1, row, column] = lag + shift
            found[1, column, row] = 0 - (lag + shift)
            found[2, row, column] = found[2, column, row] = abs(lag) == lags


def correlation_peaks(x: np.ndarray, kept: np.ndarray, lags: int, refine: bool) -> np.ndarray:
    """Find each pair's peak, its lag in samples, and whether it is on the edge. `x` is centred, with unit norms."""
    from scipy import fft

    channels = x.shape[1]
    length = fft.next_fast_len(2 * lags + 6, real=True)
    hop = length - lags
    blocks = np.pad(x, ((0, length), (0, 0)))[np.arange(length)[:, None] + np.arange(0, len(x), hop)]
    early = fft.rfft(blocks[:hop], length, axis=0).conj().mT
    late = fft.rfft(blocks, axis=0)
    weights = _gap_weights(x, kept, lags)
    side = max(1, math.isqrt(TILE_VALUES // length))

    def tile(a: int, b: int) -> tuple[np.ndarray, np.ndarray]:
        products = fft.irfft(early[:, a : a + side] @ late[..., b : b + side], length, axis=0)
        products = np.ascontiguousarray(products[: lags + 1])
        return products, _strongest(products, weights, a, b)

    found = np.empty((3, channels, channels))
    for a in range(0, channels, side):
        for b in range(a, channels, side):
            forward = tile(a, b)
            backward = forward if a == b else tile(b, a)
            _peaks(*forward, *backward, a, b, refine, found)
    return found
