"""What the steps that compare subjects allow for."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

import cyclicdask as cd
from cyclicdask.errors import JobError
from cyclicdask.steps.groups.classification.confound_removal import without_confounds
from cyclicdask.steps.groups.permutation.shuffles import shuffles
from cyclicdask.steps.groups.permutation.skewness import l_moments
from tests.steps.cohorts import antisymmetric, plant, vectors
from validation import tables

GROUP = np.arange(60) % 2
STEPS = [
    cd.GroupDifference(group="group", permutations=19),
    cd.Classify(target="group", repeats=2),
    cd.Wilks(group="group", subsamples=2),
]


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.kind)
def test_motion_is_adjusted_for_by_default_and_recorded(step, rng):
    motion = rng.uniform(0.05, 0.3, 60)
    motion[:5] = np.nan
    data = vectors(rng.normal(size=(60, 30)), group=GROUP, mean_displacement=motion)
    result = step(data)
    assert result["adjusted_for"] == "mean_displacement"
    assert result["left_out"].isnull().all()
    unadjusted = step.vary(adjust_motion=False)(data).drop_vars("mean_displacement", errors="ignore")
    xr.testing.assert_equal(unadjusted, step(data.drop_vars("mean_displacement")))


def test_the_motion_adjustment_equals_statsmodels(rng):
    motion = 0.2 + 0.04 * GROUP + 0.04 * rng.normal(size=60)
    y = rng.normal(size=(60, 3)) + 30 * motion[:, None]
    design = sm.add_constant(np.column_stack([GROUP == 0, motion]))
    expected = [sm.OLS(column, design).fit(cov_type="HC2").tvalues[1] for column in y.T]
    np.testing.assert_allclose(STEPS[0](vectors(y, group=GROUP, mean_displacement=motion))["t"], expected)


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.kind)
def test_a_mostly_numeric_column_is_refused_by_its_cell(step, rng):
    ages = [*map(str, range(30, 89)), "89+"]
    data = vectors(rng.normal(size=(60, 3)), group=GROUP, age=ages)
    with pytest.raises(JobError, match=r"the subject 59 has '89\+'"):
        step.vary(covariates="age")(data)
    with pytest.raises(JobError, match="holds numbers as text"):
        step.vary(covariates="age")(data[:-1])
    with pytest.raises(JobError, match=r"89\+"):
        cd.GroupDifference(group="age")(data)
    codes = data.assign_coords(site=("scan", np.array(["01", "02", "03"])[np.arange(60) % 3]))
    assert step.vary(covariates="site")(codes)["adjusted_for"] == "site"


def test_a_number_that_varies_within_subjects_is_tested_there(rng):
    subject, visit = np.divmod(np.arange(60), 3)
    age = rng.uniform(20, 70, 20)[subject] + visit
    y = rng.normal(size=(60, 2)) + 2 * age[:, None] + 100 * rng.normal(size=20)[subject, None]
    data = vectors(y, subject=subject, age=age, month=12.0 * visit)
    design = np.column_stack([age, np.eye(20)[subject]])
    expected = [sm.OLS(column, design).fit().tvalues[0] for column in y.T]
    for column in "age", "month":
        result = cd.GroupDifference(group=column, permutations=199)(data)
        np.testing.assert_allclose(result["t"], expected)
        assert (result["p_fwe"] <= 0.01).all()
    assert "3 levels of month" in cd.GroupDifference(group="month", levels=[0, 12, 24])(data)["note"].item()
    assert "24.0 minus 0.0" in cd.GroupDifference(group="month", levels=[24, 0])(data)["note"].item()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9)), min_size=1, max_size=30))
def test_shuffles_keep_to_blocks_and_keep_families_whole(rows):
    blocks, families = np.array(rows).T
    for draw in shuffles(blocks, families, 5, np.random.default_rng(0)):
        assert sorted(draw) == list(range(len(rows)))
        assert (blocks[draw] == blocks).all()
        assert len(set(zip(families, families[draw], strict=True))) == len(set(families))


def test_relatives_are_never_on_both_sides_of_a_split(rng):
    family = np.arange(60) // 3
    data = vectors(rng.normal(size=(60, 5)), group=family % 2, twins=family, family=np.arange(60) // 6)
    for step, size in (cd.Classify(target="group", family="twins"), 3), (cd.Classify(target="group"), 6):
        tested = step.vary(repeats=10)(data)["tested"].values.reshape(-1, size, 10)
        assert (tested == tested[:, :1]).all()
        assert tested.any()


def test_copies_entered_as_relatives_add_no_evidence(rng):
    y, group = rng.normal(size=(20, 1)) + 0.6 * GROUP[:20, None], GROUP[:20]
    step = cd.GroupDifference(group="group", permutations=4999)
    copies = step(vectors(y.repeat(3, axis=0), group=group.repeat(3), family=np.arange(60) // 3))
    assert copies["p"].item() == pytest.approx(step(vectors(y, group=group))["p"].item(), abs=0.02)
    assert "60 subjects of 20 families" in copies["note"].item()


def test_covariates_are_fitted_on_the_training_rows_alone(rng):
    confounds, x, train = rng.normal(size=(30, 2)), rng.normal(size=(30, 3)), np.arange(20)
    for column, found in zip(x.T, without_confounds(x, confounds, train).T, strict=True):
        fit = sm.OLS(column[train], sm.add_constant(confounds[train])).fit()
        np.testing.assert_allclose(found, column - fit.predict(sm.add_constant(confounds)) + column[train].mean())


def test_a_label_that_follows_motion_is_not_predicted_and_a_true_effect_is(rng):
    def accuracy(size, **settings):
        values, columns, _ = tables.motion(rng)
        data = tables.matrices(tables.with_effect(values, columns["group"], size), **columns)
        return cd.Classify(target="group", repeats=10, **settings)(data)["balanced_accuracy"].item()

    assert np.mean([accuracy(0, adjust_motion=False) for _ in range(8)]) > 0.63
    assert np.mean([accuracy(0) for _ in range(8)]) == pytest.approx(0.5, abs=0.05)
    assert np.mean([accuracy(1.5) for _ in range(8)]) > 0.75


def test_the_positive_class_is_named_and_left_out_sites_are_pooled(rng):
    site = np.repeat(list("abcd"), [2, 4, 24, 30])
    data = vectors(rng.normal(size=(60, 4)) + GROUP[:, None] / 2, group=np.where(GROUP, "ill", "well"), site=site)
    result = cd.Classify(target="group", leave_out="site")(data)
    assert result["positive"] == "well"
    true, predicted = np.divmod(np.arange(4).repeat(result["split_confusion"].sum("split").values.ravel()), 2)
    assert result["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(true, predicted))
    assert result["sensitivity"] == pytest.approx(metrics.recall_score(true, predicted))
    assert cd.Classify(target="group", positive="ill", repeats=1)(data)["positive"] == "ill"


def test_a_weaker_lead_is_no_flip(rng):
    data = antisymmetric(rng, 60, 5, group=GROUP)
    plant(data, GROUP == 0, 0, 1, 3)
    undecided = np.where(np.arange(30) < 17, -1, 1) * rng.uniform(0.5, 1.5, 30)
    plant(data, GROUP == 1, 0, 1, undecided - data.values[GROUP == 1, 0, 1])
    result = cd.LeaderGraph(group="group")(data)
    assert result["p"][0, 1] <= 0.01
    assert result["consistency"][1, 0, 1] < 0
    assert not result["flipped"].any()


def test_l_moments_equal_scipy(rng):
    x = rng.lognormal(size=(60, 3))
    moments = l_moments(x, GROUP, 2)
    np.testing.assert_allclose(moments[[1, 0], 1], stats.lmoment(x[1::2], order=[2, 3]))


def test_skewed_features_give_the_same_however_they_are_split(rng, monkeypatch):
    values = tables.mixed_shapes(rng, tables.TWO_GROUPS).round(1)
    values[:4, :9] = np.nan
    data = tables.matrices(values, group=tables.TWO_GROUPS)
    step = cd.GroupDifference(group="group", permutations=199, network_threshold=2)
    whole = step(data)
    monkeypatch.setattr("cyclicdask.steps.cleaning.features.BLOCK_VALUES", 1000)
    monkeypatch.setattr("cyclicdask.steps.groups.permutation.permutation_test.FEATURES_A_TASK", 13)
    xr.testing.assert_allclose(step(data), whole)


def test_a_matrix_of_networks_keeps_its_labels_and_is_tested_once_a_pair(rng):
    x, names = rng.normal(size=(60, 9, 9)), list("abcdefghi")
    coordinates = {"network_a": names, "network_b": names, "subject": ("scan", np.arange(60)), "group": ("scan", GROUP)}
    data = xr.DataArray(x - x.mT + 1e-17 * x, coordinates, ("scan", "network_a", "network_b"))
    result = STEPS[0](data)
    assert "of 36 tests" in result["note"].item()
    assert result["t"].sel(network_a="b", network_b="c") == -result["t"].sel(network_a="c", network_b="b")
    assert "of 45 tests" in STEPS[0](data.copy(data=x + x.mT))["note"].item()


def test_every_correction_is_stated(rng):
    values = tables.with_effect(tables.gaussian(rng, GROUP), GROUP, 0.7)
    note = cd.GroupDifference(group="group", network_threshold=2)(tables.matrices(values, group=GROUP))["note"].item()
    assert "at q ≤ 0.05" in note
    assert "pairs in a significant network component (p = 0.00" in note


def test_demographics_allow_for_relatives_and_name_a_bad_cell(rng):
    score = rng.normal(size=20).repeat(3) + GROUP[:20].repeat(3)
    people = pd.DataFrame({"subject": range(60), "group": GROUP[:20].repeat(3), "score": score})
    alone = cd.Demographics(group="group")(people)
    related = cd.Demographics(group="group")(people.assign(family=np.arange(60) // 3))
    assert related["variable"].values.tolist() == ["score"]
    assert related["p"] > 5 * alone["p"]
    with pytest.raises(JobError, match=r"89\+"):
        cd.Demographics(group="group", variables="age")(people.assign(age=[*map(str, range(59)), "89+"]))


def test_a_framewise_displacement_column_gives_the_motion_figure(rng, tmp_path):
    table = pd.DataFrame(rng.normal(size=(50, 3)), columns=list("abc"))
    table["framewise_displacement"] = rng.uniform(0, 0.4, 50)
    table.to_csv(tmp_path / "a.csv", index=False)
    cd.ingest(tmp_path / "s", tmp_path / "a.csv", tr=2, role={"framewise_displacement": "confound"})
    expected = table["framewise_displacement"][1:].mean()
    assert cd.open_cohort(tmp_path / "s")["mean_displacement"].item() == pytest.approx(expected)


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.kind)
def test_a_site_that_goes_with_the_label_is_adjusted_for_without_being_named(step, rng):
    data = vectors(rng.normal(size=(60, 4)), group=GROUP, site=np.arange(60) // 30)
    assert step(data)["adjusted_for"].item() in ("", None)
    assert step.vary(blocks=True)(data)["adjusted_for"] == "site"
    data["site"] = "scan", GROUP ^ (np.arange(60) < 12)
    assert step(data)["adjusted_for"] == "site"
    data["site"] = "scan", GROUP
    with pytest.raises(JobError, match="set blocks = false"):
        step(data)
    assert step.vary(blocks=False)(data)["adjusted_for"].item() in ("", None)


def test_a_group_of_zeros_is_no_finding_where_zeros_are_common(rng):
    group = np.arange(40) >= 8
    values = np.where(group[:, None], rng.normal(1, 0.5, (40, 20)), 4.0 * (rng.random((40, 20)) < 0.25))
    values[:8, 0] = 0
    step = cd.GroupDifference(group="group", permutations=199)
    assert step(vectors(values, group=group))["p_fwe"][0] > 0.5
    values[:8, 1:] = rng.normal(1, 0.5, (8, 19))
    assert step(vectors(values, group=group))["p_fwe"][0] <= 0.05
