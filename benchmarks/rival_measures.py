"""The comparison measures against their usual libraries, on one core each."""

import warnings

import numpy as np
import pysiglib
import xarray as xr
from dtaidistance import dtw
from harness import CYCLICDASK, bold_like, call, forgetting, process, row
from nilearn.connectome import ConnectivityMeasure
from scipy import signal, stats
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits
from tslearn.metrics import cdist_dtw

import cyclicdask as cd

SHAPES = [(200, 19), (1200, 68), (437, 111), (1200, 400)]
PEER_CHANNELS = 24


def scans(count, samples, channels):
    rng = np.random.default_rng(2)
    return [stats.zscore(bold_like(rng, samples, channels)) for _ in range(count)]


def peer_dtw(x, radius=None):
    """The faster peer. Its time is in proportion to the pairs, so it is measured on some and scaled."""
    some, channels = np.ascontiguousarray(x.T[:PEER_CHANNELS]), x.shape[1]
    times = {
        "dtaidistance": call(
            lambda: dtw.distance_matrix_fast(some, window=radius and radius + 1, parallel=False), seconds=0.2
        ),
        "tslearn": call(lambda: cdist_dtw(some, sakoe_chiba_radius=radius), seconds=0.2),
    }
    peer = min(times, key=times.get)
    return peer, times[peer] * channels * (channels - 1) / (len(some) * (len(some) - 1))


def warping():
    for samples, channels, radius in [*((*shape, None) for shape in SHAPES), (1200, 68, 30)]:
        [x], step = scans(1, samples, channels), cd.Dtw(radius=radius)
        case = f"`dtw`, {channels} × {samples:,}" + (f", radius {radius}" if radius else "")
        row(case, call(lambda x=x, step=step: step(x)), *peer_dtw(x, radius))


def scipy_lags(x, lags):
    z, middle = stats.zscore(x).T.copy(), len(x) - 1
    for a, b in zip(*np.triu_indices(len(z), 1), strict=True):
        np.abs(signal.correlate(z[b], z[a])[middle - lags : middle + lags + 1]).argmax()


def lags():
    for samples, channels, count in [
        (1200, 68, 5),
        (1200, 68, 14),
        (1200, 68, 60),
        (200, 68, 5),
        (200, 19, 5),
        (1200, 400, 14),
    ]:
        [x], step = scans(1, samples, channels), cd.LaggedCorrelation(max_lag=count)
        ours, theirs = call(lambda x=x, step=step: step(x, rate=1)), call(lambda x=x, count=count: scipy_lags(x, count))
        row(
            f"`lagged_correlation`, {channels} × {samples:,}, ±{count} samples",
            ours,
            "`scipy.signal.correlate`",
            theirs,
        )


def connectivity():
    for samples, channels in SHAPES:
        cohort = scans(12 if channels > 200 else 50, samples, channels)
        steps = {
            "correlation": cd.Correlation(shrinkage=True),
            "partial correlation": cd.Correlation(partial=True),
            "tangent": cd.Tangent(),
        }
        for kind, step in steps.items():
            ours = call(lambda step=step, cohort=cohort: step(cohort), seconds=0.5)
            theirs = call(
                lambda kind=kind, cohort=cohort: ConnectivityMeasure(kind=kind).fit_transform(cohort), seconds=0.5
            )
            row(f"{kind.capitalize()}, {len(cohort)} scans of {channels} × {samples:,}", ours, "nilearn", theirs)


def signatures():
    for samples, channels in [(200, 5), (1200, 19), (1200, 68)]:
        [x] = scans(1, samples, channels)
        theirs = min(
            call(lambda x=x, horner=horner: pysiglib.sig(x, 3, horner=horner), seconds=0.3) for horner in (True, False)
        )
        row(
            f"`signature`, {channels} × {samples:,}",
            call(lambda x=x: cd.Signature()(x), seconds=0.3),
            "pysiglib",
            theirs,
        )


def identification():
    x, people = np.random.default_rng(3).normal(size=(5000, 68, 68)), np.arange(2500)
    labels = {"subject": ("scan", people.repeat(2)), "session": ("scan", np.tile([0, 1], 2500))}
    data = xr.DataArray(x, labels, ("scan", "channel_a", "channel_b"))

    def peer():
        warnings.filterwarnings("ignore", "The number of unique classes")
        rows = x[:, *np.triu_indices(68, 1)]
        return [
            KNeighborsClassifier(1, metric="cosine").fit(rows[i::2], people).predict(rows[1 - i :: 2]) for i in (0, 1)
        ]

    row(
        "`fingerprint`, 5,000 scans, with p and ICC",
        call(lambda: cd.Fingerprint()(data)),
        "scikit-learn's neighbours",
        call(peer),
    )


def warping_job(folder):
    """Both sides on all cores."""
    cohort, store, job = scans(20, 1200, 68), folder / "store", folder / "job.toml"
    cd.ingest(store, xr.DataArray(np.array(cohort), dims=("scan", "time", "channel")))
    job.write_text('[steps.dtw]\nkind = "dtw"')

    forget = forgetting(store)

    theirs = 20 * call(lambda: dtw.distance_matrix_fast(np.ascontiguousarray(cohort[0].T), parallel=True))
    row(
        "`dtw`, 20 scans of 68 × 1,200, command line",
        process([*CYCLICDASK, "run", store, job], forget)[0],
        "dtaidistance",
        theirs,
    )
    row("`dtw`, 20 scans of 68 × 1,200, `cd.run`", call(lambda: cd.run(store, job), forget), "dtaidistance", theirs)


def run(folder):
    with threadpool_limits(1):
        for section in (warping, lags, connectivity, signatures, identification):
            section()
    warping_job(folder)
