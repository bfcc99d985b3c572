"""Real processes are killed at random moments. The results must equal an undisturbed run's, with no work redone."""

import json
import random
import shutil
import signal
import subprocess
import time
from collections import Counter

import psutil
import pytest
import xarray as xr

import cyclicdask as cd
from cyclicdask.store.leases import holders
from cyclicdask.store.store import Store
from tests.processes import CYCLICDASK, Dask, until
from tests.samples import WAVES

JOB = (
    WAVES
    + '[steps.areas]\nkind = "area_dynamics"\ninput = "clean"\nsurrogates = 19\nsweep = { spans = [[3, 30], [4, 30]] }'
)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    (folder / "job.toml").write_text(JOB)
    cd.ingest(folder / "empty", cd.simulate.cohort(60, samples=500))
    cd.run(shutil.copytree(folder / "empty", folder / "done"), folder / "job.toml")
    return folder


@pytest.fixture
def store(undisturbed, tmp_path):
    return shutil.copytree(undisturbed / "empty", tmp_path / "store")


@pytest.fixture
def job(undisturbed):
    return undisturbed / "job.toml"


def receipts(store):
    return list(store.glob("receipts/*/[!.]*"))


def after_more_work(store, rng=random.Random(0)):  # noqa: B008
    before = len(receipts(store))
    until(lambda: len(receipts(store)) > before)
    time.sleep(rng.uniform(0, 0.1))


def assert_undisturbed(store, undisturbed):
    xr.testing.assert_identical(*(cd.open_results(path, "job").compute() for path in (store, undisturbed / "done")))
    done = Counter(
        (path.parent.name, key) for path in receipts(store) for key in json.loads(path.read_text())["record"]["entries"]
    )
    assert set(done.values()) == {1}
    assert (len(cd.history(store, "job")), cd.verify(store).damaged) == (1, [])


def driver_of(store, run):
    return psutil.Process(until(lambda: holders(Store.open(store).folder, f"run {run.id}"))[0].process)


def test_the_driver_is_killed_while_computing_and_while_publishing(store, job, spawn, undisturbed):
    for moment in (
        after_more_work,
        after_more_work,
        lambda store: until(lambda: list(store.glob("results/job/*.zarr/lead"))),
    ):
        driver = spawn(*CYCLICDASK, "run", store, job)
        moment(store)
        driver.kill()
        assert (driver.wait(), cd.info(store)["jobs"]) == (-signal.SIGKILL, {})
    assert cd.run(store, job).reused == 120
    assert_undisturbed(store, undisturbed)


def test_a_worker_and_then_the_scheduler_are_killed(store, job, spawn, undisturbed):
    cluster = Dask(spawn).ready()
    driver = spawn(*CYCLICDASK, "run", store, job, "--scheduler", cluster.address, stderr=subprocess.PIPE, text=True)
    after_more_work(store)
    cluster.workers[0].kill()
    after_more_work(store)
    cluster.scheduler.kill()
    until(lambda: cluster.workers[1].poll() is not None)
    cluster.start(2)
    assert "lost the scheduler" in driver.communicate(timeout=120)[1]
    assert driver.returncode == 0
    assert_undisturbed(store, undisturbed)


def test_a_detached_driver_is_killed(store, job, undisturbed):
    run = cd.submit(store, job)
    after_more_work(store)
    driver_of(store, run).kill()
    assert run.wait(120).state == "done"
    assert "attempt 2" in run.logs()
    assert_undisturbed(store, undisturbed)


def test_the_service_is_stopped_and_then_killed_with_its_driver(store, job, spawn, undisturbed, cli):
    service = spawn(*CYCLICDASK, "serve", store)
    until(lambda: holders(Store.open(store).folder, "service"))
    run = cd.submit(store, job)
    after_more_work(store)
    assert run.status().state == "running"
    service.terminate()
    assert (service.wait(30), list(store.glob("lease-*")), run.logs().endswith("stopped; finished work is kept\n")) == (
        0,
        [],
        True,
    )
    service = spawn(*CYCLICDASK, "serve", store)
    after_more_work(store)
    for process in (service, driver_of(store, run)):
        process.kill()
    assert "stalled" in cli("status", store, run.id, "--wait", status=1).stdout
    cli("serve", store, "--once")
    assert run.status().state == "done"
    assert_undisturbed(store, undisturbed)


def test_two_drivers_on_one_job_with_gc_racing_them(store, job, spawn, undisturbed):
    drivers, spared = [spawn(*CYCLICDASK, "run", store, job) for _ in range(2)], set()
    while any(driver.poll() is None for driver in drivers):
        spared.add(bool(cd.gc(store, keep=1, grace_hours=0).spared))
        time.sleep(0.05)
    assert ([driver.returncode for driver in drivers], spared >= {True}) == ([0, 0], True)
    assert_undisturbed(store, undisturbed)


def test_a_full_disk(job, undisturbed, tmp_path, cli):
    (disk := tmp_path / "disk").mkdir()
    used = sum(path.stat().st_size + 4096 for path in (undisturbed / "empty").rglob("*"))
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={used + 5_000_000}", "none", disk], capture_output=True
    ).returncode:
        pytest.skip("a small disk needs the right to mount")
    try:
        store = shutil.copytree(undisturbed / "empty", disk / "store")
        assert "No space left on device. Finished work is kept" in cli("run", store, job, status=1).stderr
        subprocess.run(["mount", "-o", "remount,size=200m", disk], check=True)
        assert 0 < cd.run(store, job).computed < 120
        assert_undisturbed(store, undisturbed)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_cancelling_keeps_the_finished_work(store, job, undisturbed, cli):
    run = cd.Run(store, cli("submit", store, job).stdout.strip())
    after_more_work(store)
    run.cancel()
    assert (run.wait(60).state, cd.info(store)["jobs"]) == ("cancelled", {})
    with pytest.raises(cd.CyclicdaskError, match="is cancelled"):
        run.results()
    assert 0 < cd.run(store, job).computed < 120
    assert_undisturbed(store, undisturbed)
