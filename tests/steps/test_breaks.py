"""Each side of a break is treated apart."""

import numpy as np
import pytest
import xarray as xr
from scipy import signal

import cyclicdask as cd
from cyclicdask.errors import JobError, ScanError

RATE = 100
BREAKS = (700, 1210)


def waves(samples=2000, channels=4, seed=0):
    t = np.arange(samples)[:, None]
    noise = np.random.default_rng(seed).normal(size=(samples, channels))
    return np.sin(2 * np.pi * t / 20 - 0.6 * np.arange(channels)) + 0.3 * noise


def broken(x, breaks=BREAKS):
    coordinates = {
        "time": ("time", np.arange(len(x)) / RATE, {"units": "s"}),
        "after_break": ("time", np.isin(np.arange(len(x)), breaks)),
    }
    return xr.DataArray(x, coordinates, ("time", "channel"))


def with_jumps(x):
    offsets = 50 * np.random.default_rng(1).normal(size=(len(BREAKS) + 1, x.shape[1]))
    return x + offsets[np.searchsorted(BREAKS, np.arange(len(x)), "right")]


@pytest.mark.parametrize(
    "step",
    [
        cd.Preprocess(),
        cd.Preprocess(detrend=False, band=(1, 20), notch=30, resample=50, gsr=True),
        cd.Preprocess(recipe="published", band=(1, 20), order=4),
        cd.Preprocess(band=(2, 40), envelope=3, scale="max"),
        cd.LeadMatrix(),
        cd.LeadMatrix(closure="chord", whiten=True),
        cd.Correlation(),
        cd.Correlation(partial=True),
        cd.LaggedCorrelation(max_lag=0.08),
        cd.WindingNumber(),
        cd.Signature(),
        cd.AreaDynamics(),
        cd.CyclicityTest(surrogates=19),
        cd.Complexity(),
        cd.Complexity(window=1, binarize="mean"),
        cd.CouplingModes(bands=((3, 7), (8, 13)), window=2, step=1),
    ],
    ids=lambda step: step.kind,
)
def test_a_jump_at_a_break_changes_nothing(step):
    x = waves()
    xr.testing.assert_allclose(step(broken(with_jumps(x))), step(broken(x)), rtol=1e-6, atol=1e-7)


def test_each_side_is_detrended_and_filtered_as_scipy_would_do_it_alone():
    x = with_jumps(waves())
    step = cd.Preprocess(band=(1, 20), filter="butterworth", scale="none")
    sections = signal.butter(4, (1, 20), "bandpass", fs=RATE, output="sos")
    sides = [signal.sosfiltfilt(sections, signal.detrend(side, axis=0), axis=0) for side in np.split(x, BREAKS)]
    cleaned = step(broken(x))
    np.testing.assert_allclose(cleaned["series"], np.concatenate([s - s.mean(axis=0) for s in sides]), atol=1e-9)
    assert np.flatnonzero(cleaned["after_break"]).tolist() == list(BREAKS)
    assert cleaned["kept_duration"] == pytest.approx((len(x) - 3) / RATE)


def test_the_quadratic_variation_leaves_out_the_step_across_a_break():
    series = cd.Preprocess()(broken(with_jumps(waves())))["series"].values
    steps = np.concatenate([np.diff(side, axis=0) for side in np.split(series, BREAKS)])
    np.testing.assert_allclose(((steps - steps.mean(axis=0)) ** 2).sum(axis=0), 1)


def test_areas_and_warping_costs_are_sums_over_the_sides():
    x = with_jumps(waves())
    sides = np.split(x, BREAKS)
    areas = sum(cd.LeadMatrix()(side)["matrix"] for side in sides)
    np.testing.assert_allclose(cd.LeadMatrix()(broken(x))["matrix"], areas, atol=1e-8)
    costs = sum(cd.Dtw(radius=5)(side)["matrix"] ** 2 for side in sides)
    np.testing.assert_allclose(cd.Dtw(radius=5)(broken(x))["matrix"] ** 2, costs)


def test_no_lagged_pair_spans_a_break():
    x = 0.01 * np.random.default_rng(0).normal(size=(200, 2))
    x[99, 0] = x[101, 1] = 1
    step = cd.LaggedCorrelation(max_lag=0.05)
    assert step(x, rate=RATE)["matrix"][0, 1] > 0.9
    assert abs(step(broken(x, [100]))["matrix"][0, 1]) < 0.1


def test_breaks_follow_resampling_dropped_samples_and_windows():
    cleaned = cd.Preprocess(drop_initial=100, resample=50)(broken(waves()))
    np.testing.assert_allclose(cleaned["time"][cleaned["after_break"]], [7, 12.1])
    windows = cd.Windows(length=4, step=4)(cleaned)
    assert windows["after_break"].sum("time").values.tolist() == [0, 1, 1, 0]
    assert "after_break" not in cd.Preprocess()(waves()).coords


