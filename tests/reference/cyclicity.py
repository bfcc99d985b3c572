"""Slow, obvious implementations of the cyclicity steps. Censored rows are NaN throughout."""

import gudhi
import numpy as np
from scipy import optimize, signal


def kept_times(x):
    return np.flatnonzero(~np.isnan(x).any(axis=1))


def closed(x):
    times = kept_times(x)
    first, last = times[0], times[-1]
    y = x - np.outer(np.arange(len(x)) - first, x[last] - x[first]) / (last - first)
    return y - y[times].mean(axis=0)


def curve(y, a, b):
    terms = [0.5 * (y[t, a] * y[t + 1, b] - y[t, b] * y[t + 1, a]) for t in range(len(y) - 1)]
    return np.concatenate([[0], np.nancumsum(terms)])


def lead_matrix(x):
    y, channels = closed(x), range(x.shape[1])
    return np.array([[curve(y, a, b)[-1] for b in channels] for a in channels])


def levy_area(x):
    """The shoelace formula on each unbroken stretch, as a polygon."""
    times, total = kept_times(x), 0
    for stretch in np.split(times, np.flatnonzero(np.diff(times) > 1) + 1):
        product = x[stretch].T @ np.roll(x[stretch], -1, axis=0)
        total = total + (product - product.T) / 2
    return total


def preprocess(x, sections=None, confounds=None):
    """Detrend, filter, regress, centre and scale by quadratic variation."""
    times = kept_times(x)
    every = np.arange(times[0], times[-1] + 1)
    y = x if confounds is None else np.hstack([x, confounds])
    y = np.array([np.interp(every, times, c[times] - np.polyval(np.polyfit(times, c[times], 1), times)) for c in y.T]).T
    y = y if sections is None else signal.sosfiltfilt(sections, y, axis=0)
    kept = np.isin(every, times)
    design, y = np.column_stack([np.ones(len(y)), y[:, x.shape[1] :]]), y[:, : x.shape[1]]
    y = y - design @ np.linalg.lstsq(design[kept], y[kept])[0]
    y[~kept] = np.nan
    steps = np.diff(y, axis=0)
    return y / np.sqrt(np.nansum((steps - np.nanmean(steps, axis=0)) ** 2, axis=0))


def slope_events(x, a, b, spans=(3, 30), threshold=0.5):
    """The (start, end) of each event in which a leads b."""
    area, kept = curve(closed(x), a, b), ~np.isnan(x).any(axis=1)
    intervals = [
        (t, t + w)
        for t in range(len(x))
        for w in range(spans[0], spans[1] + 1)
        if t + w < len(x) and kept[t : t + w + 1].all()
    ]
    slopes = [(area[end] - area[start]) / (end - start) for start, end in intervals]
    events, cut = [], threshold * np.abs(slopes).max()
    for (start, end), slope in zip(intervals, slopes, strict=True):
        if slope > cut and events and start <= events[-1][1]:
            events[-1] = events[-1][0], max(end, events[-1][1])
        elif slope > cut:
            events.append((start, end))
    return events


def persistence_events(x, a, b, threshold=0.5):
    area, times = curve(closed(x), a, b), kept_times(x)
    level = area[times] - np.polyval(np.polyfit(times, area[times], 1), times)
    cubes = gudhi.CubicalComplex(top_dimensional_cells=level)
    cubes.compute_persistence()
    finite = cubes.cofaces_of_persistence_pairs()[0]
    pairs = [*(finite[0] if finite else ()), (level.argmin(), level.argmax())]
    strong = [sorted(times[[low, high]]) for low, high in pairs if level[high] - level[low] > threshold * np.ptp(level)]
    return sorted((start, end) for start, end in strong if area[end] > area[start])


def ellipse_error(points, form):
    x, y = points.real, points.imag
    return ((form[0] * x * x + 2 * form[1] * x * y + form[2] * y * y - 1) ** 2).sum()


def least_ellipse_error(points, rng):
    """Over Cholesky factors, which reach every positive semi-definite form, from several starts."""

    def error(factor):
        p, q, r = factor
        return ellipse_error(points, (p * p, p * q, q * q + r * r))

    return min(optimize.minimize(error, rng.normal(size=3)).fun for _ in range(5))
