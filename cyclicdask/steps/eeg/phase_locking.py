"""Phase locking between two sets of channels in windows, tested against cut-and-swap surrogates."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.numerics.bands import Band
from cyclicdask.numerics.jit import inlined, kernel
from cyclicdask.steps.eeg.band_phases import Spectra

MOST_ROUNDS = 200
LEAK_RATIO = 0.5
LEAK_SPREADS = 2.0
"""A mode across bands is leakage if its weaker direction has `LEAK_RATIO` of the stronger, while the slow band is
locked at zero lag by `LEAK_SPREADS` times the surrogates' root mean square."""


def cut_and_swap(rng: np.random.Generator, enough: np.ndarray, length: int, cuts: int, count: int) -> np.ndarray:
    """Draw `count` surrogate windows, in which the second channel has been cut in two and its parts swapped.

    Return each window's first row in the first channel and in the second. Cuts are at least a window from either end.
    No window spans the seam, or starts where `enough` is false.
    """
    samples = len(enough) + length - 1
    allowed = np.pad(enough, (0, length - 1))
    shifts = np.resize(rng.integers(length, samples - length + 1, cuts), max(cuts, count))
    found = []
    for _ in range(MOST_ROUNDS):
        here = rng.choice(np.flatnonzero(enough), len(shifts))
        there = (here + shifts) % samples
        found.append(np.array([here, there])[:, allowed[there]])
        if sum(part.shape[1] for part in found) >= count:
            starts = np.concatenate(found, axis=1)[:, :count]
            return starts[:, np.argsort(starts[0], kind="stable")]
    raise ScanError("too few of its samples lie in uncensored windows to make surrogates. Lower min_kept or window.")


