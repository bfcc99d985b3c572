"""Events of an area curve as runs of intervals in which it moves steadily one way.

An interval's steadiness is `(Σ a)² / Σ a²` over its increments of area a. It does not depend on the amplitude. It is
about 1 for a lone spike or for noise, and reaches the number of increments when they are all equal.
Paths here are (channel, time) z-scores, zero where censored.
"""

import math

import numpy as np

from cyclicdask.numerics.jit import finite_kernel
from cyclicdask.steps.cyclicity.events.area_curves import FoundEvents, count_events, merged_intervals

SPAN_RATIO = 1.5
ROUNDING = 1e-12
"""A sum of squares this small, by itself or beside that of the whole scan, is rounding error."""


def span_grid(shortest: int, longest: int) -> np.ndarray:
    """List spans from the longest to the shortest, each at most `SPAN_RATIO` times the next before rounding."""
    count = 1 + math.ceil(math.log(longest / shortest, SPAN_RATIO))
    return np.unique(np.geomspace(shortest, longest, count).round().astype(np.int64))[::-1].copy()


@finite_kernel
def _running_sums(a: np.ndarray, b: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> float:
    """Write the running sums of the increments and of their squares. Return the least sum of squares that counts."""
    total = total_square = sums[0] = squares[0] = 0.0
    for t in range(len(a) - 1):
        increment = a[t] * b[t + 1] - b[t] * a[t + 1]
        total += increment
        total_square += increment * increment
        sums[t + 1] = total
        squares[t + 1] = total_square
    return ROUNDING * (total_square + ROUNDING)


@finite_kernel
def _any_over(sums: np.ndarray, squares: np.ndarray, span: int, floor: float, cut: float) -> bool:
    """Check whether an interval of this span is steadier than `cut`. It needs no division, and so is quick."""
    later_sums = sums[span:]
    later_squares = squares[span:]
    found = False
    for t in range(len(later_sums)):
        found |= (later_sums[t] - sums[t]) ** 2 > cut * (later_squares[t] - squares[t] + floor)
    return found


@finite_kernel
def _steadiness(sums: np.ndarray, squares: np.ndarray, start: int, end: int, floor: float) -> float:
    return (sums[end] - sums[start]) ** 2 / (squares[end] - squares[start] + floor)


@finite_kernel
def greatest_steadiness(paths: np.ndarray, stretches: np.ndarray, spans: np.ndarray) -> float:
    """Find the greatest steadiness over all pairs, for intervals of these `spans` within the unbroken `stretches`."""
    sums = np.empty(paths.shape[1])
    squares = np.empty(paths.shape[1])
    greatest = 0.0
    for a in range(len(paths)):
        for b in range(a + 1, len(paths)):
            floor = _running_sums(paths[a], paths[b], sums, squares)
            for span in spans:
                if span <= greatest or not _any_over(sums, squares, span, floor, greatest):
                    continue
                for first, stop in stretches:
                    for start in range(first, stop - span):
                        greatest = max(greatest, _steadiness(sums, squares, start, start + span, floor))
    return greatest


@finite_kernel
def steady_events(
    paths: np.ndarray, pairs: np.ndarray, joined: np.ndarray, cut: float, stretches: np.ndarray, spans: np.ndarray
) -> FoundEvents:
    """Find the runs of intervals whose steadiness is over `cut`."""
    sums = np.empty(len(joined))
    squares = np.empty(len(joined))
    totals = np.zeros((len(pairs), 2, 2))
    bursts = np.zeros(len(joined))
    events = np.empty((0, 3), np.int64)
    for p in range(len(pairs)):
        floor = _running_sums(paths[pairs[p, 0]], paths[pairs[p, 1]], sums, squares)
        ends = np.zeros((2, len(joined)), np.int64)
        for span in spans:
            for first, stop in stretches:
                for start in range(first, stop - span):
                    end = start + span
                    if _steadiness(sums, squares, start, end, floor) > cut:
                        way = 0 if sums[end] > sums[start] else 1
                        ends[way, start] = max(ends[way, start], end)
        events = merged_intervals(ends)
        count_events(events, joined, totals[p], bursts)
    return totals, bursts, events
