"""What the C3D reader reports."""

import struct

import ezc3d
import numpy as np
import pytest

from cyclicdask.errors import ReadError
from cyclicdask.readers.formats import read_recordings
from cyclicdask.readers.source import Options, Source


def trial(frames, labels=("EMG1", "EMG2")):
    file = ezc3d.c3d()
    for group, rate, names in [("POINT", 100, ["knee"]), ("ANALOG", 200, list(labels))]:
        file["parameters"][group]["RATE"]["value"] = [rate]
        file["parameters"][group]["LABELS"]["value"] = names
    values = np.random.default_rng(0).normal(size=(2 * frames, len(labels))).astype("f4")
    file["data"]["points"] = np.ones((4, 1, frames))
    file["data"]["analogs"] = values.T[None]
    return file, values


def read(path):
    [recording] = read_recordings(Source(path, Options()))
    return recording


@pytest.mark.parametrize("frames", [65_534, 65_535, 65_536, 70_001, 140_000])
@pytest.mark.parametrize("group", [b"ROTATION", b"WHATEVER"])
def test_a_long_trial_is_whole(frames, group, tmp_path):
    """ezc3d stops early if a file has a ROTATION group, and else reads the padding as samples."""
    file, values = trial(frames)
    file.write(str(path := tmp_path / "a.c3d"))
    path.write_bytes(path.read_bytes().replace(b"ROTATION", group))
    np.testing.assert_array_equal(read(path).blocks[0].values, values)


@pytest.mark.parametrize("where", ["TRIAL", "POINT"])
def test_a_stated_length_is_used_and_checked(where, tmp_path):
    file, values = trial(70_000)
    if where == "TRIAL":
        file.add_parameter("TRIAL", "ACTUAL_START_FIELD", [1, 0])
        file.add_parameter("TRIAL", "ACTUAL_END_FIELD", [69_990 - 2**16, 1])
    else:
        file.add_parameter("POINT", "LONG_FRAMES", [69_990])
    file.write(str(path := tmp_path / "a.c3d"))
    np.testing.assert_array_equal(read(path).blocks[0].values, values[:-20])
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(ReadError, match="cut off: its 69,990 frames"):
        read(path)


def test_types_units_and_the_clock_of_a_cropped_trial(tmp_path):
    file, _ = trial(100, ["EMG1", "cell", "EMG1 acc", "sync", "plate"])
    file["parameters"]["ANALOG"]["UNITS"]["value"] = ["mV", "N.mm", "mm/s^2", "", "V"]
    file["parameters"]["FORCE_PLATFORM"]["CHANNEL"]["value"] = np.array([5])
    file["header"]["points"]["first_frame"] = 6000
    file.add_event([1, 0.25], "Left", "Foot Strike")
    file.add_event([1, 0.5], "Right", "Foot Off")
    file.write(str(tmp_path / "a.c3d"))
    recording = read(tmp_path / "a.c3d")
    assert [sensor.type for sensor in recording.sensors] == ["emg", "force", "motion", "misc", "force"]
    assert [sensor.unit for sensor in recording.sensors] == ["mV", "N.mm", "mm/s^2", None, "V"]
    assert recording.marks == [(0.25, 0, "Left Foot Strike"), (0.5, 0, "Right Foot Off")]
    np.testing.assert_allclose(recording.times, 60 + np.arange(200) / 200)


def test_events_in_the_header_are_marks(tmp_path):
    trial(100)[0].write(str(path := tmp_path / "a.c3d"))
    content = bytearray(path.read_bytes())
    struct.pack_into("<H", content, 300, 1)
    struct.pack_into("<f", content, 304, 0.5)
    content[396:400] = b"RHS "
    path.write_bytes(content)
    assert read(path).marks == [(0.5, 0, "RHS")]


@pytest.mark.parametrize("frames", [100, 70_000])
def test_a_trial_without_markers_is_read(frames, tmp_path):
    file, values = trial(frames)
    file["parameters"]["POINT"]["LABELS"]["value"] = []
    file["data"]["points"] = np.ones((4, 0, frames))
    file["header"]["points"]["first_frame"] = 50
    file.write(str(tmp_path / "a.c3d"))
    recording = read(tmp_path / "a.c3d")
    np.testing.assert_array_equal(recording.blocks[0].values, values)
    assert recording.times[0] == 0.5
