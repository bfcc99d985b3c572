import itertools

import numpy as np
import pytest
import statsmodels.api as sm
import xarray as xr
from nilearn.mass_univariate import permuted_ols
from scipy import stats
from scipy.sparse.csgraph import connected_components
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.meta_analysis import effectsize_smd

import cyclicdask as cd
from cyclicdask.errors import JobError
from cyclicdask.steps.cleaning import features
from cyclicdask.steps.groups.permutation import permutation_test
from tests.samples import walk, waves, write_scan
from tests.steps.cohorts import antisymmetric, plant, vectors


def difference(data, **settings):
    return cd.GroupDifference(**{"permutations": 19} | settings)(data)


@pytest.mark.parametrize("variance", ["welch", "pooled"])
@pytest.mark.parametrize("groups", [2, 3])
def test_statistics_equal_scipy_on_the_subjects_that_have_a_value(variance, groups, rng):
    group = np.resize(["a", "b", "b", "c"][: groups + 1], 30)
    y = rng.normal(size=(30, 6)) * np.where(group == "a", 3, 1)[:, None] + 1e3
    y[rng.random(y.shape) < 0.1] = np.nan
    result = difference(vectors(y, group=group), group="group", variance=variance)
    samples, options = (
        [y[group == name] for name in np.unique(group)],
        {"equal_var": variance == "pooled", "nan_policy": "omit"},
    )
    expected = (
        stats.ttest_ind(*samples, **options).statistic
        if groups == 2
        else stats.f_oneway(*samples, **options).statistic ** 0.5
    )
    np.testing.assert_allclose(result["t"], expected, rtol=1e-8)
    np.testing.assert_array_equal(result["subjects"], np.isfinite(y).sum(axis=0))
    np.testing.assert_allclose(result["q"], stats.false_discovery_control(result["p"]))
    if groups == 2:
        moments = [(np.nanmean(x, axis=0), np.nanstd(x, axis=0, ddof=1), np.isfinite(x).sum(axis=0)) for x in samples]
        np.testing.assert_allclose(result["effect_size"], effectsize_smd(*moments[0], *moments[1])[0], rtol=1e-8)
        np.testing.assert_allclose(
            difference(vectors(y, group=group), group="group", variance=variance, levels=["b", "a"])["t"],
            -expected,
            rtol=1e-8,
        )


@pytest.mark.parametrize(("variance", "errors"), [("welch", "HC2"), ("pooled", "nonrobust")])
@pytest.mark.parametrize("tested", ["group", "score"])
def test_covariates_equal_statsmodels(variance, errors, tested, rng):
    columns = {
        "group": np.arange(40) % 2,
        "score": rng.normal(size=40),
        "age": rng.uniform(20, 70, 40),
        "site": rng.choice(list("xyz"), 40),
    }
    y = rng.normal(size=(40, 3)) + columns["age"][:, None] / 9
    design = np.column_stack(
        [
            1 - columns["group"] if tested == "group" else columns["score"],
            columns["age"],
            columns["site"][:, None] == list("xyz"),
        ]
    )
    expected = [sm.OLS(column, design).fit(cov_type=errors).tvalues[0] for column in y.T]
    for settings in ({"covariates": ["age", "site"]}, {"covariates": "age", "blocks": "site"}):
        np.testing.assert_allclose(
            difference(vectors(y, **columns), group=tested, variance=variance, **settings)["t"], expected
        )


def test_one_sample_paired_and_repeated_designs(rng):
    y, subject = rng.normal(size=(36, 4)) + 0.3, np.arange(12).repeat(3)
    data = vectors(y, subject=subject, visit=np.tile([1, 2, 3], 12))
    np.testing.assert_allclose(difference(data)["t"], stats.ttest_1samp(y.reshape(12, 3, 4).mean(axis=1), 0).statistic)
    paired = difference(data[1:], group="visit", levels=[1, 2])
    np.testing.assert_allclose(paired["t"], stats.ttest_rel(y[3::3], y[4::3]).statistic)
    assert paired["left_out"].values[:2].tolist() == [
        "its subject has no scan at another visit",
        "its visit is not among the levels",
    ]
    assert paired["left_out"][2].isnull()
    table = data[:, 0].to_dataframe("y")
    assert difference(data, group="visit", levels=[1, 2, 3])["t"][0] ** 2 == pytest.approx(
        AnovaRM(table, "y", "subject", ["visit"]).fit().anova_table["F Value"].item()
    )


def test_p_values_equal_full_enumeration(rng):
    group, y = np.array([0] * 4 + [1] * 5), rng.normal(size=(9, 3)) * [1, 2, 3]
    y[:4] = 2 * y[:4] + 2.5
    y[8, 2] = np.nan

    def welch(values):
        return np.abs(stats.ttest_ind(values[..., :4], values[..., 4:], equal_var=False, axis=-1).statistic)

    expected = []
    for column in (column[~np.isnan(column)] for column in y.T):
        rows = range(len(column))
        orders = [[*first, *(row for row in rows if row not in first)] for first in itertools.combinations(rows, 4)]
        signs = np.array(list(itertools.product([-1, 1], repeat=len(column))))
        expected.append(
            max(
                np.mean(welch(null) >= welch(column) - 1e-9)
                for null in (column[orders], signs * (column - column.mean()))
            )
        )
    np.testing.assert_allclose(
        difference(vectors(y, group=group), group="group", permutations=60_000)["p"], expected, atol=0.006
    )


