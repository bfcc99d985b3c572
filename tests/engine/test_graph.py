"""A run is one graph, whose cohort steps and publishing are done by the workers."""

import os
import signal
import subprocess
import time
from typing import ClassVar

import dask
import distributed
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import cyclicdask as cd
from cyclicdask.engine.batching import batch_tasks
from cyclicdask.engine.tasks import spread_over
from cyclicdask.engine.threads import Threads
from cyclicdask.errors import CyclicdaskError
from cyclicdask.model.sums import sum_here
from tests.processes import CYCLICDASK, Dask, until
from tests.samples import waves


class Edges(distributed.SchedulerPlugin):
    """Records, by the prefixes of their keys, which tasks need which."""

    name = "edges"

    def __init__(self):
        self.edges = set()

    def update_graph(self, scheduler, *, tasks, **_):
        for key in tasks:
            task = scheduler.tasks[key]
            self.edges |= {(need.prefix.name, task.prefix.name) for need in task.dependencies}


class Timed(cd.CohortStep):
    """Waits in each of its parts, and records when and where it ran."""

    takes = cd.Spectrum.takes
    outputs: ClassVar = {name: cd.Output((), name) for name in ("began", "ended", "process", "total")}

    wait: float = 0.0
    parts: int = 1

    def compute(self, cohort, context):
        began = time.time()
        total = context.sum(self.part, range(self.parts))
        return cd.Result({"began": began, "ended": time.time(), "process": float(os.getpid()), "total": float(total)})

    def part(self, number):
        time.sleep(self.wait)
        return number


@pytest.fixture
def client(spawn):
    with distributed.Client(Dask(spawn).ready().address, set_as_default=False) as client:
        yield client


def test_the_graph_has_edges_and_its_keys_name_the_steps(client, tmp_path):
    cd.ingest(tmp_path, cd.simulate.cohort(60))
    client.register_plugin(Edges())
    job = waves(dominant=cd.DominantChannels(input="modes"), order=cd.CyclicOrder(input="modes", channels="dominant"))
    cd.run(
        tmp_path, job.model_copy(update={"steps": job.steps | {"sum": Timed(input="lead", parts=20)}}), client=client
    )
    edges = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.plugins["edges"].edges)
    scans = "clean+lead+modes"
    assert edges >= {
        (scans, f"{scans}-combine"),
        (f"{scans}-combine", "dominant"),
        ("dominant", "order"),
        ("order", "publish"),
        ("sum-part", "sum-combine"),
        ("sum-combine", "sum-combine"),
    }
    result = cd.open_results(tmp_path, "waves")["sum"]
    assert result["total"] == sum(range(20))
    assert int(result["process"]) in client.run(os.getpid).values()


@pytest.mark.parametrize("where", ["threads", "cluster"])
def test_the_settings_of_a_sweep_overlap(where, store, request, monkeypatch):
    monkeypatch.setattr("cyclicdask.engine.threads.CPU_COUNT", 2)
    client = request.getfixturevalue("client") if where == "cluster" else None
    job = cd.Job(steps={"lead": cd.LeadMatrix(), "timed": Timed(input="lead", sweep={"wait": [3.0, 3.1]})})
    cd.run(store, job, client=client)
    timed = cd.open_results(store, "job")["timed"]
    assert timed["began"].max() < timed["ended"].min()


def test_one_worker_runs_many_steps_that_wait_for_their_parts(store):
    job = cd.Job(steps={"lead": cd.LeadMatrix(), "timed": Timed(input="lead", sweep={"parts": [2, 3, 4, 12]})})
    cd.run(store, job, workers=1)
    assert cd.open_results(store, "job")["timed"]["total"].values.tolist() == [1, 3, 6, 66]


@pytest.mark.parametrize("where", ["threads", "cluster"])
def test_progress_covers_the_parts_of_cohort_steps(where, store, request):
    client = request.getfixturevalue("client") if where == "cluster" else None
    calls = []
    job = cd.Job(steps={"lead": cd.LeadMatrix(), "timed": Timed(input="lead", parts=12, wait=0.2)})
    cd.run(store, job, client=client, progress=lambda *call: calls.append(call))
    assert {("lead", 6, 6), ("timed", 1, 1)} <= set(calls)
    assert len({done for what, done, total in calls if (what, total) == ("timed, parts", 12)}) > 2


@given(st.integers(1, 200))
def test_a_sum_is_rounded_alike_in_one_thread_and_in_a_tree_of_tasks(count):
    items = np.random.default_rng(count).normal(size=(count, 3)) * 10.0 ** np.arange(count)[:, None] % 1e9
    in_tasks = spread_over(Threads(), "step", "step")["sum"](lambda row: (row, row[0]), items)
    here = sum_here(lambda row: (row, row[0]), items)
    np.testing.assert_array_equal(in_tasks[0], here[0])
    np.testing.assert_allclose(here[0], items.sum(axis=0))
    assert in_tasks[1] == here[1] == here[0][0]


def small_scan_with_large_results(store, rng):
    cd.ingest(store, xr.DataArray(rng.normal(size=(1200, 200)).astype("f4"), dims=("time", "channel")), rate=1)
    return cd.Job(steps={"windows": cd.Windows(length=30, step=1), "lead": cd.LeadMatrix(input="windows")})


