"""Phase locking between two sets of channels in windows, tested against cut-and-swap surrogates."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.numerics.jit import inlined, kernel
from cyclicdask.steps.eeg.band_phases import Spectra

MOST_ROUNDS = 200
LEAK_RATIO, LEAK_SPREADS = 0.5, 2.0


def cut_and_swap(rng: np.random.Generator, enough: np.ndarray, length: int, cuts: int, count: int) -> np.ndarray:
    """(2, count) starts of windows in one channel, and of what lies beside them when the other is cut and swapped.

    Cuts are at least a window from either end. No window spans the seam, or starts where `enough` is false.
    """
    samples = len(enough) + length - 1
    allowed = np.pad(enough, (0, length - 1))
    shifts, found = np.resize(rng.integers(length, samples - length + 1, cuts), max(cuts, count)), []
    for _ in range(MOST_ROUNDS):
        here = rng.choice(np.flatnonzero(enough), len(shifts))
        there = (here + shifts) % samples
        found.append(np.array([here, there])[:, allowed[there]])
        if sum(part.shape[1] for part in found) >= count:
            starts = np.concatenate(found, axis=1)[:, :count]
            return starts[:, np.argsort(starts[0], kind="stable")]
    raise ScanError("too few of its samples lie in uncensored windows to make surrogates. Lower min_kept or window.")


@kernel
def _products(a: np.ndarray, b: np.ndarray, here: np.ndarray, there: np.ndarray, length: int) -> np.ndarray:
    """(window, a, b): `Re mean(a · conj b)` of (time, 2, channel) phasors, as a matrix product for each window."""
    out = np.empty((len(here), a.shape[2], b.shape[2]))
    left, right, last = a.reshape(-1, a.shape[2]), b.reshape(-1, b.shape[2]), len(a) - length
    for w in range(len(here)):
        i, j = 2 * min(here[w], last), 2 * min(there[w], last)
        np.dot(left[i : i + 2 * length].T, right[j : j + 2 * length], out[w])
    out *= 1 / length
    return out


@kernel
def _magnitudes(x: np.ndarray) -> np.ndarray:
    """The absolute values of a matrix, transposed."""
    out = np.empty((x.shape[1], len(x)))
    for first in range(0, len(x), 16):
        for j in range(x.shape[1]):
            for i in range(first, min(first + 16, len(x))):
                out[j, i] = abs(x[i, j])
    return out


@inlined
def _tail(value: float, mean_square: float) -> float:
    """The chance of so large a value, for a correlation coefficient with this mean square about zero.

    A short scan has too few independent surrogates to show their tail, but enough to give their mean square.
    """
    freedom = max(1 / mean_square - 1.5, 0.5)
    return math.erfc(math.sqrt(-0.5 * freedom * math.log1p(-min(value * value, 1 - 1e-15))))


@kernel
def _compare(observed: np.ndarray, null: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For (window, pair) values and each pair's null, whose `most` largest are last and in order: how many
    reach each value, or should by `_tail` if that is more; and the null's mean and standard deviation."""
    reached, (pairs, draws) = np.empty(observed.shape, np.int32), null.shape
    mean, spread = np.empty(pairs), np.empty(pairs)
    for pair in range(pairs):
        own, total, squares = null[pair], 0.0, 0.0
        for i in range(draws):
            total += own[i]
            squares += own[i] * own[i]
        mean[pair] = total / draws
        spread[pair] = np.sqrt(max(squares / draws - mean[pair] ** 2, 1e-24))
        for w in range(len(observed)):
            value, low, high = abs(observed[w, pair]), draws - most, draws
            high = low if value <= own[low] else high
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if own[middle] < value else (low, middle)
            expected = int((draws + 1) * _tail(value, squares / draws)) if draws - low < most else 0
            reached[w, pair] = max(draws - low, expected)
    return reached, mean, spread


