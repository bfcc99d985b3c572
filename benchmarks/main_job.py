"""Band-pass to cyclic order, as a whole process, against nilearn or SciPy with cyclicityanalysis under joblib."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from harness import CYCLICDASK, HERE, bold_like, call, duration, process, restoring, row
from peers.main_job import peer_job
from threadpoolctl import threadpool_limits

import cyclicdask as cd

JOB = (HERE / "main_job.toml").read_text()


def cohort(folder, scans, samples, channels, tr):
    rng = np.random.default_rng(0)
    data = np.lib.format.open_memmap(folder / "scans.npy", "w+", float, (scans, samples, channels))
    for scan in data:
        scan[:] = bold_like(rng, samples, channels)
    data.flush()
    cd.ingest(folder / "store", folder / "scans.npy", channels_in="columns", tr=tr)
    (folder / "job.toml").write_text(JOB)


def limit(store, scans, samples, channels):
    """On all cores: only reading the samples, a product for each scan from the cache, and storing the matrices."""
    cores, files = len(os.sched_getaffinity(0)), [path for path in (store / "series").rglob("*") if path.is_file()]

    def share(core):
        x, buffer = np.ones((samples, channels)), bytearray(2**23)
        for path in files[core::cores]:
            with path.open("rb", buffering=0) as file:
                file.readinto(buffer)
        with (store.parent / f"matrices{core}").open("wb") as file:
            file.writelines(x[1::2].T @ x[:-1:2] for _ in range(core, scans, cores))
            os.fsync(file.fileno())

    with ThreadPoolExecutor(cores) as pool, threadpool_limits(1):
        return call(lambda: list(pool.map(share, range(cores))), seconds=2)


def compare(folder, scans, samples, channels, tr):
    folder.mkdir()
    cohort(folder, scans, samples, channels, tr)
    store, job = folder / "store", folder / "job.toml"

    forget, case = restoring(store), f"Main job, {scans:,} × {channels} × {samples:,}"
    command, peak = process([*CYCLICDASK, "run", store, job], forget, repeats=10)
    warm = call(lambda: cd.run(store, job), forget, seconds=4)
    for library, peer in [("nilearn", "nilearn script"), ("scipy", "SciPy script")]:
        arguments = library, folder / "scans.npy", tr
        theirs, _ = process([sys.executable, "-m", "peers.main_job", *arguments], repeats=10)
        run = warm, call(lambda arguments=arguments: peer_job(*arguments))
        row(f"{case} ({peak:.2f} GB)", peer, run=run, command=(command, theirs))
    row(f"{case}, with nothing to do", "", command=duration(process([*CYCLICDASK, "run", store, job])[0]))
    if scans > 1000:
        row(f"{case}: the machine's limit", "", run=duration(limit(store, scans, samples, channels)))
    shutil.rmtree(folder)


def run(folder):
    compare(folder / "large", 3448, 1200, 68, 0.72)
    compare(folder / "wide", 150, 437, 333, 2.0)
    compare(folder / "small", 40, 207, 78, 2.0)
