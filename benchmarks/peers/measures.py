"""Peers of the per-scan steps. Each takes one scan's input, and a dict of its rate, force and events."""

import itertools
import logging

import numpy as np

from peers.cleaning import closed, full, usable


def scipy_preprocess(x, scan):
    from scipy.signal import bessel, sosfiltfilt

    censored, time = np.isnan(x[:, 0]), np.arange(len(x)) - len(x) / 2 + 0.5
    if censored.any():
        x = np.column_stack([np.interp(time, time[~censored], column) for column in x[~censored].T])
    x = x - x.mean(axis=0) - np.outer(time, time @ x / (time @ time))
    x = sosfiltfilt(bessel(4, [0.008, 0.08], "bandpass", norm="mag", fs=scan["rate"], output="sos"), x, axis=0)
    x = (x - x.mean(axis=0)) / np.diff(x, axis=0).std(axis=0)
    x[censored] = np.nan
    return {"series": x}


def cyclicityanalysis_lead(x, scan):
    import pandas as pd
    from cyclicityanalysis.orientedarea import OrientedArea

    x, live = usable(x)
    return {"matrix": full(OrientedArea(pd.DataFrame(closed(x))).compute_lead_lag_df().to_numpy(), live)}


def _leads(x, spans):
    return {"matrix": np.array([cyclicityanalysis_lead(x[first:stop], None)["matrix"] for first, stop in spans])}


