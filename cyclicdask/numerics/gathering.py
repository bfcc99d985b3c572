"""Sums over the features of results that may lack some, without arrays in between."""

import numpy as np

from cyclicdask.numerics.jit import kernel


def runs_of(entries: np.ndarray) -> np.ndarray:
    """The (start, stop) of each run of consecutive indices, which loops can take as vectors."""
    breaks = np.flatnonzero(entries[1:] != entries[:-1] + 1)
    starts, lasts = np.append(entries[:1], entries[breaks + 1]), np.append(entries[breaks], entries[-1:])
    return np.stack([starts, lasts + 1], axis=1)


@kernel
def add_to_mean(
    values: np.ndarray, runs: np.ndarray, mean: np.ndarray, counts: np.ndarray, first: bool, last: bool
) -> None:
    """Take in the finite entries. After the `last` result, `mean` is NaN where there were none."""
    done = 0
    for run in range(len(runs)):
        own, totals, times = values[runs[run, 0] : runs[run, 1]], mean[done:], counts[done:]
        for i in range(len(own)):
            known = abs(own[i]) < np.inf
            totals[i] = (0.0 if first else totals[i]) + (own[i] if known else 0.0)
            times[i] = (0.0 if first else times[i]) + (1.0 if known else 0.0)
        done += len(own)
    for i in range(len(mean) if last else 0):
        mean[i] /= counts[i]


@kernel
def cosine_distance(x: np.ndarray, y: np.ndarray, runs: np.ndarray, centred: bool) -> float:
    """Over the entries that are finite in both; NaN if either is zero there. `centred` takes off their means."""
    xx = yy = xy = x_sum = y_sum = count = 0.0
    for run in range(len(runs)):
        own, other = x[runs[run, 0] : runs[run, 1]], y[runs[run, 0] : runs[run, 1]]
        for i in range(len(own)):
            both = (abs(own[i]) < np.inf) & (abs(other[i]) < np.inf)
            a, b = own[i] if both else 0.0, other[i] if both else 0.0
            xx += a * a
            yy += b * b
            xy += a * b
            x_sum += a
            y_sum += b
            count += both
    if centred:
        xx -= x_sum * x_sum / count
        yy -= y_sum * y_sum / count
        xy -= x_sum * y_sum / count
    return 1 - xy / (np.sqrt(xx) * np.sqrt(yy))


@kernel
def centred_known(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre each column in place, with zero for NaN. Also says which columns have any value."""
    means, counts, known = np.zeros(x.shape[1]), np.zeros(x.shape[1]), np.empty(x.shape[1], np.bool_)
    for row in range(len(x)):
        for i in range(x.shape[1]):
            means[i] += x[row, i] if x[row, i] == x[row, i] else 0.0
            counts[i] += 1.0 if x[row, i] == x[row, i] else 0.0
    for i in range(x.shape[1]):
        means[i], known[i] = means[i] / counts[i], counts[i] > 0
    for row in range(len(x)):
        for i in range(x.shape[1]):
            x[row, i] = x[row, i] - means[i] if x[row, i] == x[row, i] else 0.0
    return x, known
