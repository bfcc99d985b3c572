"""Worker processes on this machine."""

import asyncio
import contextlib
import logging
import os
import signal
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import resource_tracker

import distributed
from distributed.system import MEMORY_LIMIT

LOOPBACK = "127.0.0.1"
SECONDS_TO_STOP = 0.2


def _start(workers: int) -> distributed.LocalCluster:
    """Start the workers deaf to Ctrl-C, which a terminal sends to them too. They inherit this thread's mask."""
    if os.name == "posix":
        resource_tracker.ensure_running()  # Its start would lift the mask.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    # Each HTTP port would bind every interface unless told otherwise.
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=MEMORY_LIMIT // workers,
        host=LOOPBACK,
        protocol="tcp://",
        dashboard_address=f"{LOOPBACK}:0",
        worker_dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.ERROR,
    )


def hide_lost_heartbeats() -> None:
    """Keep a local worker from printing a traceback when the cluster closes in the middle of its heartbeat."""
    logging.getLogger("distributed.worker").addFilter(
        lambda record: "scheduler during heartbeat" not in str(record.msg)
    )


async def _stop_workers(cluster: distributed.LocalCluster) -> None:
    closing = (nanny.close(timeout=SECONDS_TO_STOP) for nanny in cluster.workers.values())
    await asyncio.gather(*closing, return_exceptions=True)


@contextlib.contextmanager
def local_cluster(workers: int) -> Iterator[distributed.LocalCluster]:
    """Keep so many single-threaded workers running. After an error or Ctrl-C, their tasks are not waited for."""
    starter = ThreadPoolExecutor(1)
    starting = starter.submit(_start, workers)
    starter.shutdown(wait=False)
    try:
        cluster = starting.result()
    except KeyboardInterrupt:
        starting.add_done_callback(lambda started: started.result().close())
        raise
    with cluster:
        try:
            yield cluster
        except BaseException:
            cluster.sync(_stop_workers, cluster)
            raise
