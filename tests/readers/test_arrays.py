import functools
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import h5py
import hdf5storage
import numpy as np
import pytest
import xarray as xr
from scipy.io import savemat

import cyclicdask as cd
from cyclicdask.errors import ReadError, UsageError
from cyclicdask.readers.formats import read_recordings
from cyclicdask.readers.source import Options, Source, Variable
from tests.samples import stored

X = np.random.default_rng(0).normal(size=(3, 30, 4))
DIMS = ("scan", "time", "channel")


def save_v73(path, variables):
    hdf5storage.savemat(str(path), variables, store_python_metadata=False)


def cell(*items):
    cells = np.empty((1, len(items)), object)
    cells[0, :] = [None] * len(items)
    for i, item in enumerate(items):
        cells[0, i] = item
    return cells


SAVERS = pytest.mark.parametrize(
    ("name", "save"), [("a.mat", savemat), ("a.mat", save_v73), ("a.npz", lambda path, v: np.savez(path, **v))]
)
MATLAB = pytest.mark.parametrize("save", [savemat, save_v73])


@SAVERS
def test_variables_roles_and_rates(name, save, tmp_path):
    path, store = tmp_path / name, tmp_path / "store"
    save(path, {"emg": X[0].T, "other": X[1], "Force": X[2, :15, :1].T, "fs": 200.0})
    with pytest.raises(UsageError, match="--variable"):
        cd.ingest(store, path, channels_in="rows")
    with pytest.raises(UsageError, match="Did you mean 'emg'"):
        cd.ingest(store, path, variable="EMG")
    with pytest.raises(UsageError, match="--channels-in"):
        cd.ingest(store, path, variable="emg")
    with pytest.raises(UsageError, match="Force:force:HZ"):
        cd.ingest(store, path, variable=["emg", "Force:force"], channels_in="rows")
    cd.ingest(store, path, variable=["emg", "Force:force:100"], channels_in="rows", rate=200)
    cohort = cd.open_cohort(store)
    np.testing.assert_array_equal(cohort["series"][0], X[0])
    np.testing.assert_array_equal(cohort["force"].sel(force_channel="Force")[0], X[2, :15, 0])
    assert (cohort["time"][1], cohort["force_time"][1]) == (0.005, 0.01)


def test_a_3d_array_is_a_scan_per_slice(tmp_path):
    np.save(tmp_path / "a.npy", X.astype(">f8"))
    cd.ingest(tmp_path / "s", tmp_path / "a.npy", channels_in="columns")
    np.testing.assert_array_equal(cd.open_cohort(tmp_path / "s")["series"], X)
    savemat(tmp_path / "a.mat", {"tc": X.T})
    with pytest.raises(UsageError, match="--scans-in"):
        cd.ingest(tmp_path / "t", tmp_path / "a.mat", channels_in="rows")
    cd.ingest(tmp_path / "t", tmp_path / "a.mat", channels_in="rows", scans_in="last", pattern="{subject}.mat")
    np.testing.assert_array_equal(cd.open_cohort(tmp_path / "t")["series"], X)
    assert cd.open_cohort(tmp_path / "t")["run"].values.tolist() == ["0", "1", "2"]


@MATLAB
def test_conn(save, tmp_path):
    path = tmp_path / "ROI_Subject001_Condition000.mat"
    names = cell("Grey Matter", "White Matter", "atlas.FP r", "atlas.FP l", "Effect of rest")
    save(path, {"names": names, "data": cell(X[0, :, :1], X[1], X[0, :, 1:2], X[0, :, 2:], X[2, :, :1]), "xyz": X[0]})
    cd.ingest(tmp_path / "s", path, pattern="ROI_Subject{subject}_*.mat")
    cohort = cd.open_cohort(tmp_path / "s")
    np.testing.assert_array_equal(cohort["series"].sel(channel=["atlas.FP r", "atlas.FP l"])[0], X[0, :, 1:3])
    assert (cohort.sizes["channel"], cohort.sizes["confound_channel"]) == (2, 6)


