import mne
import numpy as np
import pytest
import xarray as xr
from scipy import stats
from scipy.spatial.distance import cdist, cosine
from sklearn.metrics import confusion_matrix, matthews_corrcoef
from sklearn.neighbors import KNeighborsClassifier

import cyclicdask as cd
from cyclicdask.errors import JobError, UsageError
from cyclicdask.steps.cleaning import features
from cyclicdask.steps.groups import matching, similarity_tiles
from cyclicdask.steps.groups.identification import Cosines, SubjectVariance

UPPER = np.triu_indices(6, 1)


def matrices(rng, subjects=15, sessions=2, individuality=0.7):
    x = individuality * rng.normal(size=(subjects, 1, 6, 6)) + rng.normal(size=(subjects, sessions, 6, 6))
    labels = {
        "subject": ("scan", np.arange(subjects).repeat(sessions)),
        "session": ("scan", np.tile(np.arange(sessions), subjects)),
    }
    return xr.DataArray(x.reshape(-1, 6, 6), labels, ("scan", "channel_a", "channel_b"))


def rows(data, session):
    return data.values[data["session"] == session][:, *UPPER]


@pytest.mark.parametrize("sessions", [2, 3])
def test_equals_scikit_learn(sessions, rng, monkeypatch):
    monkeypatch.setattr(features, "BLOCK_VALUES", 200)
    data, people = matrices(rng, sessions=sessions), np.arange(15)
    result = cd.Fingerprint()(data.isel(scan=rng.permutation(len(data))))
    guesses = {
        (train, test): KNeighborsClassifier(1, metric="cosine").fit(rows(data, train), people).predict(rows(data, test))
        for train, test in np.ndindex(sessions, sessions)
        if train != test
    }
    true, predicted = np.tile(people, len(guesses)), np.concatenate(list(guesses.values()))
    assert (result["confusion"] == confusion_matrix(true, predicted)).all()
    assert [result[name] for name in ("accuracy", "rk", "chance")] == pytest.approx(
        [np.mean(true == predicted), matthews_corrcoef(true, predicted), 1 / 15]
    )
    assert result["taken_for"][:, 0, 1].values.tolist() == list(map(str, guesses[0, 1]))
    assert result["accuracy_between"][0, 1] == np.mean(guesses[0, 1] == people)
    f = stats.f_oneway(*data.values[:, 1, 4].reshape(15, sessions)).statistic
    assert result["icc"][4, 1] == pytest.approx((f - 1) / (f + sessions - 1))


def test_several_measures_average_z_scored_similarities(rng):
    first, second = matrices(rng), matrices(rng) + 3
    similarity = (
        sum(stats.zscore(1 - cdist(rows(data, 0), rows(data, 1), "cosine"), axis=None) for data in (first, second)) / 2
    )
    result = cd.Fingerprint()({"a": first, "b": second})
    assert result["accuracy"] == np.mean([similarity.argmax(axis) == np.arange(15) for axis in (0, 1)])
    assert result["accuracy_alone"].sel(measure="b") == cd.Fingerprint()(second)["accuracy"]
    assert result["differential"][0] == pytest.approx(
        similarity[0, 0] - np.mean([similarity[0, 1:], similarity[1:, 0]])
    )


@pytest.mark.parametrize("block", [1, 7, 25])
@pytest.mark.parametrize("measures", [1, 2])
def test_many_tiles_give_what_one_gives(block, measures, rng, monkeypatch):
    kept = rng.permutation(60)[:45]
    data = {name: matrices(rng, 20, 3)[kept] + 1 for name in "ab"[:measures]}
    data["a"][::4, 2] = np.nan
    data["a"][5] = np.nan
    whole = cd.Fingerprint()(data)
    monkeypatch.setattr(similarity_tiles, "UNITS_A_BLOCK", block)
    xr.testing.assert_allclose(cd.Fingerprint()(data), whole, rtol=1e-9)


