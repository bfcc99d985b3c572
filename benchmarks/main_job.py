"""Band-pass to cyclic order, as a whole process, against nilearn or SciPy with cyclicityanalysis under joblib."""

import shutil
import sys

import numpy as np
from harness import CYCLICDASK, HERE, bold_like, call, forgetting, process, row

import cyclicdask as cd

JOB = """
[steps.clean]
kind = "preprocess"
band = [0.008, 0.08]
[steps.lead]
kind = "lead_matrix"
input = "clean"
[steps.modes]
kind = "spectrum"
input = "lead"
[steps.order]
kind = "cyclic_order"
input = "modes"
"""


def cohort(folder, scans, samples, channels, tr):
    rng = np.random.default_rng(0)
    data = np.lib.format.open_memmap(folder / "scans.npy", "w+", float, (scans, samples, channels))
    for scan in data:
        scan[:] = bold_like(rng, samples, channels)
    data.flush()
    cd.ingest(folder / "store", folder / "scans.npy", channels_in="columns", tr=tr)
    (folder / "job.toml").write_text(JOB)


def compare(folder, scans, samples, channels, tr):
    folder.mkdir()
    cohort(folder, scans, samples, channels, tr)
    store, job = folder / "store", folder / "job.toml"

    forget = forgetting(store)

    ours, peak = process([*CYCLICDASK, "run", store, job], forget, repeats=4)
    case = f"Main job, {scans:,} scans of {channels} × {samples:,}"
    for library in ("nilearn", "scipy"):
        theirs, _ = process([sys.executable, HERE / "peer_pipeline.py", library, folder / "scans.npy", tr], repeats=2)
        row(f"{case}, command line ({peak:.2f} GB)", ours, f"{library} script", theirs)
    row(f"{case}, `cd.run` after imports", call(lambda: cd.run(store, job), forget), "scipy script", theirs)
    row(f"{case}, rerun with nothing to do", process([*CYCLICDASK, "run", store, job])[0], "its first run", ours)
    shutil.rmtree(folder)


def run(folder):
    compare(folder / "large", 3448, 1200, 68, 0.72)
    compare(folder / "wide", 150, 437, 333, 2.0)
    compare(folder / "small", 40, 207, 78, 2.0)