@MATLAB
def test_dpabi_structures_and_cells(save, tmp_path):
    (folder := tmp_path / "ROISignals_FunImgARCWF").mkdir()
    save(folder / "ROISignals_s1.mat", {"ROISignals": X[0]})
    save(folder / "ROICorrelation_s1.mat", {"ROICorrelation": np.eye(4)})
    np.savetxt(folder / "ROISignals_s1.txt", X[0])
    assert cd.ingest(tmp_path / "s", folder).left_out == {}
    np.testing.assert_array_equal(cd.open_cohort(tmp_path / "s")["series"], X[:1])
    save(tmp_path / "b.mat", {"study": {"runs": cell(X[0], X[1, :20])}, "labels": cell(*"abcd")})
    cd.ingest(tmp_path / "t", tmp_path / "b.mat", channels_in="columns")
    np.testing.assert_array_equal(stored(tmp_path / "t", 1).sel(channel=list("abcd")), X[1, :20])


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a file was unpickled",)


def test_nothing_is_unpickled_and_broken_files_are_named(tmp_path):
    (folder := tmp_path / "files").mkdir()
    np.save(folder / "objects.npy", np.array([Trap()]))
    np.savez(folder / "archive.npz", x=np.array([Trap()]))
    np.save(folder / "complex.npy", X[0] * 1j)
    np.savez(folder / "good.npz", x=X[0], note=np.array([Trap()]))
    for name in ("npy", "npz", "mat", "nc", "nii", "edf", "fif", "vhdr", "set", "c3d", "csv.gz"):
        (folder / f"empty.{name}").touch()
        (folder / f"noise.{name}").write_bytes(np.random.default_rng(0).bytes(5000))
    summary = cd.ingest(tmp_path / "s", folder, channels_in="columns")
    assert (summary.added, summary.failed) == (1, 25)
    assert "never unpickled" in summary.left_out[str(folder / "objects.npy")]


def test_input_past_a_limit_is_refused_before_it_is_read(tmp_path):
    for name, shape in {"wide": (10, 6000), "long": (50_000_000, 64)}.items():
        np.lib.format.open_memmap(tmp_path / f"{name}.npy", "w+", np.int8, shape)
    long, wide = cd.ingest(
        tmp_path / "s", tmp_path / "wide.npy", tmp_path / "long.npy", channels_in="columns"
    ).left_out.values()
    assert "6,000 channels, and the limit is 5,000" in wide
    assert "3,200,000,000 values, and the limit is 2,000,000,000" in long


def promising(path, shape):
    """A MATLAB v5 file that states this many bytes of samples, and has none. To load it would fail."""
    savemat(path, {"tc": np.zeros((3, 7), np.int8)})
    content, size = bytearray(path.read_bytes()), shape[0] * shape[1]
    struct.pack_into("<I", content, 132, size + 48)
    struct.pack_into("<ii", content, 160, *shape)
    packed = zlib.compress(content[128:])
    path.write_bytes(content[:128] + struct.pack("<II", 15, len(packed)) + packed)


def hollow(path, shape):
    """As `promising`, for v7.3: the samples are in a file that does not exist."""
    save_v73(path, {"fs": 1.0})
    with h5py.File(path, "a") as file:
        file.create_dataset("study/tc", shape[::-1], np.int8, external=[("absent", 0, shape[0] * shape[1])])


@pytest.mark.parametrize("write", [promising, hollow])
def test_a_matlab_file_past_a_limit_is_refused_before_it_is_loaded(write, tmp_path):
    write(tmp_path / "wide.mat", (3000, 6000))
    write(tmp_path / "long.mat", (50_000_000, 64))
    long, wide = cd.ingest(tmp_path / "s", tmp_path, channels_in="columns").left_out.values()
    assert "6,000 channels, and the limit is 5,000" in wide
    assert "3,200,000,000 values, and the limit is 2,000,000,000" in long


@pytest.mark.parametrize("save", [savemat, functools.partial(savemat, do_compression=True), save_v73])
def test_a_large_matlab_file_is_weighed_against_memory_and_loaded_in_part(save, tmp_path):
    save(path := tmp_path / "a.mat", {"raw": cell(*np.zeros((2, 20_000, 60))), "tc": X[0], "labels": cell(*"abcd")})
    with pytest.raises(ReadError, match=r"0\.038 GB, and a worker has 0\.03 GB"):
        next(read_recordings(Source(path, Options(channels_in="columns", variables=(Variable("raw"),)), memory=3e7)))
    [small] = read_recordings(Source(path, Options(channels_in="columns", variables=(Variable("tc"),)), memory=3e7))
    np.testing.assert_array_equal(small.blocks[0].values, X[0])
    assert small.blocks[0].channels == tuple("abcd")


