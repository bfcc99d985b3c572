import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from sklearn.decomposition import PCA

import cyclicdask as cd
from cyclicdask.steps.groups import wilks
from tests.steps.cohorts import antisymmetric, plant

UPPER = np.triu_indices(8, 1)


def test_wilks_lambda_follows_from_f(rng, monkeypatch):
    data = antisymmetric(rng, 45, 8, group=np.arange(45) % 3)
    data[0, 1], data[0, :, 1] = np.nan, np.nan
    result, x = cd.Wilks(group="group", top=5)(data), data.values[:, *UPPER]
    f = stats.f_oneway(x[::3], x[1::3], x[2::3], nan_policy="omit").statistic
    np.testing.assert_allclose(result["lambda"].values[UPPER], 1 / (1 + 2 * f / (np.isfinite(x).sum(axis=0) - 3)))
    assert (result["best"].sum(), result["selected_share"].sum()) == (10, pytest.approx(10))
    monkeypatch.setattr(wilks, "FEATURES_A_TASK", 7)
    xr.testing.assert_allclose(cd.Wilks(group="group", top=5)(data), result)


def test_leader_graphs_have_layers_cycles_and_flips(rng):
    data = antisymmetric(rng, 20, 7, group=["a"] * 10 + ["b"] * 10)
    pairs = [(0, 1), (1, 2), (2, 3), (3, 4), (0, 4), (3, 1), (5, 4)]
    for a, b in pairs:
        plant(data, np.s_[:], a, b, 9)
    plant(data, np.s_[10:19], 3, 1, -18)
    result = cd.LeaderGraph(group="group", pairs=pairs)(data)
    np.testing.assert_array_equal(result["layer"], [[0, 1, 1, 1, 2, 0, np.nan], [0, 1, 2, 3, 4, 0, np.nan]])
    assert result["consistency"][:, 3, 1].values.tolist() == [1, -0.8]
    assert np.argwhere(result["flipped"].values).tolist() == [[1, 3], [3, 1]]
    assert cd.LeaderGraph(group="group")(data, pairs=cd.Wilks(group="group", top=1)(data))["consistency"].count() == 4


def test_loadings_equal_scikit_learn(rng):
    data = antisymmetric(rng, 30, 8, group=np.arange(30) % 2)
    result, theirs = cd.Loadings(group="group")(data).sel(group=1), PCA(3).fit(data.values[1::2][:, *UPPER])
    np.testing.assert_allclose(result["loading"].values[:, *UPPER], theirs.components_, atol=1e-10)
    np.testing.assert_allclose(result["explained"], theirs.explained_variance_ratio_)
    np.testing.assert_array_equal(result["loading"], -result["loading"].values.mT)


def test_demographics_count_each_subject_once(rng):
    people = pd.DataFrame(
        {
            "subject": range(30),
            "group": ["a", "b", "b"] * 10,
            "age": rng.uniform(20, 70, 30),
            "sex": rng.choice(["F", "M"], 30),
        }
    )
    people.loc[3, "age"], people.loc[4, "group"] = np.nan, None
    result, ages = cd.Demographics(group="group")(pd.concat([people, people[:9]])), people.groupby("group")["age"]
    assert result["variable"].values.tolist() == ["age", "sex = F", "sex = M"]
    np.testing.assert_allclose(
        result[["mean", "sd", "count"]].sel(variable="age").to_array(), [ages.mean(), ages.std(), ages.count()]
    )
    welch = stats.ttest_ind(*(age.dropna() for _, age in ages), equal_var=False).pvalue
    np.testing.assert_allclose(
        result["p"][:2], [welch, stats.fisher_exact(pd.crosstab(people["group"], people["sex"])).pvalue]
    )
    assert result["left_out"][4] == "it has no group"


def test_the_preset_takes_its_group_from_the_command_line(cli, tmp_path):
    truth = cd.simulate.cohort(effect=0.6, channels=12, samples=200).rename(group="diagnosis")
    cd.ingest(tmp_path / "s", truth)
    assert "no column 'group'" in cli("run", "s", "group-study", status=2).stderr
    assert "Did you mean 'group'" in cli("run", "s", "group-study", "--set", "grup=x", status=2).stderr
    quick = [word for step in ("classify", "from_tangent") for word in ("--set", f"{step}.repeats=2")]
    assert (
        "diagnosis control minus patient" in cli("run", "s", "group-study", "--set", "group=diagnosis", *quick).stdout
    )
    results = cd.open_results(tmp_path / "s", "group-study").compute()
    assert results["from_lead"]["balanced_accuracy"] > 0.8
    assert results["identity"]["accuracy"] > 0.1
    assert results["wilks"]["best"].sel(channel_a=truth["effect_pair"][1].item()).sum() >= 5


def test_the_preset_on_abide(data, tmp_path, caplog):
    table = {"participants": next(data.glob("abide/*.csv")), "participant_column": "SUB_ID"}
    cd.ingest(tmp_path, data / "abide", pattern="{site}_{subject}_rois_ho.1D", tr={"NYU": 2, "Pitt": 1.5}, **table)
    quick = {f"{step}.repeats": 2 for step in ("classify", "from_lead", "from_correlation", "from_tangent")}
    summary = cd.run(
        tmp_path, "group-study", settings={"group": "DX_GROUP", "site": "site", "difference.permutations": 99, **quick}
    )
    assert (summary.computed, summary.failed) == (111, 0)
    assert "skipped the step 'identity'" in caplog.text
    results = cd.open_results(tmp_path, "group-study")
    assert results["difference"]["t"].count() == 111 * 110
    assert results["difference"]["subjects"].min() < 111
    assert results["classify"]["balanced_accuracy"].count() == 15
