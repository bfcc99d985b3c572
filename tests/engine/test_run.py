import numpy as np
import pytest
import xarray as xr

import cyclicdask as cd
from tests.reference import cyclicity as reference
from tests.samples import stored, walk, waves, write_scan


def counts(summary):
    return summary.computed, summary.reused, summary.failed


def test_only_new_and_changed_scans_are_computed(store, files, rng, tmp_path):
    first, again = cd.run(store, waves()), cd.run(store, waves())
    assert (counts(first), counts(again)) == ((6, 0, 0), (0, 6, 0))
    assert (again.url, again.published, again.cohort_steps) == (first.url, False, [])
    write_scan(files / "p2.csv", walk(rng, 100, 6))
    write_scan(files / "a.csv", walk(rng, 100, 6))
    cd.ingest(store, files, tr=2)
    before = sorted(store.rglob("*"))
    forecast = cd.run(store, waves(), dry_run=True)
    assert (forecast.computed, forecast.reasons["lead"]) == (2, {"new scan": 1, "changed scan": 1})
    assert sorted(store.rglob("*")) == before
    assert counts(cd.run(store, waves())) == (2, 5, 0)
    cd.ingest(tmp_path / "fresh", files, tr=2)
    cd.run(tmp_path / "fresh", waves())
    xr.testing.assert_identical(cd.open_results(store, "waves"), cd.open_results(tmp_path / "fresh", "waves"))


def test_a_changed_parameter_recomputes_from_its_step_down(store):
    cd.run(store, waves())
    job = waves(modes=cd.Spectrum(input="lead", modes=2))
    reasons = cd.run(store, job, dry_run=True).reasons
    assert reasons == {"clean": {}, "lead": {}, "modes": {"modes changed": 6}, "order": {"its input changed": 6}}
    for chunk in store.glob("series/*/series/c/*/*"):
        chunk.unlink()
    assert counts(cd.run(store, job)) == (6, 0, 0)


def test_work_is_shared_between_jobs_and_names(store):
    cd.run(store, waves())
    other = cd.Job(name="other", seed=9, steps={"b": cd.LeadMatrix(input="a"), "a": cd.Preprocess(band=[0.008, 0.08])})
    assert counts(cd.run(store, other)) == (0, 6, 0)


def test_a_participant_column_recomputes_only_what_reads_it(store, files):
    job = waves(grouped=cd.CyclicOrder(input="modes", by="group"))
    cd.run(store, job)
    table = files / "participants.tsv"
    for old, new, steps in [("\t20", "\t99", []), ("p0\ta", "p0\tb", ["grouped"])]:
        table.write_text(table.read_text().replace(old, new))
        cd.ingest(store, participants=table)
        summary = cd.run(store, job)
        assert (summary.computed, summary.cohort_steps, summary.published) == (0, steps, True)
    results = cd.open_results(store, "waves")
    assert results["lead"]["age"][0] == 99
    assert results["grouped"]["scans"].values.tolist() == [2, 4]


def test_a_step_that_uses_another_is_keyed_on_the_value_that_it_reads(tmp_path):
    cohort = cd.simulate.cohort()
    job = waves(dominant=cd.DominantChannels(input="modes"), areas=cd.AreaDynamics(input="clean", channels="dominant"))
    cd.ingest(tmp_path, cohort.isel(scan=slice(46)))
    assert cd.run(tmp_path, job, dry_run=True).reasons["areas"] == {"if the result of dominant changes": 46}
    cd.run(tmp_path, job)
    cd.ingest(tmp_path, cohort)
    assert counts(cd.run(tmp_path, job)) == (2, 46, 0)
    assert set(cd.open_results(tmp_path, "waves")["areas"]["channel_a"].values) == set(cohort["order"].values)


def test_a_scan_that_fails_is_named_and_the_rest_is_published(store, files, rng):
    write_scan(files / "short.csv", walk(rng, 20, 6))
    write_scan(files / "flat.csv", np.ones((100, 6)))
    cd.ingest(store, files, tr=2)
    summary = cd.run(store, waves())
    assert counts(summary) == (6, 0, 2)
    assert "20 samples are too short" in summary.left_out["sub-short"]
    assert "constant" in summary.left_out["sub-flat"]
    assert cd.open_results(store, "waves")["order"]["counts"].sum() == 36
    again = cd.run(store, waves())
    assert (counts(again), again.published) == ((0, 6, 2), False)
    nothing = cd.run(store, cd.Job(name="none", select={"subject": "short"}, steps=waves().steps))
    assert (nothing.failed, nothing.url) == (1, None)


