"""Events of an area curve as runs of intervals in which it moves steadily one way.

An interval's steadiness is `(Σ a)² / Σ a²` over its increments of area a. It does not depend on the amplitude. It is
about 1 for a lone spike or for noise, and reaches the number of increments when they are all equal.
Paths here are (channel, time) z-scores, zero where censored.
"""

import math

import numpy as np

from cyclicdask.numerics.jit import finite_kernel, variable
from cyclicdask.steps.cyclicity.events.area_curves import tally

SPAN_RATIO = 1.5
ROUNDING = 1e-12
"""A sum of squares this small, by itself or beside that of the whole scan, is rounding error."""


def span_grid(shortest: int, longest: int) -> np.ndarray:
    """Spans from the longest to the shortest, each at most `SPAN_RATIO` times the next before rounding."""
    count = 1 + math.ceil(math.log(longest / shortest, SPAN_RATIO))
    return np.unique(np.geomspace(shortest, longest, count).round().astype(np.int64))[::-1].copy()


@finite_kernel
def _running_sums(a: np.ndarray, b: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> float:
    """Write the running sums of the increments and of their squares. Returns the least sum of squares that counts."""
    total = total_square = sums[0] = squares[0] = 0.0
    after_a, after_b, later_sums, later_squares = a[1:], b[1:], sums[1:], squares[1:]
    for t in range(len(after_a)):
        increment = a[t] * after_b[t] - b[t] * after_a[t]
        total += increment
        total_square += increment * increment
        later_sums[t] = total
        later_squares[t] = total_square
    return ROUNDING * (total_square + ROUNDING)


@finite_kernel
def _any_over(sums: np.ndarray, squares: np.ndarray, span: int, floor: float, cut: float) -> bool:
    """Whether an interval of this span is steadier than `cut`. It needs no division, and so is quick."""
    later_sums, later_squares = sums[span:], squares[span:]
    found = False
    for t in range(len(later_sums)):
        found |= (later_sums[t] - sums[t]) ** 2 > cut * (later_squares[t] - squares[t] + floor)
    return found


@finite_kernel
def _steadiness(sums: np.ndarray, squares: np.ndarray, start: int, end: int, floor: float) -> float:
    return (sums[end] - sums[start]) ** 2 / (squares[end] - squares[start] + floor)


@finite_kernel
def greatest_steadiness(paths: np.ndarray, stretches: np.ndarray, spans: np.ndarray) -> float:
    """The greatest steadiness over all pairs, and all intervals of these `spans` within the unbroken `stretches`."""
    sums = np.empty(paths.shape[1])
    squares = np.empty(paths.shape[1])
    greatest = 0.0
    for a in range(len(paths)):
        for b in range(a + 1, len(paths)):
            floor = _running_sums(paths[a], paths[b], sums, squares)
            for span in spans:
                if span <= greatest or not _any_over(sums, squares, span, floor, greatest):
                    continue
                for s in range(len(stretches)):
                    for start in range(stretches[s, 0], stretches[s, 1] - span):
                        greatest = max(greatest, _steadiness(sums, squares, start, start + span, floor))
    return greatest


@finite_kernel
def _runs(ends: np.ndarray, sign: int, events: np.ndarray, count: int) -> int:
    """Append the runs of intervals that overlap or touch. `ends` has each start's farthest end, or zero for none."""
    reach = -1
    for start in range(len(ends)):
        if ends[start] > max(reach, 0):
            if start > reach:
                events[count, 0] = start
                events[count, 2] = sign
                count += 1
            reach = events[count - 1, 1] = ends[start]
    return count


@finite_kernel
def steady_events(
    paths: np.ndarray, pairs: np.ndarray, cut: float, steps_before: np.ndarray, stretches: np.ndarray,
    spans: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """Each pair's `tally`, the changes in the burst count, and the last pair's events.

    An interval counts when its steadiness is over `cut`.
    """
    length = paths.shape[1]
    sums = np.empty(length)
    squares = np.empty(length)
    ends = np.empty((2, length), np.int64)
    events = np.empty((2 * length, 3), np.int64)
    tallies = np.empty((len(pairs), 4))
    changes = np.zeros(length)
    count = variable(0)
    for p in range(len(pairs)):
        floor = _running_sums(paths[pairs[p, 0]], paths[pairs[p, 1]], sums, squares)
        ends[:] = 0
        for span in spans:
            for s in range(len(stretches)):
                for start in range(stretches[s, 0], stretches[s, 1] - span):
                    end = start + span
                    if _steadiness(sums, squares, start, end, floor) > cut:
                        side = 0 if sums[end] > sums[start] else 1
                        ends[side, start] = max(ends[side, start], end)
        count = variable(0)
        for side in range(2):
            count = _runs(ends[side], 1 - 2 * side, events, count)
        tallies[p, 0], tallies[p, 1], tallies[p, 2], tallies[p, 3] = tally(events, count, steps_before, changes)
    return tallies, changes, events[:count]
