"""Direct calls of the cyclicity steps, on one core."""

import gudhi
import numpy as np
import pandas as pd
from cyclicityanalysis.coom import COOM
from cyclicityanalysis.orientedarea import OrientedArea
from harness import bold_like, call, row
from scipy.signal import bessel, detrend, sosfiltfilt
from threadpoolctl import threadpool_limits

import cyclicdask as cd


def closed(x):
    x = x - np.linspace(0, 1, len(x))[:, None] * (x[-1] - x[0])
    return x - x.mean(axis=0)


def curves_by_channel(x):
    """One channel's pairs at a time, which stay in cache; all at once is slower."""
    x = closed(x)
    for a in range(x.shape[1] - 1):
        steps = 0.5 * (x[:-1, a, None] * x[1:, a + 1 :] - x[:-1, a + 1 :] * x[1:, a, None])
        yield np.vstack([np.zeros(steps.shape[1]), np.cumsum(steps, axis=0)])


def numpy_slope_events(x):
    total = 0
    for curve in curves_by_channel(x):
        slopes = {span: (curve[span:] - curve[:-span]) / span for span in range(3, 31)}
        cut = 0.5 * np.max([np.abs(slope).max(axis=0) for slope in slopes.values()], axis=0)
        for over in (lambda slope, cut=cut: slope > cut, lambda slope, cut=cut: slope < -cut):
            change = np.zeros(curve.shape, np.int16)
            for span, slope in slopes.items():
                steep = over(slope)
                change[:-span] += steep
                change[span:] -= steep
            total += np.count_nonzero(np.diff((np.cumsum(change, axis=0) > 0).astype(np.int8), axis=0, prepend=0) == 1)
    return total


def gudhi_pairs(x):
    from gudhi.sklearn.cubical_persistence import CubicalPersistence

    return [CubicalPersistence(0).fit_transform(list(detrend(curve, axis=0).T)) for curve in curves_by_channel(x)]


def scipy_preprocess(x, rate):
    x = sosfiltfilt(bessel(4, [0.008, 0.08], "bandpass", norm="mag", fs=rate, output="sos"), detrend(x, axis=0), axis=0)
    return (x - x.mean(axis=0)) / np.diff(x, axis=0).std(axis=0)


def compare(samples, channels):
    raw, shape = bold_like(np.random.default_rng(1), samples, channels), f"{channels} × {samples:,}"
    clean = cd.Preprocess(band=(0.008, 0.08))
    x = clean(raw, rate=1 / 0.72)["series"].values
    lead = cd.LeadMatrix()(x)["matrix"].values
    assert numpy_slope_events(x) == cd.AreaDynamics()(x)["events"].sum()
    for name, ours, peer, theirs in [
        ("`preprocess`", lambda: clean(raw, rate=1 / 0.72), "SciPy", lambda: scipy_preprocess(raw, 1 / 0.72)),
        (
            "`lead_matrix`",
            lambda: cd.LeadMatrix()(x),
            "cyclicityanalysis",
            lambda: OrientedArea(pd.DataFrame(closed(x))).compute_lead_lag_df(),
        ),
        ("`spectrum`", lambda: cd.Spectrum()(lead), "cyclicityanalysis", lambda: COOM(lead).compute_sequential_order()),
        ("Slope events", lambda: cd.AreaDynamics()(x), "vectorised NumPy", lambda: numpy_slope_events(x)),
        (
            "Persistence events",
            lambda: cd.AreaDynamics(method="persistence")(x),
            f"gudhi {gudhi.__version__}",
            lambda: gudhi_pairs(x),
        ),
    ]:
        row(f"{name}, {shape}", call(ours, seconds=0.3), peer, call(theirs, seconds=0.3))


def run(folder):
    with threadpool_limits(1):
        compare(1200, 68)
        compare(211, 37)
        compare(900, 233)
