"""Length and censoring do not pass for an effect."""

import numpy as np
import pytest
import xarray as xr

import cyclicdask as cd
from cyclicdask.errors import JobError
from tests.steps.cohorts import antisymmetric
from validation import cohorts, recordings, series

ONSETS = np.array([0, 60, 80, 140, 160, 220, 240, 300])
BLOCKS = {"onset": ONSETS, "duration": [60, 20] * 4, "condition": ["long", "short"] * 4}


def compare_blocks(scans, store):
    events = {f"event_{name}": (("scan", "event"), [values] * len(scans)) for name, values in BLOCKS.items()}
    cd.ingest(store, cohorts.stacked(scans).to_dataset(name="series").assign(events), tr=2)
    steps = {
        "clean": cd.Preprocess(),
        "blocks": cd.Epochs(input="clean"),
        "lead": cd.LeadMatrix(input="blocks"),
        "test": cd.GroupDifference(input="lead", group="condition", permutations=499),
        "raw": cd.GroupDifference(input="lead", group="condition", permutations=499, adjust_duration=False),
    }
    cd.run(store, cd.Job(steps=steps))
    results = cd.open_results(store, "job")
    direct = steps["test"](results["lead"].to_dataset())
    np.testing.assert_allclose(direct["t"], results["test"]["t"])
    return results["test"]["p_fwe"].values <= 0.05, results["raw"]["p_fwe"].values <= 0.05


def reversed_in_short_blocks(scan, rng):
    forward = series.with_lag(rng, scan[:, :2], 1)
    backward = series.with_lag(rng, scan[:, 1::-1], 1)[:, ::-1]
    short = np.arange(len(scan)) % 40 >= 30
    return np.hstack([np.where(short[:, None], backward, forward), scan[:, 2:]])


def test_unequal_blocks_give_no_effect_and_a_reversal_is_found(rng, tmp_path):
    """One such cohort in twenty has a false pair. The null suite measures that."""
    scans = [series.with_lag(rng, series.autocorrelated(rng, 170, 8), 1) for _ in range(30)]
    found, unadjusted = compare_blocks(scans, tmp_path / "rest")
    assert np.triu(found).sum() <= 1
    assert np.triu(unadjusted).sum() > 20
    found, _ = compare_blocks([reversed_in_short_blocks(scan, rng) for scan in scans], tmp_path / "task")
    assert found[0, 1]


def test_unequal_blocks_of_real_resting_scans_give_nothing(data, tmp_path):
    found, unadjusted = compare_blocks(recordings.abide(), tmp_path / "s")
    assert not found.any()
    assert unadjusted.sum() > 100


def test_areas_that_are_not_scaled_by_a_sum_are_put_per_second(rng):
    lengths = np.where(cohorts.GROUP, 300, 150)
    scans = [series.with_lag(rng, series.autocorrelated(rng, length, 6), 1) for length in lengths]
    lead = cd.LeadMatrix()(cd.Preprocess(scale="std")(cohorts.stacked(scans, group=cohorts.GROUP)))
    step = cd.GroupDifference(group="group", permutations=199)
    per_second = lead["matrix"] / lead["kept_duration"]
    plain = xr.DataArray(
        per_second.values, {name: lead[name].variable for name in ("subject", "group")}, per_second.dims
    )
    np.testing.assert_allclose(step(lead)["t"], step(plain)["t"])
    assert step(lead)["p_fwe"].min() > 0.05
    assert step.vary(adjust_duration=False)(lead)["p_fwe"].min() <= 0.01


@pytest.mark.parametrize("step", [cd.GroupDifference(group="group"), cd.Classify(target="group", repeats=2)])
def test_a_length_that_is_the_label_is_refused_at_planning_and_cutting_cures_it(step, rng, tmp_path, caplog):
    scans, columns = cohorts.one_group_shorter(rng)
    cd.ingest(tmp_path, cohorts.stacked(scans, **columns), tr=2)
    job = cd.Job(steps={"clean": cd.Preprocess(), "dtw": cd.Dtw(input="clean"), "test": step.vary(input="dtw")})
    with pytest.raises(JobError, match='duration = "shortest" in preprocess'):
        cd.run(tmp_path, job)
    assert not (tmp_path / "work").exists()
    cd.run(tmp_path, job, settings={"clean.duration": "shortest"})
    assert "every scan is cut to 180 s" in caplog.text
    assert set(cd.open_results(tmp_path, "job")["dtw"]["kept_duration"].values) == {178}


def test_censoring_that_goes_with_the_label_is_adjusted_for(rng):
    scans = [scan for _ in range(4) for scan in cohorts.one_group_censored(rng)[0]]
    dtw = cd.Dtw()(cd.Preprocess()(cohorts.stacked(scans, group=np.tile(cohorts.GROUP, 4))))
    step = cd.GroupDifference(group="group", permutations=199)
    assert "censored share" in step(dtw)["adjusted_for"].item()
    assert step(dtw)["p_fwe"].min() > 0.05
    assert step.vary(adjust_duration=False)(dtw)["p_fwe"].min() <= 0.01


def test_lead_matrices_are_adjusted_for_censoring_as_the_study_grows(rng):
    def compare(subjects, jitter):
        group = np.arange(subjects) % 2
        kept = 0.9 - 0.2 * group + jitter * rng.uniform(-1, 1, subjects)
        lead = antisymmetric(rng, subjects, 3, group=group, kept_share=kept)
        return cd.GroupDifference(group="group", permutations=19)(lead.assign_attrs(with_duration="proportional"))

    assert "censored share" not in compare(10, 0.1)["note"].item()
    assert "censored share" in compare(100, 0.1)["note"].item()
    assert "censored share" not in compare(100, 0)["note"].item()
    with pytest.raises(JobError, match="'group' explains 100% of that"):
        compare(500, 0)
