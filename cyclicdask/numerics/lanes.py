"""Eight float64 values as one value in a kernel, for recurrences that run side by side in registers.

A compiler vectorises loops over memory, but keeps no vector from one step of a recurrence to the next. LLVM maps
this type to whatever registers the processor has. Lanes add, subtract and multiply. They also suit loops over a few
dozen channels, of which a compiler would leave the last few to scalar code, in every row.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from cyclicdask.numerics.jit import inlined, intrinsic
from cyclicdask.numerics.vector_types import INT, VectorType

WIDTH = 8
Lanes = Any
_LANES = VectorType("Lanes", ir.DoubleType, WIDTH)
_VECTOR = _LANES.llvm
_FLAGS = ["contract"]


def _call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed(
        "<", ir.VectorType(count.type, WIDTH)(list(range(WIDTH))), _LANES.broadcast(builder, count)
    )


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _LANES(types.float64), lambda context, builder, signature, given: _LANES.broadcast(builder, given[0])


@intrinsic
def load(typing: Any, array: Any, offset: Any, count: Any) -> Any:
    """Up to `count` values of a contiguous array, from a flat offset. The other lanes are zero."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        where, mask = _LANES.address(context, builder, array, *given[:2]), _first(builder, given[2])
        return _call(builder, f"llvm.masked.load.v{WIDTH}f64.p0", _VECTOR, where, INT(8), mask, _VECTOR(None))

    return _LANES(array, types.int64, types.int64), generate


@intrinsic
def store(typing: Any, array: Any, offset: Any, count: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        where, mask = _LANES.address(context, builder, array, *given[:2]), _first(builder, given[2])
        _call(builder, f"llvm.masked.store.v{WIDTH}f64.p0", ir.VoidType(), given[3], where, INT(8), mask)

    return types.void(array, types.int64, types.int64, _LANES), generate


@intrinsic
def summed(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, by halves."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        total = given[0]
        for half in (4, 2, 1):
            partners = ir.VectorType(INT, WIDTH)([lane ^ half for lane in range(WIDTH)])
            total = builder.fadd(total, builder.shuffle_vector(total, total, partners))
        return builder.extract_element(total, INT(0))

    return types.float64(_LANES), generate


@inlined
def aligned_rows(count: int, channels: int, start: float) -> np.ndarray:
    """Filled with `start`. Each begins on a cache line and has room for whole lanes, so that stores are cheap."""
    width = channels + -channels % WIDTH
    room = np.full(count * width + WIDTH, start)
    first = -np.int64(room.ctypes.data // 8) % WIDTH
    return room[first : first + count * width].reshape(count, width)


@inlined
def add(totals: np.ndarray, offset: int, lanes: Lanes) -> None:
    store(totals, offset, WIDTH, load(totals, offset, WIDTH) + lanes)


def _binary(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(typing: Any, a: Any, b: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda context, builder, signature, given: instruction(builder, *given)

    return operation


# Each gives its second argument where the first is NaN.
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def _define(python_operator: Any, instruction: str) -> None:
    type_callable(python_operator)(lambda typing: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(python_operator, VectorType, VectorType)(
        lambda context, builder, signature, given: getattr(builder, instruction)(*given, flags=_FLAGS)
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
