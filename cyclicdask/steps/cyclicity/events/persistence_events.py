"""Events of an area curve as its most persistent pairs of a minimum and a maximum."""

import numpy as np

from cyclicdask.numerics.jit import finite_kernel
from cyclicdask.steps.cyclicity.events.area_curves import FoundEvents, area_curve, count_events


@finite_kernel
def _turning_points(curve: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Detrend the curve over the kept `times`. Return the levels and the times of its ends and its local extrema."""
    middle = times.mean()
    slope = spread = 0.0
    for t in times:
        slope += (t - middle) * curve[np.uint64(t)]
        spread += (t - middle) ** 2
    slope /= spread
    levels = np.empty(len(times))
    when = np.empty(len(times), np.int64)
    count = 0
    previous = 0.0
    was_rising = False
    for i in range(len(times)):
        value = curve[np.uint64(times[i])] - slope * times[i]
        rising = value > previous
        count += (i == 1) | ((i > 1) & (rising != was_rising))
        levels[np.uint64(count)] = previous = value
        when[np.uint64(count)] = times[i]
        was_rising = rising
    return levels[: count + 1], when[: count + 1]


@finite_kernel
def sublevel_pairs(levels: np.ndarray) -> np.ndarray:
    """Pair alternating extrema by their sublevel persistence. Each row holds the places of a minimum and a maximum.

    At each maximum two basins merge, and the one with the higher floor ends. The last pair is the global minimum,
    which never ends, with the global maximum.
    """
    size = len(levels)
    pairs = np.empty((size, 2), np.int64)
    basins = np.empty((size, 2), np.int64)  # a stack of the open basins' floors and their right-hand peaks
    floor = 0 if levels[0] <= levels[1] else 1
    summit = 0 if levels[0] > levels[size - 1] else size - 1
    count = depth = 0
    for peak in range(floor + 1, size + 1, 2):
        last = peak >= size - 1
        while depth and (last or levels[basins[depth - 1, 1]] <= levels[peak]):
            depth -= 1
            left = basins[depth, 0]
            left_is_lower = levels[left] <= levels[floor]
            pairs[count] = floor if left_is_lower else left, basins[depth, 1]
            floor = left if left_is_lower else floor
            count += 1
        if last:
            break
        summit = peak if levels[peak] > levels[summit] else summit
        basins[depth] = floor, peak
        depth += 1
        floor = peak + 1
    pairs[count] = floor, summit
    return pairs[: count + 1]


@finite_kernel
def persistence_events(
    paths: np.ndarray, pairs: np.ndarray, joined: np.ndarray, floors: np.ndarray, share: float, times: np.ndarray,
    sides: np.ndarray,
) -> FoundEvents:  # fmt: skip
    """Find the pairs of extrema whose persistence is over both the pair's floor and `share` of the pair's largest.

    `times` are the kept rows, and each of the `sides` is a (first, stop) range of them. Each direction is read off a
    curve of its own, so the order of the channels does not matter.
    """
    totals = np.zeros((len(pairs), 2, 2))
    bursts = np.zeros(len(joined))
    events = np.empty((2 * len(joined), 3), np.int64)
    count = 0
    for p in range(len(pairs)):
        curve = area_curve(paths[pairs[p, 0]], paths[pairs[p, 1]])
        turns = [_turning_points(curve, times[first:stop]) for first, stop in sides]
        cut = floors[p]
        for levels, _ in turns:
            cut = max(cut, share * np.ptp(levels))
        count = 0
        for levels, when in turns:
            for sign in (1, -1):
                extrema = sublevel_pairs(sign * levels)
                for i in range(len(extrema)):
                    start = when[min(extrema[i, 0], extrema[i, 1])]
                    end = when[max(extrema[i, 0], extrema[i, 1])]
                    persistence = abs(levels[extrema[i, 1]] - levels[extrema[i, 0]])
                    if persistence > cut and sign * (curve[end] - curve[start]) > floors[p]:
                        events[count] = start, end, sign
                        count += 1
        count_events(events[:count], joined, totals[p], bursts)
    return totals, bursts, events[:count]
