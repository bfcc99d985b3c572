"""A long recording is held in memory only once, and working in blocks changes no result."""

import tracemalloc

import edfio
import numpy as np
import pytest
import xarray as xr

import cyclicdask as cd
from cyclicdask.engine import estimates, threads
from cyclicdask.engine.estimates import Size
from cyclicdask.model.hashing import digest
from cyclicdask.model.scan import Block
from cyclicdask.numerics import blocks
from cyclicdask.readers.assembly import assemble
from cyclicdask.readers.formats import read_recordings
from cyclicdask.readers.source import LimitError, Options, Source
from cyclicdask.steps.cleaning import preprocess

RATE = 1000
NAMES = [f"E{i}" for i in range(64)]


def noise(samples, channels=64):
    return 1e-5 * np.random.default_rng(0).standard_normal((samples, channels))


def written(path, x):
    """Write a recording that has a bad span and, where the format allows, a channel amid the others that is no EEG."""
    if path.suffix == ".npy":
        np.save(path, x)
    elif path.suffix == ".fif":
        mne = pytest.importorskip("mne")
        raw = mne.io.RawArray(x.T, mne.create_info(NAMES, RATE, "eeg"), verbose="error")
        raw.info["bads"] = ["E7"]
        raw.set_annotations(mne.Annotations([0.2, 3], [0, 1], ["go", "bad_blink"]))
        raw.save(path, verbose="error")
    else:
        file, signal = (edfio.Edf, edfio.EdfSignal) if path.suffix == ".edf" else (edfio.Bdf, edfio.BdfSignal)
        labels = [*NAMES[:7], "ECG chest", *NAMES[8:]]
        signals = [signal(1e6 * own, RATE, label=label) for own, label in zip(x.T, labels, strict=True)]
        marks = [edfio.EdfAnnotation(*mark) for mark in [(0.2, 0, "go"), (3, 1, "bad_blink"), (5.5, 0, "go")]]
        file(signals, annotations=marks).write(path)
    return path


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def job(keep=False, **settings):
    clean = cd.Preprocess(band=(1, 40), keep=keep, **settings)
    return cd.Job(name="eeg", steps={"clean": clean, "lead": cd.LeadMatrix(input="clean")})


@pytest.fixture
def small_blocks(monkeypatch):
    """Give a function that makes arrays count as long from so many values on."""

    def shrink(values):
        monkeypatch.setattr(preprocess, "BLOCK_ENLARGEMENT", 1)
        for module in (blocks, estimates, preprocess):
            monkeypatch.setattr(module, "VALUES_AT_ONCE", values)

    return shrink


@pytest.mark.parametrize("name", ["a.npy", "a_raw.fif", "a.edf", "a.bdf"])
def test_ingest_holds_one_copy_and_blocks_change_nothing(name, tmp_path, small_blocks):
    x = noise(60_000)
    source = Source(written(tmp_path / name, x), Options(rate=RATE, channels_in="columns"))

    def read():
        [item] = assemble(source, read_recordings(source))
        return item.scan.keys(), item.quality, item.notes

    small_blocks(2**30)
    whole = read()
    small_blocks(2**16)
    assert read() == whole
    assert peak_bytes(read) < 1.3 * x.nbytes


def test_the_key_of_long_samples_is_that_of_the_whole_array(small_blocks):
    x = noise(1000).astype(np.float32)
    x[700] = np.nan
    small_blocks(5000)
    assert Block(np.asfortranarray(x), tuple(NAMES)).samples_digest() == digest(x.astype(float))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_job_holds_one_copy_while_it_cleans_stores_and_publishes(dtype, tmp_path, small_blocks):
    small_blocks(2**19)
    x = noise(400_000)
    x[:, 5] = 0
    x[:100] = np.nan
    cd.ingest(tmp_path / "short", xr.DataArray(x[:1000], dims=("time", "channel")), rate=RATE)
    cd.run(tmp_path / "short", job(keep=True))  # imports and compiling are not to be counted
    np.save(tmp_path / "a.npy", x.astype(dtype))
    store = tmp_path / "store"
    assert peak_bytes(lambda: cd.ingest(store, tmp_path / "a.npy", rate=RATE, channels_in="columns")) < 1.5 * x.nbytes
    assert peak_bytes(lambda: cd.run(store, job(keep=True, exclude=["9"]))) < 1.6 * x.nbytes


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"gsr": True, "drop_initial": 7, "exclude": ["2"], "scale": "none"},
        {"resample": 400.0, "duration": 1.5, "channels": ["7", "1", "3", "4"]},
        {"resample": 1500.0, "envelope": 5.0, "notch": 50.0},
        {"recipe": "published", "order": 2},
    ],
)
def test_blocks_change_no_result(settings, tmp_path, small_blocks):
    x = noise(3000, 9)
    x[:, 3] = np.nan
    x[:20] = x[900:1100] = np.nan
    x[1500:1510, 1] = np.inf
    np.save(tmp_path / "a.npy", x)
    np.save(tmp_path / "b.npy", noise(2500, 8).astype(np.float32))
    results = []
    for values in (2**30, 2000):
        small_blocks(values)
        store = tmp_path / str(values)
        cd.ingest(store, [tmp_path / "a.npy", tmp_path / "b.npy"], rate=RATE, channels_in="columns")
        assert not cd.run(store, job(keep=True, **settings)).failed
        results.append(cd.open_results(store, "eeg").compute())
    for step, name in [("clean", "series"), ("lead", "matrix")]:
        whole, in_blocks = (result[step].to_dataset() for result in results)
        xr.testing.assert_allclose(in_blocks, whole, rtol=1e-9, atol=1e-9 * float(abs(whole[name]).max()))


def test_reading_ten_million_samples_is_accepted_within_8_gb(tmp_path):
    source = Source(tmp_path, Options(), memory=8 * 10**9)
    source.check_size(10**7, 65, itemsize=8)
    with pytest.raises(LimitError, match="a worker has 8 GB"):
        source.check_size(10**7, 96, itemsize=8)
    with pytest.raises(LimitError, match="a worker has 8 GB"):
        source.check_size(10**7, 64)


@pytest.mark.parametrize(
    ("channels", "settings", "failed"),
    [
        (64, {}, 0),
        (64, {"keep": True}, 0),
        (96, {}, 1),
        (64, {"resample": 2000.0}, 1),
        (64, {"sweep": {"gsr": [False, True]}}, 1),
    ],
)
def test_a_job_on_ten_million_samples_is_accepted_within_8_gb(
    channels, settings, failed, tmp_path, monkeypatch, caplog
):
    cd.ingest(tmp_path / "store", xr.DataArray(noise(500, channels), dims=("time", "channel")), rate=RATE)
    monkeypatch.setattr(threads, "memory_limit", lambda: 8 * 10**9)
    monkeypatch.setattr("cyclicdask.engine.scan_stage.stored_size", lambda scan: Size(10**7, channels, RATE))
    assert cd.run(tmp_path / "store", job(**settings)).failed == failed
    assert ("a worker has 8 GB" in caplog.text) == failed