def test_a_large_cohort_has_its_guesses_without_a_confusion_matrix(rng, monkeypatch, tmp_path):
    monkeypatch.setattr(similarity_tiles, "UNITS_A_BLOCK", 16)
    labels = {"subject": ("scan", [f"s{i // 2}" for i in range(60)]), "session": ("scan", ["a", "b"] * 30)}
    series = xr.DataArray(rng.normal(size=(60, 50, 6)), labels, ("scan", "time", "channel"))
    small = cd.Fingerprint()(cd.LeadMatrix()(series))
    monkeypatch.setattr(matching, "MOST_IN_CONFUSION", 20)
    monkeypatch.setattr(matching, "ONE_STREAM_UP_TO", 20)
    cd.ingest(tmp_path / "s", series)
    cd.run(tmp_path / "s", cd.Job(steps={"lead": cd.LeadMatrix(), "who": cd.Fingerprint(input="lead")}))
    large = cd.open_results(tmp_path / "s", "job")["who"]
    assert large["confusion"].shape == (30, 0)
    assert (large["taken_for"].values[:, 0, 1] == small["taken_for"].values[:, 0, 1]).all()
    assert [large["accuracy"], large["rk"]] == [small["accuracy"], small["rk"]]
    assert large["p"] == cd.Fingerprint()(cd.LeadMatrix()(series))["p"]
    assert float(large["p"]) == pytest.approx(float(small["p"]), abs=0.07)
    with pytest.raises(UsageError, match="taken_for"):
        cd.plot.identification_matrix(large)
    cd.report(tmp_path / "s", "job", tmp_path / "report.html")
    for kind in ("tsv", "netcdf", "mat"):
        cd.export(tmp_path / "s", "job", tmp_path / kind, format=kind)


def test_missing_channels_sessions_and_repeated_runs(rng):
    data = matrices(rng, individuality=9)
    data[::3, 2], data[::3, :, 2] = np.nan, np.nan
    result = cd.Fingerprint()(xr.concat([data[1:], data[4:6]], "scan"))
    assert (result["accuracy"], result["subjects"], result["confusion"].sum(), result["p"]) == (1, 14, 28, 0.001)
    with pytest.raises(JobError, match="0 subjects have scans at two values"):
        cd.Fingerprint()(data[::2])


