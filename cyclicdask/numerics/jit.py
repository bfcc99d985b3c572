"""The one place that sets numba's options."""

import contextlib
import functools
import hashlib
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numba.extending
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

variable: Callable[[int], int] = cast(Any, np.int64)
"""Wraps a constant that a kernel passes to another, which numba would otherwise compile once for each value."""


@functools.cache
def _stamp(path: Path) -> bytes:
    """Of a file and of the package's files that it imports, whose code is compiled into its own."""
    source = path.read_text("utf-8")
    imported = re.findall(r"^from cyclicdask\.([\w.]+) import", source, re.MULTILINE)
    stamps = (_stamp(Path(__file__).parents[1].joinpath(*name.split(".")).with_suffix(".py")) for name in imported)
    return hashlib.sha256(b"".join([source.encode(), *stamps])).digest()


class _ForgivingCache(FunctionCache):
    """A cache file that is cut short or cannot be written costs a compilation, not the run.

    So does one that holds another's code: workers that save at once, for different types or processors, may pick
    the same file name. Each file therefore carries its key.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        """numba looks only at a kernel's own file, and would go on running old code after an upgrade."""
        super().__init__(function)
        self._cache_file._source_stamp = _stamp(Path(inspect.getfile(function)))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import all that it can compile, which takes longer than a small job."""
        try:
            key = self._index_key(sig, target_context.codegen())
            saved, code = self._cache_file.load(key) or (None, None)
            rtsys.initialize(target_context)
            return self._impl.rebuild(target_context, code) if saved == key else None
        except Exception:
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            if self._impl.check_cachable(data):
                self._impl.locator.ensure_cache_path()
                key = self._index_key(sig, data.codegen)
                self._cache_file.save(key, (key, self._impl.reduce(data)))


def _dispatcher(function: Function, fastmath: Any, **options: Any) -> Any:
    njit: Any = numba.njit
    return njit(nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True, **options)(function)


def _compile(function: Function, fastmath: set[str]) -> Function:
    dispatcher = _dispatcher(function, fastmath)
    with contextlib.suppress(RuntimeError, OSError):  # no folder is writable, or there is no source
        dispatcher._cache = _ForgivingCache(function)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile without the GIL. Sums may be reordered so that they vectorise; NaN keeps its meaning."""
    return _compile(function, {"contract", "reassoc", "nsz"})


def finite_kernel(function: Function) -> Function:
    """As `kernel`, for code that never meets NaN, so that minima and maxima vectorise too."""
    return _compile(function, {"contract", "reassoc", "nsz", "nnan"})


def exact_kernel(function: Function) -> Function:
    """As `kernel`, with every operation rounded exactly as written."""
    return _compile(function, set())


def inlined(function: Function) -> Function:
    """A few exact operations in the inner loop of other kernels, which Python cannot call."""
    return cast(Function, _dispatcher(function, set(), forceinline=True, no_cpython_wrapper=True))


def intrinsic(definition: Callable[..., Any]) -> Any:
    """An operation written in LLVM's terms. The definition takes a typing context and the arguments' types."""
    return numba.extending.intrinsic(definition)


def lapack(name: str, arguments: int) -> Any:
    """A LAPACK routine that kernels can call, with an array's `.ctypes` for each argument."""
    symbol = f"cyclicdask_{name}"
    llvmlite.binding.add_symbol(symbol, numba.extending.get_cython_function_address("scipy.linalg.cython_lapack", name))
    return numba.types.ExternalFunction(symbol, numba.types.void(*[numba.types.voidptr] * arguments))
