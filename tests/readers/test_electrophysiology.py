import sys

import edfio
import ezc3d
import mne
import numpy as np
import pytest

import cyclicdask as cd
from tests.samples import stored, write_scan

pytestmark = pytest.mark.filterwarnings("ignore:::mne", "ignore:::pybv")
SCALP = ["Fp1", "Fz", "Cz", "Oz"]


def recording(rng):
    info = mne.create_info([*SCALP, "ECG", "VEOG"], 100, ["eeg"] * 4 + ["ecg", "eog"])
    raw = mne.io.RawArray(1e-5 * rng.normal(size=(6, 500)), info, verbose="error")
    return raw.set_annotations(mne.Annotations([1, 3], [0.5, 1], ["left", "right"]))


@pytest.mark.parametrize("name", ["a_raw.fif", "a.vhdr", "a.set", "a.edf"])
def test_values_equal_mne_and_only_the_scalp_is_signal(name, tmp_path, rng):
    (path := tmp_path / "files" / name).parent.mkdir()
    recording(rng).save(path, verbose="error") if name.endswith("fif") else recording(rng).export(path, verbose="error")
    assert cd.ingest(tmp_path / "s", path.parent).left_out == {}
    cohort, expected = cd.open_cohort(tmp_path / "s").isel(scan=0), mne.io.read_raw(path, verbose="error").get_data().T
    assert (cohort["channel"].values.tolist(), cohort["rate"]) == (SCALP, 100)
    np.testing.assert_allclose(np.hstack([cohort["series"], cohort["other"]]), expected, atol=1e-15)
    assert cohort["event_onset"].values.tolist() == [1, 3]
    assert cohort["event_condition"].values[1].endswith("right")


def test_what_is_marked_bad_is_kept_out(tmp_path, rng):
    raw = recording(rng).crop(0.5)
    raw.info["bads"] = ["Cz"]
    raw.annotations.append(2, 0.1, "BAD_blink")
    raw.save(tmp_path / "a_raw.fif", verbose="error")
    cd.ingest(tmp_path / "s", tmp_path / "a_raw.fif")
    scan = stored(tmp_path / "s")
    assert "Cz" not in scan["channel"]
    assert np.flatnonzero(scan[:, 0].isnull()).tolist() == list(range(150, 160))


def test_edf_keeps_mixed_rates_drops_padding_and_refuses_a_cut_file(tmp_path, rng):
    x = rng.normal(size=(3, 1000))
    x[:, 930:] = 0
    signals = [edfio.EdfSignal(row, 100, label=label) for row, label in zip(x, ["C3", "C4", "EMG chin"], strict=True)]
    edfio.Edf([*signals, edfio.EdfSignal(rng.normal(size=100), 10, label="belt")]).write(tmp_path / "a.edf")
    cd.ingest(tmp_path / "s", tmp_path / "a.edf")
    cohort = cd.open_cohort(tmp_path / "s").isel(scan=0)
    np.testing.assert_allclose(cohort["series"].T, x[:2, :930], atol=1e-3)
    assert dict(zip(cohort["other_channel"].values, cohort["other_rate"].values, strict=True)) == {
        "EMG chin": 100,
        "belt": 10,
    }
    (tmp_path / "b.edf").write_bytes((tmp_path / "a.edf").read_bytes()[:-700])
    assert "cut off" in cd.ingest(tmp_path / "s", tmp_path / "b.edf").left_out[str(tmp_path / "b.edf")]


def test_roles_by_name_can_be_overruled(tmp_path, rng):
    path = write_scan(
        tmp_path / "a.csv",
        rng.normal(size=(30, 7)),
        ["Fz", "Temporal_Pole", "biceps", "ECG II", "Trigger", "grip_force", "ref"],
    )
    cd.ingest(tmp_path / "s", path)
    assert cd.info(tmp_path / "s")["channels"] == {
        "signal": ("Fz", "Temporal_Pole", "biceps", "ref"),
        "force": ("grip_force",),
        "other": ("ECG II", "Trigger"),
    }
    cd.run(tmp_path / "s", cd.Job(steps={"lead": cd.LeadMatrix(), "heart": cd.Preprocess(channels=["Fz", "ECG II"])}))
    results = cd.open_results(tmp_path / "s", "job")
    assert results["lead"]["matrix"].shape == (1, 4, 4)
    assert results["heart"]["series"].notnull().all()
    cd.ingest(tmp_path / "s", path, role={"ECG*": "signal", "ref": "other"})
    assert cd.info(tmp_path / "s")["channels"]["signal"] == ("Fz", "Temporal_Pole", "biceps", "ECG II")


def test_c3d_forces_emg_and_events(tmp_path, rng):
    file, x = ezc3d.c3d(), rng.normal(size=(4, 400)).astype("f4")
    for group, rate, labels in [("POINT", 100, ["hip"]), ("ANALOG", 1000, ["biceps", "triceps", "Fx1", "cell"])]:
        file["parameters"][group]["RATE"]["value"], file["parameters"][group]["LABELS"]["value"] = [rate], labels
    file["parameters"]["ANALOG"]["UNITS"]["value"] = ["V", "V", "V", "N"]
    file["data"]["points"], file["data"]["analogs"] = np.ones((4, 1, 40)), x[None]
    file.add_event([0, 0.25], "Left", "Foot Strike")
    file.write(str(tmp_path / "a.c3d"))
    cd.ingest(tmp_path / "s", tmp_path / "a.c3d")
    cohort = cd.open_cohort(tmp_path / "s").isel(scan=0)
    np.testing.assert_array_equal(cohort["series"].T, x[:2])
    np.testing.assert_array_equal(cohort["force"].T, x[2:])
    assert (cohort["event_onset"].item(), cohort["event_condition"].item()) == (0.25, "Left Foot Strike")
    (tmp_path / "b.c3d").write_bytes((tmp_path / "a.c3d").read_bytes()[:-3000])
    assert "cut off" in cd.ingest(tmp_path / "s", tmp_path / "b.c3d").left_out[str(tmp_path / "b.c3d")]


@pytest.mark.parametrize(("module", "name", "extra"), [("mne", "a.vhdr", "eeg"), ("ezc3d", "a.c3d", "c3d")])
def test_a_missing_extra_is_named(module, name, extra, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).touch()
    assert f"extra `{extra}`" in cd.ingest(tmp_path / "s", tmp_path / name).left_out[str(tmp_path / name)]


@pytest.mark.parametrize("kind", ["edf", "bdf"])
def test_samples_and_annotations_equal_edfio(kind, tmp_path, rng):
    file, signal = (edfio.Edf, edfio.EdfSignal) if kind == "edf" else (edfio.Bdf, edfio.BdfSignal)
    rates = {"C3": 250, "belt": 10, "C4": 250, "Cz": 250, "chest": 10}
    signals = [
        signal(rng.normal(i, 1 + i, 200 * rate), rate, label=label, physical_dimension="uV")
        for i, (label, rate) in enumerate(rates.items())
    ]
    file(signals, annotations=[edfio.EdfAnnotation(171.5, 2, "é")]).write(path := tmp_path / f"a.{kind}")
    cd.ingest(tmp_path / "s", path)
    cohort, written = cd.open_cohort(tmp_path / "s").isel(scan=0), getattr(edfio, f"read_{kind}")(path)
    for name, labels in (("series", ["C3", "C4", "Cz"]), ("other", ["belt", "chest"])):
        np.testing.assert_array_equal(cohort[name].T, [written.get_signal(label).data * 1e-6 for label in labels])
    assert (cohort["event_onset"].item(), cohort["event_condition"].item()) == (171.5, "é")
