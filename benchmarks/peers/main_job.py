"""The main job: band-pass each scan, find its cyclic order, and count how often each channel takes each place."""

import functools

import numpy as np
import pandas as pd
from cyclicityanalysis.coom import COOM
from cyclicityanalysis.orientedarea import OrientedArea

from peers import closed, each_scan


def _lead_and_order(x):
    x = closed(x)
    x = x / np.linalg.norm(np.diff(x, axis=0), axis=0)
    lead = OrientedArea(pd.DataFrame(x)).compute_lead_lag_df()
    return lead.to_numpy(), list(COOM(lead).compute_sequential_order()[2])


def _after_nilearn(x, rate):
    from nilearn.signal import clean

    return _lead_and_order(clean(x, t_r=1 / rate, high_pass=0.008, low_pass=0.08, standardize="zscore_sample"))


@functools.cache
def _band_pass(rate):
    from scipy.signal import bessel

    return bessel(4, [0.008, 0.08], "bandpass", norm="mag", fs=rate, output="sos")


def _after_scipy(x, rate):
    from scipy.signal import sosfiltfilt

    return _lead_and_order(sosfiltfilt(_band_pass(rate), x - x.mean(axis=0), axis=0))


def _count_places(results):
    channels = len(results[0][0])
    counts = np.zeros((channels, channels), int)
    for _, order in results:
        counts[order, np.arange(channels)] += 1
    return counts


def with_nilearn(path, rate):
    return _count_places(each_scan(_after_nilearn, path, rate))


def with_scipy(path, rate):
    return _count_places(each_scan(_after_scipy, path, rate))
