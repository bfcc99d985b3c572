import json

import numpy as np
import pandas as pd
import pytest

import cyclicdask as cd
from cyclicdask.errors import UsageError
from cyclicdask.readers.companions import MOTION
from tests.samples import stored, walk, write_scan

X = walk(np.random.default_rng(0), 60, 4)
OUTLYING = np.isin(np.arange(60), [0, 17, 18, 40])


def write(root, name, content):
    path = root / (f"{name.split('_')[0]}/func/{name}" if name.startswith("sub-") else name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".json"):
        path.write_text(json.dumps(content))
    else:
        pd.DataFrame(content).to_csv(path, sep="\t", index=False, na_rep="n/a")


def xcp_d(root, mode="linc", atlases=("Gordon",)):
    write(root, "dataset_description.json", {"GeneratedBy": [{"Name": "XCP-D"}]})
    write(root, "participants.tsv", {"participant_id": ["sub-01"], "age": [30]})
    write(root, "atlases/atlas-Gordon/atlas-Gordon_dseg.tsv", {"index": [1], "label": ["a"]})
    x = pd.DataFrame(X[~OUTLYING] if mode == "linc" else X, columns=list("abcd")).assign(e=np.nan)
    for run in ("_run-1", "_run-2", ""):
        base = f"sub-01_task-rest{run}"
        write(root, f"{base}_outliers.tsv", {"framewise_displacement": OUTLYING.astype(int)})
        write(root, f"{base}_motion.tsv", dict.fromkeys(MOTION, np.linspace(0, 0.01, 60)))
        write(root, f"{base}_design.tsv", X)
        write(root, f"{base}_space-fsLR_den-91k_desc-denoised_bold.json", {"RepetitionTime": 0.8})
        for atlas in atlases:
            write(root, f"{base}_space-fsLR_seg-{atlas}_stat-mean_timeseries.tsv", x if run else pd.concat([x, x]))
            write(root, f"{base}_space-fsLR_seg-{atlas}_stat-mean_timeseries.json", {"SamplingFrequency": "TR"})
            write(root, f"{base}_space-fsLR_seg-{atlas}_stat-pearsoncorrelation_relmat.tsv", x.corr())
            write(root, f"{base}_space-fsLR_seg-{atlas}_stat-coverage_bold.tsv", x[:1])
            (root / f"sub-01/func/{base}_space-fsLR_seg-{atlas}_stat-mean_timeseries.ptseries.nii").touch()
    return root


@pytest.mark.parametrize("mode", ["linc", "abcd"])
def test_xcp_d_from_the_folder_alone(mode, tmp_path):
    summary = cd.ingest(tmp_path / "s", xcp_d(tmp_path / "xcp_d", mode))
    assert (summary.added, summary.left_out) == (2, {})
    assert any("concatenates" in note for note in summary.notes)
    scan = stored(tmp_path / "s")
    np.testing.assert_array_equal(scan[:, :4], np.where(OUTLYING[:, None], np.nan, X))
    assert (scan["scan"], scan["rate"], scan["age"], scan["dead_channels"]) == ("sub-01/task-rest/run-1", 1.25, 30, 1)
    assert scan["max_rotation"] == pytest.approx(np.degrees(0.01))


def test_several_atlases_need_a_choice_and_a_flag_must_agree_with_the_sidecar(tmp_path):
    root = xcp_d(tmp_path / "xcp_d", atlases=("Gordon", "Glasser"))
    with pytest.raises(UsageError, match="--atlas Glasser or --atlas Gordon"):
        cd.ingest(tmp_path / "s", root)
    with pytest.raises(UsageError, match=r"TR 2 s, but .*denoised_bold\.json says TR 0\.8 s"):
        cd.ingest(tmp_path / "s", root, atlas="Gordon", tr=2)
    assert cd.ingest(tmp_path / "s", root, atlas="Gordon", tr=0.8).added == 2
    write(root, "sub-01_task-rest_run-1_outliers.tsv", {"framewise_displacement": [0] * 70})
    [reason] = cd.ingest(tmp_path / "s", root, atlas="Gordon", tr=0.8).left_out.values()
    assert "lists 70 volumes" in reason


