"""The decorators that compile kernels. This is the one place that sets numba's options.

Kernels release the GIL, and divide by zero as NumPy does. With `NUMBA_DISABLE_JIT=1` they run as plain Python.
"""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _dispatcher(function: Function, fastmath: Any, **options: Any) -> Any:
    njit: Any = numba.njit
    return njit(nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True, **options)(function)


def _cached(function: Function, fastmath: set[str]) -> Function:
    dispatcher = _dispatcher(function, fastmath)
    # Without a writable folder, or with a numba whose cache has changed, the kernel is compiled in each process.
    with contextlib.suppress(Exception):
        from cyclicdask.numerics.kernel_cache import cache_on_disk

        cache_on_disk(dispatcher)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile a function. Its sums may be reordered so that they vectorise, but NaN keeps its meaning."""
    return _cached(function, {"contract", "reassoc", "nsz"})


def finite_kernel(function: Function) -> Function:
    """Compile a function that never meets NaN, so that its minima and maxima vectorise too."""
    return _cached(function, {"contract", "reassoc", "nsz", "nnan"})


def exact_kernel(function: Function) -> Function:
    """Compile a function so that every operation is rounded exactly as it is written."""
    return _cached(function, set())


def inlined(function: Function) -> Function:
    """Compile a few exact operations into the kernels that use them. Python cannot call the result."""
    return cast(Function, _dispatcher(function, set(), forceinline=True, no_cpython_wrapper=True))
