"""Columns and rows of a text table that are no signals."""

import numpy as np
import pandas as pd
import pytest

import cyclicdask as cd
from cyclicdask.errors import ReadError, UsageError
from cyclicdask.model.scan import Sensor
from cyclicdask.readers.formats import read_recordings
from cyclicdask.readers.source import Options, Source
from tests.samples import stored

N = 600
ROW = np.arange(N)
X = np.round(np.random.default_rng(0).normal(size=(N, 3)), 5)
NOISE = np.round(np.random.default_rng(1).normal(size=N), 4)
NAMES = ["TA", "SOL", "VL"]
FRAME = pd.DataFrame(X, columns=NAMES)
BODY = FRAME.to_csv(index=False, header=False)


def read(tmp_path, text, name="scan.csv", **options):
    (tmp_path / name).write_text(text, encoding="utf-8")
    [recording] = read_recordings(Source(tmp_path / name, Options(**options)))
    return recording


def ingest(tmp_path, text, name="scan.csv", **options):
    (tmp_path / name).write_text(text, encoding="utf-8")
    summary = cd.ingest(tmp_path / "store", tmp_path / name, **options)
    assert summary.left_out == {}
    return stored(tmp_path / "store"), " ".join(summary.notes)


def assert_signal(scan, names=NAMES, values=X):
    assert scan["channel"].values.tolist() == names
    np.testing.assert_array_equal(scan, values)


NO_SIGNALS = {
    "Frame": 1 + ROW // 10,
    "Sub Frame": ROW % 10,
    "SampleIndex": ROW % 256,
    "packet_id": ROW // 12 * 3,
    "COUNTER": ROW % 4,
    "Zähler": ROW % 128,
    "unheard of": np.delete(np.arange(N + 2), [70, 300]) + 5000,
    "trial": ROW // 200,
    "class": ROW // 50 % 3,
    "Subject ID": 7,
    "label": np.where(ROW < 100, "0", "grip"),
    "Marker Channel": 0,
    "remark": np.where(ROW == 400, "blink", ""),
    "wall clock": [f"09:15:{i // 250:02}" for i in ROW],
    "when": "2024-03-01",
    "ACC X (G)": NOISE,
    "Accel Channel 0": NOISE,
    "accY": NOISE,
    "gyro_z": NOISE,
    "Mag X": NOISE,
    "knee (deg)": NOISE,
}


@pytest.mark.parametrize("name", NO_SIGNALS)
@pytest.mark.parametrize("place", [0, 2, 3])
def test_a_column_that_is_no_signal_is_kept_out_and_named(name, place, tmp_path):
    frame = FRAME.copy()
    frame.insert(place, name, NO_SIGNALS[name])
    scan, notes = ingest(tmp_path, frame.to_csv(index=False), rate=250, trust_rate=True)
    assert_signal(scan)
    assert name in notes


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ACC", NOISE),
        ("ACC_L", NOISE),
        ("TS", NOISE),
        ("Thalamus (CM)", NOISE),
        ("Left-Accumbens", NOISE),
        ("Angular (G)", NOISE),
        ("label_1", np.round(NOISE * 100)),
        ("reaction time", NOISE),
        ("Volume", NOISE),
        ("spikes", np.random.default_rng(0).poisson(0.3, N)),
        ("slow converter", np.round(40 * np.sin(ROW / 50))),
    ],
)
def test_a_signal_that_resembles_one_stays(name, values, tmp_path):
    frame = FRAME.assign(**{name: values})
    assert_signal(ingest(tmp_path, frame.to_csv(index=False))[0], [*NAMES, name], frame)


def test_a_role_brings_a_column_back(tmp_path):
    frame = FRAME.assign(gyro_z=NOISE)
    scan, _ = ingest(tmp_path, frame.to_csv(index=False), role={"gyro*": "signal"})
    assert_signal(scan, [*NAMES, "gyro_z"], frame)


