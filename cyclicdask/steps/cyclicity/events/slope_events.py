"""Events of an area curve as runs of steep intervals.

An interval of at least twice the shortest span splits into shorter ones, of which one is as steep. So the
short intervals alone give the largest slope, and long ones need testing only around a steep short one.
"""

import numpy as np

from cyclicdask.numerics.jit import finite_kernel, variable
from cyclicdask.steps.cyclicity.events.area_curves import area_curve, tally

BLOCK = 32


@finite_kernel
def _short_slopes(curve: np.ndarray, stretches: np.ndarray, shortest: int, longest: int, extremes: np.ndarray) -> float:
    """The largest absolute slope. `extremes` gets each start's steepest short rise (row 0) and fall (row 1)."""
    rise, fall = extremes[0], extremes[1]
    for t in range(len(curve)):
        rise[t] = fall[t] = 0.0
    for s in range(len(stretches)):
        first, stop = stretches[s, 0], stretches[s, 1]
        for span in range(shortest, min(2 * shortest - 1, longest, stop - first - 1) + 1):
            starts, ends, up, down = curve[first:], curve[first + span : stop], rise[first:], fall[first:]
            per_step = 1 / span
            for t in range(len(ends)):
                slope = (ends[t] - starts[t]) * per_step
                up[t] = slope if slope > up[t] else up[t]
                down[t] = -slope if -slope > down[t] else down[t]
    # Non-negative doubles sort like their bits, and integer maxima always vectorise.
    bits = extremes.view(np.int64)
    largest = 0
    for t in range(len(curve)):
        largest = max(largest, bits[0, t] & 0x7FFFFFFFFFFFFFFF, bits[1, t] & 0x7FFFFFFFFFFFFFFF)
    return np.int64(largest).view(np.float64)


@finite_kernel
def _runs(
    curve: np.ndarray, steepest: np.ndarray, sign: int, cut: float, spans: tuple[int, int],
    tilted: np.ndarray, events: np.ndarray, count: int, origin: int,
) -> int:  # fmt: skip
    """Append the events of one sign in one unbroken stretch, which begins at `origin`."""
    shortest, longest = spans
    length, earlier = len(curve), count
    done = reach = 0
    for block in range(0, length, BLOCK):
        seeds = steepest[block : block + BLOCK]
        any_steep = False
        for t in range(len(seeds)):
            any_steep |= seeds[t] > cut
        if not any_steep:
            continue
        low, high = 0, len(seeds) - 1
        while seeds[low] <= cut:
            low += 1
        while seeds[high] <= cut:
            high -= 1
        # On the curve less `cut` per step, an interval is steep when it ends above its start.
        first, last = max(done, block + low + shortest - longest), block + high
        size = min(last + longest + 1, length) - first
        window, level = curve[first : first + size], tilted[0]
        for t in range(size):
            level[t] = sign * window[t] - cut * t
        ceiling = tilted[1]  # the highest level from here on
        top = level[size - 1]
        for t in range(size - 1, -1, -1):
            top = level[t] if level[t] > top else top
            ceiling[t] = top
        for t in range(min(last - first + 1, size - shortest)):
            nearest = max(t + shortest, reach - first + 1)
            if nearest >= size or ceiling[nearest] <= level[t]:
                continue
            for end in range(min(t + longest, size - 1), nearest - 1, -1):
                if level[end] > level[t]:
                    if count == earlier or first + t > reach:
                        events[count, 0], events[count, 2] = origin + first + t, sign
                        count += 1
                    reach = first + end
                    events[count - 1, 1] = origin + reach
                    break
        done = last + 1
    return count


@finite_kernel
def slope_events(
    paths: np.ndarray, pairs: np.ndarray, floors: np.ndarray, share: float, steps_before: np.ndarray,
    stretches: np.ndarray, spans: tuple[int, int],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """Each pair's `tally`, the changes in the burst count, and the last pair's events.

    An interval counts when its slope is over both the pair's floor and `share` of the pair's largest.
    """
    length = paths.shape[1]
    curve, extremes = np.empty(length), np.empty((2, length))
    tilted = np.empty((2, min(length, BLOCK + 2 * spans[1])))
    events, count = np.empty((length + 2, 3), np.int64), variable(0)
    tallies, changes = np.empty((len(pairs), 4)), np.zeros(length)
    for p in range(len(pairs)):
        area_curve(paths[pairs[p, 0]], paths[pairs[p, 1]], curve)
        cut = max(share * _short_slopes(curve, stretches, spans[0], spans[1], extremes), floors[p])
        count = variable(0)
        for s in range(len(stretches)):
            first, stop = stretches[s, 0], stretches[s, 1]
            for side in range(2):
                steepest = extremes[side, first:stop]
                count = _runs(curve[first:stop], steepest, 1 - 2 * side, cut, spans, tilted, events, count, first)
        tallies[p, 0], tallies[p, 1], tallies[p, 2], tallies[p, 3] = tally(events, count, steps_before, changes)
    return tallies, changes, events[:count]
