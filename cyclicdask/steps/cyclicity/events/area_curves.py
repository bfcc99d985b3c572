"""What the ways of finding events share. Paths here are (channel, time), and zero where censored.

An event is a row of three numbers: its first sample, its last sample, and its direction. The direction is 1 if the
pair's first channel leads, and -1 if the second does.
"""

import numpy as np

from cyclicdask.numerics.jit import finite_kernel

FoundEvents = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Each pair's totals from `count_events`, the number of pairs in an event at each step, and a single pair's events."""


@finite_kernel
def area_curve(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the running area of the path (a, b)."""
    curve = np.empty(len(a))
    total = curve[0] = 0.0
    for t in range(len(a) - 1):
        total += 0.5 * (a[t] * b[t + 1] - b[t] * a[t + 1])
        curve[t + 1] = total
    return curve


@finite_kernel
def merged_intervals(ends: np.ndarray) -> np.ndarray:
    """Merge the intervals that overlap or touch into events.

    For each direction and each start, `ends` holds the farthest end of an interval, or zero if there is none.
    """
    events = np.empty((ends.size, 3), np.int64)
    count = 0
    for way in range(2):
        reach = 0
        for start in range(ends.shape[1]):
            if ends[way, start] > reach:
                if start > reach or not reach:
                    events[count, 0] = start
                    events[count, 2] = 1 - 2 * way
                    count += 1
                reach = events[count - 1, 1] = ends[way, start]
    return events[:count]


@finite_kernel
def count_events(events: np.ndarray, joined: np.ndarray, totals: np.ndarray, bursts: np.ndarray) -> None:
    """Count one pair's events, which may overlap. `joined` marks the kept rows whose next row is kept too.

    `totals[0]` gains the events in each direction, and `totals[1]` the kept steps that those cover. `bursts` gains
    one at each step that is in an event.
    """
    covered = np.zeros((2, len(joined)), np.bool_)
    for i in range(len(events)):
        way = int(events[i, 2] < 0)
        totals[0, way] += 1
        covered[way, events[i, 0] : events[i, 1]] = True
    for way in range(2):
        steps = 0
        for t in range(len(joined)):
            steps += covered[way, t] & joined[t]
        totals[1, way] = steps
    for t in range(len(joined)):
        bursts[t] += covered[0, t] | covered[1, t]
