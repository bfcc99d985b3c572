"""numba's cache on disk, made to recover from damage and to notice upgrades.

This is the only file that uses numba's private names. If a release of numba changes them, kernels are not cached, and
each process compiles them again.
"""

import contextlib
import functools
import hashlib
import re
import sys
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache


@functools.cache
def _source_hash(module: str) -> bytes:
    """Hash a module and the package's modules that it imports from, since their code is compiled into its kernels."""
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    imported = re.findall(rb"^from (cyclicdask\.[\w.]+) import", source, re.MULTILINE)
    return hashlib.sha256(b"".join([source, *(_source_hash(name.decode()) for name in imported)])).digest()


class _RecoveringCache(FunctionCache):
    """A cache in which a file that is cut short, or that cannot be written, only costs a compilation.

    Workers that save at the same moment may pick one file name for different types or processors. Each file therefore
    carries its key, and is ignored if that is not the one asked for.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            target_context.refresh()
            key = self._index_key(sig, target_context.codegen())
            saved_key, code = self._cache_file.load(key) or (None, None)
            return self._impl.rebuild(target_context, code) if saved_key == key else None
        except Exception:
            with contextlib.suppress(Exception):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            if self._impl.check_cachable(data):
                self._impl.locator.ensure_cache_path()
                key = self._index_key(sig, data.codegen)
                self._cache_file.save(key, (key, self._impl.reduce(data)))


def cache_on_disk(dispatcher: Any) -> None:
    """Give a kernel a cache, which is valid until its module, or one that it imports from, changes."""
    cache = _RecoveringCache(dispatcher.py_func)
    if cache._cache_file._source_stamp:  # read first: under another name, old code would go unnoticed
        cache._cache_file._source_stamp = _source_hash(dispatcher.py_func.__module__)
        dispatcher._cache = cache
