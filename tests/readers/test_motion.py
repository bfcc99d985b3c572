"""One head's motion gives the same figures, whichever program wrote it down."""

import numpy as np
import pytest

import cyclicdask as cd
from cyclicdask.errors import UsageError
from tests.samples import walk, write_scan, write_table

SHIFTS = 0.02 * walk(np.random.default_rng(1), 60, 3)
TURNS = 0.0004 * walk(np.random.default_rng(2), 60, 3)
DISPLACEMENT = np.abs(np.diff(np.column_stack([SHIFTS, 50 * TURNS]), axis=0)).sum(axis=1).mean()
WRITTEN = {
    "spm": ("rp_rest.txt", np.column_stack([SHIFTS, TURNS])),
    "fsl": ("rest_mcf.par", np.column_stack([TURNS, SHIFTS])),
    "afni": ("dfile_rall.1D", np.column_stack([np.degrees(TURNS), SHIFTS])[:, [2, 0, 1, 5, 3, 4]]),
    "hcp": ("Movement_Regressors.txt", np.column_stack([SHIFTS, np.degrees(TURNS), np.ones((60, 6))])),
}


def assert_motion(store):
    cohort = cd.open_cohort(store).isel(scan=0)
    assert cohort["mean_displacement"].item() == pytest.approx(DISPLACEMENT)
    np.testing.assert_allclose(cohort["confound"].sel(confound_channel="trans_x"), SHIFTS[:, 0])
    np.testing.assert_allclose(cohort["confound"].sel(confound_channel="rot_z"), TURNS[:, 2])


@pytest.mark.parametrize("program", WRITTEN)
def test_the_name_tells_the_program(program, tmp_path, rng):
    name, values = WRITTEN[program]
    write_scan(tmp_path / "data/rest.csv", walk(rng, 60, 4))
    np.savetxt(tmp_path / "data" / name, values)
    assert cd.ingest(tmp_path / "store", tmp_path / "data", tr=2).scans == 1
    assert_motion(tmp_path / "store")


@pytest.mark.parametrize("program", ["spm", "fsl", "afni"])
def test_six_columns_under_another_name_need_the_option(program, tmp_path, rng):
    write_scan(tmp_path / "rest.csv", walk(rng, 60, 4))
    np.savetxt(tmp_path / "moved.txt", WRITTEN[program][1])
    manifest = write_table(tmp_path / "scans.tsv", ["path", "confounds"], [["rest.csv", "moved.txt"]])
    with pytest.raises(UsageError, match="--motion-format"):
        cd.ingest(tmp_path / "store", manifest=manifest, tr=2)
    cd.ingest(tmp_path / "store", manifest=manifest, tr=2, motion_format=program)
    assert_motion(tmp_path / "store")


def test_motion_capture_is_not_head_motion(tmp_path, rng):
    write_scan(tmp_path / "data/sub-1_task-walk_timeseries.tsv", walk(rng, 60, 4))
    np.savetxt(tmp_path / "data/sub-1_task-walk_tracksys-imu_motion.tsv", walk(rng, 60, 6), delimiter="\t")
    summary = cd.ingest(tmp_path / "store", tmp_path / "data", tr=2)
    assert "confound" not in cd.open_cohort(tmp_path / "store")
    assert "tracksys-imu_motion.tsv: skipped" in " ".join(summary.notes)
