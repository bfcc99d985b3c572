"""What the MNE reader reports about objects and files."""

import sys

import hdf5storage
import mne
import numpy as np
import pytest
from scipy.io import loadmat

from cyclicdask.errors import ReadError
from cyclicdask.readers.formats import read_recordings
from cyclicdask.readers.mne_files import continuations, read, recording_of
from cyclicdask.readers.source import LimitError, Options, Source

pytestmark = pytest.mark.filterwarnings("ignore:::mne", "ignore:::eeglabio")
EVENTS = np.array([[100, 0, 1], [300, 0, 2], [600, 0, 1]])


@pytest.fixture(autouse=True)
def quiet():
    with mne.use_log_level("error"):
        yield


@pytest.fixture
def raw(rng):
    info = mne.create_info(["Fz", "Cz", "Oz", "ECG"], 100, ["eeg"] * 3 + ["ecg"])
    return mne.io.RawArray(1e-5 * rng.normal(size=(4, 1000)), info)


def epochs_of(raw, **options):
    return mne.Epochs(raw, EVENTS, {"left": 1, "right": 2}, -0.2, 0.79, baseline=None, **options)


def recordings(path, **options):
    return list(read(Source(path, Options(), **options)))


def test_sensors_and_marks_are_reported_as_they_are(raw):
    raw.set_montage(mne.channels.make_dig_montage({"Fz": [0, 0.06, 0.07]}, coord_frame="head"), on_missing="ignore")
    raw.info["bads"] = ["Cz"]
    raw.set_annotations(mne.Annotations([2, 3], [0.5, 0], ["BAD_blink", "go"])).crop(1)
    recording = recording_of(raw)
    assert recording.marks == [(1, 0.5, "BAD_blink"), (2, 0, "go")]
    assert recording.sensors[0].position == pytest.approx((0, 60, 70))
    assert recording.sensors[1:] == [("eeg", "V", None, True), ("eeg", "V", None, False), ("ecg", "V", None, False)]
    np.testing.assert_array_equal(recording.blocks[0].values, raw.get_data().T)


def test_optical_and_reference_channels_keep_their_types(rng):
    types = ["mag", "grad", "ref_meg", "fnirs_cw_amplitude", "hbo", "stim"]
    sensors = recording_of(mne.io.RawArray(rng.normal(size=(6, 50)), mne.create_info(6, 10, types))).sensors
    assert [sensor.type for sensor in sensors] == types
    assert [sensor.unit for sensor in sensors] == ["T", "T/m", "T", None, "mol/L", None]


@pytest.mark.parametrize("kind", ["raw", "epochs", "evoked"])
def test_the_samples_are_a_copy(kind, raw):
    epochs = epochs_of(raw, preload=True)
    instance = {"raw": raw, "epochs": epochs, "evoked": epochs.average()}[kind]
    before = instance.get_data().copy()
    recording_of(instance).blocks[0].values[:] = np.nan
    np.testing.assert_array_equal(instance.get_data(), before)


def test_lazy_epochs_are_rejected_without_changing_the_object(raw):
    epochs = epochs_of(raw.set_annotations(mne.Annotations([3], [0.1], ["BAD_x"])))
    recording = recording_of(epochs)
    assert (recording.joins, recording.marks) == ([100], [(0, 1, "left"), (1, 1, "left")])
    assert (len(epochs.events), epochs.preload) == (3, False)


def test_bad_spans_are_cut_to_their_epoch(raw):
    raw.set_annotations(mne.Annotations([3.5, 5, 6.1], [1, 0.9, 0], ["BAD_x", "BAD_y", "press"]))
    marks = recording_of(epochs_of(raw, reject_by_annotation=False)).marks
    assert [text for _, _, text in marks] == ["left", "right", "BAD_x", "left", "BAD_y"]
    np.testing.assert_allclose([marks[2][:2], marks[4][:2]], [(1.7, 0.3), (2, 0.1)])


@pytest.mark.parametrize("name", ["a-epo.fif", "a_raw.fif", "a.fif.gz", "a.set"])
def test_epoched_files_are_read_whatever_they_are_called(name, raw, tmp_path):
    epochs = epochs_of(raw, preload=True)
    (epochs.export if name.endswith(".set") else epochs.save)(tmp_path / name)
    [recording] = recordings(tmp_path / name)
    np.testing.assert_allclose(recording.blocks[0].values, np.hstack(epochs.get_data()).T, rtol=1e-6)
    assert (recording.joins, recording.marks) == ([100, 200], [(0, 1, "left"), (1, 1, "right"), (2, 1, "left")])
    with pytest.raises(LimitError):
        recordings(tmp_path / name, memory=10_000)


