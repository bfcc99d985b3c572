"""Events of area curves as runs of steep intervals, for `WIDTH` pairs side by side.

An interval is steeper than a cut if the curve, tilted down by that cut, is higher at its end than at its start. Running
minima and maxima find all the steps in such intervals, in a time that does not depend on the longest span. Curves here
are (time, lane) arrays, and a set of lanes is the bits of an integer.
"""

import numpy as np

from cyclicdask.numerics.jit import finite_kernel, inlined
from cyclicdask.numerics.lanes import WIDTH, Lanes, aligned_zeros, load, maximum, minimum, positive, splat, store
from cyclicdask.numerics.missing import stretches
from cyclicdask.steps.cyclicity.events.area_curves import FoundEvents

ONES = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little").astype(float)
"""For each set of lanes, a row with a one in each of them."""
SIZES = ONES.sum(axis=1)


@inlined
def _fill_curves(a: np.ndarray, others: np.ndarray, curves: np.ndarray) -> None:
    """Write the running areas of channel `a` with each of the `others`."""
    total = splat(0.0)
    store(curves, 0, total)
    for t in range(1, len(a)):
        area = splat(a[t - 1]) * load(others, t * WIDTH) - load(others, (t - 1) * WIDTH) * splat(a[t])
        total = total + splat(0.5) * area
        store(curves, t * WIDTH, total)


@inlined
def _largest_slopes(curves: np.ndarray, runs: np.ndarray, shortest: int, longest: int) -> Lanes:
    """Find the largest absolute slopes.

    Only short spans count, since an interval of twice the shortest splits into shorter ones, of which one is as steep.
    """
    largest = splat(0.0)
    for span in range(shortest, min(2 * shortest - 1, longest) + 1):
        rise = fall = splat(0.0)
        for run in range(len(runs)):
            for t in range(runs[run, 0], runs[run, 1] - span):
                change = load(curves, (t + span) * WIDTH) - load(curves, t * WIDTH)
                rise = maximum(rise, change)
                fall = minimum(fall, change)
        largest = maximum(largest, maximum(rise, splat(0.0) - fall) * splat(1 / span))
    return largest


@inlined
def _find_cores(
    tilted: np.ndarray, first: int, last: int, shortest: int, slack: int, room: np.ndarray, cores: np.ndarray
) -> None:
    """For each t from `first` to `last`, find the lanes in which `[t, t + shortest]` lies in an interval that rises.

    Such an interval is `[s, e + shortest]`, with s ≤ t ≤ e ≤ s + `slack`. Time is cut into blocks of `slack + 1`. Then
    either s and e are both in t's block, or e is ahead in the next, or s is behind in the one before.
    """
    for block in range(first, last + 1, slack + 1):
        top = min(block + slack, last)
        lowest = lowest_behind = splat(np.inf)
        highest = highest_ahead = rise = splat(-np.inf)
        for s in range(block, top + 1):
            level = load(tilted, s * WIDTH)
            highest_ahead = maximum(highest_ahead, load(tilted, (min(s + slack, last) + shortest) * WIDTH))
            rise = maximum(rise, highest_ahead - level)
            lowest = minimum(lowest, level)
            store(room, 2 * (s - block) * WIDTH, rise)
            store(room, (2 * (s - block) + 1) * WIDTH, lowest)
        for s in range(max(top - slack, first), block):
            lowest_behind = minimum(lowest_behind, load(tilted, s * WIDTH))
        rise = splat(-np.inf)
        for e in range(top, block - 1, -1):
            level = load(tilted, (e + shortest) * WIDTH)
            lowest_behind = minimum(lowest_behind, load(tilted, max(e - slack, first) * WIDTH))
            rise = maximum(rise, level - lowest_behind)
            highest = maximum(highest, level)
            ahead = load(room, 2 * (e - block) * WIDTH)
            within = highest - load(room, (2 * (e - block) + 1) * WIDTH)
            cores[np.uint64(e)] = positive(maximum(maximum(rise, ahead), within))


