"""Direct calls read and check their data as an ingest does."""

import mne
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cyclicdask as cd
from cyclicdask.errors import UsageError
from tests.samples import walk

RATE = 100
STEPS = {
    "clean": cd.Preprocess(band=(2, 20)),
    "lead": cd.LeadMatrix(input="clean"),
    "blocks": cd.Epochs(input="clean"),
    "block_lead": cd.LeadMatrix(input="blocks"),
}
MARKS = pd.DataFrame(
    [(2, 2, "go"), (5, 1, "BAD_blink"), (10, 0, "EDGE boundary"), (12, 3, "stop")],
    columns=["onset", "duration", "trial_type"],
)


@pytest.fixture
def raw(rng):
    """Four EEG channels beside an EOG, cropped so that its first sample is not at zero."""
    values = 1e-6 * walk(rng, 2100, 5)
    values[1100:] += 1e-3
    info = mne.create_info(["F3", "F4", "C3", "C4", "left eye"], RATE, ["eeg"] * 4 + ["eog"])
    whole = mne.io.RawArray(values.T, info, verbose="error")
    whole.set_annotations(mne.Annotations(MARKS["onset"] + 1, MARKS["duration"], MARKS["trial_type"]))
    return whole.crop(1)


@pytest.fixture
def epochs(raw):
    events = np.array([[200, 0, 1], [800, 0, 2], [1400, 0, 1]])
    return mne.Epochs(raw, events, {"go": 1, "stop": 2}, -0.2, 1.8, baseline=None, verbose="error")


def job_results(tmp_path, source, steps=STEPS, **options):
    cd.ingest(tmp_path / "store", source, **options)
    cd.run(tmp_path / "store", cd.Job(name="job", steps=steps))
    return cd.open_results(tmp_path / "store", "job")


def assert_same(direct, stored):
    np.testing.assert_allclose(direct["matrix"], stored["matrix"].isel(scan=0), rtol=1e-4, atol=1e-4)


def test_a_raw_gives_the_results_of_a_job(tmp_path, raw):
    stored = job_results(tmp_path, raw)
    clean = cd.Preprocess(band=(2, 20))(raw)
    assert clean["channel"].values.tolist() == ["F3", "F4", "C3", "C4"]
    assert np.isnan(clean["series"].sel(time=slice(5, 5.99))).all()
    assert_same(cd.LeadMatrix()(clean), stored["lead"])
    blocks = cd.LeadMatrix()(cd.Epochs()(clean, events=raw))
    assert blocks["condition"].values.tolist() == ["go", "stop"]
    assert_same(blocks, stored["block_lead"])


def test_marks_in_a_table_of_events_count_as_in_a_job(tmp_path, raw):
    stored = job_results(tmp_path, raw)
    clean = cd.Preprocess(band=(2, 20))(raw.get_data("eeg").T, rate=RATE, events=MARKS)
    assert_same(cd.LeadMatrix()(clean), stored["lead"])
    assert_same(cd.LeadMatrix()(cd.Epochs()(clean, events=MARKS)), stored["block_lead"])


def test_each_raw_of_a_list_brings_its_own_events(raw):
    other = raw.copy().set_annotations(mne.Annotations([3], [2], ["rest"]))
    blocks = cd.Epochs()([raw, other])
    assert blocks["condition"].values[:, 0].tolist() == ["go", "rest"]
    assert blocks["start"].values[:, 0].tolist() == [2, 3]


def test_annotations_alone_are_refused(raw):
    with pytest.raises(UsageError, match="Pass the Raw itself"):
        cd.Epochs()(raw, events=raw.annotations)


def test_conditions_may_be_in_the_value_column(rng):
    table = pd.DataFrame({"onset": [1, 4], "duration": 2, "trial_type": np.nan, "value": [11.0, 22.0]})
    assert cd.Epochs()(walk(rng, 100, 3), rate=10, events=table)["condition"].values.tolist() == ["11", "22"]


def test_conditions_that_are_text_keep_their_spelling(rng):
    table = pd.DataFrame({"onset": [1, 4], "duration": 2, "trial_type": ["gain_1.0", "gain_1"]})
    assert cd.Epochs()(walk(rng, 100, 3), rate=10, events=table)["condition"].values.tolist() == ["gain_1.0", "gain_1"]


def test_epochs_give_a_result_for_each_epoch(tmp_path, epochs):
    result = cd.LeadMatrix()(epochs)
    assert result["matrix"].dims == ("segment", "channel_a", "channel_b")
    assert result["condition"].values.tolist() == ["go", "stop", "go"]
    expected = cd.LeadMatrix()(epochs.get_data("eeg").transpose(0, 2, 1))["matrix"].values
    np.testing.assert_allclose(result["matrix"], expected)
    stored = job_results(tmp_path, epochs, {"blocks": cd.Epochs(), "lead": cd.LeadMatrix(input="blocks")})
    np.testing.assert_allclose(stored["lead"]["matrix"][0], expected, rtol=1e-4)
    rows = cd.Features(cd.LeadMatrix()).fit_transform(epochs)
    np.testing.assert_allclose(rows, expected[:, *np.triu_indices(4, 1)])