def test_a_side_that_is_too_short_for_the_filter_is_censored():
    step = cd.Preprocess(band=(1, 20))
    cleaned = step(broken(waves(), [10, 1000, 1002]))
    assert np.flatnonzero(np.isnan(cleaned["series"][:, 0])).tolist() == [*range(10), 1000, 1001]
    assert cleaned["live_channels"] == 4
    with pytest.raises(ScanError, match="too short for this filter"):
        step(broken(waves(), range(10, 2000, 10)))


def test_an_epoch_stays_on_its_side_of_a_break():
    events = {"onset": [6, 7, 11], "duration": [0, 0, 2], "trial_type": ["go/1", "go/2", "stop"]}
    epochs = cd.Epochs(shift=-0.5, length=2)(broken(waves()), events=events)
    np.testing.assert_allclose(epochs["start"], [5.5, 7, 10.5])
    np.testing.assert_allclose(epochs["end"], [7, 8.5, 12.5])
    assert cd.Epochs(conditions=["go"], length=1)(broken(waves()), events=events).sizes["segment"] == 2


def test_volumes_before_the_steady_state_are_censored_under_old_and_new_names():
    x = waves(100)
    for name in ("non_steady_state_outlier00", "NonSteadyStateOutlier00"):
        confounds = xr.DataArray(np.eye(100)[:, :1], {"channel": [name]}, ("time", "channel"))
        assert cd.Preprocess()(x, confounds=confounds)["kept_samples"] == 99


def test_censor_without_a_column_of_flags_is_refused():
    confounds = xr.DataArray(waves(100, 1), {"channel": ["csf"]}, ("time", "channel"))
    with pytest.raises(JobError, match="nothing would be censored"):
        cd.Preprocess(censor=True)(waves(100), confounds=confounds)


def test_turns_are_sums_over_the_sides():
    x = with_jumps(waves()) + np.random.default_rng(2).normal(size=(2000, 4))
    turns = sum(cd.WindingNumber()(side)["matrix"] for side in np.split(x, BREAKS))
    np.testing.assert_array_equal(cd.WindingNumber()(broken(x))["matrix"], turns)


def test_the_cyclicity_test_measures_the_areas_of_the_sides_alone():
    x = broken(with_jumps(waves()))
    tested = cd.CyclicityTest(surrogates=19)(x)
    assert tested["eigenvalue"] == pytest.approx(cd.Spectrum()(cd.LeadMatrix()(x))["eigenvalue"][0].item())
    assert tested["p"] == 0.05
    assert np.isnan(cd.CyclicityTest(surrogates=19)(broken(waves(), range(20, 2000, 20)))["p"])


@pytest.mark.parametrize("settings", [{}, {"method": "persistence", "threshold": 0.1}, {"surrogates": 19}])
def test_no_event_spans_a_break(settings):
    x = waves(channels=2)
    x[:600] = x[1300:] = 0
    x += 0.01 * np.random.default_rng(3).normal(size=x.shape)
    found = cd.AreaDynamics(pairs=[("a", "b")], **settings)(broken(x).assign_coords(channel=["a", "b"]))
    sides = [np.searchsorted(BREAKS, found[name][0] * RATE + 0.5) for name in ("event_start", "event_end")]
    assert len(sides[0]) >= 3
    np.testing.assert_array_equal(*sides)


def test_the_bands_of_one_side_do_not_ring_into_another():
    x = waves()
    changed = x.copy()
    changed[700:1210] = 1000 * waves(510, seed=1)[:, ::-1]
    step = cd.CouplingModes(bands=((3, 7),), window=2, step=0.1, alpha=0.9)
    before, after = step(broken(x)), step(broken(changed))
    outside = (before["time"] < 6.01) | (before["time"] > 13.09)
    both = (outside & (before["mode"] > 0) & (after["mode"] > 0)).values
    assert both[[50, 121]].any(axis=(1, 2)).all()  # the windows that end and begin at the breaks
    np.testing.assert_allclose(after["strength"].values[both], before["strength"].values[both], atol=1e-9)
    assert before["mode"][51:70].isnull().all()


def test_complexity_keeps_the_window_that_begins_at_a_break_and_drops_one_that_spans_it():
    step = cd.Complexity(window=1)
    expected = step(waves(), rate=RATE)["bdm"].values.copy()
    expected[12] = np.nan
    np.testing.assert_array_equal(step(broken(waves()))["bdm"], expected)
