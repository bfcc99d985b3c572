import warnings
from contextlib import ExitStack
from typing import get_args

import numpy as np
import pytest
import xarray as xr
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn import datasets, decomposition, manifold
from sklearn.exceptions import ConvergenceWarning

import cyclicdask as cd
from cyclicdask.errors import JobError, ScanError
from cyclicdask.numerics.quiet import quiet_libraries
from cyclicdask.steps.embeddings.methods import embeddings, graph_spectrum, neighbors
from cyclicdask.steps.embeddings.methods.embedded import Method
from tests.reference.embeddings import assert_equal_up_to_sign, diffusion_map, kernel

METHODS, WALKS = get_args(Method), ["diffusion_map", "laplacian_eigenmap"]
ROLL, ALONG = datasets.make_swiss_roll(1000, noise=0.1, random_state=1)
CLOUD = np.random.default_rng(3).normal(size=(600, 8)) * np.linspace(1, 2, 8)


def coordinates(x, **settings):
    return cd.Embedding(**settings)(x)["coordinates"].values


@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize("method", WALKS)
def test_defaults_unroll_a_roll_and_separate_rings_at_any_scale(method, scale):
    result, plain = cd.Embedding(method=method)(ROLL * scale), cd.Embedding(method=method)(ROLL)
    assert abs(spearmanr(result["coordinates"][:, 0], ALONG)[0]) > 0.99
    np.testing.assert_allclose(result["coordinates"], plain["coordinates"], atol=1e-6)
    np.testing.assert_allclose(result["sigma"], plain["sigma"] * scale**2)
    rings, ring = datasets.make_circles(600, noise=0.05, factor=0.5, random_state=0)
    assert abs(np.corrcoef(coordinates(rings * scale, method=method)[:, 0], ring)[0, 1]) > 0.99


@pytest.mark.parametrize(
    ("x", "sigma", "count"), [(ROLL[:500], 6.0, 12), (ROLL[:300], 20.0, None), (ROLL[:60], 40.0, 9), (CLOUD, 20.0, 10)]
)
def test_the_kernel_methods_equal_their_oracles(x, sigma, count):
    weights, fixed = kernel(x, sigma, count), {"sigma": sigma, "neighbors": count}
    for alpha, time in [(0, 1), (1, 3)]:
        values, expected = diffusion_map(weights, alpha, time, 3)
        result = cd.Embedding(method="diffusion_map", alpha=alpha, time=time, **fixed)(x)
        assert_equal_up_to_sign(result["coordinates"], expected)
        np.testing.assert_allclose(result["eigenvalue"], values)
    peer = manifold.SpectralEmbedding(3, affinity="precomputed", random_state=0).fit_transform(weights)
    assert_equal_up_to_sign(coordinates(x, method="laplacian_eigenmap", **fixed), peer)
    degree = weights.sum(axis=1)
    leading = np.linalg.eigh(weights / np.sqrt(np.outer(degree, degree)))[1][:, :-4:-1]
    expected = leading / np.linalg.norm(leading, axis=1, keepdims=True)
    assert_equal_up_to_sign(coordinates(x, method="spectral", **fixed), expected)


@pytest.mark.parametrize(("shape", "sigma"), [((28, 28), 1.0), ((28, 28), 5.0), ((9, 9, 9), 3.0), ((2,) * 8, 1.0)])
def test_a_lattice_keeps_its_repeated_eigenvalues(shape, sigma):
    x = np.indices(shape, float).reshape(len(shape), -1).T
    expected = diffusion_map(kernel(x, sigma, None), 0, 1, 3)[0]
    np.testing.assert_allclose(cd.Embedding(method="diffusion_map", sigma=sigma)(x)["eigenvalue"], expected)


def test_tied_neighbors_give_a_symmetric_graph(rng):
    x = np.unique(rng.integers(0, 6, (400, 4)), axis=0).astype(float)
    joined = np.eye(len(x), dtype=bool)
    np.put_along_axis(joined, neighbors.nearest(x, 7).others, True, axis=1)
    expected = diffusion_map(kernel(x, 3.0, None) * (joined | joined.T), 1, 1, 3)[1]
    assert_equal_up_to_sign(coordinates(x, method="diffusion_map", sigma=3, neighbors=7, alpha=1), expected)