def test_features_take_a_list_of_raws(raw):
    rows = cd.Features(cd.LeadMatrix()).fit_transform([raw, raw])
    np.testing.assert_allclose(rows[1], cd.LeadMatrix()(raw)["matrix"].values[np.triu_indices(4, 1)])


def test_a_rate_that_contradicts_the_raw_is_refused(raw):
    with pytest.raises(UsageError, match="say 100 Hz"):
        cd.LeadMatrix()(raw, rate=250)


@pytest.mark.parametrize("time_format", [None, "timedelta"])
def test_a_time_column_is_the_clock_and_no_channel(raw, time_format):
    frame = raw.to_data_frame("eeg", time_format=time_format)
    clean = cd.Preprocess(band=(2, 20))(frame)
    assert clean["channel"].values.tolist() == ["F3", "F4", "C3", "C4"]
    expected = cd.Preprocess(band=(2, 20))(raw.get_data("eeg").T, rate=RATE)
    np.testing.assert_allclose(clean["series"], expected["series"], atol=1e-6)


def test_events_are_on_the_clock_of_the_time_column(tmp_path, rng):
    frame = pd.DataFrame(walk(rng, 100, 3), columns=list("abc"))
    frame.insert(0, "Time (s)", 12 + 2 * np.arange(100))
    events = pd.DataFrame({"onset": [20, 100], "duration": 30, "trial_type": "go"})
    (tmp_path / "data").mkdir()
    frame.to_csv(tmp_path / "data/sub-1_task-a_timeseries.tsv", sep="\t", index=False)
    events.to_csv(tmp_path / "data/sub-1_task-a_events.tsv", sep="\t", index=False)
    stored = job_results(tmp_path, tmp_path / "data", {"blocks": cd.Epochs(), "lead": cd.LeadMatrix(input="blocks")})
    direct = cd.LeadMatrix()(cd.Epochs()(frame, events=events))
    assert_same(direct, stored["lead"])
    np.testing.assert_allclose(direct["matrix"][0], cd.LeadMatrix()(frame.iloc[4:19, 1:])["matrix"])


def test_jittered_stamps_need_a_rate(rng):
    frame = pd.DataFrame(walk(rng, 500, 3), columns=list("abc"))
    frame["timestamps"] = np.sort(1.6e9 + np.arange(500) / 256 + rng.uniform(0, 0.003, 500))
    with pytest.raises(UsageError, match=r"uneven.*rate="):
        cd.LeadMatrix()(frame)
    assert cd.Preprocess()(frame, rate=256)["series"].shape == (500, 3)


def test_a_channel_that_is_only_named_like_time_stays(rng):
    assert cd.LeadMatrix()(pd.DataFrame(walk(rng, 50, 3), columns=list("RST")))["matrix"].shape == (3, 3)


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, xr.DataArray, np.ndarray.tolist, lambda x: [x, x]])
def test_arrays_the_wrong_way_round_are_refused(raw, wrap):
    with pytest.raises(UsageError, match=r"seems to be \(channel, time\)"):
        cd.LeadMatrix()(wrap(raw.get_data()))


def test_short_recordings_the_wrong_way_round_are_refused(rng, epochs):
    with pytest.raises(UsageError, match="transpose"):
        cd.Features(cd.LeadMatrix()).fit(epochs.get_data())
    with pytest.raises(UsageError, match="transpose"):
        cd.LeadMatrix()(walk(rng, 300, 64).T)
    with pytest.raises(UsageError, match="transpose"):
        cd.LeadMatrix()(rng.normal(size=(64, 300)), rate=250)
    with pytest.raises(UsageError, match="channels seem to lie in rows"):
        cd.LeadMatrix()(pd.DataFrame(walk(rng, 50, 3).T, index=list("abc")))


def test_more_regions_than_volumes_are_accepted(rng):
    assert cd.LeadMatrix()(walk(rng, 100, 1000), rate=0.5)["matrix"].shape == (1000, 1000)
    named = xr.DataArray(rng.normal(size=(10, 300)), dims=("time", "channel"))
    assert cd.LeadMatrix()(named)["matrix"].shape == (300, 300)


def test_the_limits_of_a_stored_scan_hold():
    wide = xr.DataArray(np.broadcast_to(0.0, (3000, 30_000)), dims=("time", "channel"))
    for data in (wide, np.broadcast_to(0.0, (30_000, 30_000)), np.broadcast_to(0.0, (10**9, 3))):
        with pytest.raises(UsageError, match="limits are 5,000 channels"):
            cd.LeadMatrix()(data)
