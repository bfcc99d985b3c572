import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import dask
import distributed
import numpy as np
import psutil
import pytest
import xarray as xr

import cyclicdask as cd
from cyclicdask.engine.local_cluster import local_cluster
from cyclicdask.errors import UsageError
from tests.processes import Dask
from tests.samples import waves


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """A store, and the preset's results on threads from a copy of it."""
    folder = tmp_path_factory.mktemp("cohort")
    cd.ingest(folder / "store", cd.simulate.cohort(30))
    cd.run(shutil.copytree(folder / "store", folder / "threads"), "cortical-waves")
    return folder / "store", cd.open_results(folder / "threads", "cortical-waves").compute()


@pytest.fixture
def scheduler(spawn):
    return Dask(spawn).ready().address


def test_every_way_of_running_gives_identical_results(cohort, scheduler, cli, tmp_path):
    store, expected = cohort
    for name, flags in {"local": ["--workers", 2], "remote": ["--scheduler", scheduler]}.items():
        shutil.copytree(store, tmp_path / name)
        assert json.loads(cli("run", name, "cortical-waves", "--json", *flags).stdout)["computed"] == 60
        xr.testing.assert_identical(cd.open_results(tmp_path / name, "cortical-waves").compute(), expected)
    with distributed.Client(scheduler) as client:
        cd.run(shutil.copytree(store, tmp_path / "own"), "cortical-waves", client=client)
        xr.testing.assert_identical(cd.open_results(tmp_path / "own", "cortical-waves").compute(), expected)
        lazy = cd.open_cohort(store)["series"].persist()
        assert cd.ingest(tmp_path / "again", lazy).added == 60


def test_one_heavy_scan_is_split_into_tasks(scheduler, rng, tmp_path):
    x, job = rng.normal(size=(250 * 240, 48)), cd.Job(steps={"modes": cd.CouplingModes()})
    cd.ingest(tmp_path / "store", xr.DataArray(x, dims=("time", "channel")), rate=250)
    with distributed.Client(scheduler) as client:
        assert not cd.run(tmp_path / "store", job, client=client).left_out
        logs = client.run(lambda dask_worker: [str(entry[0]) for entry in dask_worker.state.log])
    assert len({key for log in logs.values() for key in log if "modes-part" in key and "setup" not in key}) == 3
    stored = cd.open_results(tmp_path / "store", "job")["modes"]["mode"][0]
    np.testing.assert_array_equal(stored, cd.CouplingModes()(x, rate=250)["mode"])


def test_ingest_runs_on_a_cluster(scheduler, files, store, cli, tmp_path):
    cli("ingest", "remote", files, "--tr", 2, "--scheduler", scheduler)
    xr.testing.assert_identical(cd.open_cohort(tmp_path / "remote"), cd.open_cohort(store))


def test_a_local_cluster_listens_on_loopback_alone():
    with local_cluster(1):
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        listening = [
            c.laddr.ip for process in processes for c in process.net_connections() if c.status == psutil.CONN_LISTEN
        ]
    assert set(listening) == {"127.0.0.1"}


def test_a_scan_too_big_for_a_worker_is_refused_with_both_figures(tmp_path, rng):
    cd.ingest(tmp_path, xr.DataArray(rng.normal(size=(3_000_000, 8)).astype("f4"), dims=("time", "channel")))
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, memory_limit="400MB", **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        summary = cd.run(tmp_path, cd.Job(steps={"lead": cd.LeadMatrix()}), client=client)
    assert "about 0.48 GB, and a worker has 0.4 GB" in summary.left_out["sub-0"]


def test_conflicting_choices_of_executor_are_refused(store):
    with pytest.raises(UsageError, match="only one"):
        cd.run(store, waves(), workers=1, scheduler="tcp://127.0.0.1:1")


def test_a_killed_run_keeps_its_finished_batches(tmp_path):
    cd.ingest(tmp_path / "s", cd.simulate.cohort(100, samples=1200))
    (tmp_path / "job.toml").write_text('[steps.areas]\nkind = "area_dynamics"\nsurrogates = 19')
    driver = subprocess.Popen([sys.executable, "-m", "cyclicdask", "run", "s", "job.toml"], cwd=tmp_path)
    while not list((tmp_path / "s").glob("receipts/*/[!.]*")) and driver.poll() is None:
        time.sleep(0.01)
    os.kill(driver.pid, signal.SIGKILL)
    driver.wait()
    assert cd.info(tmp_path / "s")["jobs"] == {}
    summary = cd.run(tmp_path / "s", tmp_path / "job.toml")
    assert summary.reused > 0
    assert summary.computed > 0
    assert cd.open_results(tmp_path / "s", "job")["areas"]["events"].notnull().all()


def test_a_worker_with_another_version_or_without_the_store_is_named(store, spawn, tmp_path):
    other = shutil.copytree(Path(cd.__file__).parent, tmp_path / "other" / "cyclicdask")
    (other / "version.py").write_text('__version__ = "0.0.1"')
    cluster = Dask(spawn, workers=0)
    cluster.add_worker(cwd=other.parent)
    with pytest.raises(UsageError, match=r"worker tcp://127\.0\.0\.1:\d+ has cyclicdask 0\.0\.1"):
        cd.run(store, waves(), scheduler=cluster.ready(1).address)
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("hiding the store from a worker needs a mount namespace")
    hidden = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', store]
    cluster = Dask(lambda *command, **options: spawn(*hidden, *command, **options), workers=1)
    with pytest.raises(UsageError, match=r"worker tcp://\S+ cannot see"):
        cd.run(store, waves(), scheduler=cluster.ready(1).address)
    assert not (store / "work").exists()


def test_a_scan_that_kills_its_worker_is_isolated(store):
    class Fatal(cd.LeadMatrix):
        def compute(self, data, context):
            if len(data["series"]) == 134:
                os.kill(os.getpid(), signal.SIGKILL)
            return super().compute(data, context)

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        local_cluster(2) as cluster,
        distributed.Client(cluster) as client,
    ):
        summary = cd.run(store, cd.Job(steps={"lead": Fatal()}), client=client)
    assert (list(summary.left_out), summary.computed) == (["sub-p2"], 5)
    assert "worker died" in summary.left_out["sub-p2"]
