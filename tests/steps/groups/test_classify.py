from typing import get_args

import distributed
import numpy as np
import pytest
import xarray as xr
from nilearn.connectome import ConnectivityMeasure
from sklearn import metrics
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import cyclicdask as cd
from cyclicdask.engine.local_cluster import local_cluster
from cyclicdask.errors import JobError, UsageError
from cyclicdask.steps.groups.classification import classifiers, deep
from cyclicdask.steps.groups.classification.folds import ModelName, Reduction
from cyclicdask.steps.groups.classification.sparse_svm import _descend
from tests.steps.cohorts import antisymmetric, plant, vectors

MODELS, REDUCTIONS = get_args(ModelName), get_args(Reduction)


def by_scikit_learn(x, y, tested, reducer, **kernel):
    """One split's metrics. Reduced features are scaled as a whole to unit variance."""
    reducer = make_pipeline(StandardScaler(), reducer).fit(x[~tested], y[~tested])
    z = reducer.transform(x) / np.sqrt(np.mean(reducer.transform(x[~tested]) ** 2))
    machine = SVC(gamma="auto", **kernel).fit(z[~tested], y[~tested])
    true, guess = y[tested], machine.predict(z[tested])
    return {
        "balanced_accuracy": metrics.balanced_accuracy_score(true, guess),
        "accuracy": metrics.accuracy_score(true, guess),
        "sensitivity": metrics.recall_score(true, guess),
        "specificity": metrics.recall_score(true, guess, pos_label=0),
        "auc": metrics.roc_auc_score(true, machine.decision_function(z[tested])),
    }


@pytest.mark.parametrize(("reduce", "reducer"), [("pca", PCA(20, svd_solver="full")), ("wilks", SelectKBest(k=20))])
@pytest.mark.parametrize(
    ("model", "kernel"),
    [
        ("linear_svm", {"kernel": "linear"}),
        ("quadratic_svm", {"kernel": "poly", "degree": 2, "coef0": 1}),
        ("rbf_svm", {}),
    ],
)
def test_each_split_equals_a_scikit_learn_pipeline(reduce, reducer, model, kernel, rng):
    y = (np.arange(60) % 3 == 0).astype(int)
    x = (rng.normal(size=(60, 90)) + 0.4 * y[:, None]) * rng.uniform(1, 50, 90)
    result = cd.Classify(target="y", model=model, reduce=reduce, repeats=4)(vectors(x, y=y))
    for split, tested in enumerate(result["tested"].values.T):
        assert (tested.sum(), y[tested].sum()) == (18, 6)
        for name, value in by_scikit_learn(x, y, tested, reducer, **kernel).items():
            assert result[f"split_{name}"][split] == pytest.approx(value)
    assert result["auc"] == pytest.approx(result["split_auc"].mean().item())


def test_the_own_classifiers_equal_scikit_learn(rng):
    y = np.arange(6000) % 2
    x, ones = rng.normal(size=(6000, 5)) @ rng.normal(size=(5, 5)) * (1 + y[:, None]) + y[:, None], np.ones(6000)
    for pooled, theirs in [(True, LinearDiscriminantAnalysis()), (False, QuadraticDiscriminantAnalysis())]:
        assert (
            np.mean(classifiers.gaussian(x, y, ones, pooled=pooled)(x).argmax(axis=1) == theirs.fit(x, y).predict(x))
            > 0.98
        )
    np.testing.assert_allclose(
        classifiers.partial_least_squares(x, y, ones)(x)[:, 1],
        PLSRegression(2, scale=False).fit(x, y).predict(x),
        atol=1e-9,
    )
    x, y = rng.normal(size=(80, 200)), y[:80]
    x[:, :3] += y[:, None]
    theirs = LinearSVC(penalty="l1", C=0.04, tol=1e-8, intercept_scaling=1e3, max_iter=10**5, random_state=0).fit(x, y)
    np.testing.assert_allclose(_descend(x.T.copy(), 2.0 * y - 1, np.full(80, 0.04))[:-1], theirs.coef_[0], atol=2e-3)


