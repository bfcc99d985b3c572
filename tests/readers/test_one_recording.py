"""One recording with a bad span, a join and events gives one result, in every format that can hold them."""

import edfio
import mne
import numpy as np
import pytest
import scipy.io
import xarray as xr

import cyclicdask as cd
from tests.samples import censored_rows, stored_breaks, stored_events, walk, write_events, write_scan

RATE = 100
NAMES = ["F3", "F4", "C3", "C4"]
MICROVOLTS = np.round(10 * walk(np.random.default_rng(0), 2000, 4))
MICROVOLTS[500:600] += 3000
MICROVOLTS[1000:] += [6000, 4000, 5000, 8000]
EVENTS = [(2, 2, "go"), (12, 3, "stop")]
MARKS = [*EVENTS, (5, 1, "BAD_motion"), (10, 0, "EDGE boundary")]
JOB = cd.Job(
    name="job",
    steps={
        "clean": cd.Preprocess(band=(2, 20)),
        "lead": cd.LeadMatrix(input="clean"),
        "correlation": cd.Correlation(input="clean"),
        "blocks": cd.Epochs(input="clean"),
        "block_lead": cd.LeadMatrix(input="blocks"),
    },
)


def raw():
    recording = mne.io.RawArray(1e-6 * MICROVOLTS.T, mne.create_info(NAMES, RATE, "eeg"), verbose="error")
    return recording.set_annotations(mne.Annotations(*zip(*MARKS, strict=True)))


def in_memory(folder):
    return raw(), {}


def concatenated(folder):
    whole = raw()
    whole.annotations.delete(2)
    return mne.concatenate_raws([whole.copy().crop(0, 9.99), whole.copy().crop(10)]), {}


def fif(folder):
    raw().save(folder / "a_raw.fif", fmt="double")
    return folder, {}


def exported(extension):
    def save(folder):
        mne.export.export_raw(folder / f"a.{extension}", raw(), verbose="error")
        return folder, {}

    return save


def european(extension, pause):
    """With a `pause` the file is discontinuous, and its records' times tell of the join."""
    file, signal = {"edf": (edfio.Edf, edfio.EdfSignal), "bdf": (edfio.Bdf, edfio.BdfSignal)}[extension]

    def save(folder):
        ranges = {"physical_range": (-32768, 32767), "digital_range": (-32768, 32767), "physical_dimension": "uV"}
        signals = [signal(row, RATE, label=name, **ranges) for name, row in zip(NAMES, MICROVOLTS.T, strict=True)]
        marks = [edfio.EdfAnnotation(*mark) for mark in (MARKS[:3] if pause else MARKS)]
        content = file(signals, annotations=marks).to_bytes()
        if pause:
            content = content.replace(b"DF+C", b"DF+D", 1).replace(b"+12\x15", b"+72\x15")
            for second in range(10, 20):
                content = content.replace(b"+%d\x14\x14" % second, b"+%d\x14\x14" % (second + 60))
        (folder / f"a.{extension}").write_bytes(content)
        return folder, {}

    return save


def beside_events(name, write, **options):
    def save(folder):
        write(folder / name)
        write_events(folder / f"{name.split('.')[0].removesuffix('_eeg')}_events.tsv", MARKS)
        return folder, options

    return save


def from_a_store(extension):
    def save(folder):
        cd.ingest(folder.with_name("first"), raw())
        cohort = cd.open_cohort(folder.with_name("first"))
        if extension == "nc":
            cohort.to_netcdf(folder / "a.nc", engine="h5netcdf")
        elif extension == "zarr":
            cohort.to_zarr(folder / "a.zarr", consolidated=False)
        return folder if extension else cohort, {}

    return save


UNNAMED = {"rate": RATE, "channels_in": "columns"}
FORMATS = {
    "concatenated Raw": concatenated,
    "FIF": fif,
    "BrainVision": exported("vhdr"),
    "EEGLAB": exported("set"),
    "EDF+C": european("edf", pause=False),
    "EDF+D": european("edf", pause=True),
    "BDF+C": european("bdf", pause=False),
    "BDF+D": european("bdf", pause=True),
    "BIDS": beside_events("sub-1_task-a_eeg.fif", lambda path: raw().set_annotations(None).save(path, fmt="double")),
    "text": beside_events("a.csv", lambda path: write_scan(path, MICROVOLTS, NAMES), rate=RATE),
    "NumPy": beside_events("a.npz", lambda path: np.savez(path, x=MICROVOLTS, names=NAMES), **UNNAMED),
    "MATLAB": beside_events("a.mat", lambda path: scipy.io.savemat(path, {"x": MICROVOLTS, "names": NAMES}), **UNNAMED),
    "xarray": from_a_store(None),
    "NetCDF": from_a_store("nc"),
    "Zarr": from_a_store("zarr"),
}


def results_of(save, folder):
    (folder / "data").mkdir()
    source, options = save(folder / "data")
    assert not cd.ingest(folder / "store", source, **options).left_out
    cd.run(folder / "store", JOB)
    return cd.open_results(folder / "store", "job")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return results_of(in_memory, tmp_path_factory.mktemp("expected"))


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_result(name, expected, tmp_path):
    results = results_of(FORMATS[name], tmp_path)
    assert censored_rows(tmp_path / "store") == list(range(500, 600))
    assert stored_breaks(tmp_path / "store") == [1000]
    assert [(*times, text.removeprefix("Comment/")) for *times, text in stored_events(tmp_path / "store")] == EVENTS
    for step in ("lead", "correlation", "block_lead"):
        assert results[step]["channel_a"].values.tolist() == NAMES
        np.testing.assert_allclose(results[step]["matrix"], expected[step]["matrix"], rtol=1e-3, atol=1e-3)


def test_the_result_is_that_of_the_recording_without_its_artefacts(expected):
    clean = MICROVOLTS.copy()
    clean[500:600] = np.nan
    clean[1000:] -= [6000, 4000, 5000, 8000]
    series = xr.DataArray(clean, {"after_break": ("time", np.arange(2000) == 1000)}, ("time", "channel"))
    direct = cd.Correlation()(cd.Preprocess(band=(2, 20))(series, rate=RATE))
    np.testing.assert_allclose(expected["correlation"]["matrix"][0], direct["matrix"], atol=1e-4)
