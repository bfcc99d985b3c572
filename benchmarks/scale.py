"""Ten times the scans, from ingest to report; and wide scans on workers with little memory."""

import shutil
import time

import numpy as np
from distributed import Client, LocalCluster
from harness import CYCLICDASK, bold_like, process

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
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GB", dashboard_address=None)
    with cluster, Client(cluster) as client:
        start = time.perf_counter()
        assert cd.run(folder / "store", PRESET, client=client).computed == scans
        seconds = time.perf_counter() - start
    print(
        f"| `{PRESET}`, {scans:,} scans of {channels:,} × 213, two workers of 2 GB | {seconds:.3g} s | | | |",
        flush=True,
    )
    shutil.rmtree(folder)


def run(folder):
    stages(folder / "warm", 20)
    few, many = stages(folder / "few", 2000), stages(folder / "many", 20_000)
    for name, (seconds, peak) in many.items():
        case, (base, base_peak) = f"`{name}`, 20,000 scans of 57 × 213 ({peak:.2f} GB)", few[name]
        print(f"| {case} | {seconds:.3g} s | 2,000 scans ({base_peak:.2f} GB) | {base:.3g} s | |", flush=True)
    wide(folder / "400", 2000, 400)
    wide(folder / "1000", 100, 1000)