@pytest.mark.parametrize("reduce", [*REDUCTIONS, None])
@pytest.mark.parametrize("model", MODELS)
def test_random_labels_score_at_chance_despite_near_identical_scans(model, reduce):
    """A leak by subject would give 1, and choosing pairs on all the data about 0.85."""
    rng, scores = np.random.default_rng(1), []
    for seed in range(14):
        people = antisymmetric(rng, 40, 20, group=np.arange(40) % 2).isel(scan=np.arange(40).repeat(3))
        data = people + 0.01 * antisymmetric(rng, 120, 20).values
        scores.append(
            cd.Classify(target="group", model=model, reduce=reduce, repeats=2)(data, seed=seed)["balanced_accuracy"]
        )
    assert np.mean(scores) == pytest.approx(0.5, abs=0.085)


@pytest.fixture(scope="module")
def lagged():
    """Two channels share a signal, which in one group reaches the second later."""
    rng, group = np.random.default_rng(0), np.arange(60) % 2
    x = rng.normal(size=(60, 300, 10))
    source = np.cumsum(rng.normal(size=(60, 301)), axis=1)
    x[:, :, 2] += source[:, 1:]
    x[:, :, 7] += np.where(group[:, None], source[:, :-1], source[:, 1:])
    return xr.DataArray(
        x,
        {"subject": ("scan", np.arange(60)), "group": ("scan", group), "site": ("scan", np.arange(60) // 20)},
        ("scan", "time", "channel"),
    )


@pytest.fixture(scope="module")
def leads(lagged):
    return cd.LeadMatrix()(cd.Preprocess()(lagged))


@pytest.mark.parametrize("model", MODELS)
def test_every_model_classifies_a_planted_lag_and_names_its_pair(model, leads):
    result = cd.Classify(target="group", model=model, reduce="stable_wilks", components=3, repeats=4)(leads)
    assert result["balanced_accuracy"] > 0.9
    assert result["weight"].argmax(...) == {"channel_a": 2, "channel_b": 7}


def test_the_other_steps_name_the_pair_too(leads):
    sparse = cd.Classify(target="group", model="sparse_svm", repeats=10, permutations=19)(leads)
    assert (sparse["selected_share"][2, 7], sparse["p"]) == (1, 0.05)
    assert sparse["selected_share"].mean() < 0.1
    assert sparse["network_weight"].item() == pytest.approx(abs(sparse["weight"]).sum().item() / 2)
    assert cd.Wilks(group="group", top=1)(leads)["selected_share"][7, 2] == 1
    assert np.argwhere(cd.GroupDifference(group="group")(leads)["p_fwe"].values < 0.01).tolist() == [[2, 7], [7, 2]]


def test_a_direct_call_reads_networks_from_a_coordinate(leads):
    networks = np.where(np.arange(leads.sizes["channel_a"]) < 5, "front", "back")
    result = cd.Classify(target="group", repeats=4)(leads.assign_coords(network_a=("channel_a", networks)))
    between = result["network_weight"].sel(network_a="front", network_b="back").item()
    assert between == pytest.approx(abs(result["weight"][:5, 5:]).sum().item())


def test_the_network_learns_from_whole_matrices_with_and_without_augmentation(rng):
    data = antisymmetric(rng, 60, 10, group=np.arange(60) % 2)
    plant(data, np.s_[::2], 0, np.s_[1:], 1.5)
    for augment in (None, "vae"):
        step = cd.Classify(target="group", model="cnn", augment=augment, repeats=3)
        assert step(data)["balanced_accuracy"] > 0.85
    xr.testing.assert_identical(step(data), step(data))


def test_the_autoencoder_draws_from_the_plane_of_its_class(rng):
    plane = rng.normal(size=(2, 30))
    drawn = deep.synthesise(rng.normal(size=(200, 2)) @ plane + 5, 500, rng) - 5
    assert np.linalg.lstsq(plane.T, drawn.T)[1].sum() < 0.05 * (drawn**2).sum()
    assert 0.6 < drawn.std() / np.sqrt((plane**2).sum(axis=0).mean()) < 1.2


def test_sites_classes_and_labels_within_subjects(leads, rng):
    by_site = cd.Classify(target="group", leave_out="site", reduce="wilks")(leads)
    assert (by_site["tested"] == (by_site["site"] == by_site["split"])).all()
    task = np.tile([0, 1, 2], 15)
    x = rng.normal(size=(15, 8)).repeat(3, axis=0) + 6 * np.eye(8)[task]
    x[4, 5] = np.nan
    result = cd.Classify(target="task", model="lda", repeats=5, permutations=19)(
        vectors(x, subject=np.arange(15).repeat(3), task=task)
    )
    assert (result["tested"].groupby("subject").mean() % 1 == 0).all()
    assert (result["balanced_accuracy"] > 0.95, result["chance"], result["p"]) == (True, 1 / 3, 0.05)


def test_balancing_restores_the_rare_class(rng):
    y = np.arange(200) < 20
    data = vectors(rng.normal(size=(200, 3)) + 0.7 * y[:, None], y=y)
    plain, balanced = (
        cd.Classify(target="y", balance=balance, repeats=20)(data)["sensitivity"] for balance in (False, True)
    )
    assert plain < 0.3 < 0.55 < balanced


def test_p_holds_its_level(rng):
    step = cd.Classify(target="y", model="lda", reduce=False, repeats=2, permutations=19)
    p = np.array([step(vectors(rng.normal(size=(30, 3)), y=np.arange(30) % 2), seed=seed)["p"] for seed in range(150)])
    assert np.mean(p <= 0.05) < 0.09
    assert 0.42 < p.mean() < 0.65


def test_the_tangent_space_is_fitted_in_each_training_set(lagged, tmp_path):
    noisy = lagged.copy(
        data=np.random.default_rng(0).normal(size=lagged.shape) * np.random.default_rng(1).uniform(0.3, 3, (60, 1, 10))
    )
    cd.ingest(tmp_path, noisy)
    cd.run(
        tmp_path,
        cd.Job(steps={"tangent": cd.Tangent(), "fit": cd.Classify(input="tangent", target="group", repeats=3)}),
    )
    result, scans = cd.open_results(tmp_path, "job")["fit"].compute(), noisy.values
    for tested, auc in zip(result["tested"].values.T, result["split_auc"].values, strict=True):
        x = (
            ConnectivityMeasure(kind="tangent")
            .fit(list(scans[~tested]))
            .transform(list(scans))[:, *np.triu_indices(10, 1)]
        )
        assert auc == pytest.approx(
            by_scikit_learn(x, noisy["group"].values, tested, PCA(20, svd_solver="full"), kernel="linear")["auc"]
        )
    with pytest.raises(UsageError, match="would leak"):
        cd.Classify(target="group")(cd.Tangent()(lagged))


def test_one_worker_and_many_give_the_same_numbers(lagged, tmp_path):
    steps = {
        "lead": cd.LeadMatrix(),
        "test": cd.GroupDifference(input="lead", group="group", covariates=["site"], permutations=500),
        "wilks": cd.Wilks(input="lead", group="group"),
        "fit": cd.Classify(
            input="lead", target="group", repeats=11, permutations=2, sweep={"model": ["rbf_svm", "sparse_svm", "cnn"]}
        ),
    }
    for name in "ab":
        cd.ingest(tmp_path / name, lagged)
    cd.run(tmp_path / "a", cd.Job(steps=steps))
    with local_cluster(1) as cluster, distributed.Client(cluster) as client:
        cd.run(tmp_path / "b", cd.Job(steps=steps), client=client)
    xr.testing.assert_identical(*(cd.open_results(tmp_path / name, "job").compute() for name in "ab"))


def test_impossible_splits_are_refused(leads, monkeypatch):
    with pytest.raises(JobError, match="has 1 subject, and at least 3"):
        cd.Classify(target="group")(leads.isel(scan=[0, 1, 2, 4]))
    with pytest.raises(JobError, match="leave_out: leaves 0 subjects"):
        cd.Classify(target="site", leave_out="site")(leads)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(JobError, match="extra `deep`"):
        cd.Classify(target="group", model="cnn")(leads)