def test_results_count_towards_the_memory_of_the_smallest_worker(tmp_path, rng, spawn):
    job = small_scan_with_large_results(tmp_path, rng)
    cluster = Dask(spawn, workers=1)
    cluster.add_worker("--no-nanny", "--memory-limit", "1GB", "--nthreads", 2)
    summary = cd.run(tmp_path, job, scheduler=cluster.ready(2).address)
    assert "with 0.38 GB of results, need about 1.2 GB, and a worker has 0.5 GB" in summary.left_out["sub-0"]


def test_a_small_worker_that_joins_late_is_not_killed(tmp_path, rng, spawn, caplog):
    job = small_scan_with_large_results(tmp_path, rng)
    cluster = Dask(spawn, workers=0)
    workers = []

    def join(*_):
        if not workers:
            workers.append(cluster.add_worker("--no-nanny", "--memory-limit", "500MB"))

    summary = cd.run(tmp_path, job, scheduler=cluster.address, progress=join)
    assert "a worker has 0.5 GB" in summary.left_out["sub-0"]
    assert workers[0].poll() is None


def test_running_out_of_memory_is_a_message(store, monkeypatch):
    monkeypatch.setattr(cd.CyclicOrder, "compute", lambda *_: np.empty(2**58))
    with pytest.raises(CyclicdaskError, match="step 'order' ran out of memory"):
        cd.run(store, waves())
    monkeypatch.setattr(cd.Correlation, "compute", lambda *_: np.empty(2**58))
    assert "ran out of memory" in cd.run(store, cd.Job(steps={"r": cd.Correlation()})).left_out["sub-p0"]


def test_a_cohort_step_that_kills_its_worker_is_named(store):
    class Fatal(Timed):
        def compute(self, cohort, context):
            os.kill(os.getpid(), signal.SIGKILL)

    job = cd.Job(steps={"lead": cd.LeadMatrix(), "fatal": Fatal(input="lead")})
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        pytest.raises(CyclicdaskError, match="died at each try of fatal"),
    ):
        cd.run(store, job, workers=1)
    assert cd.run(store, cd.Job(steps={"lead": cd.LeadMatrix()})).reused == 6


SLOW_PLUGIN = """
import pathlib, time
import cyclicdask as cd

class Slow(cd.CohortStep):
    takes = cd.Spectrum.takes
    outputs = {"nothing": cd.Output((), "Nothing")}

    def compute(self, cohort, context):
        pathlib.Path(FLAG).touch()
        time.sleep(600)
"""


@pytest.mark.parametrize("flags", [[], ["--workers", "2"]])
def test_ctrl_c_does_not_wait_for_a_running_step(flags, store, tmp_path, spawn):
    (tmp_path / "slow.py").write_text(SLOW_PLUGIN.replace("FLAG", repr(str(tmp_path / "began"))))
    (tmp_path / "job.toml").write_text(
        '[steps.lead]\nkind = "lead_matrix"\n[steps.slow]\nkind = "slow"\ninput = "lead"'
    )
    command = [*CYCLICDASK, "run", store, "job.toml", "--plugin", "slow.py", *flags]
    # A shell makes its background jobs ignore Ctrl-C, and they pass that on.
    terminal = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    driver = spawn(*command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, **terminal)
    until((tmp_path / "began").exists)
    os.killpg(driver.pid, signal.SIGINT)
    _, said = driver.communicate(timeout=60)
    assert (driver.returncode, said.splitlines()[-1]) == (130, "stopped; finished work is kept")
    assert "Traceback" not in said
    assert cd.run(store, cd.Job(steps={"lead": cd.LeadMatrix()})).reused == 6


def test_a_dry_run_estimates_the_disk_that_a_run_takes(tmp_path, cli):
    cd.ingest(tmp_path / "store", cd.simulate.cohort(40, channels=60))

    def size():
        files = {path.stat().st_ino: path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()}
        return sum(files.values())

    before = size()
    estimate = cd.run(tmp_path / "store", waves(), dry_run=True).estimate
    assert "peak memory" in cli("run", "store", "cortical-waves", "--dry-run").stdout
    cd.run(tmp_path / "store", waves())
    assert 0.5 < estimate.disk / (size() - before) < 2
    assert cd.run(tmp_path / "store", waves(), dry_run=True).estimate.disk == 0


def test_workers_exit_when_their_scheduler_dies_under_a_cohort_step(store, spawn):
    cluster = Dask(spawn).ready()
    job = cd.Job(steps={"lead": cd.LeadMatrix(), "timed": Timed(input="lead", parts=200, wait=0.1)})

    def kill(what, done, total):
        if what == "timed, parts" and done:
            cluster.scheduler.kill()

    with distributed.Client(cluster.address, timeout=2, set_as_default=False) as client:
        with pytest.raises(CyclicdaskError, match="dropped the work"):
            cd.run(store, job, client=client, progress=kill)
        until(lambda: all(worker.poll() is not None for worker in cluster.workers))


def test_tasks_that_do_not_fit_in_memory_together_take_turns(monkeypatch):
    monkeypatch.setattr("cyclicdask.engine.threads.CPU_COUNT", 4)
    monkeypatch.setattr("cyclicdask.engine.threads.memory_limit", lambda: 100)
    running = []

    def count_running(batch):
        running.append(batch)
        time.sleep(0.02)
        found = len(running)
        running.remove(batch)
        return found

    tasks = batch_tasks("reading", count_running, range(8), [(1.0, 60)] * 8, 4)
    assert list(Threads().compute(tasks).values()) == [1] * 8
