import json
import os
import pty
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import signal

import cyclicdask as cd
from tests.reference import cyclicity as reference
from tests.samples import WAVES, walk, write_scan


def test_kirby21_in_two_commands(data, cli):
    cli("ingest", "s", data / "kirby21", "--pattern", "visit_{session}/{subject}/n_tc.txt", "--tr", 2)
    assert "0 dominant channels" in cli("run", "s", "cortical-waves").stdout
    lead = xr.open_zarr(cli("path", "s", "cortical-waves").stdout.strip(), group="lead")
    assert lead["matrix"].shape == (40, 78, 78)
    x = pd.read_csv(data / "kirby21/visit_2/142/n_tc.txt", sep="\t", header=None, index_col=0).dropna(axis=1).T.values
    clean = reference.preprocess(x, signal.bessel(4, [0.008, 0.08], "bandpass", norm="mag", fs=0.5, output="sos"))
    np.testing.assert_allclose(
        lead["matrix"].sel(scan="sub-142/ses-2")[:20, :20], reference.lead_matrix(clean[:, :20]), atol=1e-9
    )


def test_hcp_in_two_commands(data, cli):
    cli("ingest", "s", data / "hcp", "--pattern", "{subject}/*.mat", "--tr", 0.72, "--channels-in", "rows")
    assert "11 dominant channels" in cli("run", "s", "cortical-waves").stdout


def test_exit_statuses_and_json(cli, files, rng, tmp_path):
    write_scan(files / "short.csv", walk(rng, 10, 6))
    (files / "bad.csv").write_text("a,b\n1,x\n2,3\n")
    assert "bad.csv: line 2" in cli("ingest", "s", files, "--tr", 2, status=1).stderr
    (tmp_path / "my job.toml").write_text(WAVES)
    assert "7 scans: not computed yet" in cli("run", "s", "my job.toml", "--dry-run").stdout
    done = cli("run", "s", "my job.toml", "--json", status=1)
    summary = json.loads(done.stdout)
    assert (summary["computed"], summary["reused"], summary["failed"]) == (6, 0, 1)
    assert "left out sub-short" in done.stderr
    assert cli("path", "s", "my job").stdout.strip() == summary["url"]
    assert "1 left out" in cli("info", "s").stdout
    assert cli("remove", "s", "short").stdout == "sub-short\n"
    cli("run", "s", "my job.toml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "store", "cortical-wave"], "Did you mean 'cortical-waves'"),
        (["run", "nowhere", "cortical-waves"], "is not a store"),
        (["run", "store", "cortical-waves", "--workers", "0"], "1 or more"),
        (["path", "store", "waves"], "Run a job first"),
        (["ingest", "new", "files", "--tr", "2000"], "give 2;"),
        (["ingest", "new", "files", "--pattern", "{subject}.txt"], "Files there include p0.csv"),
        (["ingest", "new", "absent"], "does not exist"),
        (["ingest", "new", "files", "--participants", "absent.tsv"], "cannot be opened"),
        (["ingest", "new"], "nothing to ingest"),
        (["remove", "store", "sub-p7"], "no scan or subject"),
        (["steps", "lead"], "lead_matrix"),
        (["preset", "waves"], "cortical-waves"),
    ],
)
def test_a_wrong_command_exits_2_and_changes_nothing(arguments, message, cli, store, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    assert message in cli(*arguments, status=2).stderr
    assert sorted(tmp_path.rglob("*")) == before


def test_a_printed_preset_is_a_job_and_steps_are_described(cli, store, tmp_path):
    (tmp_path / "mine.toml").write_text(cli("preset", "cortical-waves").stdout)
    assert cd.run(store, tmp_path / "mine.toml").url == cd.run(store, "cortical-waves").url
    assert "cortical-waves" in cli("preset").stdout
    assert "area_dynamics" in cli("steps").stdout
    assert 'closure = "end_match"' in cli("steps", "lead_matrix").stdout


def test_a_terminal_shows_a_progress_bar(store):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "cyclicdask", "run", store, "cortical-waves"]
    with subprocess.Popen(command, stderr=theirs, stdout=subprocess.DEVNULL, env=os.environ | {"TERM": "xterm"}):
        shown = b""
        while b"Published" not in shown and b"error" not in shown:
            shown += os.read(ours, 4096)
    assert b"6/6" in shown


def test_the_demo_can_be_repeated_and_overwrites_nothing_else(cli, store):
    for _ in range(2):
        assert "matches the true one" in cli("demo").stdout
    assert "would overwrite" in cli("demo", ".", status=2).stderr


def test_a_run_imports_nothing_that_it_does_not_need(store, tmp_path):
    script = f"import sys, cyclicdask as cd; cd.run({str(store)!r}, 'cortical-waves'); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"distributed", "sklearn", "matplotlib", "torch"}
