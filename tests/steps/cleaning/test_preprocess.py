import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import signal

import cyclicdask as cd
from cyclicdask.errors import JobError, ScanError
from tests.reference import cyclicity as reference
from tests.samples import walk, with_gaps, write_scan

BAND = signal.bessel(4, [0.008, 0.08], "bandpass", norm="mag", fs=0.5, output="sos")


def series(x, rate=0.5, given=None, **settings):
    return cd.Preprocess(**settings)(x, rate=rate, **given or {})["series"].values


@pytest.mark.parametrize("gaps", [False, True])
def test_equals_the_reference(gaps, rng):
    x, confounds = walk(rng) + 1e4, walk(rng, channels=2)
    x = with_gaps(x, rng) if gaps else x
    np.testing.assert_allclose(series(x), reference.preprocess(x), atol=1e-9)
    np.testing.assert_allclose(series(x, band=(0.008, 0.08)), reference.preprocess(x, BAND), atol=1e-9)
    found = series(
        x,
        given={"confounds": pd.DataFrame(confounds, columns=["a_x", "a_y"])},
        band=(0.008, 0.08),
        confounds=["a_*"],
        gsr=True,
    )
    np.testing.assert_allclose(
        found, reference.preprocess(x, BAND, np.column_stack([confounds, x.mean(axis=1)])), atol=1e-8
    )


def test_a_recorded_global_signal_is_preferred_and_named(rng):
    x, recorded = walk(rng), pd.DataFrame({"global_signal": walk(rng)[:, 0]})
    result = cd.Preprocess(gsr=True)(x, confounds=recorded)
    np.testing.assert_allclose(result["series"], reference.preprocess(x, None, recorded.values), atol=1e-9)
    assert result["global_signal"] == "confound"
    assert cd.Preprocess(gsr=True)(x)["global_signal"] == "channel mean"


@pytest.mark.parametrize(
    ("scale", "size"), [("std", np.std), ("norm", np.linalg.norm), ("max", lambda x, axis: np.abs(x).max(axis))]
)
def test_scales(scale, size, rng):
    y = signal.detrend(x := walk(rng), axis=0)
    np.testing.assert_allclose(series(x, scale=scale), y / size(y, axis=0), atol=1e-12)
    np.testing.assert_allclose(series(x, scale="none", detrend=False), x - x.mean(axis=0), atol=1e-12)


def test_the_published_recipe_filters_last(rng):
    y = reference.closed(signal.detrend(x := walk(rng, 1200), axis=0))
    sections = signal.bessel(9, [0.008, 0.08], "bandpass", fs=1 / 0.72, output="sos")
    expected = signal.sosfiltfilt(sections, y / np.linalg.norm(np.diff(y, axis=0), axis=0), axis=0)
    np.testing.assert_allclose(series(x, 1 / 0.72, band=(0.008, 0.08), recipe="published"), expected, atol=1e-9)


def test_envelope_follows_the_amplitude_and_a_notch_removes_hum(rng):
    time = np.arange(6000)[:, None] / 1000
    amplitude = np.sin(np.pi * time / 3) ** 2
    x = amplitude * rng.normal(size=(6000, 2)) + 5 * np.sin(2 * np.pi * 60 * time)
    envelope = series(x, 1000, notch=60, envelope=3, scale="max")
    assert envelope.min() >= 0
    assert envelope.max() == pytest.approx(1)
    assert np.corrcoef(envelope[500:-500, 0], amplitude[500:-500, 0])[0, 1] > 0.98


def test_mvc_scales_by_the_subjects_contraction_and_keys_on_it(rng, tmp_path):
    x = rng.normal(size=(3, 300, 2)) * np.array([1, 4, 1])[:, None, None]
    labels = {"subject": ("scan", ["a", "a", "b"]), "task": ("scan", ["push", "mvc", "push"])}
    cd.ingest(tmp_path, xr.DataArray(x, labels, ("scan", "time", "channel")), rate=100)
    step = cd.Preprocess(scale="mvc", mvc={"task": "mvc"})
    job = cd.Job(select={"task": "push"}, steps={"clean": step})
    assert "has no scan with" in cd.run(tmp_path, job).left_out["sub-b/task-push"]
    expected = series(x[0], scale="none") / np.abs(series(x[1], scale="none")).max(axis=0)
    np.testing.assert_allclose(cd.open_results(tmp_path, "job")["clean"]["series"][0], expected)
    np.testing.assert_allclose(step(x[0], mvc=x[1])["series"], expected)
    x[1] *= 2
    cd.ingest(tmp_path, xr.DataArray(x, labels, ("scan", "time", "channel")), rate=100)
    assert cd.run(tmp_path, job).computed == 1


