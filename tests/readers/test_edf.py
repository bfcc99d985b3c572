"""What the EDF and BDF reader reports."""

import edfio
import mne
import numpy as np
import pytest

from cyclicdask.errors import ReadError
from cyclicdask.readers.formats import read_recordings
from cyclicdask.readers.source import LimitError, Options, Source

pytestmark = pytest.mark.filterwarnings("ignore:::edfio")
X = np.random.default_rng(0).normal(size=(2, 400))
KINDS = {"edf": (edfio.Edf, edfio.EdfSignal), "bdf": (edfio.Bdf, edfio.BdfSignal)}


def content(kind="edf", unit="uV", more=(), **options):
    file, signal = KINDS[kind]
    signals = [signal(row, 100, label=f"EEG C{i}", physical_dimension=unit) for i, row in enumerate(X)]
    return file([*more, *signals], **options).to_bytes()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (path := tmp_path / "a.edf").write_bytes(content)
        [recording] = read_recordings(Source(path, Options(), **options))
        return recording

    return read


@pytest.mark.parametrize(
    ("unit", "volts"),
    [
        *[("µV".encode(encoding), 1e-6) for encoding in ("latin-1", "utf-8", "cp437")],
        *[("μV".encode(encoding), 1e-6) for encoding in ("utf-8", "shift-jis", "gbk")],
        *[(b"uv", 1e-6), (b" uV", 1e-6), (b"microV", 1e-6), (b"mV", 1e-3), (b"nV", 1e-9), (b"Volt", 1)],
    ],
)
def test_voltages_are_in_volts_however_the_unit_is_written(unit, volts, read):
    recording = read(content(unit="unknown!").replace(b"unknown!", unit.ljust(8)))
    np.testing.assert_allclose(recording.blocks[0].values / volts, X.T, atol=1e-3)
    assert (recording.sensors, recording.notes) == ([("eeg", "V", None, False)] * 2, [])


def test_values_that_cannot_be_converted_are_named(read):
    recording = read(content(unit="?V"))
    np.testing.assert_allclose(recording.blocks[0].values, X.T, atol=1e-3)
    assert recording.sensors[0].unit == "?V"
    assert "not converted to volts: ?V" in recording.notes[0]
    recording = read(content().replace(b"32767   ", b"-32768  ", 1))
    assert [sensor.unit for sensor in recording.sensors] == [None, "V"]
    assert "digital units" in recording.notes[0]


def test_the_commonest_rate_comes_first_and_sensors_follow_the_blocks(read):
    recording = read(content(more=[edfio.EdfSignal(X[0, :40], 10, label="Resp belt", physical_dimension="%")]))
    assert [(block.channels, block.rate) for block in recording.blocks] == [
        (("EEG C0", "EEG C1"), 100),
        (("Resp belt",), 10),
    ]
    assert [sensor[:2] for sensor in recording.sensors] == [("eeg", "V"), ("eeg", "V"), ("resp", "%")]


@pytest.mark.parametrize("kind", KINDS)
def test_annotations_are_marks_and_gaps_are_joins(kind, read):
    marks = [edfio.EdfAnnotation(0.5, 1, "BAD_x"), edfio.EdfAnnotation(3.5, None, "go")]
    whole = content(kind, annotations=marks).replace(b"DF+C", b"DF+D")
    recording = read(whole)
    assert (recording.marks, recording.joins) == ([(0.5, 1, "BAD_x"), (3.5, 0, "go")], [])
    for old, new in [(b"+2\x14\x14", b"+7\x14\x14"), (b"+3\x14\x14", b"+8\x14\x14"), (b"+3.5", b"+8.5")]:
        whole = whole.replace(old, new)
    recording = read(whole)
    assert (recording.joins, recording.join_times, recording.marks[1]) == ([200], [7], (8.5, 0, "go"))


def test_an_annotation_in_another_encoding_does_not_spoil_the_file(read):
    whole = content(annotations=[edfio.EdfAnnotation(1, 0, "Augen_geoffnet")])
    assert read(whole.replace(b"geoffnet", "geöffnet".encode("latin-1"))).marks == [(1, 0, "Augen_ge?ffnet")]


@pytest.mark.parametrize("biosemi", [False, True])
def test_the_status_channel_gives_triggers_and_pauses(biosemi, read):
    bits = np.full(400, -(2**23) + 2**20, np.int32)
    bits[:100] += 2**16
    bits[200:300] += 2**16
    bits[150:155] += 5
    status = edfio.BdfSignal(bits.astype(float), 100, label="Status", physical_range=(-8388608, 8388607))
    whole = content("bdf", more=[status])
    if biosemi:  # its bits count as they are stored, even with the physical range of an electrode
        whole = (whole[:192] + b"24BIT" + whole[197:]).replace(b"8388607 ", b"262143  ", 1)
    recording = read(whole)
    assert (recording.joins, recording.sensors[0].type) == ([200], "stim")
    np.testing.assert_array_equal(recording.triggers, 5 * np.isin(np.arange(400), range(150, 155)))


def test_real_triggers_equal_mne(data):
    for name, codes in [
        ("test.bdf", lambda recording: recording.triggers),
        ("test.edf", lambda recording: recording.blocks[0].values[:, -1]),
    ]:
        [recording] = read_recordings(Source(path := data / "formats/mne_eeg" / name, Options()))
        expected = mne.io.read_raw(path, verbose="error").get_data("Status")[0].astype(int) % 2**16
        np.testing.assert_array_equal(codes(recording), expected)
        assert expected.any()


@pytest.mark.parametrize("kind", KINDS)
def test_a_short_file_is_refused_unless_its_length_is_left_open(kind, read):
    whole = content(kind)
    record = (len(whole) - 768) // 4
    for lost in (1, record):
        with pytest.raises(ReadError, match="cut off: it has 3 of the 4 records"):
            read(whole[:-lost])
    assert len(read(whole[:236] + b"-1      " + whole[244:]).blocks[0].values) == 400
    with pytest.raises(LimitError):
        read(whole, memory=1000)


def test_a_file_of_annotations_is_refused(read):
    with pytest.raises(ReadError, match="no samples"):
        read(edfio.Edf([], annotations=[edfio.EdfAnnotation(0, 30, "Sleep stage W")]).to_bytes())