@finite_kernel
def _search(
    paths: np.ndarray, groups: np.ndarray, wanted: np.ndarray, floors: np.ndarray, share: float, runs: np.ndarray,
    shortest: int, longest: int, curves: np.ndarray, tilted: np.ndarray, room: np.ndarray, covered: np.ndarray,
    totals: np.ndarray, bursts: np.ndarray,
) -> None:  # fmt: skip
    """Search the `wanted` pairs of each channel with each group of channels, and fill `totals` and `bursts`.

    `covered` is left with the lanes that are in an event in the last search, for each direction and step.
    """
    for group in range(len(groups)):
        for a in range(len(paths)):
            lanes = wanted[a, group]
            if not lanes:
                continue
            at = (a * len(groups) + group) * WIDTH
            _fill_curves(paths[a], groups[group], curves)
            cut = maximum(splat(share) * _largest_slopes(curves, runs, shortest, longest), load(floors, at))
            for way in range(2):
                for t in range(len(bursts)):
                    store(tilted, t * WIDTH, splat(1.0 - 2 * way) * load(curves, t * WIDTH) - cut * splat(t))
                own = covered[way]
                for t in range(len(own)):
                    own[t] = 0
                for run in range(len(runs)):
                    last = runs[run, 1] - 1 - shortest
                    _find_cores(tilted, runs[run, 0], last, shortest, longest - shortest, room, own)
                for _ in range(shortest - 1):  # widen each core to all its steps
                    for t in range(len(own) - 1, 0, -1):
                        own[np.uint64(t)] |= own[np.uint64(t - 1)]
                events = steps = splat(0.0)
                before = np.int64(0)
                for t in range(len(own)):
                    now = np.int64(own[t])
                    events = events + load(ONES, (now & ~before) * WIDTH)
                    steps = steps + load(ONES, now * WIDTH)
                    before = now
                store(totals[0, way], at, events)
                store(totals[1, way], at, steps)
            for t in range(len(bursts)):
                bursts[t] += SIZES[(covered[0, t] | covered[1, t]) & lanes]


def slope_events(
    paths: np.ndarray, pairs: np.ndarray, floors: np.ndarray, share: float, runs: np.ndarray, shortest: int,
    longest: int,
) -> FoundEvents:  # fmt: skip
    """Find the runs of intervals whose slope is over both the pair's floor and `share` of the pair's largest."""
    used = np.bincount(pairs.ravel(), minlength=len(paths)) > 0
    a, b = (np.cumsum(used) - 1)[pairs.T]
    paths = paths[used]
    channels, samples = paths.shape
    padded = np.pad(paths, [(0, -channels % WIDTH), (0, 0)])
    groups = np.ascontiguousarray(padded.reshape(-1, WIDTH, samples).mT)
    is_wanted = np.zeros((channels, len(padded)), bool)
    is_wanted[a, b] = True
    wanted = np.packbits(is_wanted, axis=1, bitorder="little")
    all_floors = np.zeros(is_wanted.shape)
    all_floors[a, b] = floors
    longest = min(longest, samples)
    curves, tilted, room = (aligned_zeros(rows * WIDTH) for rows in (samples, samples, 2 * longest))
    covered = np.zeros((2, samples), np.uint8)
    totals = np.zeros((2, 2, *is_wanted.shape))
    bursts = np.zeros(samples)
    _search(
        paths, groups, wanted, all_floors, share, runs, shortest, longest, curves, tilted, room, covered, totals, bursts
    )
    events = [
        (first, last, direction)
        for direction, lanes in zip((1, -1), covered, strict=True)
        for first, last in (stretches(ONES[lanes, b[0] % WIDTH] > 0) if len(pairs) == 1 else ())
    ]
    return np.moveaxis(totals[:, :, a, b], -1, 0), bursts, np.array(events, np.int64).reshape(-1, 3)
