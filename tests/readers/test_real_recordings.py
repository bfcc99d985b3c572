"""Each data set ingests with the command in `docs/inputs.md`, and equals what its format's usual library reads."""

import re
import shlex
import shutil
from pathlib import Path

import ezc3d
import mne
import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import cyclicdask as cd
from tests.samples import stored, write_scan



def assert_scan(cohort, label, expected):
    series = cohort["series"].sel(scan=label)
    np.testing.assert_array_equal(series[: len(expected)], expected)
    assert series["samples"] == len(expected)


def read_csv(path, **options):
    return pd.read_csv(path, dtype=str, **options).astype(float)


@pytest.mark.parametrize(("name", "file", "count"), [("kirby", "n_tc.txt", 40), ("kirby-raw", "tc.txt", 4)])
def test_kirby21(name, file, count, example, data):
    cohort = example(name)
    assert cohort.sizes["scan"] == count
    for path in data.glob(f"kirby21/*/*/{file}"):
        table = read_csv(path, sep="\t", header=None, index_col=0)
        assert_scan(cohort, f"sub-{path.parent.name}/ses-{path.parts[-3][-1]}", table.values[:, :-1].T)
    assert cohort["max_translation"].count() == 4
    assert ("confound" in cohort) == (name == "kirby-raw")


def test_abide(example, data, tmp_path):
    example("abide")
    cohort = cd.open_cohort(tmp_path / "abide")
    phenotypes = pd.read_csv(next(data.glob("abide/*.csv")), index_col="SUB_ID", na_values=[-9999]).loc[
        cohort["subject"].astype(int)
    ]
    for column in ("DX_GROUP", "FIQ", "ADOS_TOTAL"):
        np.testing.assert_array_equal(cohort[column], phenotypes[column])
    assert (cohort["DX_GROUP"].count(), (cohort["dead_channels"] > 0).sum()) == (111, 10)
    for path in data.glob("abide/*.1D"):
        site, subject = path.name.split("_")[:2]
        assert_scan(cohort, f"sub-{subject}/site-{site}", np.loadtxt(path))
    assert set(zip(cohort["site"].values, 1 / cohort["rate"].values, strict=True)) == {("NYU", 2), ("Pitt", 1.5)}


def test_hcp(example, data):
    cohort = example("hcp")
    for path in data.glob("hcp/*/*.mat"):
        assert_scan(cohort, f"sub-{path.parent.name}", loadmat(path)["tc"].T)


@pytest.mark.filterwarnings("ignore")
def test_emg_grip(example, data):
    cohort = example("grip")
    assert (cohort.sizes["scan"], cohort["duplicate_of"].count()) == (18, 2)
    for path in data.glob("emg_grip/*.mat"):
        label, variables = f"sub-{path.stem}", loadmat(path)
        assert_scan(cohort, label, variables["emg"])
        np.testing.assert_array_equal(
            cohort["force"].sel(scan=label).dropna("force_time")[:, 0], variables["Force"].ravel()
        )


def test_eegmat(example, data):
    cohort = example("eegmat")
    assert (cohort.sizes["channel"], cohort["Age"].count()) == (19, 24)
    assert cohort["other_channel"].values.tolist() == ["EEG A2-A1", "ECG ECG"]
    for path in data.glob("eegmat/*.edf"):
        scan = cohort["series"].sel(scan=f"sub-{path.stem[:-2]}/ses-{path.stem[-1]}").dropna("time").values
        expected = mne.io.read_raw(path, verbose="error").get_data().T[:, :19]
        np.testing.assert_allclose(scan, expected[: len(scan)], atol=1e-15)
        assert 900 < len(expected) - len(scan) < 1100
        assert np.diff(scan[-50:], axis=0).any(axis=1).all()


def test_giga_connectome(example, data):
    cohort = example("giga")
    for path in data.glob("formats/bids_timeseries/**/*.tsv"):
        assert_scan(cohort, "/".join(path.name.split("_")[:4]), read_csv(path, sep="\t").values)
    assert (cohort.sizes["scan"], set(cohort["rate"].values)) == (10, {0.5})


def test_nitime(example, data):
    table = read_csv(data / "formats/nitime/fmri_timeseries.csv")
    cohort = example("nitime")
    assert_scan(cohort, "sub-fmri_timeseries", table[cohort["channel"].values].values)
    assert cohort["confound_channel"].values.tolist() == ["WM", "Vent", "Brain"]


def test_c3d(example, data):
    cohort, file = example("shoulder"), ezc3d.c3d(str(data / "formats/c3d/markers_analogs.c3d"))
    assert_scan(cohort, "sub-markers_analogs", file["data"]["analogs"][0].T[:, 6:])
    np.testing.assert_array_equal(cohort["force"][0], file["data"]["analogs"][0].T[:, :6])


def test_the_other_examples(example):
    assert example("bdf").sizes["channel"] == 66
    assert example("brainvision").sizes["channel"] == 26
    assert example("parcels").sizes["channel"] == 281


@pytest.mark.parametrize(
    "name",
    [
        "test.edf",
        "test.bdf",
        "duplicate_channel_labels.edf",
        "test.vhdr",
        "test_old_layout_latin1_software_filter.vhdr",
        "test_uneven_samp.edf",
    ],
)
def test_eeg_formats(name, data, tmp_path):
    path = data / "formats/mne_eeg" / name
    assert cd.ingest(tmp_path, path).added == 1
    raw, scan = mne.io.read_raw(path, verbose="error"), stored(tmp_path)
    names = scan["channel"].values.tolist()
    assert not [name for name in names if re.search("Status|EOG|Ergo", name)]
    expected = raw.get_data(None if "duplicate" in name else names).T
    known = scan.notnull().values
    assert known.mean() > 0.999
    np.testing.assert_allclose(scan.values[known], expected[known], rtol=1e-9, atol=1e-14)


def test_confounds_participants_and_matlab_73(data, tmp_path, rng):
    for i, confounds in enumerate(sorted(data.glob("formats/fmriprep_confounds/*.tsv")), 1):
        write_scan(tmp_path / "files" / f"sub-0{i}_task-a_timeseries.tsv", rng.normal(size=(30, 3)))
        shutil.copy(confounds, tmp_path / "files" / f"sub-0{i}_task-a_{confounds.name.partition('_')[2]}")
        cd.ingest(tmp_path / "s", tmp_path / "files")
        table = read_csv(confounds, sep="\t")
        np.testing.assert_array_equal(
            cd.open_cohort(tmp_path / "s")["confound"].sel(confound_channel=table.columns)[i - 1], table
        )
    for path in data.glob("formats/bids_participants/*/participants.tsv"):
        cd.ingest(tmp_path / "s", participants=path)
        for name, values in pd.read_csv(path, sep="\t", index_col=0).items():
            assert cd.open_cohort(tmp_path / "s")[name].values.tolist() == values.tolist()[:2]
    cd.ingest(tmp_path / "m", next(data.glob("formats/mat73/*.mat")), variable="testdouble")
    np.testing.assert_allclose(stored(tmp_path / "m")[:, 0], np.linspace(0, 2 * np.pi, 9))