def test_diffusion_maps_equal_pydiffmap():
    peer = pytest.importorskip("pydiffmap.diffusion_map").DiffusionMap.from_sklearn(n_evecs=3, k=21, epsilon=1.5)
    ours, theirs = coordinates(ROLL, method="diffusion_map", neighbors=20, sigma=6, alpha=0.5), peer.fit(ROLL).evecs
    assert_equal_up_to_sign(ours / np.linalg.norm(ours, axis=0), theirs)


@pytest.mark.parametrize("x", [ROLL, CLOUD, CLOUD.cumsum(axis=0)])
def test_the_sparse_solvers_equal_the_dense_one(x, monkeypatch):
    expected = coordinates(x)
    monkeypatch.setattr(graph_spectrum, "DENSE_UP_TO", len(x))
    np.testing.assert_allclose(coordinates(x), expected, atol=1e-7)


def test_pca_and_trustworthiness_equal_scikit_learn():
    for x in (CLOUD, CLOUD[:40].T):
        result, peer = cd.Embedding(method="pca")(x), decomposition.PCA(3, svd_solver="full")
        assert_equal_up_to_sign(result["coordinates"], peer.fit_transform(x))
        np.testing.assert_allclose(result["explained"], peer.explained_variance_ratio_)
    result = cd.Embedding(method="pca")(CLOUD)
    np.testing.assert_allclose(result["trustworthiness"], manifold.trustworthiness(CLOUD, result["coordinates"].values))


@pytest.mark.parametrize("x", [ROLL, ROLL[:90], CLOUD])
def test_isomap_and_lle_equal_scikit_learn(x):
    shared = {"n_neighbors": 11, "n_components": 3, "eigen_solver": "dense"}
    for method, peer in [("isomap", manifold.Isomap), ("lle", manifold.LocallyLinearEmbedding)]:
        assert_equal_up_to_sign(coordinates(x, method=method, neighbors=11), peer(**shared).fit_transform(x))


@pytest.mark.filterwarnings("ignore:The number of connected components", "ignore:Changing the sparsity")
def test_isomap_joins_parts_and_keeps_a_line_to_one_component():
    blobs = CLOUD + 30 * np.eye(8)[np.arange(len(CLOUD)) % 3]
    expected = manifold.Isomap(n_neighbors=8, n_components=3, eigen_solver="dense").fit_transform(blobs)
    assert_equal_up_to_sign(coordinates(blobs, method="isomap", neighbors=8), expected)
    line = coordinates(np.outer(np.arange(300), [2, 3, 6]), method="isomap")
    np.testing.assert_allclose(abs(np.diff(line[:, 0])), 7)
    assert np.isnan(line[:, 1:]).all()


