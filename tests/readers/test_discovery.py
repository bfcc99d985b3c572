"""One recording is one scan, and whatever is skipped is named."""

import mne
import numpy as np
import pytest

import cyclicdask as cd
from cyclicdask.errors import UsageError
from tests.samples import stored, stored_breaks, stored_events, walk, write_scan


def labels(store):
    return cd.open_cohort(store)["scan"].values.tolist()


def raw(rng, samples=500):
    info = mne.create_info(["F3", "F4", "C3", "C4"], 100, "eeg")
    return mne.io.RawArray(1e-6 * walk(rng, samples, 4).T, info, verbose="error").set_montage("biosemi64")


def test_a_name_that_splits_in_two_ways_is_refused(tmp_path, rng):
    for name in ("NYU_0050001", "UM_1_0050272"):
        write_scan(tmp_path / f"data/{name}.csv", walk(rng))
    summary = cd.ingest(tmp_path / "store", tmp_path / "data", pattern="{site}_{subject}.csv", tr=2)
    assert "'1_0050272' or '0050272'" in summary.left_out[str(tmp_path / "data/UM_1_0050272.csv")]
    assert not cd.ingest(tmp_path / "store", tmp_path / "data", pattern="{site}_{subject:d}.csv", tr=2).left_out
    assert cd.open_cohort(tmp_path / "store")["site"].values.tolist() == ["NYU", "UM_1"]


def test_skipped_files_are_named(tmp_path, rng):
    write_scan(tmp_path / "data/a.csv", walk(rng))
    for name in ("b.xdf", "ct_sparse.fif", "README.md"):
        (tmp_path / "data" / name).write_text("no scan")
    summary = cd.ingest(tmp_path / "store", tmp_path / "data", tr=2)
    assert (summary.scans, summary.left_out) == (1, {})
    assert [note.removeprefix(f"{tmp_path}/data/") for note in summary.notes] == [
        "ct_sparse.fif: skipped, as by its name it is not a scan",
        "b.xdf: skipped, as no reader takes such a file (.xdf)",
    ]


def test_meg_calibration_files_are_not_scans(tmp_path, rng):
    (folder := tmp_path / "data/sub-1/meg").mkdir(parents=True)
    raw(rng).save(folder / "sub-1_task-rest_meg.fif")
    (folder / "sub-1_acq-crosstalk_meg.fif").write_text("no scan")
    summary = cd.ingest(tmp_path / "store", tmp_path / "data")
    assert (summary.scans, summary.left_out) == (1, {})


def test_a_table_and_its_cifti_twin_are_one_scan(tmp_path, rng):
    write_scan(tmp_path / "data/sub-1_task-rest_space-fsLR_seg-A_stat-mean_timeseries.tsv", walk(rng))
    (tmp_path / "data/sub-1_task-rest_space-fsLR_seg-A_den-91k_stat-mean_timeseries.ptseries.nii").touch()
    summary = cd.ingest(tmp_path / "store", tmp_path / "data", tr=2)
    assert (summary.scans, summary.left_out) == (1, {})
    assert "holds the same scan" in summary.notes[0]


def test_the_parts_of_a_split_file_are_one_scan_even_if_one_was_stored_alone(tmp_path, rng):
    whole = raw(rng, 200_000)
    (tmp_path / "data").mkdir()
    whole.save(tmp_path / "data/p1_raw.fif", split_size="2MB", verbose="error")
    assert len(list((tmp_path / "data").iterdir())) > 2
    cd.ingest(tmp_path / "store", tmp_path / "data/p1_raw-1.fif")
    cd.ingest(tmp_path / "store", tmp_path / "data")
    assert labels(tmp_path / "store") == ["sub-p1_raw"]
    np.testing.assert_allclose(stored(tmp_path / "store"), whole.get_data().T, rtol=1e-6)


def test_objects_in_memory_are_named_by_a_dict_and_keep_their_sensors(tmp_path, rng):
    first = raw(rng)
    cd.ingest(tmp_path / "store", {"07": first, "08": raw(rng, 300)})
    cohort = cd.open_cohort(tmp_path / "store")
    assert labels(tmp_path / "store") == ["sub-07", "sub-08"]
    assert (set(cohort["sensor_type"].values.flat), set(cohort["sensor_unit"].values.flat)) == ({"eeg"}, {"V"})
    np.testing.assert_allclose(cohort["sensor_z"][0], [1000 * channel["loc"][2] for channel in first.info["chs"]])


def test_an_unnamed_object_does_not_overwrite_another(tmp_path, rng):
    cd.ingest(tmp_path / "store", raw(rng))
    with pytest.raises(UsageError, match="dict by subject"):
        cd.ingest(tmp_path / "store", raw(rng))


def test_epochs_are_one_scan_with_a_break_and_an_event_for_each(tmp_path, rng):
    events = np.array([[50, 0, 1], [200, 0, 2], [350, 0, 1]])
    cd.ingest(tmp_path / "store", mne.Epochs(raw(rng), events, {"go": 1, "stop": 2}, 0, 0.99, None, verbose="error"))
    assert stored_breaks(tmp_path / "store") == [100, 200]
    assert stored_events(tmp_path / "store") == [(0, 1, "go"), (1, 1, "stop"), (2, 1, "go")]
