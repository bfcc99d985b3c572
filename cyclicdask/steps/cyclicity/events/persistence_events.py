"""Events of an area curve as its most persistent pairs of a minimum and a maximum."""

import numpy as np

from cyclicdask.numerics.jit import finite_kernel, variable
from cyclicdask.steps.cyclicity.events.area_curves import area_curve, tally


@finite_kernel
def _turning_points(curve: np.ndarray, times: np.ndarray, level: np.ndarray, when: np.ndarray) -> int:
    """Detrend the curve over the kept `times`; write its ends and local extrema, and return their number."""
    middle = slope = spread = 0.0
    for t in times:
        middle += t
    middle /= len(times)
    for t in times:
        slope += (t - middle) * curve[np.uint64(t)]
        spread += (t - middle) ** 2
    slope /= spread
    count, previous, was_rising = 0, 0.0, False
    for i in range(len(times)):
        t = times[i]
        value = curve[np.uint64(t)] - slope * t
        rising = value > previous
        count += (i == 1) | ((i > 1) & (rising != was_rising))
        level[np.uint64(count)], when[np.uint64(count)] = value, t
        previous, was_rising = value, rising
    return count + 1


@finite_kernel
def sublevel_pairs(level: np.ndarray, sign: int, pairs: np.ndarray, stack: np.ndarray) -> int:
    """Write the (minimum, maximum) pairs of alternating extrema `sign * level`, and return their number.

    At each maximum two basins merge, and the one with the higher floor ends. The last pair is the global
    minimum, which never ends, with the global maximum.
    """
    size = len(level)
    floor = 0 if sign * level[0] <= sign * level[1] else 1
    summit = 0 if sign * level[0] > sign * level[size - 1] else size - 1
    count = depth = 0
    for peak in range(floor + 1, size + 1, 2):
        last = peak >= size - 1
        while depth and (last or sign * level[stack[depth - 1, 1]] <= sign * level[peak]):
            depth -= 1
            left = stack[depth, 0]
            left_is_lower = sign * level[left] <= sign * level[floor]
            pairs[count, 0], pairs[count, 1] = floor if left_is_lower else left, stack[depth, 1]
            floor = left if left_is_lower else floor
            count += 1
        if last:
            break
        summit = peak if sign * level[peak] > sign * level[summit] else summit
        stack[depth, 0], stack[depth, 1] = floor, peak
        depth += 1
        floor = peak + 1
    pairs[count, 0], pairs[count, 1] = floor, summit
    return count + 1


@finite_kernel
def persistence_events(
    paths: np.ndarray, pairs: np.ndarray, floors: np.ndarray, share: float, steps_before: np.ndarray,
    times: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """As `slope_events`. Each direction is read off its own curve, so the channels' order does not matter."""
    length = paths.shape[1]
    curve, level, when = np.empty(length), np.empty(length), np.empty(length, np.int64)
    extrema, stack = np.empty((length, 2), np.int64), np.empty((length, 2), np.int64)
    events, count = np.empty((length + 2, 3), np.int64), variable(0)
    tallies, changes = np.empty((len(pairs), 4)), np.zeros(length)
    for p in range(len(pairs)):
        area_curve(paths[pairs[p, 0]], paths[pairs[p, 1]], curve)
        turns = level[: _turning_points(curve, times, level, when)]
        count = variable(0)
        for side in range(2):
            sign = 1 - 2 * side
            found = sublevel_pairs(turns, sign, extrema, stack)
            cut = max(share * abs(turns[extrema[found - 1, 1]] - turns[extrema[found - 1, 0]]), floors[p])
            for i in range(found):
                low, high = extrema[i, 0], extrema[i, 1]
                if abs(turns[high] - turns[low]) > cut:
                    start, end = when[min(low, high)], when[max(low, high)]
                    if sign * (curve[end] - curve[start]) > floors[p]:
                        events[count, 0], events[count, 1], events[count, 2] = start, end, sign
                        count += 1
        tallies[p, 0], tallies[p, 1], tallies[p, 2], tallies[p, 3] = tally(events, count, steps_before, changes)
    return tallies, changes, events[:count]
