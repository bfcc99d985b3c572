import distributed
import numpy as np
import pytest
import xarray as xr
from dtaidistance import dtw
from hypothesis import given, settings
from hypothesis import strategies as st

import cyclicdask as cd
from cyclicdask.engine.local_cluster import local_cluster
from tests.samples import walk


@settings(max_examples=150)
@given(
    st.integers(0, 999),
    st.integers(3, 50),
    st.integers(2, 7),
    st.none() | st.integers(0, 14) | st.just(500),
    st.booleans(),
)
def test_equals_dtaidistance(seed, samples, channels, radius, squared):
    x = walk(np.random.default_rng(seed), samples, channels)
    options = {
        "window": None if radius is None else radius + 1,
        "inner_dist": "squared euclidean" if squared else "euclidean",
    }
    expected = [[dtw.distance(a.copy(), b.copy(), use_c=squared, **options) for b in x.T] for a in x.T]
    np.testing.assert_allclose(
        cd.Dtw(radius=radius, cost="squared" if squared else "absolute")(x)["matrix"], expected, rtol=1e-12
    )


def test_gaps_are_interpolated(rng):
    x = walk(rng)
    x[11] = (x[10] + x[12]) / 2
    expected = cd.Dtw()(x)["matrix"]
    x[11] = np.nan
    np.testing.assert_allclose(cd.Dtw()(x)["matrix"], expected)


def test_one_heavy_scan_is_spread_over_the_workers(tmp_path, rng):
    x = walk(rng, 2500, 110)
    cd.ingest(tmp_path, xr.DataArray(x, dims=("time", "channel")))
    with local_cluster(2) as cluster, distributed.Client(cluster) as client, distributed.get_task_stream() as stream:
        cd.run(tmp_path, cd.Job(steps={"dtw": cd.Dtw()}), client=client)
    assert (
        len(
            {
                task["worker"]
                for task in stream.data
                if task["key"][0].startswith("dtw-part") and "setup" not in task["key"][0]
            }
        )
        == 2
    )
    matrix = cd.open_results(tmp_path, "job")["dtw"]["matrix"].values[0]
    for a, b in [(0, 1), (50, 3), (108, 109)]:
        assert matrix[a, b] == pytest.approx(
            dtw.distance_fast(x[:, a].copy(), x[:, b].copy(), use_pruning=False), rel=1e-12
        )
