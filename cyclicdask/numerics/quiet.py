"""Hiding the warnings of libraries, safely among threads."""

import threading
import warnings
from contextlib import ExitStack


class _Silence:
    """Hides warnings for as long as any thread is inside it.

    The filters of `warnings` belong to the process. If each thread had its own `catch_warnings`, the first to leave
    would end the silence of the others, and the last would restore a silence that then never ends.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._threads = 0
        self._filters = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._threads:
                self._filters.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", module=r"(sklearn|scipy|zarr)\.")
            self._threads += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._threads -= 1
            if not self._threads:
                self._filters.close()


quiet_libraries = _Silence()
"""A context without the warnings of scikit-learn, SciPy and zarr."""
