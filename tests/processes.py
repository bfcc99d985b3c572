"""Real processes on loopback, for the tests of clusters and of the service."""

import contextlib
import os
import socket
import sys
import time

import distributed

CYCLICDASK = [sys.executable, "-m", "cyclicdask"]
_DASK = [sys.executable, "-m", "dask"]
_LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
_PORTS = iter(range(20_000 + 100 * (os.getpid() % 100), 32_768))


def free_port():
    """Below the range that the system hands out, where another socket could get it before its server starts."""
    for port in _PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free")


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return value


class Dask:
    """`dask scheduler` and `dask worker` processes."""

    def __init__(self, spawn, workers=2, protocol="tcp", **options):
        self._spawn, self._options, self._port, self._protocol = spawn, options, free_port(), protocol
        self.address = f"{protocol}://127.0.0.1:{self._port}"
        self.start(workers)

    def start(self, workers):
        self.scheduler = self._spawn(
            *_DASK, "scheduler", "--protocol", self._protocol, "--port", self._port, *_LOOPBACK, **self._options
        )
        self.workers = [self.add_worker() for _ in range(workers)]

    def add_worker(self, *flags, **options):
        return self._spawn(
            *_DASK,
            "worker",
            self.address,
            "--nthreads",
            1,
            *(flags or ["--no-nanny"]),
            *_LOOPBACK,
            **self._options | options,
        )

    def ready(self, workers=2, **options):
        with distributed.Client(self.address, timeout=60, set_as_default=False, **options) as client:
            client.wait_for_workers(workers, timeout=60)
        return self
