"""Time commands and calls. Each runs twice and the better time counts, since the first may compile its kernels."""

import math
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

# A child inherits its parent's peak size, so a small process starts the command and measures it.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Time(NamedTuple):
    seconds: float
    gigabytes: float | None = None


def time_python(*arguments, before=None, repeats=2, enough=math.inf):
    """Return the wall time and peak memory of `python ARGUMENTS`.

    `before` is called ahead of each run, untimed. A run of over `enough` seconds is not repeated.
    """
    times = []
    for _ in range(repeats):
        if before:
            before()
        os.sync()
        command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"python {' '.join(map(str, arguments))} failed:\n{done.stderr}")
        seconds, kilobytes = map(float, done.stdout.split())
        times.append(Time(seconds, kilobytes / 1e6))
        if seconds > enough:
            break
    return min(times)


def time_call(function, repeats=2):
    """Return the wall time of a call on one core, and its result."""
    times = []
    for _ in range(repeats):
        with threadpool_limits(1):
            start = time.perf_counter()
            result = function()
            times.append(Time(time.perf_counter() - start))
    return min(times), result
