"""What a process pays before it works: imports, the first compilation, and workers that start."""

import os
import shutil
import sys
from unittest import mock

from harness import CYCLICDASK, duration, process, restoring, row
from main_job import cohort


def _alone(case, command, before=None, repeats=3):
    row(case, "", command=duration(process(command, before, repeats)[0]))


def run(folder):
    cohort(folder, 40, 207, 78, 2.0)
    store, cache = folder / "store", folder / "cache"
    forget, main = restoring(store), [*CYCLICDASK, "run", store, folder / "job.toml"]

    def afresh():
        forget()
        shutil.rmtree(cache, ignore_errors=True)

    _alone("`--help`", [*CYCLICDASK, "--help"])
    with mock.patch.dict(os.environ, OPENBLAS_NUM_THREADS="1"):  # as a command has it
        floor = "import gc; gc.disable(); import numpy, pydantic.main, typer{}; gc.freeze()"
        _alone("Only importing NumPy, pydantic and typer", [sys.executable, "-c", floor.format("")])
        _alone("The same, and numba", [sys.executable, "-c", floor.format(", numba")])
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(cache)):
        _alone("`cortical-waves`, 40 × 78 × 207, compiling its kernels", [*main[:-1], "cortical-waves"], afresh, 1)
        _alone("Main job, 40 × 78 × 207, compiling its kernels", main, afresh, 1)
        _alone("The same on two worker processes, compiling", [*main, "--workers", 2], afresh, 1)
        _alone("The same on two new worker processes, compiled", [*main, "--workers", 2], forget)