def test_fmriprep_confounds_and_events_attach_from_other_folders(tmp_path, rng):
    name = "sub-01_task-motor"
    write(tmp_path / "regions", f"{name}_desc-simple_timeseries.tsv", X[2:])
    write(tmp_path / "regions", f"{name}_desc-simple_timeseries.json", {"SamplingFrequency": 0.5})
    flags = {f"non_steady_state_outlier0{i}": np.arange(60) == i for i in (0, 1)} | {
        "motion_outlier00": np.arange(60) == 30
    }
    table = pd.DataFrame(
        {
            "csf": rng.random(60),
            "csf_derivative1": [np.nan, *rng.random(59)],
            "framewise_displacement": np.arange(60) == 9,
            **flags,
        }
    ).astype(float)
    write(tmp_path / "fmriprep", f"{name}_desc-confounds_timeseries.tsv", table)
    write(
        tmp_path / "raw",
        "task-motor_events.tsv",
        {"onset": [10, 50], "duration": [12, np.nan], "trial_type": ["hand", "foot"]},
    )
    assert cd.ingest(tmp_path / "s", [tmp_path / folder for folder in ("regions", "fmriprep", "raw")]).added == 1
    cohort = cd.open_cohort(tmp_path / "s").isel(scan=0)
    np.testing.assert_array_equal(cohort["series"], X[2:])
    np.testing.assert_array_equal(cohort["confound"], table[2:])
    assert (cohort["event_onset"].values.tolist(), cohort["event_condition"].values.tolist()) == (
        [6, 46],
        ["hand", "foot"],
    )
    cd.run(
        tmp_path / "s", cd.Job(steps={"clean": cd.Preprocess(confounds=["csf*"], censor=True, max_displacement=0.5)})
    )
    clean = cd.open_results(tmp_path / "s", "job")["clean"]["series"].values[0]
    kept = ~np.isnan(clean[:, 0])
    assert np.flatnonzero(~kept).tolist() == [7, 28]
    np.testing.assert_allclose(table.values[2:][kept, :2].T @ clean[kept], 0, atol=1e-10)


def test_volumes_deleted_at_unknown_times_and_a_tr_of_2000_are_named(tmp_path):
    write(tmp_path, "sub-01_timeseries.tsv", X)
    for sidecar, message in [
        ({"NumberOfVolumesDiscardedByMotionScrubbing": 3}, "3 volumes were deleted"),
        ({"RepetitionTime": 2000}, "TR of 2000"),
    ]:
        write(tmp_path, "sub-01_timeseries.json", sidecar)
        with pytest.raises(UsageError, match=message):
            cd.ingest(tmp_path / "s", tmp_path / "sub-01")
    assert cd.ingest(tmp_path / "s", tmp_path / "sub-01", tr=2).added == 1


def test_spm_parameters_attach_and_select_can_leave_out_movers(tmp_path):
    for subject, shift in {"calm": 0.5, "mover": 2.5}.items():
        write_scan(tmp_path / "files" / subject / "tc.csv", X + shift)
        np.savetxt(
            tmp_path / "files" / subject / "rp_run.txt", np.outer(np.linspace(0, 1, 60), [0, shift, 0, 0.01, 0, 0])
        )
    cd.ingest(tmp_path / "s", tmp_path / "files", pattern="{subject}/tc.csv")
    selection = {"max_translation": {"le": 2}, "max_rotation": {"le": 2}}
    cd.run(tmp_path / "s", cd.Job(select=selection, steps={"clean": cd.Preprocess(confounds=["trans_*", "rot_*"])}))
    assert cd.open_results(tmp_path / "s", "job")["clean"]["subject"].values.tolist() == ["calm"]
