"""Nothing depends on the locale's encoding."""

import os
import subprocess
import sys

import cyclicdask as cd
from tests.samples import walk

ASCII = os.environ | {"LC_ALL": "C", "LANG": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
JOB = 'name = "étude"\n[steps.lead]\nkind = "lead_matrix"\n'


def test_commands_work_with_accents_in_an_ascii_locale(cli, rng, tmp_path):
    rows = ["α\tβ\tγ", *("\t".join(map(str, row)) for row in walk(rng, 30, 3))]
    (tmp_path / "zoë.tsv").write_text("\n".join(rows), "utf-8")
    (tmp_path / "job.toml").write_text(JOB, "utf-8")
    cli("ingest", "store", "zoë.tsv", "--tr", 2, env=ASCII)
    cli("run", "store", "job.toml", env=ASCII)
    cli("export", "store", "étude", "-o", "tables", env=ASCII)
    assert "sub-zoë" in (tmp_path / "tables/scans.tsv").read_text("utf-8")
    assert cd.open_results(tmp_path / "store", "étude")["lead"]["channel_a"].values.tolist() == ["α", "β", "γ"]


def test_python_explains_a_job_name_that_the_locale_cannot_spell(store, tmp_path):
    (tmp_path / "job.toml").write_text(JOB, "utf-8")
    command = [sys.executable, "-c", "import cyclicdask as cd; cd.run('store', 'job.toml')"]
    done = subprocess.run(command, cwd=tmp_path, env=ASCII, capture_output=True, text=True)
    assert "JobError" in done.stderr
    assert "PYTHONUTF8=1" in done.stderr


def test_every_text_file_is_opened_with_a_stated_encoding(cli):
    env = os.environ | {"PYTHONWARNDEFAULTENCODING": "1"}
    formats = [word for name in ("tsv", "bids", "svg") for word in ("--format", name)]
    export = ["export", "cyclicdask-demo/store", "cortical-waves", "-o", "out", "--step", "lead", *formats]
    lines = (cli("demo", env=env).stderr + cli(*export, env=env).stderr).splitlines()
    assert not [line for line in lines if "EncodingWarning" in line and line.startswith(cd.__path__[0])]
