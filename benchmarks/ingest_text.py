"""Ingesting text files, as a whole process, against reading them with pandas under joblib."""

import shutil
import sys

import numpy as np
from harness import CYCLICDASK, bold_like, process, row

PEER = """
import sys, pathlib, joblib, pandas
def read(paths): return [pandas.read_csv(path, sep="\\t").to_numpy().shape for path in paths]
paths = sorted(pathlib.Path(sys.argv[1]).iterdir())
joblib.Parallel(n_jobs=-1)(joblib.delayed(read)(paths[i : i + 20]) for i in range(0, len(paths), 20))
"""
WRITE = """
import os, sys
block = os.urandom(int(sys.argv[3]))
with open(sys.argv[1], "wb") as file:
    for _ in range(int(sys.argv[2])):
        file.write(block)
    os.fsync(file.fileno())
"""


def compare(folder, scans, samples, channels, number_format):
    files, store, rng = folder / "files", folder / "store", np.random.default_rng(0)
    files.mkdir(parents=True)
    lines = ["\t".join(number_format % value for value in line) for line in bold_like(rng, 5000, channels) - 1e4]
    header = "\t".join(f"roi{i}" for i in range(channels))
    for scan in range(scans):
        body = [lines[i] for i in rng.integers(len(lines), size=samples)]
        (files / f"{scan:05d}.tsv").write_text("\n".join([header, *body, ""]))
    command = [*CYCLICDASK, "ingest", store, files, "--tr", "2"]
    ours, peak = process(command, lambda: shutil.rmtree(store, ignore_errors=True))
    case = f"Ingest {scans:,} TSV files of {channels} × {samples:,}"
    row(
        f"{case} ({peak:.2f} GB)", ours, "`pandas.read_csv`", process([sys.executable, "-c", PEER, files], repeats=2)[0]
    )
    row(f"{case} again, unchanged", process(command)[0], "its first ingest", ours)
    shutil.rmtree(store)
    if samples > 1000:
        bare = process([sys.executable, "-c", WRITE, folder / "bytes", scans, 8 * samples * channels], repeats=1)[0]
        row(case, ours, "only writing and syncing its samples", bare)
    shutil.rmtree(folder)


def run(folder):
    compare(folder / "long", 2000, 1200, 68, "%.8g")
    compare(folder / "short", 2000, 200, 100, "%.17g")
    compare(folder / "many", 20000, 200, 100, "%.17g")