def labelled():
    x = X.copy()
    x[1, 20:] = np.nan
    coordinates = {
        "subject": ("scan", [1, 1, 2]),
        "session": ("scan", list("aba")),
        "age": ("scan", [30.5, 31, np.nan]),
    }
    return xr.DataArray(x, {"time": np.arange(30) * 0.72, "channel": list("abcd"), **coordinates}, DIMS, "bold")


@pytest.mark.parametrize("route", ["array", "lazy", "transposed", "netcdf", "zarr", "store"])
def test_xarray_objects_and_their_files(route, tmp_path):
    source = array = labelled()
    if route == "lazy":
        source = array.chunk(scan=2, time=7)
    elif route == "transposed":
        source = array.rename(channel="region").T.to_dataset()
    elif route == "netcdf":
        array.to_netcdf(source := tmp_path / "a.nc", engine="h5netcdf")
    elif route == "zarr":
        array.to_zarr(source := tmp_path / "a.zarr", zarr_format=2)
    elif route == "store":
        cd.ingest(tmp_path / "first", array)
        source = cd.open_cohort(tmp_path / "first")
    cd.ingest(tmp_path / "s", source)
    cohort = cd.open_cohort(tmp_path / "s")
    np.testing.assert_array_equal(cohort["series"], array)
    np.testing.assert_array_equal(cohort["age"], array["age"])
    assert cohort["scan"].values.tolist() == ["sub-1/ses-a", "sub-1/ses-b", "sub-2/ses-a"]
    assert (cohort["samples"].values.tolist(), cohort["rate"].values.tolist()) == ([30, 20, 30], [1 / 0.72] * 3)
    assert not [name for name in cohort.coords if name.startswith("given_")]
    assert cd.ingest(tmp_path / "s", source).unchanged == 3


def test_a_cohort_is_copied_with_each_scans_own_force_rate(tmp_path, rng):
    for subject, rate in [("a", 100), ("b", 50)]:
        variables = {"series": (DIMS[1:], rng.normal(size=(400, 3)))}
        variables["force"] = ("force_time", "force_channel"), rng.normal(size=(2 * rate, 1))
        clocks = {"time": np.arange(400) / 200, "force_time": np.arange(2 * rate) / rate}
        cd.ingest(tmp_path / "first", xr.Dataset(variables, clocks).expand_dims(subject=[subject]))
    cd.ingest(tmp_path / "copy", original := cd.open_cohort(tmp_path / "first"))
    assert cd.open_cohort(tmp_path / "copy")["force_rate"].values.tolist() == [[100], [50]]
    xr.testing.assert_identical(cd.open_cohort(tmp_path / "copy"), original)


@pytest.mark.parametrize(("paths", "options"), [(["a.csv"], {}), ([], {"manifest": "a.csv"}), ([], {"workers": -3})])
def test_what_an_xarray_object_cannot_use_is_refused(paths, options, tmp_path):
    with pytest.raises(UsageError):
        cd.ingest(tmp_path / "s", labelled(), *paths, **options)
    assert not (tmp_path / "s").exists()


def test_netcdf_files_are_read_on_several_threads(tmp_path):
    for i in range(60):
        labelled().assign_coords(subject=("scan", [f"{i}{own}" for own in "xyz"])).to_netcdf(tmp_path / f"{i}.nc")
    with ThreadPoolExecutor(4) as pool:
        read = pool.map(lambda path: next(read_recordings(Source(path, Options()))), tmp_path.iterdir())
        np.testing.assert_array_equal([recording.blocks[0].values for recording in read], [X[0]] * 60)


def test_unlabelled_arrays_do_not_overwrite_one_another(tmp_path):
    cd.ingest(tmp_path, xr.DataArray(X, dims=DIMS))
    with pytest.raises(UsageError, match="no labels"):
        cd.ingest(tmp_path, xr.DataArray(-X, dims=DIMS))
    with pytest.raises(UsageError, match="twice"):
        cd.ingest(tmp_path, xr.DataArray(X, {"subject": ("scan", list("aab"))}, DIMS))
    with pytest.raises(UsageError, match="DataArray"):
        cd.ingest(tmp_path, X)
    np.testing.assert_array_equal(cd.open_cohort(tmp_path)["series"], X)
