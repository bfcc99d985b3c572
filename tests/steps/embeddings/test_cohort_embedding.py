import numpy as np
import pytest
import xarray as xr

import cyclicdask as cd
from cyclicdask.errors import JobError, UsageError
from cyclicdask.steps.embeddings.methods import embeddings, neighbors


def recordings(tasks, subjects=2):
    """Each subject's scans a and b, which use the synergies of these tasks."""
    scans = [
        cd.simulate.emg(6, 3, changes=0, rise=1.5, rate=250, task=task, seed=2 * subject + i)[["series", "force"]]
        .expand_dims("scan")
        .assign_coords(subject=("scan", [f"s{subject}"]), task=("scan", ["ab"[i]]))
        for subject in range(subjects)
        for i, task in enumerate(tasks)
    ]
    return xr.concat(scans, "scan")


def ramps(data):
    return cd.Ramps()(cd.Preprocess(envelope=5, scale="none")(data), force=data["force"])


@pytest.mark.parametrize("method", ["pca", "diffusion_map"])
def test_scans_are_embedded_as_time_points_are(method):
    lead = cd.LeadMatrix()(cd.simulate.cohort(10, 2, channels=6, chained=4, samples=80)["series"])
    features = lead["matrix"].values[:, *np.triu_indices(6, 1)]
    expected, step = cd.Embedding(method=method)(features)["coordinates"], cd.CohortEmbedding(method=method)
    for given in (lead, features, lead["matrix"].values):
        np.testing.assert_allclose(step(given)["coordinates"], expected, atol=1e-8)
    features[3], features[4, 0], features[:9, 1] = np.nan, np.nan, np.nan
    result = step(features)
    assert (result["scans"], result["features"]) == (19, 14)
    assert np.flatnonzero(result["coordinates"][:, 0].isnull()).tolist() == [3]


def test_time_points_are_pooled_by_subject(tmp_path):
    series = cd.simulate.cohort(2, 2, channels=6, chained=4, samples=80)["series"]
    series[1, 70:], series[1, :, 2] = np.nan, np.nan
    cd.ingest(tmp_path / "s", series)
    steps = {
        "clean": cd.Preprocess(),
        "pooled": cd.CohortEmbedding(input="clean", points="time", sweep={"neighbors": [9, 12]}),
    }
    cd.run(tmp_path / "s", cd.Job(steps=steps))
    pooled = cd.open_results(tmp_path / "s", "job")["pooled"].sel(neighbors=9)
    cloud = np.delete(np.concatenate(cd.Preprocess()(series)["series"].values[:2])[:150], 2, axis=1)
    expected = cd.Embedding(neighbors=9)(cloud)["coordinates"]
    np.testing.assert_allclose(np.concatenate(pooled["coordinates"].values[:2])[:150], expected, atol=1e-8)
    assert pooled["features"].values.tolist() == [5, 5, 6, 6]
    with pytest.raises(JobError, match="Read a series"):
        cd.CohortEmbedding(points="time")(cd.LeadMatrix()(series))


@pytest.mark.parametrize(("points", "source", "clouds"), [("scans", "lead", 1), ("time", "clean", 10)])
def test_a_sweep_searches_each_cloud_once_and_equals_single_steps(points, source, clouds, tmp_path, monkeypatch):
    cd.ingest(tmp_path / "s", cd.simulate.cohort(10, 2, channels=6, chained=4, samples=80)["series"])
    searches, shared = [], {"input": source, "points": points}
    monkeypatch.setattr(embeddings, "nearest", lambda x, count: searches.append(count) or neighbors.nearest(x, count))
    steps = {
        "clean": cd.Preprocess(),
        "lead": cd.LeadMatrix(input="clean"),
        "swept": cd.CohortEmbedding(**shared, sweep={"neighbors": [5, 9], "sigma": [1e4, 1e5]}),
    }
    cd.run(tmp_path / "s", cd.Job(steps=steps))
    assert searches == [9] * clouds
    steps |= {
        "single": cd.CohortEmbedding(**shared, neighbors=5, sigma=1e5),
        "full": cd.CohortEmbedding(**shared, sweep={"sigma": [1e4, 1e5]}),
    }
    cd.run(tmp_path / "s", cd.Job(steps=steps))
    results = cd.open_results(tmp_path / "s", "job")
    swept = results["swept"]["coordinates"].sel(neighbors=5, sigma=1e5)
    np.testing.assert_allclose(swept, results["single"]["coordinates"], atol=1e-9)
    assert results["full"]["coordinates"].notnull().all()


def test_tasks_with_other_synergies_are_separable_in_a_job_and_a_call(tmp_path):
    data = recordings([0, 1])
    cd.ingest(tmp_path / "s", data)
    steps = {
        "clean": cd.Preprocess(envelope=5, scale="none"),
        "ramps": cd.Ramps(input="clean"),
        "apart": cd.Separability(input="ramps", samples=300),
        "pooled": cd.CohortEmbedding(input="ramps", points="time", method="pca"),
    }
    cd.run(tmp_path / "s", cd.Job(steps=steps))
    results, direct = cd.open_results(tmp_path / "s", "job"), cd.Separability(samples=300)(ramps(data))
    assert direct["pool_accuracy"].shape == (2, 2, 2)
    assert direct["accuracy"].min() > 0.95
    np.testing.assert_allclose(results["apart"]["pool_accuracy"], direct["pool_accuracy"])
    assert results["pooled"]["coordinates"].dims == ("scan", "segment", "time", "component")
    alone = cd.CohortEmbedding(points="time", method="pca")(ramps(data))
    for name in ("time", "coordinates"):
        np.testing.assert_allclose(alone[name], results["pooled"][name], atol=1e-12)


def test_equal_tasks_are_at_chance_on_held_out_ramps():
    cut = ramps(recordings([0, 0], subjects=5))
    assert abs(cd.Separability(samples=300)(cut)["accuracy"] - 0.5).max() < 0.1
    with pytest.raises(UsageError, match="two ramps"):
        cd.Separability()(cut.isel(segment=[0]))


def test_the_nonlinear_embedding_wins_on_rings_with_subjects_held_out(rng):
    angle, task = rng.uniform(0, 2 * np.pi, (8, 100, 1)), np.arange(8) % 2
    x = (1 + task[:, None, None]) * np.dstack([np.cos(angle), np.sin(angle)]) + 0.03 * rng.normal(size=(8, 100, 2))
    rings = xr.DataArray(x, {"task": ("scan", task)}, ("scan", "time", "channel"))
    accuracy = cd.Separability(neighbors=15)(rings)["accuracy"].sel(model="linear_svm")
    assert accuracy.sel(embedding="nonlinear") > 0.99
    assert accuracy.sel(embedding="pca") < 0.75
