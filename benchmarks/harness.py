"""Timing for the benchmarks. Both sides of a ratio run one after the other, on the same cores."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import sampling

CYCLICDASK = [sys.executable, "-m", "cyclicdask"]
HERE = Path(__file__).parent
# A child inherits its parent's peak size, so a small process starts it.
_LAUNCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process(command, before=None, repeats=3):
    """The best wall time of a whole process, and its largest resident size in GB. Long ones are repeated less."""
    times, peaks = [], []
    while len(times) < repeats and sum(times) < repeats:
        if before:
            before()
        os.sync()
        seconds, peak = subprocess.check_output([sys.executable, "-c", _LAUNCH, *map(str, command)], cwd=HERE).split()
        times.append(float(seconds))
        peaks.append(int(peak) / 1e6)
    return min(times), max(peaks)


def call(function, before=None, seconds=0.5):
    """The best time of at least two calls, over about `seconds`."""
    times = []
    while len(times) < 2 or sum(times[1:]) < seconds:
        if before:
            before()
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
        if times[0] > 20:
            break
    return min(times)


def restoring(store):
    """A `before` that removes whatever has been added to the store since now."""
    present = set(store.rglob("*"))

    def restore():
        for path in sorted(set(store.rglob("*")) - present, reverse=True):
            path.rmdir() if path.is_dir() else path.unlink()

    return restore


def duration(seconds):
    return (
        f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s" if seconds < 999 else f"{seconds:,.0f} s"
    )


def in_call(pattern, function, before=None):
    """For a cell: how to find the share of our time in the library calls that the peer makes too."""
    return lambda: sampling.share(pattern, function, before) if pattern else 0


def in_command(pattern, words, before):
    """As `in_call`. Both sides also import NumPy."""

    def share():
        before()
        command = [sys.executable, "sampling.py", rf"{pattern}|^numpy\.<module>", *map(str, words)]
        return float(subprocess.check_output(command, cwd=HERE, stderr=subprocess.DEVNULL))

    return share


def _cell(times):
    if times is None or isinstance(times, str):
        return times or ""
    ours, theirs, *shared = times
    ratio = f"{theirs / ours:,.{0 if theirs >= 10 * ours else 1}f}×"
    if theirs >= 1.95 * ours:
        return f"{duration(ours)}, {ratio}"
    return f"{duration(ours)}, **{ratio}**" + "".join(f" ({share():.0%})" for share in shared)


def row(case, peer, direct=None, run=None, command=None):
    """For each route, our seconds, the peer's and any `in_call`; or text, where there is nothing to compare."""
    print(f"| {case} | {peer} | {_cell(direct)} | {_cell(run)} | {_cell(command)} |", flush=True)


def header():
    print("| Case | Peer | Direct call | With a store, in Python | Command line |\n| --- | --- | --- | --- | --- |")


def bold_like(rng, samples, channels):
    """Autocorrelated channels that share a lagged wave, on a large offset."""
    noise = rng.normal(size=(samples + 8, channels + 1))
    smooth = sum(noise[lag : lag + samples] for lag in range(8))
    lags = np.arange(channels) % 5
    return 1e4 + smooth[:, 1:] + smooth[(np.arange(samples)[:, None] - lags) % samples, 0]