def test_choosing_channels_and_dropping_samples(rng):
    frame = pd.DataFrame(walk(rng), columns=list("abcde"))
    result = cd.Preprocess(channels=["d", "a", "b"], exclude=["b"], drop_initial=5)(frame, rate=2)
    assert result["channel"].values.tolist() == ["d", "a"]
    assert result["time"][0] == 2.5
    np.testing.assert_allclose(result["series"], series(frame[["d", "a"]][5:]))


def test_resampling_makes_areas_comparable_across_rates():
    def circle(rate):
        phase = 2 * np.pi * 0.02 * np.arange(0, 1000, 1 / rate)
        return cd.LeadMatrix()(cd.Preprocess(resample=0.5)(np.column_stack([np.cos(phase), np.sin(phase)]), rate=rate))

    np.testing.assert_allclose(circle(1 / 0.72)["matrix"], circle(0.5)["matrix"], rtol=0.01)


def test_what_only_rounding_is_left_of_becomes_missing(rng):
    x = walk(rng)
    x[:, 1] = 0.1 * np.arange(200) + 7
    for detrend in (True, False):
        assert np.isnan(series(x, detrend=detrend)).all(axis=0).tolist() == [False, True, False, False, False]
    with pytest.raises(ScanError, match="nothing is left"):
        series(x[:, :1] * [1, 2, 3], gsr=True)


def test_missing_cells_censor_rows_unless_they_are_many(rng):
    x = walk(rng)
    x[10, 0], x[20:41, 2], x[50:70, 3] = np.inf, np.nan, np.nan
    missing = np.isnan(series(x))
    assert missing.all(axis=0).tolist() == [False, False, True, False, False]
    assert np.flatnonzero(missing.all(axis=1)).tolist() == [10, *range(50, 70)]


def test_refusals(rng):
    with pytest.raises(JobError, match=r"0.3 Hz is above the Nyquist frequency \(0.25 Hz at TR 2 s\)"):
        series(walk(rng), band=(0.01, 0.3))
    with pytest.raises(JobError, match="needs a sampling rate"):
        series(walk(rng), None, band=(0.01, None))
    with pytest.raises(ScanError, match="27 samples are too short"):
        series(walk(rng, 27), band=(0.01, 0.1))
    with pytest.raises(JobError, match="low edge"):
        cd.Preprocess(band=(0.1, 0.01))


def test_duration_counts_kept_samples(rng):
    x = walk(rng, 100)
    x[10:20] = np.nan
    np.testing.assert_allclose(series(x, duration=100), series(x[:60]), atol=1e-12)
    np.testing.assert_allclose(series(x, duration=1000), series(x))


@pytest.mark.parametrize("band", ["emg", "dissertation", None])
@pytest.mark.parametrize("hum", [0, 5])
def test_the_envelope_of_a_steady_contraction_is_flat_to_both_ends(band, hum, rng):
    time = np.arange(4000)[:, None] / 2000
    x = rng.normal(size=(4000, 300)) + hum * np.sin(2 * np.pi * (60 * time + rng.random(300)))
    settings = {"filter": "butterworth", "order": 6, "notch": 60, "envelope": 5, "scale": "none", "detrend": False}
    envelope = series(x, rate=2000, band=band, **settings)
    np.testing.assert_allclose(envelope[[0, 100, -100, -1]].mean(axis=1), envelope[1000:3000].mean(), rtol=0.06)
    assert np.mean(np.abs(envelope.argmax(axis=0) - 2000) > 1900) < 0.15


def test_the_emg_band_has_a_name(rng):
    x = rng.normal(size=(2000, 2))
    np.testing.assert_array_equal(series(x, rate=2000, band="emg"), series(x, rate=2000, band=(20, 450)))
    with pytest.raises(JobError, match="the bands that have a name are"):
        cd.Preprocess(band="egm")


def test_the_scan_that_sets_the_rate_is_named(store, files, rng, caplog):
    cd.ingest(store, write_scan(files / "p3.csv", walk(rng, 100, 6)), tr=3)
    cd.run(store, cd.Job(steps={"clean": cd.Preprocess(resample="slowest")}))
    assert "resampled to TR 3 s, the rate of sub-p3" in caplog.text
    assert "sub-p3" in cd.open_results(store, "job")["clean"].attrs["finding"]
