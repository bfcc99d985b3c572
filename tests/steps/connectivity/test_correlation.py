import numpy as np
import pandas as pd
import pytest
from nilearn.connectome import ConnectivityMeasure
from scipy.linalg import fractional_matrix_power, logm
from sklearn.covariance import ledoit_wolf

import cyclicdask as cd
from cyclicdask.errors import ScanError, UsageError
from tests.reference import cyclicity as reference
from tests.samples import walk, with_gaps, write_scan


def cohort(rng, scans=8, channels=6):
    return [walk(rng, 80 + 5 * i, channels) * rng.uniform(0.5, 2, channels) + 100 for i in range(scans)]


def test_pearson_uses_the_kept_rows(rng):
    x = with_gaps(walk(rng) + 1e4, rng)
    np.testing.assert_allclose(cd.Correlation()(x)["matrix"], np.corrcoef(x[reference.kept_times(x)].T), atol=1e-12)


@pytest.mark.parametrize(
    ("step", "kind"),
    [(cd.Correlation(shrinkage=True), "correlation"), (cd.Correlation(partial=True), "partial correlation")],
)
def test_shrunk_and_partial_equal_nilearn(step, kind, rng):
    scans = cohort(rng)
    np.testing.assert_allclose(step(scans)["matrix"], ConnectivityMeasure(kind=kind).fit_transform(scans), atol=1e-10)


def test_plain_partial_correlation_is_that_of_residuals(rng):
    x, step = walk(rng), cd.Correlation(partial=True, shrinkage=False)
    others = np.column_stack([x[:, 2:], np.ones(len(x))])
    assert step(x)["matrix"][0, 1] == pytest.approx(
        np.corrcoef((x[:, :2] - others @ np.linalg.lstsq(others, x[:, :2])[0]).T)[0, 1]
    )
    with pytest.raises(ScanError, match="collinear"):
        step(cd.Preprocess(gsr=True)(x))


def test_tangent_equals_nilearn(rng):
    scans = cohort(rng)
    found = cd.Tangent()(scans)["matrix"]
    np.testing.assert_allclose(found, ConnectivityMeasure(kind="tangent").fit_transform(scans), atol=1e-5)
    np.testing.assert_allclose(found.mean("scan"), 0, atol=1e-6)
    with pytest.raises(UsageError, match="at least two scans"):
        cd.Tangent()(scans[0])


def test_tangent_compares_a_scan_with_the_block_that_it_has(rng):
    scans = cohort(rng, 20)
    for scan in scans:
        scan[:, 5] = np.nan
    whole = cd.Tangent()(scans)["matrix"]
    scans[0][:, 1] = 0
    features = cd.Features(cd.Tangent(), vectorize=False)
    found, live = features.fit_transform(scans), [0, 2, 3, 4]
    assert np.flatnonzero(np.isfinite(np.diag(found[0]))).tolist() == live
    np.testing.assert_allclose(found[1:], whole[1:], atol=0.1)
    whitener = fractional_matrix_power(features.learnt_[0]["tangent:mean"]["mean"][np.ix_(live, live)], -0.5)
    np.testing.assert_allclose(
        found[0][np.ix_(live, live)], logm(whitener @ ledoit_wolf(scans[0][:, live])[0] @ whitener), atol=1e-9
    )


def test_a_new_scan_moves_the_mean_of_a_tangent_job(store, files, rng):
    job = cd.Job(steps={"tangent": cd.Tangent()})
    cd.run(store, job)
    assert cd.run(store, job).reused == 6
    cd.ingest(store, write_scan(files / "new.csv", walk(rng, 90, 6), [f"r{5 - i}" for i in range(6)]), tr=2)
    assert cd.run(store, job, dry_run=True).computed == cd.run(store, job).computed == 7
    results = cd.open_results(store, "job")
    assert list(results.children) == ["tangent"]
    np.testing.assert_allclose(results["tangent"]["matrix"], cd.Tangent()(cd.open_cohort(store))["matrix"], atol=1e-9)


@pytest.mark.parametrize("gaps", [False, True])
def test_the_whitened_lead_matrix_equals_its_formula(gaps, rng):
    x = with_gaps(walk(rng), rng) if gaps else walk(rng)
    y = reference.closed(x)
    y /= np.nanstd(y, axis=0)
    whitener = fractional_matrix_power(ledoit_wolf(y[reference.kept_times(y)])[0], -0.5)
    found = cd.LeadMatrix(whiten=True)(x * [1, 1e-6, 1e3, 1, 1])["matrix"]
    np.testing.assert_allclose(found, whitener @ reference.lead_matrix(y) @ whitener, atol=1e-9)


def test_kirby21_equals_its_own_correlations_and_nilearn(data, tmp_path):
    cd.ingest(tmp_path, data / "kirby21", pattern="visit_{session}/{subject}/n_tc.txt", tr=2)
    cd.run(tmp_path, cd.Job(steps={"plain": cd.Correlation(), "tangent": cd.Tangent()}))
    results = cd.open_results(tmp_path, "job").compute()
    for path in data.glob("kirby21/*/*/cor.txt"):
        expected = pd.read_csv(path, sep="\t", index_col=0).values[:, :78]
        np.testing.assert_allclose(
            results["plain"]["matrix"].sel(scan=f"sub-{path.parent.name}/ses-{path.parts[-3][-1]}"), expected, atol=1e-5
        )
    scans = [scan.dropna("time").values for scan in cd.open_cohort(tmp_path)["series"].compute()]
    np.testing.assert_allclose(
        results["tangent"]["matrix"], ConnectivityMeasure(kind="tangent").fit_transform(scans), atol=1e-4
    )
