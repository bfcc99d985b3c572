"""Find how many workers each preset can keep busy: its processor time, over that of its longest chain of tasks."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import recordings
import xarray as xr

import cyclicdask as cd
from cyclicdask.engine import run as engine
from cyclicdask.engine.blas import single_threaded
from cyclicdask.engine.plan import Plan
from cyclicdask.engine.tasks import keys_of, silent
from cyclicdask.jobs.files import loaded
from cyclicdask.store.store import Store

MAIN_JOB = Path(__file__).with_name("main_job.toml")
JOBS = {
    # The job, its recordings and their rate, and then scans, channels and samples.
    "Main job": (MAIN_JOB, recordings.fmri, 0.5, (6000, 200, 300)),
    "`cortical-waves`": ("cortical-waves", recordings.fmri, 0.5, (1000, 116, 600)),
    "`group-study`": ("group-study", recordings.fmri, 0.5, (200, 116, 300)),
    "`compare-measures`": ("compare-measures", recordings.fmri, 0.5, (100, 68, 400)),
    "`eeg-complexity`": ("eeg-complexity", recordings.eeg, 250, (60, 19, 30_000)),
    "`coupling-fingerprint`": ("coupling-fingerprint", recordings.eeg, 250, (24, 19, 15_000)),
}


class Stopwatch:
    """Runs a graph one task at a time, cut as for a large cluster, and adds up the time that overlap would save."""

    memory = 2**40
    slots = 500
    progress = staticmethod(silent)

    def __init__(self):
        self.saved = 0.0

    def compute(self, wanted, progress=None):
        began = time.process_time()
        results = {}
        ends = {}
        for task in keys_of(wanted):
            inner = Stopwatch()
            arguments = [task.shared, *task.arguments, *(results[need] for need in task.needs)]
            start = time.process_time()
            results[task] = task.function(*arguments, **({"executor": inner} if task.spreads else {}))
            seconds = time.process_time() - start - inner.saved
            ends[task] = seconds + max((ends[need] for need in task.needs), default=0)
        self.saved += time.process_time() - began - max(ends.values())
        return {task: results[task] for task in wanted}


def measure(job, simulate, rate, size, folder):
    """Return the processor time of a run, and the part of it that no number of workers would shorten."""
    scans, channels, samples = size
    cohort = recordings.write_array(folder / "scans.npy", simulate, scans, samples, channels)
    subject, session = np.divmod(np.arange(scans), 2)
    if job == "group-study":
        subject = np.arange(scans)
    columns = {"subject": subject, "session": session, "group": np.where(subject // 2 % 2, "a", "b")}
    labels = {name: ("scan", values) for name, values in columns.items()}
    cd.ingest(folder / "store", xr.DataArray(cohort, labels, ("scan", "time", "channel")), rate=rate)
    stopwatch = Stopwatch()
    with loaded(job, (), ()) as checked, single_threaded():
        began = time.process_time()
        engine.run(Plan(Store.open(folder / "store"), checked), stopwatch)
    seconds = time.process_time() - began
    return seconds, seconds - stopwatch.saved


def warm_up():
    """Load the libraries and the commonest kernels, which a worker does only once."""
    with tempfile.TemporaryDirectory() as folder:
        cd.ingest(folder, cd.simulate.cohort())
        cd.run(folder, "cortical-waves")


if __name__ == "__main__":
    warm_up()
    print("| Job | Scans × channels × samples | Processor time | Longest chain | Workers |")
    print("| --- | --- | ---: | ---: | ---: |")
    for title, (job, simulate, rate, size) in JOBS.items():
        if any(word in title for word in sys.argv[1:] or [""]):
            with tempfile.TemporaryDirectory() as folder:
                work, chain = measure(job, simulate, rate, size, Path(folder))
            shape = " × ".join(f"{count:,}" for count in size)
            print(f"| {title} | {shape} | {work:.0f} s | {chain:.1f} s | {work / chain:.0f} |", flush=True)