def test_each_evoked_response_is_a_scan(raw, tmp_path):
    evokeds = epochs_of(raw).average(by_event_type=True)
    mne.write_evokeds(tmp_path / "a-ave.fif", evokeds)
    left, right = recordings(tmp_path / "a-ave.fif")
    assert (left.part, right.part, right.columns) == (0, 1, {"condition": "right"})
    np.testing.assert_allclose(right.blocks[0].values, evokeds[1].data.T, rtol=1e-6)


@pytest.mark.parametrize("naming", ["neuromag", "bids"])
@pytest.mark.parametrize("epoched", [False, True])
def test_the_parts_of_a_split_file_are_one_recording(epoched, naming, tmp_path, rng):
    raw = mne.io.RawArray(rng.normal(size=(20, 40_000)), mne.create_info(20, 1000, "eeg"))
    instance = mne.make_fixed_length_epochs(raw, preload=True) if epoched else raw
    instance.save(tmp_path / ("a_epo.fif" if epoched else "a_meg.fif"), split_size="2MB", split_naming=naming)
    first, *later = sorted(tmp_path.iterdir(), key=lambda path: (len(path.name), path.name))
    assert len(later) > 1
    assert (continuations(first), continuations(later[-1])) == (later, [])
    np.testing.assert_allclose(recordings(first)[0].blocks[0].values, raw.get_data().T, rtol=1e-6)
    later[-1].unlink()
    with pytest.raises(ReadError, match=f"{later[-1].name} is missing"):
        recordings(first)


def test_a_fif_file_without_a_recording_is_told_from_a_broken_one(raw, tmp_path):
    mne.make_ad_hoc_cov(raw.info).save(tmp_path / "covariance.fif")
    mne.write_trans(tmp_path / "transform.fif", mne.transforms.Transform("head", "mri"))
    mne.preprocessing.ICA(2, method="infomax", max_iter=2).fit(raw).save(tmp_path / "ICA.fif")
    mne.io.write_info(tmp_path / "calibration.fif", raw.info)
    for path in list(tmp_path.iterdir()):
        with pytest.raises(ReadError, match=f"no recording.*{path.stem}"):
            recordings(path)
    raw.save(path := tmp_path / "a_raw.fif")
    whole = path.read_bytes()
    for size in (10, 400, len(whole) // 2, len(whole) - 1616 - 56):
        path.write_bytes(whole[:size])
        assert continuations(path) == []
        with pytest.raises(ReadError, match="cut off"):
            list(read_recordings(Source(path, Options())))


@pytest.mark.parametrize(("name", "package"), [("a.cnt", "antio"), ("a.mefd", "pymef")])
def test_a_package_that_mne_lacks_is_named(name, package, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    if name.endswith(".cnt"):
        (tmp_path / name).write_bytes(b"RIFF")
    else:
        (tmp_path / name).mkdir()
    with pytest.raises(ReadError, match=f"needs the package {package}"):
        recordings(tmp_path / name)


def test_a_trigger_channel_is_reported_by_its_type(raw, tmp_path):
    codes = np.zeros((1, 1000))
    codes[0, 300:310] = 5
    raw.add_channels([mne.io.RawArray(codes, mne.create_info(["line"], 100, "stim"))]).save(tmp_path / "a_raw.fif")
    [recording] = recordings(tmp_path / "a_raw.fif")
    assert recording.sensors[-1].type == "stim"
    np.testing.assert_array_equal(recording.blocks[0].values[:, -1], codes[0])


@pytest.mark.parametrize("epoched", [False, True])
def test_eeglab_files_of_matlab_73_are_read(epoched, raw, tmp_path):
    (epochs_of(raw, preload=True) if epoched else raw).export(tmp_path / "a.set")
    fields = {name: value for name, value in loadmat(tmp_path / "a.set").items() if not name.startswith("__")}
    hdf5storage.savemat(str(tmp_path / "b.set"), fields, appendmat=False, store_python_metadata=False)
    [expected], [recording] = recordings(tmp_path / "a.set"), recordings(tmp_path / "b.set")
    np.testing.assert_array_equal(recording.blocks[0].values, expected.blocks[0].values)
    assert (recording.joins, recording.marks) == (expected.joins, expected.marks)
