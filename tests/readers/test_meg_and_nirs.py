"""Formats that MNE reads but cannot write. Each test writes the least that the format needs."""

import struct

import h5py
import numpy as np
import pytest

from cyclicdask.readers.mne_files import read
from cyclicdask.readers.source import Options, Source

pytestmark = pytest.mark.filterwarnings("ignore:::mne")
COUNTS = np.random.default_rng(0).integers(-1000, 1000, (60, 3))


def recording_in(path):
    [recording] = read(Source(path, Options()))
    return recording


def assert_proportional(values):
    np.testing.assert_allclose(values / values[0], COUNTS / COUNTS[0])


def write_kit(path, epoched):
    """Three gradiometers and eight trigger lines, of which the first goes low once."""
    lines = np.full((60, 8), 30_000)
    lines[30:35, 0] = 0
    sections = {
        1: struct.pack("<3i256xi444xd3i", 2, 4, 0, 11, 10, 0, 16, 16),
        4: struct.pack("<i5d52x", 2, 0, 0, 0.1, 10, 10) * 3 + struct.pack("<i92x", -1) * 8,
        5: struct.pack("<2d", 0, 1e-9) * 11,
        7: bytes(4),
        8: struct.pack("<id4i", 3, 100, 20, 0, 0, 3) if epoched else struct.pack("<id2i", 1, 100, 60, 60),
        9: np.hstack([COUNTS, lines]).astype("<i2").tobytes(),
    }
    content = bytearray(16 * 32)
    struct.pack_into("<i", content, 12, 32)
    for index, section in sections.items():
        struct.pack_into("<2i", content, 16 * index, len(content), 96)
        content += section
    path.write_bytes(content)


@pytest.mark.parametrize("epoched", [False, True])
def test_kit(epoched, tmp_path):
    write_kit(tmp_path / "a.con", epoched)
    recording = recording_in(tmp_path / "a.con")
    assert_proportional(recording.blocks[0].values[:, :3])
    assert [sensor.type for sensor in recording.sensors[:3]] == ["mag"] * 3
    if epoched:
        assert (recording.joins, len(recording.marks)) == ([20, 40], 3)
    else:
        assert (recording.joins, recording.sensors[-1].type) == ([], "stim")
        assert np.flatnonzero(recording.blocks[0].values[:, -1]).tolist() == list(range(30, 35))


def write_ctf(folder, before_trigger):
    """Three trials of three electrodes."""
    header = bytearray(1846)
    header[:7] = b"MEG41RS"
    header[778:786] = b"12:00:00"
    header[1033:1043] = b"01/01/2020"
    struct.pack_into(">ih2xddh2xi", header, 1288, 20, 3, 100, 0.6, 3, before_trigger)
    header += b"".join(name.ljust(32, b"\0") for name in (b"Fz", b"Cz", b"Oz"))
    header += struct.pack(">hhi4d", 9, 0, 0, 1, 1e6, 1, 0).ljust(1328, b"\0") * 3 + bytes(2)
    folder.mkdir()
    (folder / "a.res4").write_bytes(header)
    trials = COUNTS.reshape(3, 20, 3).transpose(0, 2, 1)
    (folder / "a.meg4").write_bytes(b"MEG41CP\0" + trials.astype(">i4").tobytes())


@pytest.mark.parametrize(("before_trigger", "joins"), [(0, []), (5, [20, 40])])
def test_ctf(before_trigger, joins, tmp_path):
    write_ctf(tmp_path / "a.ds", before_trigger)
    recording = recording_in(tmp_path / "a.ds")
    assert_proportional(recording.blocks[0].values)
    assert (recording.blocks[0].rate, recording.joins) == (100, joins)


def test_snirf(tmp_path):
    light = 2000.0 + COUNTS[:, :2]
    tags = {"SubjectID": "a", "MeasurementDate": "2020-01-01", "MeasurementTime": "12:00:00Z", "LengthUnit": "mm"}
    fields = {f"metaDataTags/{name}": [text.encode()] for name, text in (tags | {"TimeUnit": "s"}).items()}
    fields |= {"data1/dataTimeSeries": light, "data1/time": np.arange(60) / 10, "probe/wavelengths": [760.0, 850]}
    fields |= {"probe/sourcePos3D": [[0.0, 50, 70]], "probe/detectorPos3D": [[30.0, 50, 70]]}
    fields |= {"stim1/name": [b"tap"], "stim1/data": [[2.0, 1, 1]]}
    for i in (1, 2):
        channel = {"sourceIndex": 1, "detectorIndex": 1, "wavelengthIndex": i, "dataType": 1, "dataTypeIndex": 1}
        fields |= {f"data1/measurementList{i}/{name}": [value] for name, value in channel.items()}
    with h5py.File(tmp_path / "a.snirf", "w") as file:
        for name, value in fields.items():
            file[f"nirs/{name}"] = value
    recording = recording_in(tmp_path / "a.snirf")
    np.testing.assert_array_equal(recording.blocks[0].values, light)
    assert recording.marks == [(2, 1, "tap")]
    assert recording.sensors[0].type == "fnirs_cw_amplitude"
