"""The peers of the steps that look at one scan at a time."""

import itertools
import logging

import numpy as np

from peers import closed, per_scan


def _area_curves(x):
    """Yield the accumulated areas of one channel's pairs at a time. They stay in cache, so all at once is slower."""
    x = closed(x)
    for a in range(x.shape[1] - 1):
        steps = 0.5 * (x[:-1, a, None] * x[1:, a + 1 :] - x[:-1, a + 1 :] * x[1:, a, None])
        yield np.vstack([np.zeros(steps.shape[1]), np.cumsum(steps, axis=0)])


@per_scan
def slope_events(x, rate):
    counts = []
    for curves in _area_curves(x):
        slopes = {span: (curves[span:] - curves[:-span]) / span for span in range(3, 31)}
        threshold = 0.5 * np.max([np.abs(slope).max(axis=0) for slope in slopes.values()], axis=0)
        for beyond, limit in (np.greater, threshold), (np.less, -threshold):
            change = np.zeros(curves.shape, np.int16)
            for span, slope in slopes.items():
                steep = beyond(slope, limit)
                change[:-span] += steep
                change[span:] -= steep
            inside = (np.cumsum(change, axis=0) > 0).astype(np.int8)
            counts.append(np.count_nonzero(np.diff(inside, axis=0, prepend=0) == 1, axis=0))
    return np.concatenate(counts)


@per_scan
def persistence_events(x, rate):
    from gudhi.sklearn.cubical_persistence import CubicalPersistence
    from scipy.signal import detrend

    counts = []
    for curves in _area_curves(x):
        counts += map(len, CubicalPersistence(0).fit_transform(list(detrend(curves, axis=0).T)))
    return counts


@per_scan
def cyclicity_test(x, rate):
    """Compute each surrogate's lead matrix by one product in the Fourier domain."""
    x = closed(x)[:-1]
    spectrum = np.fft.rfft(x, axis=0)
    real = spectrum.real.T.copy()
    imaginary = spectrum.imag * np.sin(2 * np.pi * np.fft.rfftfreq(len(x)))[:, None]

    def largest(signs):
        half = (real * signs) @ imaginary
        return np.linalg.eigvalsh((half - half.T) @ (half.T - half))[-1]

    null = np.array([largest(signs) for signs in np.random.default_rng(0).choice([-1.0, 1.0], (999, len(spectrum)))])
    return (1 + np.sum(null >= largest(1))) / 1000


@per_scan
def lagged_correlation(x, rate):
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    lags = int(10 * rate)
    ahead = np.array([z[: len(z) - lag].T @ z[lag:] for lag in range(lags + 1)]) / len(z)
    both_ways = np.concatenate([ahead[:0:-1].transpose(0, 2, 1), ahead])
    peak = np.abs(both_ways).argmax(axis=0)
    return np.take_along_axis(both_ways, peak[None], 0)[0], peak - lags


@per_scan
def eigenmap(x, rate):
    from sklearn.manifold import SpectralEmbedding

    return SpectralEmbedding(3, n_neighbors=16, random_state=0).fit_transform(x)


@per_scan
def diffusion_map(x, rate):
    from pydiffmap.diffusion_map import DiffusionMap

    return DiffusionMap.from_sklearn(n_evecs=3, k=16).fit_transform(x)


@per_scan
def complexity(x, rate):
    import pybdm

    length = round(2 * rate)
    windows = x[: len(x) // length * length].T.reshape(-1, length)
    symbols = (windows > np.median(windows, axis=1, keepdims=True)).astype(int)
    return list(map(pybdm.BDM(1).bdm, symbols))


@per_scan
def coupling_modes(x, rate):
    """Treat all pairs at once, by a complex product for each window and for each of 2,000 surrogate windows."""
    from scipy.signal import butter, hilbert, sosfiltfilt

    def analytic(x, band):
        return hilbert(sosfiltfilt(butter(4, band, "bandpass", fs=rate, output="sos"), x))

    def unit(z):
        return (z / np.abs(z)).astype(np.complex64)

    length = round(6 * rate)
    bands = [(1, 4), (4, 8), (8, 10), (10, 13), (13, 20), (20, 30), (30, 45)]
    signals = [analytic(x.T, band) for band in bands]
    starts = range(0, len(x) - length + 1, round(rate))
    cuts = np.random.default_rng(0).integers(len(x) - length, size=(2000, 2))
    scores = []
    for slow, fast in itertools.combinations_with_replacement(range(len(bands)), 2):
        a = unit(signals[slow])
        b = a if slow == fast else unit(analytic(np.abs(signals[fast]), bands[slow]))
        b = b.conj().T.copy()
        found = np.abs([(a[:, i : i + length] @ b[i : i + length]).imag for i in starts])
        null = np.abs([(a[:, i : i + length] @ b[j : j + length]).imag for i, j in cuts])
        scores.append((found - null.mean(axis=0)) / null.std(axis=0) * (found > np.quantile(null, 0.998, axis=0)))
    return np.argmax(scores, axis=0), np.max(scores, axis=0)


@per_scan
def hidden_states(x, rate):
    from hmmlearn.hmm import CategoricalHMM

    logging.getLogger("hmmlearn.base").setLevel(logging.ERROR)
    paths = []
    for symbols in x.astype(int).T[:, :, None]:
        model = CategoricalHMM(
            3, n_features=7, n_iter=20, tol=-np.inf, emissionprob_prior=1.1, implementation="scaling"
        )
        paths.append(model.fit(symbols).predict(symbols))
    return paths