def test_a_scan_that_fails_late_leaves_the_cohort_steps_too(store):
    job = waves(
        dominant=cd.DominantChannels(input="modes"), areas=cd.AreaDynamics(channels="dominant", spans=(125, 130))
    )
    assert list(cd.run(store, job).left_out) == ["sub-p0"]
    assert cd.open_results(store, "waves")["order"]["scans"] == 5


@pytest.mark.parametrize(
    ("selection", "subjects"),
    [
        ({"group": "a"}, "024"),
        ({"subject": ["sub-p1", "p2"]}, "12"),
        ({"age": {"ge": 22, "ne": 23}, "samples": {"lt": 150}}, "24"),
    ],
)
def test_select(store, selection, subjects):
    cd.run(store, cd.Job(select=selection, steps={"lead": cd.LeadMatrix()}))
    assert cd.open_results(store, "job")["lead"]["subject"].values.tolist() == [f"p{i}" for i in subjects]


def test_series_are_stored_only_when_kept_or_final(store):
    cd.run(store, waves())
    assert "series" not in cd.open_results(store, "waves")["clean"].data_vars
    job = waves(clean=cd.Preprocess(band=(0.008, 0.08), keep=True))
    assert cd.run(store, job, dry_run=True).reasons["lead"] == {}
    cd.run(store, job)
    series = cd.open_results(store, "waves")["clean"]["series"]
    np.testing.assert_allclose(series[0].dropna("time"), job.steps["clean"](stored(store))["series"])


def test_sweeps_become_dimensions_and_a_new_value_computes_only_itself(store):
    def job(bands):
        return waves(
            clean=cd.Preprocess(sweep={"gsr": [False, True], "band": bands}),
            lead=cd.LeadMatrix(input="clean", sweep={"closure": ["chord", "end_match"]}),
        )

    cd.run(store, job([False]))
    before = {path.name for path in (store / "receipts").iterdir()}
    old = set(store.glob("receipts/*/*"))
    cd.run(store, job([False, [0.008, 0.08]]))
    assert not before & {path.parent.name for path in set(store.glob("receipts/*/*")) - old}
    results = cd.open_results(store, "waves")
    assert results["lead"]["matrix"].dims == ("scan", "gsr", "band", "closure", "channel_a", "channel_b")
    assert results["order"]["counts"].dims == ("gsr", "band", "closure", "channel", "position")
    expected = cd.LeadMatrix(closure="chord")(cd.Preprocess(gsr=True, band=(0.008, 0.08))(stored(store, 3)))["matrix"]
    np.testing.assert_allclose(results["lead"]["matrix"].sel(gsr=True, band="0.008-0.08", closure="chord")[3], expected)


def test_a_swept_name_that_clashes_gets_its_steps_name(store):
    cd.run(store, waves(clean=cd.Preprocess(band=(0.01, 0.1), sweep={"order": [2, 4]})))
    assert cd.open_results(store, "waves")["order"]["order"].dims == ("clean_order", "position")


def test_channels_align_by_name_and_rates_may_differ(tmp_path, rng):
    x = walk(rng, 80, 4)
    cd.ingest(tmp_path / "s", write_scan(tmp_path / "1.csv", x, list("abcd")), tr=2)
    cd.ingest(tmp_path / "s", write_scan(tmp_path / "2.csv", x[:, [3, 0, 1]], list("dab")), tr=1)
    cd.run(tmp_path / "s", cd.Job(steps={"lead": cd.LeadMatrix(), "areas": cd.AreaDynamics()}))
    results = cd.open_results(tmp_path / "s", "job")
    expected = reference.lead_matrix(x)
    np.testing.assert_allclose(results["lead"]["matrix"][0], expected, atol=1e-9)
    expected[2] = expected[:, 2] = np.nan
    np.testing.assert_allclose(results["lead"]["matrix"][1], expected, atol=1e-9)
    assert results["areas"]["seconds"][:, 10].values.tolist() == [20, 10]
