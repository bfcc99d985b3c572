"""The peak of each pair's cross-correlation within a range of lags."""

import functools
import math

import numpy as np

from cyclicdask.numerics.jit import finite_kernel

MOST_LAGS_BY_MATRIX = 40
"""Up to this many lags, a Fourier transform is faster as a matrix product."""
TILE_VALUES = 2**23
LONGEST_SIDE = 104
"""Pairs are computed in square tiles. With few lags, a tile of this side stays in the processor's cache."""


@functools.lru_cache(maxsize=16)
def _transforms(size: int, lags: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Build Fourier transforms of an odd `size` as matrices: of a block, of it with what follows, and back to lags.

    Each frequency but zero has three rows, for the three real products that make up a complex one.
    """
    angle = 2 * np.pi / size * np.outer(np.arange(1, size // 2 + 1), np.arange(size))
    cos = np.cos(angle)
    sin = np.sin(angle)
    one = np.ones((1, size))
    alone = np.vstack([one, cos, sin, cos + sin])
    followed = np.vstack([one, cos, sin, cos - sin])
    back = np.vstack([one / 2, cos + sin, cos - sin, -sin]) * (2 / size)
    return alone[:, : size - lags].copy(), followed, back[:, : lags + 1].T.copy()


def _blocks(x: np.ndarray, size: int, hop: int) -> np.ndarray:
    """Cut a series into overlapping (sample, block, channel) blocks, which are zero past its end."""
    padded = np.concatenate([x, np.zeros((size, x.shape[1]))])
    return padded.take(np.arange(size)[:, None] + np.arange(0, len(x), hop), axis=0)


class _Products:
    """The sums `Σ a[t] b[t + lag]` for lags from 0.

    The series is cut into short blocks, whose spectra are multiplied and summed at each frequency.
    """

    def __init__(self, x: np.ndarray, lags: int) -> None:
        self._lags = lags
        self._by_matrix = lags <= MOST_LAGS_BY_MATRIX
        self.size = (2 * lags + 6) | 1 if self._by_matrix else 2 ** math.ceil(math.log2(2 * lags))
        hop = self.size - lags
        channels = x.shape[1]
        blocks = _blocks(x, self.size, hop)
        if self._by_matrix:
            alone, followed, self._back = _transforms(self.size, lags)
            rows = blocks.reshape(self.size, -1)
            self._early = (alone @ rows[:hop]).reshape(len(alone), -1, channels)
            self._late = (followed @ rows).reshape(len(alone), -1, channels)
        else:
            self._early = np.fft.rfft(blocks[:hop], self.size, axis=0).conj()
            self._late = np.fft.rfft(blocks, axis=0)

    def __call__(self, a: slice, b: slice) -> np.ndarray:
        """Return the (lag, a, b) sums between two ranges of channels."""
        cross = self._early[..., a].mT @ self._late[..., b]
        if self._by_matrix:
            return (self._back @ cross.reshape(len(cross), -1)).reshape(-1, *cross.shape[1:])
        return np.ascontiguousarray(np.fft.irfft(cross, axis=0)[: self._lags + 1])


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
    size = x.shape[1]
    weights = _gap_weights(x, kept, lags)
    products = _Products(x, lags)
    found = np.empty((3, size, size))
    side = min(max(1, math.isqrt(TILE_VALUES // products.size)), LONGEST_SIDE)

    def tile(a: int, b: int) -> tuple[np.ndarray, np.ndarray]:
        values = products(slice(a, a + side), slice(b, b + side))
        return values, _strongest(values, weights, a, b)

    for a in range(0, size, side):
        for b in range(a, size, side):
            forward = tile(a, b)
            backward = forward if a == b else tile(b, a)
            _peaks(*forward, *backward, a, b, refine, found)
    return found
