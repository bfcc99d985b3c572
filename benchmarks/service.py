"""Scheduled runs that find little or nothing new, and DTW on one worker and on two."""

from datetime import UTC, datetime, timedelta

import numpy as np
from distributed import Client
from harness import CYCLICDASK, bold_like, call, process, restoring, row
from main_job import JOB

import cyclicdask as cd
from cyclicdask.engine.cluster import local_cluster
from cyclicdask.service.schedule import queue_due
from cyclicdask.store.store import Store


def nightly(folder, scans):
    """The times of a first run, of one with nothing new, and of one with ten new scans."""
    rng, store, nights = np.random.default_rng(0), folder / "store", iter(range(1, 100))

    def record(numbers):
        for number in numbers:
            np.savetxt(folder / "files" / f"s{number}.csv", bold_like(rng, 200, 33), "%.7g", ",")

    def night():
        assert queue_due(Store.open(store).folder, datetime.now(UTC) + timedelta(days=next(nights)))

    def served(repeats):
        seconds = process([*CYCLICDASK, "serve", store, "--once"], night, repeats)[0]
        return seconds, max(cd.runs(store), key=lambda run: run.id).summary["computed"]

    (folder / "files").mkdir(parents=True)
    (folder / "job.toml").write_text(JOB)
    record(range(scans))
    options = {"tr": 2, "channels_in": "columns"}
    cd.schedule.add(store, folder / "job.toml", "0 2 * * *", sources=[folder / "files"], ingest=options)
    first, idle = served(1), served(3)
    record(range(scans, scans + 10))
    times, computed = zip(first, idle, served(1), strict=True)
    assert computed == (scans, 0, 10)
    return times


def run(folder):
    start_up = nightly(folder / "few", 3)[1]
    first, idle, added = (seconds - start_up for seconds in nightly(folder / "many", 10_000))
    case = f"Scheduled run on 10,000 text files, less {start_up:.2f} s of start-up"
    row(f"{case}, nothing new", "its first run", command=(idle, first))
    row(f"{case}, 10 new", "its first run", command=(added, first))

    store, rng = folder / "dtw", np.random.default_rng(0)
    np.save(folder / "scans.npy", [bold_like(rng, 600, 68) for _ in range(200)])
    cd.ingest(store, folder / "scans.npy", channels_in="columns", tr=1)

    forget = restoring(store)

    def timed(workers):
        with local_cluster(workers) as cluster, Client(cluster) as client:
            return call(lambda: cd.run(store, cd.Job(steps={"dtw": cd.Dtw()}), client=client), forget)

    row("DTW, 200 scans of 68 × 600, two running workers", "one worker", run=(timed(2), timed(1)))
