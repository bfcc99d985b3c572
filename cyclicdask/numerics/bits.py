"""Counting the bits of a 64-bit integer in a kernel, by the processor's own instructions."""

from typing import Any

from numba import types
from numba.cpython.unsafe import numbers

from cyclicdask.numerics.jit import intrinsic

leading_zeros: Any = numbers.leading_zeros
trailing_zeros: Any = numbers.trailing_zeros


@intrinsic
def bit_count(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, given: builder.ctpop(given[0])
