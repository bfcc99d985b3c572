import numpy as np
import pytest
import xarray as xr
from scipy.ndimage import gaussian_filter1d
from sklearn.metrics import adjusted_rand_score

import cyclicdask as cd
from cyclicdask.errors import JobError, ScanError
from cyclicdask.steps.emg.force import against_shifts
from cyclicdask.steps.emg.spikes import spike_size

ENVELOPE = cd.Preprocess(
    detrend=False, filter="butterworth", order=6, band="emg", notch=60, skip_above_nyquist=True, envelope=5, scale="max"
)
PRESET = "muscle-synergies"


def chain(recording):
    ramps = cd.Ramps()(ENVELOPE(recording), force=recording["force"], raw=recording["series"])
    return ramps, cd.Synergies()(cd.Embedding()(ramps), force=recording["force"])


def cut(knots, levels, names=("a", "b"), **settings):
    """Ramps of a force through these points, at 100 Hz, beside noise at 1 kHz."""
    x = np.random.default_rng(0).normal(size=(1000 * knots[-1], len(names)))
    x[[100, 200], 0] = settings.pop("spikes", 0)
    force = np.interp(np.arange(100 * knots[-1]) / 100, knots, levels)
    series = xr.DataArray(x, {"channel": list(names)}, ("time", "channel"))
    return cd.Ramps(**settings)(series, rate=1000, force=force, force_rate=100)


@pytest.mark.parametrize("settings", [{}, {"cycles": 1}, {"cycles": 0.5}, {"elbow": -1, "noise": 0.01}])
def test_eigenmaps_separate_the_linkages_modes_and_pca_does_not(settings):
    linkage = cd.simulate.linkage(**settings)
    found = cd.Synergies()(cd.Embedding(method="laplacian_eigenmap")(linkage["series"] * 1e-6))
    np.testing.assert_array_equal(found["cluster"], linkage["mode"])
    assert found["change_time"].values.tolist() == [1]
    linear = cd.Synergies(k=2)(cd.Embedding(method="pca")(linkage))
    assert adjusted_rand_score(linear["cluster"], linkage["mode"]) < 0.5


@pytest.mark.parametrize("method", ["pca", "spectral", "diffusion_map"])
def test_the_silhouette_finds_k(method, rng):
    blob = np.repeat([0, 1, 2], 60)
    found = cd.Synergies()(cd.Embedding(method=method)(20 * np.eye(3)[blob] + rng.normal(size=(180, 3))))
    np.testing.assert_array_equal(found["cluster"], blob)
    assert found["correspondence"].isnull()


def test_ramps_changes_and_a_faulty_sensor_are_found_alike_in_a_job_and_a_call(tmp_path):
    recording = cd.simulate.emg(3, rise=2, faulty="muscle03_R")
    ramps, found = chain(recording)
    np.testing.assert_allclose(ramps["start"], recording["ramp_start"] - 0.05, atol=0.02)
    np.testing.assert_allclose(ramps["end"], recording["ramp_end"], atol=0.05)
    missing = ramps["series"].isnull().all(["segment", "time"])
    assert ramps["channel"][missing].values.tolist() == ["muscle03_L", "muscle03_R"]
    np.testing.assert_allclose(found["change_time"], recording["change_time"], atol=0.04)
    assert found["correspondence"].min() > 0.7
    assert found["p"].max() < 0.05
    alone = cd.Synergies()(cd.Embedding()(ramps.isel(segment=1)), force=recording["force"])
    np.testing.assert_allclose(alone["correspondence"], found["correspondence"][1])
    cd.ingest(tmp_path / "s", recording.expand_dims(subject=["a"]))
    outcome = cd.run(tmp_path / "s", PRESET)
    assert not outcome.left_out
    assert "synergies: p ≤ 0.05 in 3 of 3 segments, where chance gives 0.15" in str(outcome)
    results = cd.open_results(tmp_path / "s", PRESET)
    for name in ("cluster", "change_time", "correspondence"):
        np.testing.assert_allclose(results["synergies"][name][0], found[name], atol=1e-9)
    assert results["clean"]["skipped"].isnull().all()


@pytest.mark.parametrize("changes", [1, 2])
def test_the_number_of_changes_is_usually_right(changes):
    found = [chain(cd.simulate.emg(5, changes=changes, task=task))[1] for task in range(6)]
    assert np.mean([own["change_time"].count("change") == changes for own in found]) >= 0.9


