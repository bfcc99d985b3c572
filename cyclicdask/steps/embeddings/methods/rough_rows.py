"""Thirty-two float32 values as one value in a kernel, to sift many candidates before a few are measured exactly."""

from typing import Any

from llvmlite import ir
from numba import types

from cyclicdask.numerics.jit import intrinsic
from cyclicdask.numerics.vector_types import VectorType

LENGTH = 32
Row = Any
_ROW = VectorType("Row", ir.FloatType, LENGTH)


@intrinsic
def read(typing: Any, array: Any, offset: Any) -> Any:
    """From a flat offset of a contiguous float32 array."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_ROW.address(context, builder, array, *given), align=4, typ=_ROW.llvm)

    return _ROW(array, types.int64), generate


@intrinsic
def write(typing: Any, array: Any, offset: Any, row: Any) -> Any:
    """The reverse of `read`."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.store(given[2], _ROW.address(context, builder, array, *given[:2]), align=4)

    return types.void(array, types.int64, _ROW), generate


@intrinsic
def filled(typing: Any, value: Any) -> Any:
    return _ROW(types.float32), lambda context, builder, signature, given: _ROW.broadcast(builder, given[0])


@intrinsic
def add_multiple(typing: Any, total: Any, row: Any, factor: Any) -> Any:
    """`total + row * factor`."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        product = builder.fmul(given[1], _ROW.broadcast(builder, given[2]), flags=["contract"])
        return builder.fadd(given[0], product, flags=["contract"])

    return _ROW(_ROW, _ROW, types.float32), generate


@intrinsic
def add_outside(typing: Any, total: Any, row: Any, low: Any, high: Any) -> Any:
    """`total` and the square of each value's distance from an interval."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        nearest = given[1]
        for order, edge in (">", _ROW.broadcast(builder, given[2])), ("<", _ROW.broadcast(builder, given[3])):
            nearest = builder.select(builder.fcmp_ordered(order, nearest, edge), nearest, edge)
        outside = builder.fsub(given[1], nearest)
        return builder.fadd(given[0], builder.fmul(outside, outside))

    return _ROW(_ROW, _ROW, types.float32, types.float32), generate


@intrinsic
def at_most(typing: Any, row: Any, limit: Any) -> Any:
    """An integer with a bit set for each value that is within the limit."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        within = builder.fcmp_ordered("<=", given[0], _ROW.broadcast(builder, given[1]))
        return builder.zext(builder.bitcast(within, ir.IntType(LENGTH)), ir.IntType(64))

    return types.int64(_ROW, types.float32), generate
