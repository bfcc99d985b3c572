"""A pair's area curve, and the tally of its events. Paths here are (channel, time), zero where censored."""

import numpy as np

from cyclicdask.numerics.jit import finite_kernel


@finite_kernel
def area_curve(a: np.ndarray, b: np.ndarray, curve: np.ndarray) -> None:
    """Write the running area of the path (a, b) into `curve`."""
    total = curve[0] = 0.0
    after_a, after_b, after = a[1:], b[1:], curve[1:]
    for t in range(len(after)):
        total += 0.5 * (a[t] * after_b[t] - b[t] * after_a[t])
        after[t] = total


@finite_kernel
def tally(events: np.ndarray, count: int, steps_before: np.ndarray, changes: np.ndarray) -> tuple[int, int, int, int]:
    """Add one pair's `events` (start, end, direction) to the changes in the burst count.

    Returns how many have a leading, how many b, and the kept steps that each kind covers. Events may overlap;
    they are sorted by start in place.
    """
    for i in range(1, count):
        while i > 0 and events[i, 0] < events[i - 1, 0]:
            for field in range(3):
                events[i, field], events[i - 1, field] = events[i - 1, field], events[i, field]
            i -= 1
    rising = rising_steps = falling_steps = 0
    reach = rising_reach = falling_reach = 0
    for i in range(count):
        start, end = events[i, 0], events[i, 1]
        if events[i, 2] > 0:
            rising += 1
            rising_steps += max(steps_before[end] - steps_before[max(start, rising_reach)], 0)
            rising_reach = max(rising_reach, end)
        else:
            falling_steps += max(steps_before[end] - steps_before[max(start, falling_reach)], 0)
            falling_reach = max(falling_reach, end)
        if end > reach:
            changes[max(start, reach)] += 1
            changes[end] -= 1
            reach = end
    return rising, count - rising, rising_steps, falling_steps
