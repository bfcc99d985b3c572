"""Steps that are not built in."""

import json
import os
import runpy
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import xarray as xr

import cyclicdask as cd
from cyclicdask.errors import CyclicdaskError, UsageError
from cyclicdask.store.leases import SERVICE, holders
from cyclicdask.store.store import Store
from tests.processes import CYCLICDASK, Dask, until
from tests.samples import stored
from tests.test_docs import blocks, run_commands

PLUGIN = '''
import functools
import numba
import numpy as np
import cyclicdask as cd

FACTOR = 2.0

@numba.njit
def first(series):
    return series[0] * 1.0

@functools.cache
def offset():
    return 0.0

class Scaled(cd.ScanStep):
    """The first sample, scaled."""
    outputs = {"first": cd.Output(("channel",), "The scaled sample")}
    power: int = 1

    def compute(self, data, context):
        return data.derive(first=FACTOR**self.power * first(data["series"]) + offset())

def total(share):
    return share.read("values")[0].sum(axis=0)

class Total(cd.CohortStep):
    takes = cd.Shape("numbers", {"values": ("channel",)})
    outputs = {"total": cd.Output(("channel",), "The sum")}

    def compute(self, cohort, context):
        return cd.Result({"total": sum(context.map(total, cohort.data.shares(1)))}, {"channel": cohort.data.channels})
'''
JOB = {"steps": {"scaled": {"kind": "scaled"}, "total": {"kind": "total", "input": "scaled"}}}


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "job.toml").write_text(
        '[steps.scaled]\nkind = "scaled"\n[steps.total]\nkind = "total"\ninput = "scaled"'
    )
    (tmp_path / "mine.py").write_text(PLUGIN)
    return tmp_path / "mine.py"


def assert_scaled_by(store, factor):
    results = cd.open_results(store, "job")
    expected = factor * cd.open_cohort(store)["series"].values[:, 0]
    np.testing.assert_allclose(results["scaled"]["first"], expected)
    np.testing.assert_allclose(results["total"]["total"], expected.sum(axis=0))


def test_the_worked_example(cli, tmp_path):
    source, *scripts = blocks("docs/extending.md", "python")
    (tmp_path / "roughness.py").write_text(source)
    (tmp_path / "rough.toml").write_text(blocks("docs/extending.md", "toml")[0])
    run_commands(cli, "docs/extending.md")
    for script in scripts:
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    store = tmp_path / "cyclicdask-demo/store"
    results = cd.open_results(store, "rough")
    clean = cd.Preprocess()(stored(store))["series"].values
    rough = results["rough"]["roughness"].compute()
    np.testing.assert_allclose(rough[0], np.abs(clean[2:] - clean[:-2]).mean(axis=0))
    np.testing.assert_allclose(results["medians"]["median"], rough.groupby("group").median())
    assert len(cd.history(store, "rough")) == 1
    assert "How far each channel moves" in (tmp_path / "rough.html").read_text("utf-8")
    assert list((tmp_path / "tables/medians").glob("*.tsv"))
    excess = cd.open_results(store, "excess")
    rough = excess["rough"]["roughness"].compute()
    np.testing.assert_allclose(excess["excess"]["excess"], rough - rough.groupby("group").median().mean("group"))


@pytest.mark.parametrize("order", [("built_in", "own"), ("own", "built_in")])
def test_a_subclass_never_shares_results_with_its_parent(store, order):
    class LeadMatrix(cd.LeadMatrix):
        def compute(self, data, context):
            return data.derive(matrix=-super().compute(data, context)["matrix"])

    steps = {"built_in": cd.LeadMatrix(), "own": LeadMatrix()}
    for name in order:
        job = cd.Job(name=name, steps={"lead": steps[name]})
        assert cd.run(store, job, settings={"lead.closure": "chord"}).computed == 6
    expected = cd.LeadMatrix(closure="chord")(stored(store))["matrix"]
    np.testing.assert_allclose(cd.open_results(store, "built_in")["lead"]["matrix"][0], expected)
    np.testing.assert_allclose(cd.open_results(store, "own")["lead"]["matrix"][0], -expected)


def test_an_edit_is_computed_again_and_a_comment_or_a_move_is_not(store, plugin, cli):
    assert cd.run(store, JOB, plugins=plugin).computed == 6
    plugin.with_name("moved.py").write_text("# A comment.\n" + PLUGIN)
    assert json.loads(cli("run", store, "job.toml", "--plugin", "moved.py", "--json").stdout)["reused"] == 6
    for old, new, factor in [
        ("2.0", "3.0", 3),
        ("* 1.0", "* 4.0", 8),
        ("int = 1", "int = 4", 16),
        ("=FAC", "=-FAC", -2),
    ]:
        plugin.write_text(PLUGIN.replace(old, new))
        assert cd.run(store, JOB, plugins=plugin).computed == 6
        assert_scaled_by(store, factor)


