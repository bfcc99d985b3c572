"""Events of an area curve as runs of steep intervals.

An interval of at least twice the shortest span splits into shorter ones, of which one is as steep. So the short
intervals alone give the largest slope, and long ones need testing only around a steep short one.
"""

import numpy as np

from cyclicdask.numerics.jit import finite_kernel
from cyclicdask.steps.cyclicity.events.area_curves import FoundEvents, area_curve, count_events, merged_intervals


@finite_kernel
def _short_slopes(curve: np.ndarray, stretches: np.ndarray, shortest: int, longest: int) -> tuple[np.ndarray, float]:
    """For each start, find the steepest short rise (row 0) and fall (row 1). Also return the steepest of all."""
    steepest = np.zeros((2, len(curve)))
    for first, stop in stretches:
        starts = curve[first:]
        rises = steepest[0, first:]
        falls = steepest[1, first:]
        for span in range(shortest, min(2 * shortest - 1, longest, stop - first - 1) + 1):
            ends = curve[first + span : stop]
            per_step = 1 / span
            for t in range(len(ends)):
                slope = (ends[t] - starts[t]) * per_step
                rises[t] = slope if slope > rises[t] else rises[t]
                falls[t] = -slope if -slope > falls[t] else falls[t]
    largest = 0
    for bits in steepest.view(np.int64).ravel():  # magnitudes sort like their bits, whose maximum vectorises
        largest = max(largest, int(bits) & 0x7FFFFFFFFFFFFFFF)
    return steepest, np.int64(largest).view(np.float64)


@finite_kernel
def _steep_intervals(
    curve: np.ndarray, steepest: np.ndarray, cut: float, stretches: np.ndarray, shortest: int, longest: int
) -> np.ndarray:
    """For each direction and start, find the farthest end of an interval steeper than `cut` that adds to a run."""
    ends = np.zeros((2, len(curve)), np.int64)
    for way in range(2):
        sign = 1 - 2 * way
        for first, stop in stretches:
            untested = reach = first
            for steep in range(first, stop):
                if steepest[way, np.uint64(steep)] <= cut:
                    continue
                for start in range(max(untested, steep + shortest - longest), steep + 1):
                    level = sign * curve[start] - cut * start
                    for end in range(min(start + longest, stop - 1), max(start + shortest - 1, reach), -1):
                        if sign * curve[np.uint64(end)] - cut * end > level:
                            reach = ends[way, start] = end
                            break
                untested = steep + 1
    return ends


@finite_kernel
def slope_events(
    paths: np.ndarray, pairs: np.ndarray, joined: np.ndarray, floors: np.ndarray, share: float, stretches: np.ndarray,
    shortest: int, longest: int,
) -> FoundEvents:  # fmt: skip
    """Find the runs of intervals whose slope is over both the pair's floor and `share` of the pair's largest."""
    totals = np.zeros((len(pairs), 2, 2))
    bursts = np.zeros(len(joined))
    events = np.empty((0, 3), np.int64)
    for p in range(len(pairs)):
        curve = area_curve(paths[pairs[p, 0]], paths[pairs[p, 1]])
        steepest, largest = _short_slopes(curve, stretches, shortest, longest)
        cut = max(share * largest, floors[p])
        events = merged_intervals(_steep_intervals(curve, steepest, cut, stretches, shortest, longest))
        count_events(events, joined, totals[p], bursts)
    return totals, bursts, events
