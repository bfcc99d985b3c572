"""Leases: files by which live processes announce what they are doing, and wait for one another.

A process writes its lease and then looks for conflicting ones, so of two rivals at least one sees the other. A lease
ends when its file is deleted, when its process is known to be gone, or when it has not been renewed for a minute.
"""

import contextlib
import functools
import os
import random
import socket
import threading
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import psutil

from cyclicdask.errors import CyclicdaskError, DamagedError
from cyclicdask.store.folder import Folder, new_token
from cyclicdask.store.records import LeaseRecord, encode_record, read_record

_PREFIX = "lease-"
RENEW_SECONDS = 5.0
EXPIRE_SECONDS = 60.0
WRITER, COLLECTOR, SERVICE, PASSING_SERVICE = "writer", "gc", "service", "service, once"


@functools.cache
def _machine() -> str:
    """Name the space in which process ids hold. Containers on one host each have their own."""
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text("ascii").strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()


def _is_live(lease: LeaseRecord) -> bool:
    if lease.machine == _machine():
        try:
            process = psutil.Process(lease.process)
            if process.status() == psutil.STATUS_ZOMBIE or process.create_time() > lease.renewed + 1:
                return False
        except psutil.NoSuchProcess:
            return False
        except psutil.AccessDenied:
            pass
    return time.time() - lease.renewed < EXPIRE_SECONDS


def leases(folder: Folder) -> dict[str, LeaseRecord | None]:
    """Read the leases, by path. One that has ended without being deleted is None."""
    found: dict[str, LeaseRecord | None] = {}
    for path in (name for name in folder.names("") if name.startswith(_PREFIX)):
        try:
            lease = read_record(folder, path, LeaseRecord)
            found[path] = lease if _is_live(lease) else None
        except DamagedError:
            found[path] = None
        except FileNotFoundError:
            pass
    return found


def holders(folder: Folder, *things: str) -> list[LeaseRecord]:
    """Find the live leases that hold any of these things."""
    return [lease for lease in leases(folder).values() if lease and set(things) & set(lease.holds)]


class Lease:
    """This process's claim on the things in `holds`. `progress` is written with each renewal."""

    def __init__(self, folder: Folder, holds: Collection[str]) -> None:
        self._folder = folder
        self._holds = list(holds)
        self._path = f"{_PREFIX}{new_token()}.json"
        self._released = threading.Event()
        self.progress = ""

    def _write(self) -> None:
        lease = LeaseRecord(
            holds=self._holds, host=socket.gethostname(), machine=_machine(), process=os.getpid(), renewed=time.time(),
            progress=self.progress,
        )  # fmt: skip
        self._folder.replace(self._path, encode_record(lease))

    def _rival(self, avoids: Collection[str]) -> LeaseRecord | None:
        for path, lease in leases(self._folder).items():
            if lease and path != self._path and set(avoids) & set(lease.holds):
                return lease
        return None

    def _renew(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with contextlib.suppress(CyclicdaskError):  # the work itself will meet the same fault, and report it
                self._write()

    @contextlib.contextmanager
    def held(
        self, avoids: Collection[str] = (), waiting: Callable[[LeaseRecord], None] | None = None
    ) -> Iterator["Lease"]:
        """Hold the lease, once no one holds anything in `avoids`. `waiting` hears of each rival once, and may raise."""
        renewal = threading.Thread(target=self._renew, daemon=True)
        seen = set()
        try:
            while True:
                if (rival := self._rival(avoids)) is None:
                    self._write()
                    if self._rival(avoids) is None:
                        break
                    self._folder.delete(self._path)
                elif waiting and (rival.machine, rival.process) not in seen:
                    seen.add((rival.machine, rival.process))
                    waiting(rival)
                time.sleep(random.uniform(0.02, 0.3))
            renewal.start()
            yield self
        finally:
            self._released.set()
            if renewal.is_alive():
                renewal.join()
            with contextlib.suppress(CyclicdaskError):
                self._folder.delete(self._path)
