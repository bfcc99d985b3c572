"""The report and each export of `cortical-waves`, against a plain script; and a large report against its budget."""

import functools
import shutil
import sys

import numpy as np
import xarray as xr
from harness import CYCLICDASK, bold_like, call, in_call, in_command, process, row
from peers import reports as peer_reports

import cyclicdask as cd

JOB = "cortical-waves"
EVERY_STEP = ("clean", "lead", "modes", "dominant", "order", "areas")
# The peer and the steps of each format. The slow formats get fewer steps, to keep the benchmark short.
CASES = {
    "html": ("xarray and matplotlib", EVERY_STEP),
    "tsv": ("xarray and pandas", ("lead", "modes")),
    "bids": ("xarray and pandas", ("lead",)),
    "netcdf": ("xarray and netCDF4", EVERY_STEP),
    "mat": ("xarray and SciPy", EVERY_STEP),
    "svg": ("xarray and matplotlib", ("lead",)),
    "pdf": ("xarray and matplotlib", ("dominant",)),
    "png": ("xarray and matplotlib", ("modes",)),
}
SHARED = r"^(matplotlib|scipy\.io)\.|^xarray\.<module>"


def publish(store, scans, channels):
    """Scans of 150 to 263 samples. One in five has a dead channel, and one in three censored rows."""
    rng, series = np.random.default_rng(0), np.full((scans, 263, channels), np.nan, np.float32)
    for number, scan in enumerate(series):
        samples = rng.integers(150, 264)
        scan[:samples] = bold_like(rng, samples, channels)
        if number % 5 == 1:
            scan[:samples, rng.integers(channels)] = 0
        if number % 3 == 2:
            scan[rng.integers(samples, size=7)] = np.nan
    columns = {"group": ("scan", rng.choice(["control", "patient"], scans)), "age": ("scan", rng.uniform(8, 80, scans))}
    names = [f"region{number}" for number in range(channels)]
    cd.ingest(store, xr.DataArray(series, columns | {"channel": names}, ("scan", "time", "channel")), tr=2)
    assert cd.run(store, JOB).computed == scans


def compare(store, size, format):
    (peer, steps), out = CASES[format], store.with_name("out")
    arguments = format, cd.results_path(store, JOB), out, *steps

    def clear():
        shutil.rmtree(out, ignore_errors=True)

    if format == "html":
        case, words = "Report", ["report", store, JOB, "-o", out / "page.html"]
        ours = functools.partial(cd.report, store, JOB, out / "page.html")
    else:
        case = f"Export of {'every step' if steps == EVERY_STEP else ' and '.join(steps)} as {format}"
        words = ["export", store, JOB, "-o", out, "--format", format, *(f"--step={step}" for step in steps)]
        ours = functools.partial(cd.export, store, JOB, out, format=format, steps=steps)
    times = [call(own, clear, 0.3) for own in (ours, lambda: peer_reports.write(*arguments))]
    commands = [*CYCLICDASK, *words], [sys.executable, "-m", "peers.reports", *arguments]
    command = *(process(own, clear, 2)[0] for own in commands), in_command(SHARED, words, clear)
    row(f"{case}, {size}", peer, run=(*times, in_call(SHARED, ours, clear)), command=command)


def run(folder):
    for scans, channels in (19, 37), (211, 59):
        publish(store := folder / f"store{scans}", scans, channels)
        for format in CASES:
            compare(store, f"{scans} scans of {channels}", format)

    store, page = folder / "largest", folder / "page.html"
    publish(store, 3448, 68)
    seconds, peak = process([*CYCLICDASK, "report", store, JOB, "-o", page], repeats=1)
    case = f"Report, 3,448 scans of 68 ({page.stat().st_size / 1e6:.1f} MB; {peak:.2f} GB)"
    row(case, "its budget", command=(seconds, 15))
