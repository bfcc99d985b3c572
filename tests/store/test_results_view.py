"""`open_results` decodes chunks itself, so plain xarray with zarr is its oracle."""

import pickle

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import cyclicdask as cd
from cyclicdask.store import snapshot
from cyclicdask.store.published import read_snapshot
from cyclicdask.store.results_view import open_step
from cyclicdask.store.store import Store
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


def indices(size):
    """xarray itself fails on an empty slice with a negative step, for any lazy array."""
    slices = st.slices(size).filter(lambda own: range(size)[own] or (own.step or 1) > 0)
    return slices | st.integers(-size, size - 1)


@given(st.tuples(*map(indices, (7, 2, 7, 7))))
def test_any_slice_is_read_without_dask(chunked, key):
    store = Store.open(chunked)
    step = read_snapshot(store.folder, store.results("waves")[1])[1]["lead"]
    lazy = open_step(step, dask_from_bytes=2**30)["matrix"].variable
    assert lazy.chunks is None
    np.testing.assert_array_equal(lazy[key], step.variables["matrix"].read()[key], strict=True)


def test_loaded_results_can_be_changed(chunked):
    order = cd.open_results(chunked, "waves")["order"].to_dataset().compute()
    order["counts"][:] = -1
    assert (order["counts"] == -1).all()
    assert (cd.open_results(chunked, "waves")["order"]["counts"] >= 0).all()