def test_an_edit_to_an_imported_file_is_computed_again(store, plugin, cli, tmp_path):
    plugin = tmp_path / "lab/mine.py"
    plugin.parent.mkdir()
    plugin.write_text(PLUGIN.replace("FACTOR = 2.0", "from beside import factor").replace("FACTOR", "factor()"))
    for factor in (2, 30):
        plugin.with_name("beside.py").write_text(f"def factor():\n    return {factor}")
        cli("run", store, "job.toml", "--plugin", plugin, *["--workers", 1] * (factor == 30))
        assert_scaled_by(store, factor)


def test_workers_get_the_code_with_their_tasks(store, plugin, cli, spawn):
    cli("run", store, "job.toml", "--plugin", plugin, "--workers", 1, "--set", "scaled.power=3")
    assert_scaled_by(store, 8)
    cluster = Dask(spawn).ready()
    for factor in (3, 5):
        plugin.write_text(PLUGIN.replace("2.0", f"{factor}.0"))
        cd.run(store, JOB, plugins=plugin, scheduler=cluster.address)
        assert_scaled_by(store, factor)


def test_an_installed_package_offers_steps(store, plugin, cli, tmp_path):
    site = tmp_path / "site-packages"
    (site / "lab").mkdir(parents=True)
    (site / "lab/__init__.py").write_text(PLUGIN.replace("return 0.0", "from lab.late import ZERO; return ZERO"))
    (site / "lab/late.py").write_text("ZERO = 0")
    (site / "lab-1.dist-info").mkdir()
    (site / "lab-1.dist-info/METADATA").write_text("Name: lab\nVersion: 1")
    (site / "lab-1.dist-info/entry_points.txt").write_text(
        "[cyclicdask.steps]\nscaled = lab:Scaled\ntotal = lab:Total\nbroken = absent:Step\nlead_matrix = lab:Scaled"
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *sys.path])}
    listed = cli("steps", env=env)
    assert "The first sample, scaled." in listed.stdout
    assert "'broken' cannot be imported" in listed.stderr
    assert "signed area" in cli("steps", "lead_matrix", env=env).stdout
    assert cd.Run(store, cli("submit", store, "job.toml", env=env).stdout.strip()).wait(120).state == "done"
    assert_scaled_by(store, 2)
    assert json.loads(cli("run", store, "job.toml", "--json", env=env).stdout)["reused"] == 6
    (site / "lab/late.py").write_text("ZERO = 0.5")
    assert json.loads(cli("run", store, "job.toml", "--json", env=env).stdout)["computed"] == 6


def test_submit_runs_a_plugin_beside_a_service_that_lacks_it(store, plugin, cli, spawn):
    spawn(*CYCLICDASK, "serve", store)
    until(lambda: holders(Store.open(store).folder, SERVICE))
    run = cli("submit", store, "job.toml", "--plugin", "mine.py", "--set", "scaled.power=2").stdout.strip()
    assert cd.Run(store, run).wait(120).state == "done"
    assert_scaled_by(store, 4)
    content = b"".join(path.read_bytes() for path in store.glob("*/**/*") if path.is_file())
    assert not any(word in content for word in (b"mine.py", b"cyclicdask_plugin", b"FACTOR"))


def test_a_schedule_runs_where_the_service_has_the_plugin(store, plugin, cli):
    cli("schedule", "add", store, "job.toml", "--cron", "0 2 * * *", "--plugin", plugin)
    [without] = cd.serve(store, once=True, clock=lambda: datetime.now(UTC) + timedelta(1))
    assert without.state == "failed"
    assert "--plugin" in without.detail
    [given] = cd.serve(store, once=True, plugins=plugin, clock=lambda: datetime.now(UTC) + timedelta(2))
    assert given.state == "done"
    assert_scaled_by(store, 2)