def test_cosines_and_icc_use_just_the_values_that_are_there(rng):
    x = rng.normal(size=(24, 9)) + 1e3
    x[rng.random(x.shape) < 0.2], x[::5, :3], x[3, 4:], x[14, :4] = np.nan, np.nan, np.nan, np.nan
    cosines = Cosines(10, 14)
    for columns in np.array_split(x.copy(), 2, axis=1):
        cosines.add(columns[:10].copy(), columns[10:].copy())
    for (i, j), found in np.ndenumerate(cosines.finish()):
        a, b = x[[i, 10 + j]][:, ~np.isnan(x[i] + x[10 + j])]
        assert found == pytest.approx(1 - cosine(a, b) if len(a) else np.nan, nan_ok=True, abs=1e-12)
    for column, found in zip(x.T, SubjectVariance.of(x, np.arange(24) // 3).intraclass_correlations(), strict=True):
        groups = [own[~np.isnan(own)] for own in column.reshape(8, 3) if not np.isnan(own).all()]
        f, sizes = stats.f_oneway(*groups).statistic, np.array(list(map(len, groups)))
        repeats = (sizes.sum() - sizes @ sizes / sizes.sum()) / (len(sizes) - 1)
        assert found == pytest.approx((f - 1) / (f + repeats - 1))


def test_p_holds_its_level_without_individuality(rng):
    p = np.array(
        [cd.Fingerprint(permutations=99)(matrices(rng, 20, individuality=0), seed=seed)["p"] for seed in range(400)]
    )
    assert 0.005 < np.mean(p <= 0.05) <= 0.06


def test_robustness_equals_scipy(rng):
    def swept(change):
        data = matrices(rng)
        return xr.concat([data, 0 * data, data + change * rng.normal(size=data.shape)], "band").assign_coords(
            band=["none", "x", "0.01-0.1"]
        )

    measures = {"a": swept(0.2), "b": swept(0.25), "c": swept(2)}
    result = cd.Robustness(parameter="band", between=(False, (0.01, 0.1)))(measures)
    distances = np.array(
        [[cosine(x[UPPER], y[UPPER]) for x, y in zip(*data.values[::2], strict=True)] for data in measures.values()]
    )
    np.testing.assert_allclose(result["distance"].T, distances)
    means = distances.reshape(3, 15, 2).mean(axis=2)
    assert result["p"] == pytest.approx(stats.kruskal(*means).pvalue)
    assert result["pairwise_p"][2, 0] == pytest.approx(3 * stats.mannwhitneyu(means[0], means[2]).pvalue)
    with pytest.raises(JobError, match="must name two values of band"):
        cd.Robustness(parameter="band")(measures)


def test_the_preset_on_kirby21(data, cli, tmp_path):
    cli("ingest", "s", data / "kirby21", "--pattern", "visit_{session}/{subject}/n_tc.txt", "--tr", 2)
    table = [
        line.split() for line in cli("run", "s", "compare-measures").stdout.partition("accuracy:\n")[2].splitlines()
    ]
    assert len(table) == 7
    plain = dict(zip(table[0], table[1], strict=True))
    assert [plain[name] for name in ("gsr", "band", "id_lead", "id_whitened", "id_correlation", "id_tangent")] == [
        "False",
        "none",
        "0.175",
        "0.500",
        "0.500",
        "1.000",
    ]
    assert cd.open_results(tmp_path / "s", "compare-measures")["robustness"]["distance"].dims == (
        "band",
        "scan",
        "measure",
    )


def test_identification_from_eeg(data, tmp_path):
    cd.ingest(tmp_path, data / "eegmat", pattern="{subject}_{session}.edf")
    measures = {
        "lead": cd.LeadMatrix(input="clean"),
        "whitened": cd.LeadMatrix(input="clean", whiten=True),
        "correlation": cd.Correlation(input="clean"),
        "tangent": cd.Tangent(input="clean"),
    }
    cd.run(
        tmp_path,
        cd.Job(
            steps={
                "clean": cd.Preprocess(),
                **measures,
                "all": cd.Fingerprint(input=list(measures)),
                "two": cd.Fingerprint(input=["whitened", "tangent"]),
            }
        ),
    )
    results = cd.open_results(tmp_path, "job")
    assert results["two"]["accuracy"] >= 0.75
    assert (results["all"]["accuracy_alone"] * 24).values.round().tolist() == [12, 17, 9, 9]
    # nilearn's 0.42 is for whole files as they are, and its vectors include the diagonal.
    whole = [mne.io.read_raw(path, verbose="error").get_data()[:19].T for path in sorted(data.glob("eegmat/*.edf"))]
    for step in (cd.Correlation(shrinkage=True), cd.Tangent()):
        vectors = step(whole)["matrix"].values[:, *np.triu_indices(19)]
        distance = cdist(vectors[::2], vectors[1::2], "cosine")
        assert np.mean([distance.argmin(axis) == np.arange(12) for axis in (0, 1)]) == pytest.approx(0.42, abs=0.005)


def test_robustness_centres_symmetric_measures(rng):
    noise = [matrices(rng) for _ in range(2)]
    distances = xr.concat([20 + x + x.values.mT for x in noise], "gsr").assign_coords(gsr=[False, True])
    expected = [1 - stats.pearsonr(x[UPPER], y[UPPER])[0] for x, y in zip(*distances.values, strict=True)]
    np.testing.assert_allclose(cd.Robustness(parameter="gsr")(distances)["distance"][:, 0], expected)
    assert cd.Robustness(parameter="gsr", centre=False)(distances)["median"] < 0.02


def test_knowing_the_site_is_no_identification(rng):
    site = np.arange(120) // 8
    data = matrices(rng, 60, individuality=0).assign_coords(site=("scan", site))
    data += 3 * rng.normal(size=(15, 6, 6))[site]
    assert cd.Fingerprint(blocks=False)(data)["p"] == 0.001
    assert cd.Fingerprint()(data)["p"] > 0.05