@pytest.mark.parametrize("adjusted", [False, True])
def test_the_pooled_maximum_statistic_agrees_with_nilearn(adjusted, rng):
    group, age = np.arange(60) % 2, rng.normal(size=60)
    y = rng.normal(size=(60, 40)) + np.outer(group, np.linspace(0, 1.2, 40)) + age[:, None]
    result = difference(
        vectors(y, group=group, age=age),
        group="group",
        variance="pooled",
        covariates=["age"] * adjusted,
        permutations=10_000,
    )
    theirs = permuted_ols(1.0 - group[:, None], y, age[:, None] if adjusted else None, n_perm=10_000, random_state=0)
    np.testing.assert_allclose(result["t"], theirs["t"][0], rtol=1e-7)
    np.testing.assert_allclose(result["p_fwe"], 10 ** -theirs["logp_max_t"][0], atol=0.025)


def null_cohort(case, rng):
    group = np.repeat([0, 1], [15, 32])
    y, settings = rng.normal(size=(47, 60)), {}
    columns = {"group": group, "subject": np.arange(47)}
    if case == "unequal variances":
        y[:15] *= 2
    elif case == "skewed":
        y = np.exp(y)
    elif case == "three groups":
        columns["group"] = np.repeat(list("abc"), [12, 15, 20])
        y[:12] *= 2
    elif case == "site":
        columns["site"] = np.where(rng.random(47) < 0.2 + 0.6 * group, "x", "y")
        y, settings = y + 3 * (columns["site"] == "x")[:, None], {"covariates": ["site"]}
    elif case == "several scans":
        rows = np.repeat(np.arange(47), rng.integers(1, 5, 47))
        y, columns = (
            y[rows] + 0.3 * rng.normal(size=(len(rows), 60)),
            {name: cells[rows] for name, cells in columns.items()},
        )
    elif case == "dead channels":
        y[:15] *= 2
        y[:6, :20] = y[rng.random(47) < 0.3, 20:40] = np.nan
    return vectors(y, **columns), settings


@pytest.mark.parametrize(
    "case", ["unequal variances", "skewed", "three groups", "site", "several scans", "dead channels"]
)
def test_the_family_wise_error_is_at_its_level(case, rng):
    """With 600 cohorts, an error of 0.05 stays under 0.075 in 99.5% of runs."""
    cohorts = (null_cohort(case, rng) for _ in range(600))
    found = [
        cd.GroupDifference(group="group", permutations=99, **settings)(data, seed=i)["p_fwe"].min() <= 0.05
        for i, (data, settings) in enumerate(cohorts)
    ]
    assert 0.01 < np.mean(found) < 0.075


def test_a_planted_network_is_found_however_the_features_are_split(rng, monkeypatch):
    data = antisymmetric(rng, 40, 12, group=np.arange(40) % 2)
    for a, b in itertools.combinations(range(4), 2):
        plant(data, np.s_[::2], a, b, 1.2)
    step = cd.GroupDifference(group="group", permutations=499, network_threshold=2.5)
    result = step(data)
    np.testing.assert_array_equal(result["t"], -result["t"].values.T)
    over = np.abs(result["t"].values) > 2.5
    component = connected_components(over)[1]
    assert ((result["p_network"] < 0.05) == over & (component == component[0])[:, None]).all()
    assert result["p"].min() == 1 / 500
    monkeypatch.setattr(features, "BLOCK_VALUES", 1000)
    monkeypatch.setattr(permutation_test, "FEATURES_A_TASK", 13)
    xr.testing.assert_allclose(step(data), result)


def test_the_network_statistic_holds_its_level(rng):
    step = cd.GroupDifference(group="group", permutations=99, network_threshold=2)
    found = [
        step(antisymmetric(rng, 30, 14, group=np.arange(30) % 2), seed=i)["p_network"].min() <= 0.05 for i in range(300)
    ]
    assert 0.005 < np.mean(found) < 0.075


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"group": "grop"}, "Did you mean 'group'"),
        ({"group": "lone"}, "lone = x has 1 subject,"),
        ({"group": "same"}, "Two groups are needed"),
        ({"group": "group", "covariates": ["twin"]}, "'group' is determined by 'twin'"),
        ({"group": "group", "blocks": "twin"}, "'group' is determined by 'twin'"),
        ({"group": "group", "paired": True}, "no subject has scans at two values"),
    ],
)
def test_impossible_designs_are_refused_before_any_work(settings, message, store, tmp_path):
    (tmp_path / "more.csv").write_text(
        "participant_id,lone,same,twin\n" + "".join(f"p{i},{'y' if i else 'x'},s,{i % 2}\n" for i in range(6))
    )
    cd.ingest(store, participants=tmp_path / "more.csv")
    with pytest.raises(JobError, match=message):
        cd.run(store, cd.Job(steps={"lead": cd.LeadMatrix(), "test": cd.GroupDifference(input="lead", **settings)}))
    assert not (store / "work").exists()


def test_magnitudes_are_not_compared_across_rates(store, files, rng):
    cd.ingest(store, write_scan(files / "p0.csv", walk(rng, 300, 6)), tr=1)
    steps = {
        "clean": cd.Preprocess(),
        "lead": cd.LeadMatrix(input="clean"),
        "test": cd.GroupDifference(input="lead", group="group"),
    }
    with pytest.raises(JobError, match=r'sub-p0 has TR 1 s\. Set resample = "slowest"'):
        cd.run(store, cd.Job(steps=steps))
    assert cd.run(store, cd.Job(steps=steps), settings=["clean.resample=slowest"]).published


def test_one_number_a_scan_can_be_tested(store):
    step = cd.GroupDifference(input="modes.ratio", group="group", permutations=99)
    cd.run(store, waves(difference=step))
    results = cd.open_results(store, "waves")
    ratio = results["modes"]["ratio"].values
    assert float(results["difference"]["t"]) == pytest.approx(
        stats.ttest_ind(ratio[::2], ratio[1::2], equal_var=False)[0]
    )
