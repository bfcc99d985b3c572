"""What 50,000 scans ask of the driver and the scheduler, which no number of workers shortens."""

import contextlib
import pickle
import subprocess
import sys
import tomllib
from unittest import mock

import dask.array
import psutil
import xarray as xr
from distributed import Client
from harness import duration, restoring, row
from main_job import JOB

import cyclicdask as cd
from cyclicdask.engine.cluster import Cluster

SCANS, CHANNELS, SAMPLES = 50_000, 68, 200
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextlib.contextmanager
def cluster(file):
    """A client, and the processes of its scheduler and two workers."""
    worker = ["worker", "--nthreads", "1", "--no-nanny"]
    processes = [
        psutil.Popen([sys.executable, "-m", "dask", *role, *LOCAL, "--scheduler-file", file], stderr=subprocess.DEVNULL)
        for role in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        with Client(scheduler_file=str(file)) as client:
            client.wait_for_workers(2)
            yield client, processes
    finally:
        for process in processes:
            process.kill()


def measure(store, client, processes, slots):
    """Batches are cut as for so many workers. Processor time does not depend on how many there really are."""
    everyone, each = [psutil.Process(), *processes], Cluster.each
    before = [sum(process.cpu_times()[:2]) for process in everyone]
    with (
        mock.patch.object(Cluster, "slots", return_value=slots),
        mock.patch.object(Cluster, "each", autospec=True, side_effect=each) as calls,
    ):
        assert cd.run(store, tomllib.loads(JOB), client=client).computed == SCANS
    driver, scheduler, *workers = (
        sum(own.cpu_times()[:2]) - start for own, start in zip(everyone, before, strict=True)
    )
    tasks = [item for call in calls.call_args_list for item in call.args[2]]
    size = sum(len(pickle.dumps(task)) for task in tasks)
    row(
        f"Main job, {SCANS:,} × {CHANNELS} × {SAMPLES}, cut for {slots} workers: {len(tasks):,} tasks, "
        f"{size / 1e6:.0f} MB",
        "",
        run=f"driver {duration(driver)}, scheduler {duration(scheduler)}, workers {duration(sum(workers))}",
    )


def run(folder):
    values = dask.array.random.default_rng(0).random((SCANS, SAMPLES, CHANNELS), "float32", chunks=(250, -1, -1))
    cd.ingest(folder / "store", xr.DataArray(values, dims=("scan", "time", "channel")), tr=2)
    restore = restoring(folder / "store")
    with cluster(folder / "scheduler.json") as (client, processes):
        for slots in (2, 256):
            restore()
            measure(folder / "store", client, processes, slots)