def test_with_k_given_both_changes_are_found():
    recording = cd.simulate.emg(8, changes=2)
    found = cd.Synergies(k=3)(cd.Embedding()(cd.Ramps()(ENVELOPE(recording), force=recording["force"])))
    np.testing.assert_allclose(found["change_time"], recording["change_time"], atol=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_changes_are_found_in_trains_of_motor_unit_potentials(seed):
    """Another model than the simulator's: effort sets the firing rate, and neighbouring sensors overhear each other."""
    rng, time = np.random.default_rng(seed), np.arange(3000) / 1000
    activation = (0.3 + 0.2 * time[:, None]) * rng.gamma(1.2, size=(3, 14))[np.searchsorted([0.9, 2.2], time)]
    firings = np.sqrt(rng.poisson(2.5 * activation + 0.05)) * rng.normal(size=activation.shape)
    x = np.diff(gaussian_filter1d(firings, 2, axis=0), axis=0, prepend=0)
    found = cd.Synergies()(cd.Embedding()(ENVELOPE(x + 0.1 * np.roll(x, 1, axis=1), rate=1000)))
    np.testing.assert_allclose(found["change_time"], [0.9, 2.2], atol=0.05)


def test_without_a_planted_change_correspondence_is_at_chance():
    _, found = chain(cd.simulate.emg(60, 4, changes=0, rise=2, rate=250))
    assert abs(found["correspondence"].mean()) < 0.15
    assert 0.35 < found["p"].mean() < 0.65
    assert (found["p"] <= 0.05).mean() <= 0.1


def test_shifts_equal_a_loop(rng):
    marks, signal = rng.random(50) < 0.1, rng.random(50)
    sums = np.array([signal[np.roll(marks, shift)].sum() for shift in range(50)])
    centred = sums - sums.mean()
    np.testing.assert_allclose(
        against_shifts(marks, signal), [centred[0] / abs(centred).max(), np.mean(sums >= sums[0])]
    )


@pytest.mark.parametrize("samples", [2, 39, 400, 1013])
def test_spike_sizes_equal_a_loop(samples, rng):
    x, expected = 5 + rng.laplace(size=(3, samples)), []
    for row in x - np.median(x, axis=1, keepdims=True):
        level = max(np.median(own) for own in np.array_split(abs(row), max(1, samples // 40))) / 0.6745
        expected.append(min(row.max(), -row.min()) / level)
    np.testing.assert_allclose([spike_size(row, 40) for row in [*x, np.ones(samples)]], [*expected, 0])


def test_a_faulty_sensor_is_found_beside_gaps_and_an_empty_channel():
    recording = cd.simulate.emg(1, 2, rate=250, faulty="muscle01_L")
    recording["series"][300:320], recording["series"][:, 1] = np.nan, np.nan
    np.testing.assert_array_equal(cd.Ramps()(recording)["faulty"][0], [1, np.nan, 0, 0])


def test_a_ramp_is_its_monotonic_part_and_may_end_the_scan_or_start_from_an_offset():
    dipped = cut([0, 1, 3, 4, 10, 11, 12], [0, 0, 0.45, 0.35, 1, 1, 0])
    np.testing.assert_allclose([dipped["onset"][0], dipped["end"][0]], [4, 4 + 6 * 0.55 / 0.65], atol=0.1)
    for floor in (0, 5):
        held = cut([0, 1, 5, 7], floor + np.array([0, 0, 1, 1]))
        np.testing.assert_allclose([held["onset"], held["end"]], [[2.2], [4.6]], atol=0.05)


@pytest.mark.parametrize(
    ("names", "settings"),
    [
        (("Left biceps", "c", "Right biceps"), {}),
        (("RTA", "LTB", "LTA"), {}),
        (("a", "b", "c"), {"partners": [("c", "a")]}),
    ],
)
def test_spikes_in_both_directions_drop_a_channel_and_its_partner(names, settings):
    shape = [0, 1, 3, 4], [0, 0, 1, 0], names
    assert cut(*shape, spikes=[20, -20], **settings)["dropped"].values.tolist() == [[1, 0, 1]]
    assert not cut(*shape, spikes=[20, 20], **settings)["dropped"].any()


def test_no_force_and_no_ramp_are_explained(rng, tmp_path):
    x = rng.normal(size=(2000, 3))
    with pytest.raises(JobError, match="no scan has a force channel"):
        cd.Ramps()(x, rate=200)
    for force in (np.ones(2000), rng.normal(size=2000), np.linspace(1, 0, 2000)):
        with pytest.raises(ScanError, match="no ramp"):
            cd.Ramps()(x, rate=200, force=force)
    cd.ingest(tmp_path / "s", cd.simulate.emg(1, rate=200).expand_dims(subject=["a"]))
    cd.ingest(tmp_path / "s", cd.simulate.emg(1, rate=200, seed=1)["series"].expand_dims(subject=["b"]))
    assert "no force channel" in cd.run(tmp_path / "s", PRESET).left_out["sub-b"]


def test_an_edge_that_the_rate_does_not_allow_is_skipped_on_request(rng):
    x, filters = rng.normal(size=(500, 2)), {"band": (5, 100), "notch": (30, 60)}
    skipping = cd.Preprocess(skip_above_nyquist=True, **filters)(x, rate=100)
    assert skipping["skipped"] == "band edge 100 Hz, notch 60 Hz"
    np.testing.assert_array_equal(skipping["series"], cd.Preprocess(band=(5, None), notch=30)(x, rate=100)["series"])
    with pytest.raises(JobError, match="Nyquist"):
        cd.Preprocess(**filters)(x, rate=100)


def test_the_preset_on_grip_recordings(data, tmp_path):
    cd.ingest(tmp_path / "s", data / "emg_grip", variable=["emg", "Force:force"], rate=200, channels_in="columns")
    assert not cd.run(tmp_path / "s", PRESET).left_out
    results = cd.open_results(tmp_path / "s", PRESET)
    assert set(results["clean"]["skipped"].values) == {"band edge 450 Hz"}
    assert (results["ramps"]["start"].count(), results["ramps"]["dropped"].sum()) == (105, 0)
    assert results["synergies"]["correspondence"].count() == 105
