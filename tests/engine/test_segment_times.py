"""Inside a segment, `start + time` is the time in the scan."""

import numpy as np
import xarray as xr

import cyclicdask as cd

STEPS = {
    "cut": cd.Windows(length=8, step=6.02),
    "complexity": cd.Complexity(input="cut", window=3, step=0.7),
}
EMBEDDING = cd.Embedding(input="complexity.bdm", method="pca", components=2)


def test_windows_in_segments_keep_their_middles_in_calls_jobs_and_resumed_jobs(tmp_path, rng):
    series = xr.DataArray(rng.normal(size=(2, 1100, 4)), {"time": np.arange(1100) / 50}, ("scan", "time", "channel"))
    cd.ingest(tmp_path, series)
    cd.run(tmp_path, cd.Job(steps=STEPS))
    cd.run(tmp_path, cd.Job(steps=STEPS | {"embedding": EMBEDDING}))  # reads the stored complexity
    job = cd.open_results(tmp_path, "job")
    direct = STEPS["complexity"](STEPS["cut"](series))
    alone = STEPS["complexity"](series[0, 602:1002])
    for result in job["complexity"], job["embedding"], direct, EMBEDDING(direct["bdm"]):
        np.testing.assert_allclose(result["time"], 1.5 + 0.7 * np.arange(8))
        np.testing.assert_allclose(result["time"] + result["start"][0, 2], alone["time"])
    np.testing.assert_allclose(job["complexity"]["bdm"][0, 2], alone["bdm"])


def test_a_segment_whose_first_rows_are_censored_keeps_its_samples_in_place(tmp_path, rng):
    series = xr.DataArray(
        rng.normal(size=(1, 60, 4)), {"time": ("time", np.arange(60.0), {"units": "s"})}, ("scan", "time", "channel")
    )
    series[0, 20:23] = np.nan
    steps = {"cut": cd.Windows(length=20, step=20), "embedding": cd.Embedding(input="cut", method="pca")}
    cd.ingest(tmp_path, series)
    cd.run(tmp_path, cd.Job(steps=steps))
    for result in cd.open_results(tmp_path, "job")["embedding"], steps["embedding"](steps["cut"](series)):
        np.testing.assert_array_equal(
            np.isnan(result["coordinates"][0, ..., 0]).values.ravel(), np.isnan(series[0, :, 0])
        )