@kernel
def _dominant(
    level: float, locking: np.ndarray, reached: np.ndarray, mean: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    """(window, pair): the test with the largest z among those that Benjamini and Hochberg's rule passes, or -1.

    The k smallest p-values pass if the k-th has `1 + reached` at most `k · level`.
    """
    tests, windows, pairs = locking.shape
    best, counts = np.full((windows, pairs), -1), np.empty((pairs, tests + 1), np.int64)
    passing, top = np.empty(pairs, np.int64), np.empty(pairs)
    for w in range(windows):
        counts[:] = 0
        for test in range(tests):
            for pair in range(pairs):
                counts[pair, min(int(np.ceil((1 + reached[test, w, pair]) / level)) - 1, tests)] += 1
        for pair in range(pairs):
            total, passing[pair], top[pair] = 0, 0, -np.inf
            for k in range(1, tests + 1):
                total += counts[pair, k - 1]
                passing[pair] = k if total >= k else passing[pair]
        for test in range(tests):
            for pair in range(pairs):
                if (1 + reached[test, w, pair]) / level <= passing[pair]:
                    z = (abs(locking[test, w, pair]) - mean[test, pair]) / spread[test, pair]
                    if z > top[pair]:
                        top[pair], best[w, pair] = z, test
    return best


Tested = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""For (…, a, b): each window's signed locking and the surrogates that reach it; their mean and spread."""


@dataclass(frozen=True, slots=True)
class LockingTest:
    """Windows start at `firsts`, and the surrogates' at `null`. `modes` lists each one's slow and fast band."""

    bands: tuple[tuple[float, float], ...]
    modes: list[tuple[int, int]]
    firsts: np.ndarray
    length: int
    null: np.ndarray
    alpha: float
    guard: bool

    def _real(self, a: np.ndarray, b: np.ndarray, starts: np.ndarray, grid: Spectra, band: int) -> np.ndarray:
        here, there = grid.thinned(starts, self.bands[band])
        return _products(a, b, here, there, int(grid.thinned(self.length, self.bands[band])))

    def _test(self, a: np.ndarray, b: np.ndarray, grid: Spectra, band: int) -> Tested:
        """`Im mean exp(i(φa − φb))` is the real part with b a quarter turn on."""
        turned, draws = np.stack([-b[:, 1], b[:, 0]], axis=1), self.null.shape[1]
        locking = self._real(a, turned, np.array([self.firsts] * 2), grid, band)
        null = _magnitudes(self._real(a, turned, self.null, grid, band).reshape(draws, -1))
        most = min(draws, int(self.alpha * (draws + 1)) + 1)  # a value that this many reach cannot pass
        null.partition(draws - most, axis=1)
        null[:, draws - most :].sort(axis=1)
        reached, mean, spread = _compare(locking.reshape(len(locking), -1), null, most)
        return (
            locking,
            reached.reshape(locking.shape),
            mean.reshape(locking.shape[1:]),
            spread.reshape(locking.shape[1:]),
        )

    def __call__(self, sides: tuple[Spectra, ...]) -> np.ndarray:
        """(4, window, a, b): mode, strength, z and direction between two sets of channels, or within one."""
        grid, across = sides[0], [(mode, *bands) for mode, bands in enumerate(self.modes, 1) if bands[0] != bands[1]]
        shape = len(self.modes) + len(across), len(self.firsts), len(sides[0].values), len(sides[-1].values)
        locking, reached = np.empty(shape), np.empty(shape, np.int32)
        mean, spread = np.empty((2, shape[0], *shape[2:]))
        fast_bands = {fast for _, _, fast in across}
        envelopes = {fast: [side.envelope(self.bands[fast]) for side in sides] for fast in fast_bands}
        meanings: list[tuple[int, int]] = []  # each test's mode, and which side gives the slow phase

        def add(tested: Tested, mode: int, direction: int) -> None:
            test = len(meanings)
            locking[test], reached[test], mean[test], spread[test] = tested
            meanings.append((mode, direction))

        for slow, band in enumerate(self.bands):
            phases = [side.phasors(band) for side in sides]
            add(within := self._test(phases[0], phases[-1], grid, slow), slow + 1, 0)
            in_phase = np.abs(self._real(phases[0], phases[-1], np.array([self.firsts] * 2), grid, slow))
            shared = in_phase > np.maximum(np.abs(within[0]), LEAK_SPREADS * np.hypot(*within[2:]))
            for mode, fast in ((mode, fast) for mode, own, fast in across if own == slow):
                carried = [side.phasors(band) for side in envelopes[fast]]
                forward = self._test(phases[0], carried[-1], grid, slow)
                backward = self._test(phases[1], carried[0], grid, slow) if len(sides) > 1 else forward
                add(forward, mode, 1)
                add(tuple(array.swapaxes(-1, -2) for array in backward), mode, -1)  # type: ignore[arg-type]
                if self.guard:
                    both = slice(len(meanings) - 2, len(meanings))
                    one, other = np.abs(locking[both])
                    leaked = shared & (np.minimum(one, other) > LEAK_RATIO * np.maximum(one, other))
                    np.copyto(reached[both], self.null.shape[1], where=leaked)
        return self._choose(locking, reached, mean, spread, np.array(meanings))

    def _choose(
        self, locking: np.ndarray, reached: np.ndarray, mean: np.ndarray, spread: np.ndarray, meanings: np.ndarray
    ) -> np.ndarray:
        flat: Any = (array.reshape(*array.shape[:-2], -1) for array in (locking, reached, mean, spread))
        best = _dominant(self.alpha * (self.null.shape[1] + 1) / len(locking), *flat).reshape(locking.shape[1:])
        _, windows, rows, columns = locking.shape
        window, a, b = np.arange(windows)[:, None, None], np.arange(rows)[:, None], np.arange(columns)
        signed, (mode, direction) = locking[best, window, a, b], meanings.T[:, best]
        z = (np.abs(signed) - mean[best, a, b]) / spread[best, a, b]
        return np.where(best >= 0, [mode, np.abs(signed), z, np.where(direction, direction, np.sign(signed))], 0.0)