@pytest.mark.parametrize(
    "head",
    [
        "Devices\n1000\n,,Amp - Voltage,,\nFrame,Sub Frame,TA,SOL,VL\n,,V,V,V\n",
        "Devices,,,,\n1000,,,,\n,,Amp - Voltage,,\nFrame,Sub Frame,TA,SOL,VL\n,,V,V,V\n",
        "2024,3\nFrame,Sub Frame,TA,SOL,VL\n",
        "Frame,Sub Frame,TA,SOL,VL\n",
        "Frame,Sub Frame,TA,SOL,VL\nUnits,,[counts],[counts],[counts]\n,,1000 Hz,1000 Hz,1000 Hz\n",
    ],
)
def test_frame_counters_under_a_preamble(head, tmp_path):
    body = FRAME.set_index([1 + ROW // 10, ROW % 10]).to_csv(header=False)
    assert_signal(ingest(tmp_path, head + body, rate=1000)[0])


def test_a_second_table_is_refused_as_such(tmp_path):
    with pytest.raises(ReadError, match=r"line 603 .* second table"):
        read(tmp_path, "TA,SOL,VL\n" + BODY + "\nTrajectories\n100\nX,Y,Z\n1,2,3\n")


def test_a_row_of_units_gives_units_and_types(tmp_path):
    recording = read(tmp_path, "Time,TA,heel,plate\nms,µV,mm,N\n" + FRAME.set_axis(ROW * 2).to_csv(header=False))
    assert recording.sensors == [Sensor(None, "µV"), Sensor("motion", "mm"), Sensor("force", "N")]
    np.testing.assert_allclose(recording.times, ROW / 500)


def mixed_rates(padding):
    slow = np.r_[NOISE[: N // 8], np.full(N - N // 8, padding)]
    return {"a": X[:, 0], "b": slow, "c": X[:, 1], "d": slow}


@pytest.mark.parametrize("padding", [np.nan, 0])
def test_a_row_of_rates_gives_each_channel_its_own(padding, tmp_path):
    head = "Application:, Recorder (1.5)\nLength (seconds):, 0.6\nBiceps, , Triceps\n"
    head += "EMG 1 (mV), ACC X (G), EMG 1 (mV), ACC X (G)\n1000.0 Hz, 125.0 Hz, 1000.0 Hz, 125.0 Hz\n"
    text = head + pd.DataFrame(mixed_rates(padding)).to_csv(index=False, header=False)
    slow = read(tmp_path, text).blocks[1]
    assert slow.rate == 125
    np.testing.assert_array_equal(slow.values[:, 0], NOISE[: N // 8])
    scan, notes = ingest(tmp_path, text)
    assert_signal(scan, ["Biceps EMG 1 (mV)", "Triceps EMG 1 (mV)"], X[:, :2])
    assert scan["rate"] == 1000
    assert "Triceps ACC X (G)" in notes


def test_slower_samples_may_be_spread_between_empty_cells(tmp_path):
    frame = FRAME.assign(skin=np.where(ROW % 4, np.nan, NOISE))
    text = "TA,SOL,VL,skin\n200 Hz,200 Hz,200 Hz,50 Hz\n" + frame.to_csv(index=False, header=False)
    fast, slow = read(tmp_path, text).blocks
    assert (fast.rate, slow.rate) == (200, 50)
    np.testing.assert_array_equal(slow.values[:, 0], NOISE[::4])


@pytest.mark.parametrize("padding", [np.nan, 0])
@pytest.mark.parametrize("time", ["X[s]", "Sensor Time Series (s)"])
def test_channels_may_each_follow_their_own_time_column(time, padding, tmp_path):
    own = mixed_rates(padding)
    slow_times = np.where(ROW < N // 8, ROW / 125, padding)
    table = np.column_stack([slow_times, own["b"], ROW / 1000, own["a"], ROW / 1000, own["c"]])
    text = pd.DataFrame(table, columns=[time, "Acc X", time, "TA", time, "SOL"]).to_csv(index=False)
    assert [(block.rate, len(block.values)) for block in read(tmp_path, text).blocks] == [(1000, N), (125, N // 8)]
    scan, _ = ingest(tmp_path, text)
    assert_signal(scan, NAMES[:2], X[:, :2])
    assert scan["rate"] == 1000


@pytest.mark.parametrize(
    ("name", "stamps"),
    [
        ("Timestamp", 1.6e9 + ROW / 250),
        ("Timestamp", 1_600_000_000_000 + 4 * ROW),
        ("lsl_timestamp", 5000 + ROW / 250),
        ("Elapsed time [us]", 4000 * ROW),
        ("Time", (pd.Timestamp("2020-01-02 23:59:59") + pd.to_timedelta(4 * ROW, "ms")).strftime("%H:%M:%S.%f")),
        ("Date/Time", pd.Timestamp("2020-01-02 23:59:59", tz="UTC") + pd.to_timedelta(4 * ROW, "ms")),
    ],
)
def test_time_stamps_are_reported_in_seconds(name, stamps, tmp_path):
    recording = read(tmp_path, FRAME.assign(**{name: stamps}).to_csv(index=False))
    assert recording.blocks[0].channels == tuple(NAMES)
    np.testing.assert_allclose(recording.times - recording.times[0], ROW / 250, atol=1e-6)


def test_a_given_rate_settles_jittered_stamps(tmp_path):
    stamps = np.round(1.6e9 + ROW / 256 + np.repeat(np.random.default_rng(0).uniform(0, 0.01, N // 12), 12), 3)
    scan, _ = ingest(tmp_path, FRAME.set_axis(stamps).to_csv(index_label="timestamps"), rate=256)
    assert_signal(scan)
    assert scan["rate"] == 256


def test_a_headset_log_gives_its_electrodes_at_the_rate_in_its_remarks(tmp_path):
    late = 4 * ROW + 3 * (ROW % 3 == 0)
    others = {
        "Accel Channel 0": NOISE,
        "Other": 192.0,
        "Timestamp": 1_600_000_000_000 + late,
        "Marker Channel": 0,
        "Timestamp (Formatted)": [f"09:15:{ms / 1000:06.3f}" for ms in late],
    }
    table = FRAME.assign(**others).set_axis(ROW % 256).to_csv(index_label="Sample Index")
    scan, notes = ingest(tmp_path, "%Raw EXG Data\n%Sample Rate = 250 Hz\n" + table.replace(",", ", "), "scan.txt")
    assert_signal(scan)
    assert scan["rate"] == 250
    assert all(name in notes for name in [*others, "Sample Index"])


@pytest.mark.parametrize("labels", [(1, 2, 3), (10, 11, 17), (8, 47, 10, 49, 11, 50)])
@pytest.mark.parametrize("channels_in", ["rows", "columns"])
def test_an_atlas_labels_name_the_channels_and_are_no_samples(labels, channels_in, tmp_path):
    values = np.hstack([X, X[::-1]])[:, : len(labels)]
    frame = pd.DataFrame(values, columns=labels)
    text = frame.T.to_csv(sep="\t", header=False) if channels_in == "rows" else frame.to_csv(sep="\t", index=False)
    assert_signal(ingest(tmp_path, text, "scan.netts", channels_in=channels_in)[0], list(map(str, labels)), values)


@pytest.mark.parametrize("values", [np.round(X * 100), np.vstack([np.zeros(3), X]), np.vstack([[0, 1, 2], X])[:, :2]])
def test_whole_first_samples_are_no_labels(values, tmp_path):
    text = pd.DataFrame(values.T).to_csv(header=False, index=False)
    np.testing.assert_array_equal(read(tmp_path, text, channels_in="rows").blocks[0].values, values)


def test_a_bids_table_that_is_numbered_both_ways_needs_the_flag(tmp_path):
    name = "sub-1_task-rest_timeseries.tsv"
    text = pd.DataFrame(X.T).to_csv(sep="\t")
    with pytest.raises(UsageError, match=r"both its rows and its columns are numbered.*--channels-in"):
        ingest(tmp_path, text, name)
    assert_signal(ingest(tmp_path, text, name, channels_in="rows")[0], list("012"))


def test_a_heading_above_the_labels_settles_a_transposed_table(tmp_path):
    text = pd.DataFrame(X.T, index=[10, 11, 17]).to_csv(sep="\t", index_label="roi")
    assert_signal(ingest(tmp_path, text, "sub-1_task-rest_timeseries.tsv")[0], ["10", "11", "17"])
