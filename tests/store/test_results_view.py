"""`open_results` gives what plain xarray gives, and its labels suit other libraries."""

import pickle
import shutil

import numpy as np
import pytest
import xarray as xr
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.preprocessing import LabelEncoder

import cyclicdask as cd
from cyclicdask.store import snapshot
from tests.samples import waves


@pytest.fixture(scope="module")
def chunked(tmp_path_factory):
    """Every type of value, with gaps in text, in chunks that split several axes unevenly."""
    store = tmp_path_factory.mktemp("chunked") / "store"
    series = cd.simulate.cohort(7, 1, channels=7, chained=5, samples=90)["series"]
    series[1, :, 3] = 0
    cd.ingest(store, series.assign_coords(site=("scan", np.array([None, "日本", *"abcde"], object))))
    job = waves(
        lead=cd.LeadMatrix(input="clean", sweep={"closure": ["chord", "end_match"]}),
        dominant=cd.DominantChannels(input="modes"),
        windows=cd.Windows(input="clean", length=60),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(snapshot, "PART_BYTES", 2500)
        patch.setattr(snapshot, "LARGEST_CHUNK_BYTES", 800)
        cd.run(store, job)
    return store


def test_results_equal_those_of_plain_xarray(chunked):
    ours, theirs = cd.open_results(chunked, "waves"), xr.open_datatree(cd.results_path(chunked, "waves"), chunks={})
    assert ours["lead"]["matrix"].chunks == theirs["lead"]["matrix"].chunks
    assert ours["lead"]["matrix"].data.numblocks[0] == 3
    xr.testing.assert_identical(pickle.loads(pickle.dumps(ours)).compute(), theirs.compute())
    for step, node in ours.children.items():
        assert {name: own.dtype for name, own in node.variables.items()} == {
            name: own.dtype for name, own in theirs[step].variables.items()
        }


@pytest.mark.parametrize("plain", [False, True])
def test_labels_work_in_scikit_learn(chunked, plain):
    url = cd.results_path(chunked, "waves")
    lead = xr.open_zarr(url, group="lead") if plain else cd.open_results(chunked, "waves")["lead"]
    for name in ("subject", "scan", "channel_a"):
        labels = lead[name].values
        assert LabelEncoder().fit(labels).classes_.tolist() == sorted(labels)
        assert len(list(LeaveOneGroupOut().split(labels, groups=labels))) == 7


def test_results_can_be_saved_again(chunked, tmp_path):
    lead = cd.open_results(chunked, "waves")["lead"].to_dataset().isel(scan=slice(1, None))
    lead["matrix"].chunk(scan=2).reset_coords(drop=True).to_zarr(tmp_path / "lead.zarr", consolidated=False)
    xr.testing.assert_equal(
        xr.open_zarr(tmp_path / "lead.zarr", consolidated=False)["matrix"].variable, lead["matrix"].variable
    )


def test_loaded_results_can_be_changed(chunked):
    order = cd.open_results(chunked, "waves")["order"].to_dataset().compute()
    order["counts"][:] = -1
    assert (order["counts"] == -1).all()
    assert (cd.open_results(chunked, "waves")["order"]["counts"] >= 0).all()


@pytest.mark.parametrize("chunks", [5, -1, "auto", {}, {"scan": 2, "time": -1, "absent": 3}, {"scan": (3, 4)}])
def test_chunks_change_no_value(chunked, chunks):
    opened = cd.open_results(chunked, "waves", chunks=chunks)
    xr.testing.assert_identical(opened.compute(), cd.open_results(chunked, "waves").compute())


def test_chunks_are_those_asked_for(chunked):
    def series(chunks):
        return cd.open_results(chunked, "waves", chunks=chunks)["windows"]["series"]

    usual = series(None)
    assert series({"scan": 4}).chunks == ((4, 3), *usual.chunks[1:])
    assert series(5).chunks == usual.chunk(5).chunks
    assert series(-1).data.npartitions == series("auto").data.npartitions == 1 < usual.data.npartitions
    assert len(series(-1).data.dask) <= 2  # the chunk is read at once, and not joined from smaller ones
    assert np.nanmax(abs(series(5) - series({"scan": 4}))) == 0  # two chunkings in one graph are kept apart


@pytest.mark.parametrize("chunks", ["large", 0, -2, {"scan": (1, 2)}, {"scan": "all"}])
def test_impossible_chunks_are_refused(chunked, chunks):
    with pytest.raises(cd.errors.UsageError, match="Give a length"):
        cd.open_results(chunked, "waves", chunks=chunks)


def test_damage_is_noticed_only_in_the_chunks_that_hold_it(chunked, tmp_path):
    store = shutil.copytree(chunked, tmp_path / "store")
    next(store.glob("**/lead/matrix/c/0/0/0/0")).unlink()
    matrix = cd.open_results(store, "waves", chunks={"scan": 4})["lead"]["matrix"]
    assert matrix[4:].notnull().any()
    with pytest.raises(cd.errors.DamagedError, match="missing"):
        matrix[:4].compute()