def test_ica_nmf_and_mds_recover_what_was_planted(rng):
    sources = rng.exponential(size=(800, 3))
    x = sources @ np.kron(np.eye(3) + 0.05, [1, 2])
    for method in ("ica", "nmf"):
        result = cd.Embedding(method=method)(x)
        assert abs(np.corrcoef(sources.T, result["coordinates"].T)[:3, 3:]).max(axis=1).min() > 0.98
        assert result["explained"].sum() == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(pdist(coordinates(x[:100], method="mds")), pdist(x[:100]), atol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # it never stops with one component
@pytest.mark.parametrize(("samples", "channels", "components"), [(700, 13, 3), (300, 8, 6), (9, 40, 4), (200, 5, 1)])
def test_nmf_equals_scikit_learn(samples, channels, components, rng):
    mix = rng.random((components + 2, channels)) ** 4
    x, new = (rng.exponential(size=(samples, components + 2)) ** 2 @ mix for _ in range(2))
    x /= x.mean()
    model = decomposition.NMF(components, init="nndsvda", max_iter=1000, random_state=0)
    activations, lengths = model.fit_transform(x), np.linalg.norm(model.components_, axis=1)
    order = np.argsort(-(activations * (x @ model.components_.T)).sum(axis=0))
    fit = embeddings.embed(1e-6 * x, cd.Embedding(method="nmf", components=components).settings())
    assert fit.diagnostics["converged"]
    np.testing.assert_allclose(1e6 * fit.coordinates, (activations * lengths)[:, order], atol=1e-6)
    np.testing.assert_allclose(1e6 * fit.extend(1e-6 * new), (model.transform(new) * lengths)[:, order], atol=1e-6)


def test_nmf_leaves_out_components_beyond_the_rank(rng):
    x = rng.random((200, 2)) @ rng.random((2, 7))
    result = cd.Embedding(method="nmf", components=4)(x)
    assert np.isnan(result["coordinates"]).all("time").values.tolist() == [False, False, True, True]
    assert result["explained"].sum() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("components", [2, 3, 4])
def test_tsne_keeps_digits_with_their_kind(components):
    digits = datasets.load_digits()
    y = coordinates(digits.data[:200], method="tsne", components=components)
    nearest_digit = digits.target[neighbors.nearest(y, 1).others[:, 0]]
    assert np.mean(nearest_digit == digits.target[:200]) > 0.95
    assert manifold.trustworthiness(digits.data[:200], y) > 0.98


@pytest.mark.parametrize("points", [30, 60, 120])
def test_tsne_of_few_points_keeps_more_neighbours_than_the_pca_that_it_starts_from(points):
    x = np.random.default_rng(0).normal(size=(points, 19))
    tsne, pca = (cd.Embedding(method=method)(x)["trustworthiness"] for method in ("tsne", "pca"))
    assert tsne > max(pca, 0.85)


@pytest.mark.parametrize(("points", "settings"), [(2000, {}), (1000, {"perplexity": 300, "components": 2})])
def test_tsne_does_not_collapse_on_data_without_clusters(points, settings):
    y = coordinates(np.random.default_rng(1).normal(size=(points, 30)), method="tsne", **settings)
    assert np.linalg.eigvalsh(np.cov(y.T)).min() > 0.1


@pytest.mark.parametrize("method", [*WALKS, "isomap", "modified_lle"])
def test_landmarks_place_the_other_points(method):
    x, along = datasets.make_swiss_roll(3000, random_state=0)
    result = cd.Embedding(method=method, landmarks=900, components=2)(x)
    assert result["fitted_points"] == 900
    assert abs(spearmanr(result["coordinates"][:, 0], along)[0]) > 0.98


@pytest.mark.parametrize("method", METHODS)
def test_every_method_copes_with_repeats_gaps_and_few_points(method):
    x = np.column_stack([np.repeat(abs(CLOUD[:40]), 20, axis=0), np.ones(800)])
    x[5] = np.nan
    result = cd.Embedding(method=method, neighbors=100 if method in WALKS else None)(x)
    xr.testing.assert_identical(result, cd.Embedding(method=method, neighbors=100 if method in WALKS else None)(x))
    assert np.flatnonzero(result["coordinates"].isnull().any("component")).tolist() == [5]
    np.testing.assert_allclose(result["coordinates"][20], result["coordinates"][39])
    assert result["trustworthiness"] > 0.6
    few = cd.Embedding(method=method, neighbors=50)(abs(CLOUD[:3]))
    assert few["coordinates"][:, 0].notnull().all()
    assert not few["neighbors"] > 2


@pytest.mark.parametrize("method", WALKS)
def test_the_parts_of_a_graph_come_first_and_an_outlier_takes_no_coordinate(method, rng):
    blob = np.repeat(np.arange(5), 40)
    result = cd.Embedding(method=method, components=5)(rng.normal(size=(200, 2)) + 100 * blob[:, None])
    assert result["parts"] == 5
    levels = result["coordinates"].values.reshape(5, 40, 5)
    assert np.ptp(levels[..., :4], axis=1).max() < 1e-12 < np.ptp(levels[..., 4], axis=1).max()
    assert len(set(levels[:, 0, 0].round(6))) == 5
    assert abs(spearmanr(coordinates(np.vstack([ROLL, [0, 60, 0]]), method=method)[:-1, 0], ALONG)[0]) > 0.9


@pytest.mark.parametrize("sigma", [1e-9, 0.05, 0.3])
def test_a_narrow_kernel_is_not_widened(sigma):
    result = cd.Embedding(sigma=sigma)(ROLL)
    assert result["sigma"] == sigma
    assert result["coordinates"].notnull().all()
    assert result["eigenvalue"][0] < 1e-4


@pytest.mark.parametrize("method", ["pca", "diffusion_map"])
def test_the_cosine_metric_ignores_each_points_strength(method, rng):
    stronger = CLOUD * rng.uniform(0.1, 10, (len(CLOUD), 1))
    expected = coordinates(CLOUD / np.linalg.norm(CLOUD, axis=1, keepdims=True), method=method)
    np.testing.assert_allclose(coordinates(stronger, method=method, metric="cosine"), expected, atol=1e-7)
    with pytest.raises(ScanError, match="one direction"):
        coordinates(np.outer(np.arange(1, 50), [1, 2, 3]), method=method, metric="cosine")


def test_only_an_envelope_with_a_default_kernel_is_compared_by_cosine_unasked():
    envelope = cd.Preprocess(envelope=5, scale="max")(cd.simulate.emg(1, rate=250))["series"].values[600:1100]
    assert cd.Embedding()(envelope)["cosine"] == cd.Embedding()(envelope * 1e-6)["cosine"] == 1
    for x in (envelope - envelope.mean(), envelope + 100, abs(CLOUD), ROLL + 20):
        assert cd.Embedding()(x)["cosine"] == 0
    for settings in ({"sigma": 1}, {"neighbors": 20}, {"method": "pca"}, {"metric": "euclidean"}):
        assert cd.Embedding(**settings)(envelope)["cosine"] == 0


def test_refusals_name_a_remedy():
    with pytest.raises(ScanError, match="envelope"):
        cd.Embedding(method="nmf")(CLOUD)
    with pytest.raises(JobError, match=r"50,000 landmarks needs about 80 GB"):
        cd.Embedding(method="isomap", landmarks=50_000)


def test_a_sweep_searches_once_and_equals_the_calls(tmp_path, monkeypatch):
    cd.ingest(tmp_path / "s", xr.DataArray(ROLL[None], dims=("scan", "time", "channel")))
    searches = []
    monkeypatch.setattr(embeddings, "nearest", lambda x, count: searches.append(count) or neighbors.nearest(x, count))
    steps = {
        "swept": cd.Embedding(sweep={"neighbors": [8, 20], "sigma": [5.0, 9.0], "method": [*WALKS, "pca"]}),
        "clusters": cd.Synergies(input="swept", k=2),
    }
    assert not cd.run(tmp_path / "s", cd.Job(steps=steps)).left_out
    assert searches == [20]
    swept = cd.open_results(tmp_path / "s", "job")["swept"]["coordinates"].isel(scan=0)
    setting = {"neighbors": 8, "sigma": 9.0, "method": "diffusion_map"}
    np.testing.assert_allclose(swept.sel(setting), coordinates(ROLL, **setting), atol=1e-9)
    assert not cd.run(tmp_path / "s", cd.Job(steps={"full": cd.Embedding(sweep={"sigma": [5.0, 9.0]})})).left_out
    searches.clear()
    both = cd.Embedding(sweep={"metric": ["euclidean", "cosine"], "neighbors": [8, 12]})
    cd.run(tmp_path / "s", cd.Job(steps={"both": both}))
    assert searches == [12, 12]
    swept = cd.open_results(tmp_path / "s", "job")["both"]["coordinates"].isel(scan=0)
    np.testing.assert_allclose(swept.sel(metric="cosine", neighbors=8), coordinates(ROLL, metric="cosine", neighbors=8))


def test_solvers_stay_quiet_until_the_last_of_overlapping_fits_ends(rng):
    def unconverged():
        decomposition.NMF(2, max_iter=1).fit(rng.random((20, 4)))

    with warnings.catch_warnings(action="error"):
        first, second = ExitStack(), ExitStack()
        first.enter_context(quiet_libraries)
        second.enter_context(quiet_libraries)
        first.close()
        unconverged()
        second.close()
        with pytest.raises(ConvergenceWarning):
            unconverged()
