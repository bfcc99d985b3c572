"""What the MATLAB reader reports about the files of CONN, FieldTrip and EEGLAB."""

import mne
import numpy as np
import pytest
from scipy.io import loadmat, savemat

from cyclicdask.errors import ReadError
from cyclicdask.readers.formats import read_recordings
from cyclicdask.readers.source import AmbiguityError, Options, Source, Variable
from tests.readers.test_arrays import cell, save_v73

X = np.random.default_rng(0).normal(size=(40, 3))
REGIONS = {"names": cell("atlas.a", "atlas.b", "atlas.c"), "data": cell(*X.T[:, :, None])}


@pytest.fixture(params=[savemat, save_v73])
def read(request, tmp_path):
    def read(variables, *asked, memory=2**62, **options):
        (path := tmp_path / "a.mat").unlink(missing_ok=True)
        request.param(path, variables)
        options = Options(variables=tuple(map(Variable, asked)), **options)
        return list(read_recordings(Source(path, options, memory=memory)))

    return read


def test_a_condition_has_only_its_own_rows(read):
    weights = np.repeat([1, 0, 0.5, np.nan], 10)[:, None]
    [recording] = read(REGIONS | {"conditionweights": cell(weights)})
    np.testing.assert_array_equal(recording.blocks[0].values, X[np.r_[:10, 20:30]])
    assert recording.joins == [10]
    with pytest.raises(ReadError, match="none of its rows"):
        read(REGIONS | {"conditionweights": cell(0 * weights)})
    with pytest.raises(ReadError, match="do not match its 40 rows"):
        read(REGIONS | {"conditionweights": cell(weights[1:])})


def test_sessions_are_joined(read):
    assert read(REGIONS | {"data_sessions": np.repeat([1.0, 2], [15, 25])[:, None]})[0].joins == [15]
    ones = np.ones((40, 1))
    numbers = np.r_[1.0:16, 1:26][:, None]
    assert read(REGIONS | {"conditionweights": cell(ones, ones, ones, numbers, numbers)})[0].joins == [15]


def test_entries_without_a_position_are_covariates(read):
    nowhere = np.full((1, 3), np.nan)
    [recording] = read(REGIONS | {"xyz": cell(np.array([[1.0, 2, 3]]), np.zeros((1, 3)), nowhere)})
    assert [(block.channels, block.role) for block in recording.blocks] == [
        (("atlas.a", "atlas.b"), "signal"),
        (("atlas.c",), "confound"),
    ]
    assert [sensor.position for sensor in recording.sensors] == [(1, 2, 3), (0, 0, 0), None]
    assert len(read(REGIONS | {"xyz": cell(nowhere, nowhere, nowhere)})[0].blocks[0].channels) == 3


@pytest.mark.parametrize("asked", [(), ("data",)])
def test_a_large_conn_file_keeps_its_weights_and_leaves_its_filter_banks(asked, read):
    more = {"xyz": cell(*np.ones((3, 1, 3))), "fbdata": cell(*np.zeros((3, 40, 20_000)))}
    weights = np.repeat([0.0, 1], 20)[:, None]
    [recording] = read(REGIONS | more | {"conditionweights": cell(weights)}, *asked, memory=1e6)
    np.testing.assert_array_equal(recording.blocks[0].values, X[20:])


def fieldtrip(*trials):
    clocks = [np.arange(len(trial))[None] / 250 - 0.02 for trial in trials]
    return {"trial": cell(*(trial.T for trial in trials)), "time": cell(*clocks), "label": cell("Fz", "Cz", "Oz").T}


def test_fieldtrip_trials_are_one_recording(read):
    [recording] = read({"clean": fieldtrip(X[:15], X[15:]) | {"trialinfo": np.array([[3.0, 0], [7, 1]])}})
    [block] = recording.blocks
    np.testing.assert_array_equal(block.values, X)
    assert (block.channels, block.rate, recording.joins) == (("Fz", "Cz", "Oz"), 250, [15])
    assert recording.marks == [(0, 0.06, "3"), (0.06, 0.1, "7")]


def test_a_structure_or_its_field_is_chosen_by_name(read):
    both = {"raw": fieldtrip(X), "cut": fieldtrip(X[:15], X[15:])}
    with pytest.raises(AmbiguityError, match="--variable"):
        read(both)
    [whole] = read(both, "raw")
    assert (whole.joins, whole.marks, whole.blocks[0].values.shape) == ([], [], X.shape)
    first, _ = read(both, "cut.trial", channels_in="rows")
    np.testing.assert_array_equal(first.blocks[0].values, X[:15])
    assert "--variable cut " in first.notes[0]


@pytest.mark.filterwarnings("ignore:::mne", "ignore:::eeglabio")
@pytest.mark.parametrize("epoched", [False, True])
def test_an_eeglab_structure_equals_its_set_file(epoched, tmp_path):
    with mne.use_log_level("error"):
        raw = mne.io.RawArray(1e-5 * X.T, mne.create_info(["Fz", "Cz", "Oz"], 10, "eeg"))
        raw.set_annotations(mne.Annotations([2], [0], ["boundary"]))
        (mne.make_fixed_length_epochs(raw, preload=True) if epoched else raw).export(tmp_path / "a.set")
    fields = {name: value for name, value in loadmat(tmp_path / "a.set").items() if not name.startswith("__")}
    savemat(tmp_path / "a.mat", {"EEG": fields})
    [recording] = read_recordings(Source(tmp_path / "a.mat", Options()))
    np.testing.assert_allclose(recording.blocks[0].values, 1e-5 * X, rtol=1e-6)
    if epoched:
        assert recording.joins == [10, 20, 30]
    else:
        assert recording.marks == [(2, 0, "boundary")]
