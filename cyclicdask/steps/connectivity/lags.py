"""The peak of each pair's cross-correlation within a range of lags."""

import functools
import math

import numpy as np

from cyclicdask.numerics.jit import finite_kernel

MOST_LAGS_BY_MATRIX = 40
"""Up to here a Fourier transform is faster as a matrix product."""
TILE_VALUES, LONGEST_SIDE = 2**23, 104
"""Bounds on a tile of pairs: for memory, and so that one of few lags stays in a cache."""


@functools.lru_cache(maxsize=16)
def _transforms(size: int, lags: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Matrices for `_Products`: of a block alone, of a block with what follows it, and back to the lags.

    The size is odd. Each frequency but zero has three rows, for the three real products that make a complex one.
    """
    angle = 2 * np.pi / size * np.outer(np.arange(1, size // 2 + 1), np.arange(size))
    cos, sin, one = np.cos(angle), np.sin(angle), np.ones((1, size))
    alone, followed = np.vstack([one, cos, sin, cos + sin]), np.vstack([one, cos, sin, cos - sin])
    back = np.vstack([one / 2, cos + sin, cos - sin, -sin]) * (2 / size)
    return alone[:, : size - lags].copy(), followed, back[:, : lags + 1].T.copy()


@finite_kernel
def _blocks(x: np.ndarray, hop: int, out: np.ndarray) -> np.ndarray:
    """Fill (sample, block, channel) with overlapping blocks, which are zero past the end."""
    for i in range(out.shape[0]):
        for block in range(out.shape[1]):
            t = min(block * hop + i, len(x) - 1)
            inside = 1.0 if block * hop + i < len(x) else 0.0
            for c in range(x.shape[1]):
                out[i, block, c] = inside * x[t, c]
    return out


class _Products:
    """`Σ a[t] b[t + lag]` for lags from 0, as (lag, a, b), by a product over short blocks at each frequency."""

    def __init__(self, x: np.ndarray, lags: int) -> None:
        self._lags, self._by_matrix = lags, lags <= MOST_LAGS_BY_MATRIX
        self.size = (2 * lags + 6) | 1 if self._by_matrix else 2 ** math.ceil(math.log2(2 * lags))
        hop, channels = self.size - lags, x.shape[1]
        blocks = _blocks(x, hop, np.empty((self.size, -(-len(x) // hop), channels)))
        if self._by_matrix:
            alone, followed, self._back = _transforms(self.size, lags)
            rows = blocks.reshape(self.size, -1)
            self._early = (alone @ rows[:hop]).reshape(len(alone), -1, channels)
            self._late = (followed @ rows).reshape(len(alone), -1, channels)
        else:
            self._early, self._late = np.fft.rfft(blocks[:hop], self.size, axis=0).conj(), np.fft.rfft(blocks, axis=0)

    def __call__(self, a: slice, b: slice) -> np.ndarray:
        cross = self._early[..., a].mT @ self._late[..., b]
        if self._by_matrix:
            return (self._back @ cross.reshape(len(cross), -1)).reshape(-1, *cross.shape[1:])
        return np.ascontiguousarray(np.fft.irfft(cross, axis=0)[: self._lags + 1])


@finite_kernel
def _gap_weights(x: np.ndarray, kept: np.ndarray, lags: int) -> np.ndarray:
    """Factors, for the earlier and the later sample of a pair, that make up for the energy lost at gaps.

    Without them each gap would shrink every lag but zero, and pull delays toward it. They are capped, so that a
    lag with few pairs left is not inflated.
    """
    rows, channels = x.shape
    lost, whole = np.zeros((2, lags + 1, channels)), np.empty(channels)
    for side in range(2):
        for gap in range(rows):
            for lag in range(0 if kept[gap] else min(lags, rows - 1 - gap if side else gap) + 1):
                for c in range(channels):
                    lost[side, lag, c] += x[gap + lag if side else gap - lag, c] ** 2
        for c in range(channels):
            whole[c] = 1.0
        for lag in range(lags + 1):
            for c in range(channels):
                lost[side, lag, c] = np.sqrt(1 / max(1 - lost[side, lag, c] / max(whole[c], 1e-300), 0.5))
                whole[c] -= x[lag if side else rows - 1 - lag, c] ** 2
    return lost


@finite_kernel
def _strongest(products: np.ndarray, weights: np.ndarray, first_a: int, first_b: int) -> np.ndarray:
    """Weight the (lag, a, b) products in place, and give each pair's lag of the largest magnitude; the shortest."""
    _, rows, columns = products.shape
    where, best = np.zeros((rows, columns)), np.empty(columns)
    for a in range(rows):
        for b in range(columns):
            best[b] = 0.0
        for lag in range(len(products)):
            early, late = weights[0, lag, first_a + a], weights[1, lag, first_b:]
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
    """Write the value, lag and edge flag of the stronger direction's peak for a tile of pairs, and for its mirror."""
    lags = len(forward) - 1
    for a in range(forward.shape[1]):
        row = first_a + a
        found[0, row, row], found[1, row, row], found[2, row, row] = 1.0, 0.0, 0.0
        for b in range(max(row + 1 - first_b, 0), forward.shape[2]):
            lag, other = int(ahead[a, b]), int(behind[b, a])
            peak, rival = forward[lag, a, b], backward[other, b, a]
            if abs(rival) > abs(peak) or (abs(rival) == abs(peak) and other < lag):
                lag, peak = -other, rival
            shift = 0.0
            if refine and abs(lag) < lags:
                before = forward[lag - 1, a, b] if lag > 0 else backward[1 - lag, b, a]
                after = forward[lag + 1, a, b] if lag >= 0 else backward[-1 - lag, b, a]
                bend = before - 2 * peak + after
                shift = 0.5 * (before - after) / bend if bend != 0 else 0.0
                peak -= 0.25 * (before - after) * shift
            column = first_b + b
            found[0, row, column] = found[0, column, row] = min(max(peak, -1.0), 1.0)
            found[1, row, column], found[1, column, row] = lag + shift, 0 - (lag + shift)
            found[2, row, column] = found[2, column, row] = abs(lag) == lags


def correlation_peaks(x: np.ndarray, kept: np.ndarray, lags: int, refine: bool) -> np.ndarray:
    """Each pair's peak, its lag in samples, and whether it is on the edge. `x` is centred, with unit norms."""
    weights, size = _gap_weights(x, kept, lags), x.shape[1]
    products, found = _Products(x, lags), np.empty((3, size, size))
    side = min(max(1, math.isqrt(TILE_VALUES // products.size)), LONGEST_SIDE)

    def tile(a: int, b: int) -> tuple[np.ndarray, np.ndarray]:
        values = products(slice(a, a + side), slice(b, b + side))
        return values, _strongest(values, weights, a, b)

    for a in range(0, size, side):
        for b in range(a, size, side):
            forward = tile(a, b)
            _peaks(*forward, *(forward if a == b else tile(b, a)), a, b, refine, found)
    return found
