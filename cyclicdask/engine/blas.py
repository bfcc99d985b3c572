"""The one place that limits BLAS threads. Dask brings the parallelism, and results must not depend on it."""

import contextlib
import functools
import sys
import threading
from collections.abc import Iterator
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits: list[Any] = []
_users = 0


@functools.lru_cache(maxsize=1)
def _controller(loaded_modules: int) -> ThreadpoolController:
    """Find the BLAS libraries. That takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController()


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """Limit BLAS to one thread. The limit is the whole process's, so it lasts until the last user has left."""
    global _users
    with _lock:
        _users += 1
        _limits.append(_controller(len(sys.modules)).limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            while not _users and _limits:
                _limits.pop().restore_original_limits()
