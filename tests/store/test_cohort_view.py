import shutil

import numpy as np
import pytest
import xarray as xr

import cyclicdask as cd


@pytest.mark.parametrize(
    "key", [np.s_[::2], np.s_[1::3, 5:150:4], np.s_[::-2, 3], np.s_[2, 130:, 1::2], np.s_[:, 4:4], np.s_[[4, 0], -1]]
)
def test_any_slice_of_the_series_equals_that_of_the_files(key, store, files):
    scans = [np.loadtxt(path, delimiter=",", skiprows=1) for path in sorted(files.glob("*.csv"))]
    padded = np.array([np.pad(x, ((0, len(scans[-1]) - len(x)), (0, 0)), constant_values=np.nan) for x in scans])
    np.testing.assert_array_equal(cd.open_cohort(store)["series"][key].values, padded[key], strict=True)


@pytest.mark.parametrize("chunks", [-1, 50, "auto", {"scan": 2, "time": 70, "channel": 2}, {"channel": 1}])
def test_chunks_are_those_asked_for_and_change_no_value(chunks, store):
    usual = cd.open_cohort(store)
    opened = cd.open_cohort(store, chunks=chunks)
    assert opened["series"].chunks == usual["series"].variable.chunk(chunks).chunks
    xr.testing.assert_identical(opened.compute(), usual.compute())


def test_damage_is_noticed_in_any_chunks(store, tmp_path):
    copy = shutil.copytree(store, tmp_path / "copy")
    chunk = next(copy.glob("series/*/series/c/0/0"))
    chunk.write_bytes(chunk.read_bytes()[::-1])
    with pytest.raises(cd.errors.DamagedError, match="checksum"):
        cd.open_cohort(copy, chunks={"time": 40, "channel": 2}).compute()
