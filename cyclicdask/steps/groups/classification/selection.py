"""Wilks' lambda of each feature, and random samples of subjects."""

import numpy as np

from cyclicdask.numerics.jit import inlined, kernel
from cyclicdask.numerics.lanes import WIDTH, aligned_zeros, load, maximum, minimum, positive, splat, store
from cyclicdask.numerics.missing import frozen

COLUMNS = 2 * WIDTH
"""The number of features that are summed side by side. Their values stay in the cache for all the samples."""


@inlined
def _sum_rows(block: np.ndarray, rows: np.ndarray, first: int, stop: int, sums: np.ndarray, group: int) -> None:
    """Sum a block over `rows[first:stop]` into `sums[group, 0]`, and its squares into `sums[group, 1]`."""
    left = right = left_squares = right_squares = splat(0.0)
    for i in range(first, stop):
        at = rows[np.uint64(i)] * COLUMNS
        a = load(block, at)
        b = load(block, at + WIDTH)
        left = left + a
        right = right + b
        left_squares = left_squares + a * a
        right_squares = right_squares + b * b
    at = 2 * group * COLUMNS
    store(sums, at, left)
    store(sums, at + WIDTH, right)
    store(sums, at + COLUMNS, left_squares)
    store(sums, at + COLUMNS + WIDTH, right_squares)


@inlined
def _copy_block(x: np.ndarray, first: int, z: np.ndarray, known: np.ndarray, floors: np.ndarray) -> bool:
    """Copy the columns from `first` on into z, less their means and with zero for NaN. Say whether any has a NaN.

    `known` gets a one for each value, and `floors` the sums of squares that are only rounding error.
    """
    gaps = False
    for c in range(min(COLUMNS, x.shape[1] - first)):
        total = squares = count = 0.0
        for row in range(len(x)):
            value = x[row, np.uint64(first + c)]
            if not np.isnan(value):
                total += value
                squares += value * value
                count += 1
        mean = total / max(count, 1.0)
        for row in range(len(x)):
            value = x[row, np.uint64(first + c)]
            z[row, c] = 0.0 if np.isnan(value) else value - mean
            known[row, c] = not np.isnan(value)
        floors[c] = 1e-22 * squares
        gaps |= count < len(x)
    return gaps


@kernel
def _fill_lambdas(
    x: np.ndarray, rows: np.ndarray, bounds: np.ndarray, z: np.ndarray, known: np.ndarray, lambdas: np.ndarray
) -> None:
    """Compute the lambdas. The rows of group g in sample s are `rows[bounds[s, g] : bounds[s, g + 1]]`."""
    groups = bounds.shape[1] - 1
    floors = np.zeros(COLUMNS)
    sums = np.zeros((groups, 2, COLUMNS))
    sizes = np.zeros((groups, 2, COLUMNS))
    for first in range(0, x.shape[1], COLUMNS):
        gaps = _copy_block(x, first, z, known, floors)
        for sample in range(len(bounds)):
            for group in range(groups):
                start = bounds[sample, group]
                stop = bounds[sample, group + 1]
                _sum_rows(z, rows, start, stop, sums, group)
                if gaps:
                    _sum_rows(known, rows, start, stop, sizes, group)
            for half in range(0, COLUMNS, WIDTH):
                total = squares = explained = count = splat(0.0)
                for group in range(groups):
                    at = 2 * group * COLUMNS + half
                    size = load(sizes, at) if gaps else splat(bounds[sample, group + 1] - bounds[sample, group])
                    own = load(sums, at)
                    total = total + own
                    squares = squares + load(sums, at + COLUMNS)
                    explained = explained + own * own / size
                    count = count + size
                spread = squares - total * total / count
                tested = positive(spread - load(floors, half)) & positive(count - splat(groups))
                at = sample * lambdas.shape[1] + first + half
                store(lambdas, at, minimum(splat(1.0), maximum(splat(0.0), (squares - explained) / spread)))
                for lane in range(WIDTH if tested < 2**WIDTH - 1 else 0):
                    if not tested >> lane & 1:
                        lambdas[sample, first + half + lane] = np.nan


def wilks_lambdas(x: np.ndarray, labels: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Divide each feature's sum of squares within the groups by its total, skipping NaN.

    Each row of `members` marks a sample of the rows of x, and gets a row of the result.
    """
    in_group = (members[:, None, :] != 0) & (labels == np.unique(labels)[:, None])
    sizes = in_group.sum(axis=2)
    stops = sizes.cumsum().reshape(sizes.shape)
    bounds = np.column_stack([stops[:, 0] - sizes[:, 0], stops])
    z, known = aligned_zeros(2 * len(x) * COLUMNS).reshape(2, len(x), COLUMNS)
    lambdas = np.empty((len(members), x.shape[1] + -x.shape[1] % COLUMNS))
    _fill_lambdas(frozen(x), np.flatnonzero(in_group) % len(x), bounds, z, known, lambdas)
    return lambdas[:, : x.shape[1]]


def lowest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of each row's lowest values, in no order. NaN counts as the highest."""
    return np.argpartition(values, min(count, values.shape[-1]) - 1, axis=-1)[..., :count]


def draw_subjects(
    subjects: np.ndarray, labels: np.ndarray, share: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw `count` masks of rows. Each takes whole subjects, and the same share of those with each set of labels."""
    distinct, subject = np.unique(subjects, return_inverse=True)
    has = np.zeros((len(distinct), labels.max() + 1), bool)
    has[subject, labels] = True
    stratum = np.unique(has, axis=0, return_inverse=True)[1].ravel()
    drawn = np.zeros((count, len(distinct)), bool)
    for code in range(stratum.max() + 1):
        size = int(np.count_nonzero(stratum == code))
        taken = np.arange(size) < min(max(int(share * size + 0.5), 1), size - 1)
        drawn[:, stratum == code] = rng.permuted(np.tile(taken, (count, 1)), axis=1)
    return drawn[:, subject]
