"""Ten times the scans, from ingest to report; and wide scans on workers with little memory."""

import shutil
import time

import numpy as np
from distributed import Client, LocalCluster
from harness import CYCLICDASK, bold_like, duration, process, row

import cyclicdask as cd

PRESET = "cortical-waves"


def record(folder, scans, samples, channels):
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True)
    for scan in range(scans):
        np.save(folder / f"s{scan}.npy", bold_like(rng, samples, channels).astype("float32"))


def stages(folder, scans):
    record(folder / "files", scans, 213, 57)
    store = folder / "store"
    commands = {
        "ingest": [folder / "files", "--tr", "2", "--channels-in", "columns"],
        "run": [PRESET],
        "report": [PRESET, "-o", folder / "page.html"],
    }
    found = {name: process([*CYCLICDASK, name, store, *rest], repeats=1) for name, rest in commands.items()}
    shutil.rmtree(folder)
    return found


def wide(folder, scans, channels):
    record(folder / "files", scans, 213, channels)
    cd.ingest(folder / "store", folder / "files", tr=2, channels_in="columns")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GB", **loopback)
    with cluster, Client(cluster) as client:
        start = time.perf_counter()
        assert cd.run(folder / "store", PRESET, client=client).computed == scans
        seconds = time.perf_counter() - start
    row(f"`{PRESET}`, {scans:,} × {channels:,} × 213, on two workers of 2 GB", "", run=duration(seconds))
    shutil.rmtree(folder)


def run(folder, *wanted):
    """`scale:stages` leaves out the wide scans."""
    stages(folder / "warm", 20)
    few, many = stages(folder / "few", 2000), stages(folder / "many", 20_000)
    for name, (seconds, peak) in many.items():
        base, base_peak = few[name]
        growth = f"{duration(seconds)}, {peak:.2f} GB: {seconds / base:.1f} and {peak / base_peak:.2f} times"
        row(f"`{name}`, 20,000 × 57 × 213", "2,000 such scans", command=growth)
    if not wanted:
        wide(folder / "400", 2000, 400)
        wide(folder / "1000", 100, 1000)