def test_a_class_that_another_process_cannot_find_is_not_submitted(store):
    class LeadMatrix(cd.LeadMatrix):
        pass

    with pytest.raises(UsageError, match="holds no code"):
        cd.submit(store, cd.Job(steps={"lead": LeadMatrix()}))
    assert not cd.runs(store)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot be read"),
        ("def broken(:", "SyntaxError"),
        ("\nimport no_such_library", r"No module named 'no_such_library' \(line 2 of"),
        ("x = 1", "defines no step"),
        (PLUGIN.replace("Scaled", "Spectrum"), "the kind 'spectrum', as another step does"),
        (PLUGIN.replace("Scaled", "Scale"), "Did you mean 'scale'"),
        (PLUGIN.replace('Output(("channel",)', 'Output(("channel")'), "a tuple of dimensions"),
        (PLUGIN.replace("int = 1", "object = print"), "cannot be recorded"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_plugin_is_explained(store, tmp_path, text, message):
    if text:
        (tmp_path / "bad.py").write_text(text)
    with pytest.raises(UsageError, match=message):
        cd.run(store, JOB, plugins=tmp_path / "bad.py")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("derive(first=", "derive(frist=", "did not return first"),
        ("return data.derive(", "return dict(", "returned a dict"),
        ("series[0] *", "series[0, :2] *", r"over \(channel: 6\), but has the shape \(2,\)"),
        ("def compute(self, data", "def calculate(self, data", "no method compute"),
    ],
)
def test_a_result_that_is_not_as_declared_is_refused(store, plugin, old, new, message):
    plugin.write_text(PLUGIN.replace("@numba.njit", "").replace(old, new))
    summary = cd.run(store, JOB, plugins=plugin)
    assert (summary.failed, summary.url) == (6, None)
    with pytest.raises(CyclicdaskError, match=message) as raised:
        runpy.run_path(plugin)["Scaled"]()(stored(store))
    assert str(raised.value) in summary.left_out["sub-p0"]


def test_a_parameter_may_be_a_list(store, plugin):
    plugin.write_text(PLUGIN.replace("int = 1", "list[int] | None = None").replace("self.power", "sum(self.power)"))
    cd.run(store, JOB, plugins=plugin, settings=["scaled.power=[1, 2]"])
    assert_scaled_by(store, 8)


def test_a_cohort_step_that_fails_names_its_line(store, plugin, cli):
    plugin.write_text(PLUGIN.replace("sum(axis=0)", "sum(axis=5)"))
    assert f"line 26 of {plugin}" in cli("run", store, "job.toml", "--plugin", plugin, status=1).stderr


def test_a_step_that_writes_to_its_input_harms_no_other(store):
    class Careless(cd.ScanStep):
        outputs = cd.LeadMatrix.outputs

        def compute(self, data, context):
            data["series"][:] *= 2
            return cd.LeadMatrix().compute(data, context)

    steps = {"clean": cd.Preprocess(), "careless": Careless(input="clean"), "lead": cd.LeadMatrix(input="clean")}
    assert not cd.run(store, cd.Job(steps=steps)).left_out
    results = cd.open_results(store, "job")
    np.testing.assert_allclose(results["careless"]["matrix"], 4 * results["lead"]["matrix"])


def test_a_cohort_step_is_computed_again_when_a_column_changes(store, files):
    class MeanAge(cd.CohortStep):
        takes = cd.Shape("nothing", {})
        outputs = {"mean": cd.Output((), "The mean age")}  # noqa: RUF012

        def compute(self, cohort, context):
            return cd.Result({"mean": np.mean(cohort.table.columns["age"])})

    job = cd.Job(steps={"age": MeanAge()})
    cd.run(store, job)
    (files / "participants.tsv").write_text((files / "participants.tsv").read_text().replace("20", "80"))
    cd.ingest(store, files, tr=2)
    cd.run(store, job)
    assert cd.open_results(store, "job")["age"]["mean"] == 32.5


def test_a_helper_follows_a_sweep_and_a_direct_call_equals_the_job(store):
    class Doubled(cd.ScanStep):
        outputs = cd.LeadMatrix.outputs
        closure: str = "chord"

        def uses(self):
            return {"input": cd.Use(cd.LeadMatrix(closure=self.closure))}

        def compute(self, data, context):
            return data.derive(matrix=2 * data["matrix"])

    cd.run(store, cd.Job(steps={"twice": Doubled(sweep={"closure": ["chord", "end_match"]})}))
    for closure in ("chord", "end_match"):
        expected = 2 * cd.LeadMatrix(closure=closure)(stored(store))["matrix"]
        xr.testing.assert_allclose(Doubled(closure=closure)(stored(store))["matrix"], expected)
        np.testing.assert_allclose(cd.open_results(store, "job")["twice"]["matrix"].sel(closure=closure)[0], expected)
