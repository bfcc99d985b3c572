"""Events land on their samples, or are refused."""

import numpy as np
import pytest
import xarray as xr

import cyclicdask as cd
from cyclicdask.errors import UsageError
from tests.samples import stored, stored_breaks, stored_events, walk, write_events, write_scan, write_table

NAME = "sub-1_task-tap"


@pytest.fixture
def ingest(tmp_path):
    return lambda **options: cd.ingest(tmp_path / "store", tmp_path / "data", **options)


@pytest.fixture
def stamped(tmp_path, rng):
    def write(times, name="time"):
        write_scan(tmp_path / "data/a.csv", np.column_stack([times, walk(rng, len(times), 3)]), [name, *"abc"])

    return write


def rate_of(store):
    return cd.open_cohort(store)["rate"].item()


@pytest.mark.parametrize(("name", "per_second"), [("time", 1), ("Time (ms)", 1000)])
def test_events_are_on_the_clock_of_the_time_column(name, per_second, stamped, ingest, tmp_path):
    stamped(per_second * (30 + np.arange(200) / 10), name)
    write_events(tmp_path / "data/a_events.tsv", [(35, 2, "go")])
    ingest()
    assert stored_events(tmp_path / "store") == [(5, 2, "go")]
    assert cd.open_cohort(tmp_path / "store")["start_time"].item() == 30


def test_events_that_cannot_be_on_that_clock_count_from_the_first_sample(stamped, ingest, tmp_path):
    stamped(1.6e9 + np.arange(200) / 4)
    write_events(tmp_path / "data/a_events.tsv", [(5, 2, "go")])
    assert "counted from its first sample" in " ".join(ingest().notes)
    assert stored_events(tmp_path / "store") == [(5, 2, "go")]


def test_a_time_coordinate_that_starts_off_zero_moves_the_events(tmp_path, rng):
    data = xr.Dataset(
        {
            "series": (("time", "channel"), walk(rng, 100, 3)),
            "event_onset": ("event", [14.0]),
            "event_duration": ("event", [6.0]),
            "event_condition": ("event", ["go"]),
        },
        {"time": ("time", 10 + 2.0 * np.arange(100), {"units": "s"})},
    )
    cd.ingest(tmp_path / "store", data)
    assert stored_events(tmp_path / "store") == [(4, 6, "go")]


def test_start_time_in_the_sidecar_decides_which_volume_opens_an_epoch(ingest, tmp_path, rng):
    x = walk(rng, 100, 4)
    write_scan(tmp_path / f"data/{NAME}_timeseries.tsv", x)
    (tmp_path / f"data/{NAME}_timeseries.json").write_text('{"RepetitionTime": 2, "StartTime": 0.97}')
    write_events(tmp_path / f"data/{NAME}_events.tsv", [(20.5, 20, "go")])
    ingest()
    cd.run(tmp_path / "store", cd.Job(name="job", steps={"blocks": cd.Epochs()}))
    np.testing.assert_allclose(cd.open_results(tmp_path / "store", "job")["blocks"]["series"][0, 0], x[10:20], 1e-6)


@pytest.fixture
def shortened(tmp_path, rng):
    """A scan that lacks five of the volumes that fMRIPrep saw. Only the first was flagged."""
    func = f"sub-1/func/{NAME}"
    write_scan(tmp_path / f"data/clean/{func}_seg-A_stat-mean_timeseries.tsv", walk(rng, 95, 4))
    confounds = np.column_stack([np.arange(100), np.eye(100)[0]])
    names = ["csf", "non_steady_state_outlier00"]
    write_table(tmp_path / f"data/fmriprep/{func}_desc-confounds_timeseries.tsv", names, confounds)
    write_events(tmp_path / f"data/raw/{func}_events.tsv", [(40, 20, "go")])
    return tmp_path / f"data/clean/{func}"


def test_xcp_d_drops_its_dummy_volumes_at_the_start(shortened, ingest, tmp_path):
    write_table(shortened.with_name(f"{NAME}_outliers.tsv"), ["framewise_displacement"], [[0]] * 95)
    ingest(tr=2)
    assert stored_events(tmp_path / "store") == [(30, 20, "go")]
    assert cd.open_cohort(tmp_path / "store")["confound"].sel(confound_channel="csf")[0, 0] == 5


def test_volumes_that_went_from_an_unknown_end_need_the_start_time(shortened, ingest, tmp_path):
    with pytest.raises(UsageError, match=r"95 samples and its confounds have 100.*--start-time"):
        ingest(tr=2)
    ingest(tr=2, start_time=10)
    assert stored_events(tmp_path / "store") == [(30, 20, "go")]
    assert cd.open_cohort(tmp_path / "store")["confound"].sel(confound_channel="csf")[0, 0] == 5
    ingest(tr=2, start_time=0)
    assert stored_events(tmp_path / "store") == [(40, 20, "go")]


@pytest.mark.parametrize(("folders", "events"), [(["eeg", "func"], [(40, 20, "go")]), (["eeg"], [])])
def test_events_of_another_modality_are_not_taken(folders, events, ingest, tmp_path, rng):
    write_scan(tmp_path / f"data/regions/sub-1/func/{NAME}_timeseries.tsv", walk(rng, 100, 4))
    for folder in folders:
        onset = {"func": 40, "eeg": 73}[folder]
        write_events(tmp_path / f"data/raw/sub-1/{folder}/{NAME}_events.tsv", [(onset, 20, "go")])
    ingest(tr=2)
    assert stored_events(tmp_path / "store") == events


@pytest.mark.parametrize("per_second", [1, 1000])
def test_a_given_rate_settles_jitter(per_second, stamped, ingest, tmp_path, rng):
    stamped(per_second * np.sort(1.6e9 + np.arange(600) / 256 + rng.uniform(0, 0.004, 600)), "timestamps")
    with pytest.raises(UsageError, match=r"uneven.*--rate"):
        ingest()
    with pytest.raises(UsageError, match="220 Hz"):
        ingest(rate=220)
    ingest(rate=256)
    assert stored(tmp_path / "store").shape == (600, 3)
    assert (rate_of(tmp_path / "store"), stored_breaks(tmp_path / "store")) == (256, [])


def test_lost_samples_are_refused_or_become_a_break(stamped, ingest, tmp_path):
    stamped(np.delete(np.arange(700), range(300, 400)) / 100)
    write_events(tmp_path / "data/a_events.tsv", [(1, 1, "before"), (3.2, 0.5, "lost"), (5, 1, "after")])
    with pytest.raises(UsageError, match=r"2\.99 is followed by 4.*--trust-rate"):
        ingest(rate=100)
    ingest(rate=100, trust_rate=True)
    assert stored_breaks(tmp_path / "store") == [300]
    assert stored_events(tmp_path / "store") == [(1, 1, "before"), (4, 1, "after")]


def test_only_a_rate_that_the_user_gave_is_remembered(stamped, ingest, tmp_path, rng):
    stamped(np.arange(200) / 10)
    ingest()
    write_scan(tmp_path / "data/a.csv", walk(rng, 200, 3), list("abc"))
    ingest()
    assert not rate_of(tmp_path / "store")
    ingest(rate=5)
    write_scan(tmp_path / "data/a.csv", walk(rng, 100, 3), list("abc"))
    ingest()
    assert rate_of(tmp_path / "store") == 5