@kernel
def _products(a: np.ndarray, b: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """Compute the (window, a, b) values of `Re mean(a · conj b)`, for phasors and each window's start in both."""
    out = np.empty((starts.shape[1], a.shape[2], b.shape[2]))
    for w in range(len(out)):
        left = a[starts[0, w] : starts[0, w] + length].reshape(2 * length, -1)
        right = b[starts[1, w] : starts[1, w] + length].reshape(2 * length, -1)
        np.dot(left.T, right, out[w])
    out *= 1 / length
    return out


@inlined
def _tail(value: float, mean_square: float) -> float:
    """Return the chance of so large a value, for a correlation coefficient with this mean square about zero.

    A short scan has too few independent surrogates to show their tail, but enough to give their mean square.
    """
    freedom = max(1 / mean_square - 1.5, 0.5)
    return math.erfc(math.sqrt(-0.5 * freedom * math.log1p(-min(value * value, 1 - 1e-15))))


@kernel
def _reaching(observed: np.ndarray, largest: np.ndarray, mean_squares: np.ndarray, draws: int) -> np.ndarray:
    """Count the surrogates that reach each (window, pair) value, or that should by `_tail` if that is more.

    `largest` holds each pair's largest surrogates in increasing order. The count stops at their number.
    """
    pairs, most = largest.shape
    reached = np.full(observed.shape, most, np.int32)
    for pair in range(pairs):
        for w in range(len(observed)):
            value = abs(observed[w, pair])
            if value > largest[pair, 0]:
                expected = int((draws + 1) * _tail(value, mean_squares[pair]))
                reached[w, pair] = max(most - np.searchsorted(largest[pair], value), expected)
    return reached


@kernel
def _dominant(level: float, z: np.ndarray, reached: np.ndarray) -> np.ndarray:
    """For each column of (test, case), find the test with the largest z among those that pass, or else -1.

    By Benjamini and Hochberg's rule, the k smallest p-values pass if the k-th has `1 + reached` at most `k · level`.
    """
    tests, cases = z.shape
    best = np.full(cases, -1)
    counts = np.empty(tests + 1, np.int64)
    for case in range(cases):
        counts[:] = 0
        for test in range(tests):
            counts[min(int(np.ceil((1 + reached[test, case]) / level)) - 1, tests)] += 1
        total = passing = 0
        for k in range(1, tests + 1):
            total += counts[k - 1]
            passing = k if total >= k else passing
        for test in range(tests if passing else 0):
            if (1 + reached[test, case]) / level <= passing and (best[case] < 0 or z[test, case] > z[best[case], case]):
                best[case] = test
    return best


class Locking(NamedTuple):
    """One test's (window, a, b) results: the signed locking, its z-score, and the surrogates that reach it."""

    signed: np.ndarray
    z: np.ndarray
    reached: np.ndarray


@dataclass(frozen=True, slots=True)
class LockingTest:
    """A test of every mode. Windows start at `firsts`, and the surrogates' windows at `null`.

    `modes` lists each mode's slow band and fast band. `guard` rejects modes across bands that look like leakage.
    """

    bands: tuple[Band, ...]
    modes: list[tuple[int, int]]
    firsts: np.ndarray
    length: int
    null: np.ndarray
    alpha: float
    guard: bool

    def _test(self, a: np.ndarray, b: np.ndarray, grid: Spectra, band: Band) -> tuple[Locking, np.ndarray]:
        """Test `Im mean exp(i(φa − φb))` for two sets of phasors. Also return the surrogates' root mean square."""
        turned = np.stack([-b[:, 1], b[:, 0]], axis=1)  # a quarter turn makes the imaginary part the real one
        signed = _products(a, turned, *grid.windows(band, np.array([self.firsts] * 2), self.length))
        draws = self.null.shape[1]
        null = _products(a, turned, *grid.windows(band, self.null, self.length))
        null = np.abs(null.reshape(draws, -1).T, order="C")
        mean = null.mean(axis=1)
        mean_squares = np.vecdot(null, null) / draws
        most = min(draws, int(self.alpha * (draws + 1)) + 1)  # a value that this many reach cannot pass
        null.partition(draws - most, axis=1)
        observed = signed.reshape(len(signed), -1)
        reached = _reaching(observed, np.sort(null[:, draws - most :]), mean_squares, draws)
        z = (np.abs(observed) - mean) / np.sqrt(np.maximum(mean_squares - mean**2, 1e-24))
        locking = Locking(signed, z.reshape(signed.shape), reached.reshape(signed.shape))
        return locking, np.sqrt(mean_squares).reshape(signed.shape[1:])

    def _tests(self, sets: tuple[Spectra, ...]) -> Iterator[tuple[int, int, Locking]]:
        """Yield each test's mode, its direction and its results. Within a band the direction is 0."""
        grid = sets[0]
        across = [(mode, slow, fast) for mode, (slow, fast) in enumerate(self.modes, 1) if slow != fast]
        fast_bands = {fast for _, _, fast in across}
        envelopes = {fast: [spectra.envelope(self.bands[fast]) for spectra in sets] for fast in fast_bands}
        for slow, band in enumerate(self.bands):
            phases = [spectra.phasors(band) for spectra in sets]
            within, by_chance = self._test(phases[0], phases[-1], grid, band)
            yield slow + 1, 0, within
            in_phase = _products(phases[0], phases[-1], *grid.windows(band, np.array([self.firsts] * 2), self.length))
            shared = np.abs(in_phase) > np.maximum(np.abs(within.signed), LEAK_SPREADS * by_chance)
            for mode, fast in ((mode, fast) for mode, own, fast in across if own == slow):
                carried = [spectra.phasors(band) for spectra in envelopes[fast]]
                forward = self._test(phases[0], carried[-1], grid, band)[0]
                backward = self._test(phases[1], carried[0], grid, band)[0] if len(sets) > 1 else forward
                # The counts are copied, since the guard writes to them and both directions may share one array.
                backward = Locking(backward.signed.mT, backward.z.mT, backward.reached.mT.copy())
                if self.guard:
                    one, other = np.abs([forward.signed, backward.signed])
                    leaked = shared & (np.minimum(one, other) > LEAK_RATIO * np.maximum(one, other))
                    forward.reached[leaked] = backward.reached[leaked] = self.null.shape[1]
                yield mode, 1, forward
                yield mode, -1, backward

    def __call__(self, sets: tuple[Spectra, ...]) -> np.ndarray:
        """Find the (4, window, a, b) mode, strength, z and direction between two sets of channels, or within one."""
        shape = 2 * len(self.modes) - len(self.bands), len(self.firsts), sets[0].channels, sets[-1].channels
        signed, z = np.empty((2, *shape))
        reached = np.empty(shape, np.int32)
        modes, directions = np.empty((2, len(z)))
        for i, test in enumerate(self._tests(sets)):
            modes[i], directions[i], (signed[i], z[i], reached[i]) = test
        level = self.alpha * (self.null.shape[1] + 1) / len(z)
        best = _dominant(level, z.reshape(len(z), -1), reached.reshape(len(z), -1)).reshape(shape[1:])
        signed, z = (np.take_along_axis(array, best[None], axis=0)[0] for array in (signed, z))
        direction = np.where(directions[best], directions[best], np.sign(signed))
        return np.where(best >= 0, [modes[best], np.abs(signed), z, direction], 0.0)