def cyclicityanalysis_windows(x, scan):
    length = round(90 * scan["rate"])
    return _leads(x, [(first, first + length) for first in range(0, len(x) - length + 1, length // 2)])


def cyclicityanalysis_epochs(x, scan):
    blocks = zip(scan["events"]["onset"], scan["events"]["duration"], strict=True)
    return _leads(x, [(round(on * scan["rate"]), round((on + lasts) * scan["rate"])) for on, lasts in blocks])


def cyclicityanalysis_spectrum(matrix, scan):
    from cyclicityanalysis.coom import COOM

    live = ~np.isnan(matrix.diagonal())
    phases, vector, _ = COOM(matrix if live.all() else matrix[np.ix_(live, live)]).compute_sequential_order()
    return {"phase": full(np.asarray(phases), live), "vector": np.asarray(vector)}


def _curves(x):
    """One channel's pairs at a time, which stay in cache; all at once is slower."""
    x = closed(x)
    for a in range(x.shape[1] - 1):
        steps = 0.5 * (x[:-1, a, None] * x[1:, a + 1 :] - x[:-1, a + 1 :] * x[1:, a, None])
        yield np.vstack([np.zeros(steps.shape[1]), np.cumsum(steps, axis=0)])


def numpy_slope_events(x, scan):
    counts = []
    for curve in _curves(usable(x)[0]):
        slopes = {span: (curve[span:] - curve[:-span]) / span for span in range(3, 31)}
        cut = 0.5 * np.max([np.abs(slope).max(axis=0) for slope in slopes.values()], axis=0)
        for over in (lambda slope, cut=cut: slope > cut, lambda slope, cut=cut: slope < -cut):
            change = np.zeros(curve.shape, np.int16)
            for span, slope in slopes.items():
                steep = over(slope)
                change[:-span] += steep
                change[span:] -= steep
            inside = (np.cumsum(change, axis=0) > 0).astype(np.int8)
            counts.append(np.count_nonzero(np.diff(inside, axis=0, prepend=0) == 1, axis=0))
    return {"events": np.concatenate(counts)}


def gudhi_events(x, scan):
    from gudhi.sklearn.cubical_persistence import CubicalPersistence
    from scipy.signal import detrend

    curves = (list(detrend(curve, axis=0).T) for curve in _curves(usable(x)[0]))
    return {"events": np.array([len(own) for some in curves for own in CubicalPersistence(0).fit_transform(some)])}


def numpy_cyclicity_test(x, scan):
    """Each surrogate's lead matrix is one product in the Fourier domain."""
    x = closed(usable(x)[0])[:-1]
    spectrum, rng = np.fft.rfft(x, axis=0), np.random.default_rng(0)
    real, imaginary = spectrum.real.T.copy(), spectrum.imag * np.sin(2 * np.pi * np.fft.rfftfreq(len(x)))[:, None]

    def largest(signs):
        half = (real * signs) @ imaginary
        return np.linalg.eigvalsh((half - half.T) @ (half.T - half))[-1]

    null = np.array([largest(signs) for signs in rng.choice([-1.0, 1.0], (999, len(spectrum)))])
    return {"p": (1 + np.sum(null >= largest(1))) / 1000}


def pysiglib_signature(x, scan):
    import pysiglib

    return {"signature": pysiglib.sig(np.ascontiguousarray(usable(x)[0]), 3)}


def numpy_winding(x, scan):
    x, live = usable(x)
    x, turns = closed(x), np.zeros((x.shape[1],) * 2)
    for a in range(x.shape[1] - 1):
        steps = np.diff(np.arctan2(x[:, a + 1 :], x[:, a, None]), axis=0)
        turns[a, a + 1 :] = -np.rint(steps / (2 * np.pi)).sum(axis=0)
    return {"matrix": full(turns - turns.T, live)}


def numpy_correlation(x, scan):
    x, live = usable(x)
    return {"matrix": full(np.corrcoef(x.T), live)}


def nilearn_partial(x, scan):
    from nilearn.connectome import prec_to_partial
    from sklearn.covariance import ledoit_wolf

    x, live = usable(x)
    return {"matrix": full(prec_to_partial(np.linalg.inv(ledoit_wolf(x)[0])), live)}


def scipy_lags(x, scan):
    from scipy.signal import correlate

    x, live = usable(x)
    z, lags, middle = ((x - x.mean(axis=0)) / x.std(axis=0)).T.copy(), int(10 * scan["rate"]), len(x) - 1
    peak, delay = np.zeros((2, len(z), len(z)))
    for a, b in itertools.combinations(range(len(z)), 2):
        near = correlate(z[b], z[a])[middle - lags : middle + lags + 1]
        at = np.abs(near).argmax()
        peak[a, b], delay[a, b] = near[at] / len(x), at - lags
    return {"matrix": full(peak + peak.T, live), "delay": full(delay - delay.T, live)}


def numpy_lags(x, scan):
    x, live = usable(x)
    z, lags = (x - x.mean(axis=0)) / x.std(axis=0), int(10 * scan["rate"])
    ahead = np.array([z[: len(z) - lag].T @ z[lag:] for lag in range(lags + 1)]) / len(z)
    every = np.concatenate([ahead[:0:-1].transpose(0, 2, 1), ahead])
    at = np.abs(every).argmax(axis=0)
    return {"matrix": full(np.take_along_axis(every, at[None], 0)[0], live), "delay": full(at - float(lags), live)}


def dtaidistance_dtw(x, scan, window=None):
    from dtaidistance import dtw

    x, live = usable(x)
    return {"matrix": full(dtw.distance_matrix_fast(np.ascontiguousarray(x.T), window=window, parallel=False), live)}


def dtaidistance_banded(x, scan):
    return dtaidistance_dtw(x, scan, 31)


def tslearn_dtw(x, scan):
    from tslearn.metrics import cdist_dtw

    x, live = usable(x)
    return {"matrix": full(cdist_dtw(np.ascontiguousarray(x.T)), live)}


def sklearn_eigenmap(x, scan):
    from sklearn.manifold import SpectralEmbedding

    return {"coordinates": SpectralEmbedding(3, n_neighbors=16, random_state=0).fit_transform(usable(x)[0])}


def pydiffmap_map(x, scan):
    from pydiffmap.diffusion_map import DiffusionMap

    return {"coordinates": DiffusionMap.from_sklearn(n_evecs=3, k=16).fit_transform(usable(x)[0])}


def scipy_ramps(x, scan):
    from scipy.signal import butter, find_peaks, sosfiltfilt

    block = round(0.2 * scan["rate"])
    centred = x - np.median(x, axis=0)
    level = np.median(np.abs(centred[: len(x) // block * block]).reshape(-1, block, x.shape[1]), axis=1).max(axis=0)
    faulty = np.minimum(centred.max(axis=0), -centred.min(axis=0)) > 7 * level / 0.6745
    force = sosfiltfilt(butter(4, 2, fs=100, output="sos"), np.linalg.norm(scan["force"][:, :3], axis=1))
    spans = []
    for top in find_peaks(force, prominence=0.3 * np.ptp(force))[0]:
        first = np.flatnonzero(force[:top] <= 0.3 * force[top])[-1]
        last = first + np.argmax(force[first:] >= 0.9 * force[top])
        spans.append([round((edge / 100 - 0.05) * scan["rate"]) for edge in (first, last)])
    series = np.full((len(spans), np.diff(spans).max(), x.shape[1]), np.nan)
    for ramp, (first, stop) in zip(series, spans, strict=True):
        ramp[: stop - first] = np.where(faulty, np.nan, x[first:stop])
    return {"series": series, "faulty": faulty}


def sklearn_synergies(coordinates, scan):
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score
    from sklearn.preprocessing import normalize

    coordinates, scored = coordinates[~np.isnan(coordinates[:, 0])], []
    for k in (2, 3, 4):
        space = normalize(np.column_stack([np.ones(len(coordinates)), (coordinates / coordinates.std())[:, : k - 1]]))
        labels = KMeans(k, n_init=5, random_state=0).fit_predict(space)
        scored.append((silhouette_score(space, labels, sample_size=1000, random_state=0), k, labels))
    return {"cluster": max(scored)[2]}


def pybdm_complexity(x, scan):
    import pybdm

    length, bdm = round(2 * scan["rate"]), pybdm.BDM(1)
    x = usable(x)[0]
    windows = x[: len(x) // length * length].T.reshape(-1, length)
    symbols = (windows > np.median(windows, axis=1, keepdims=True)).astype(int)
    return {"bdm": np.reshape([bdm.bdm(window) for window in symbols], (x.shape[1], -1))}


def numpy_coupling(x, scan):
    """All pairs at once, by a complex product for each window and for each of 2,000 surrogate windows."""
    from scipy.signal import butter, hilbert, sosfiltfilt

    def analytic(x, band):
        return hilbert(sosfiltfilt(butter(4, band, "bandpass", fs=scan["rate"], output="sos"), x))

    def unit(z):
        return (z / np.abs(z)).astype(np.complex64)

    x, length = usable(x)[0].T, round(6 * scan["rate"])
    bands = [(1, 4), (4, 8), (8, 10), (10, 13), (13, 20), (20, 30), (30, 45)]
    signals, starts = [analytic(x, band) for band in bands], range(0, x.shape[1] - length + 1, round(scan["rate"]))
    cuts, scores = np.random.default_rng(0).integers(x.shape[1] - length, size=(2000, 2)), []
    for slow, fast in itertools.combinations_with_replacement(range(len(bands)), 2):
        a = unit(signals[slow])
        b = (a if slow == fast else unit(analytic(np.abs(signals[fast]), bands[slow]))).conj().T.copy()
        found = np.abs([(a[:, i : i + length] @ b[i : i + length]).imag for i in starts])
        null = np.abs([(a[:, i : i + length] @ b[j : j + length]).imag for i, j in cuts])
        scores.append((found - null.mean(axis=0)) / null.std(axis=0) * (found > np.quantile(null, 0.998, axis=0)))
    return {"mode": np.argmax(scores, axis=0), "z": np.max(scores, axis=0)}


def fitted_hmm(symbols):
    from hmmlearn.hmm import CategoricalHMM

    logging.getLogger("hmmlearn.base").setLevel(logging.ERROR)
    model = CategoricalHMM(3, n_features=7, n_iter=20, tol=-np.inf, emissionprob_prior=1.1, implementation="scaling")
    return model.fit(symbols[:, None])


def hmmlearn_paths(x, scan):
    return {"path": np.array([fitted_hmm(own).predict(own[:, None]) for own in usable(x)[0].astype(int).T]).T}
