"""Eight float64 values as one value in a kernel, so that eight recurrences can run side by side in registers.

A compiler vectorises loops over memory, but it keeps no vector from one step of a recurrence to the next. This type
does, and LLVM maps it to whatever registers the processor has. Without the compiler, it is a short array.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable

WIDTH = 8
Lanes = Any
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INT = ir.IntType(32)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _VECTOR)


@register_jitable
def aligned_zeros(size: int) -> np.ndarray:
    """Allocate a vector that starts on a cache line, so that no load or store of lanes spans two lines."""
    room = np.zeros(size + WIDTH)
    first = -np.int64(room.ctypes.data // 8) % WIDTH
    return room[first : first + size]


def _intrinsic(plain: Callable[..., Any]) -> Callable[[Any], Any]:
    """Return a decorator for a function that generates code. Without the compiler, `plain` takes its place."""
    return lambda function: plain if getattr(config, "DISABLE_JIT", False) else intrinsic(function)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


@_intrinsic(lambda value: np.full(WIDTH, float(value)))
def splat(typing: Any, value: Any) -> Any:
    """Put one value in every lane."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), given[0], _INT(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT, WIDTH)(None))

    return _LANES(types.float64), generate


@_intrinsic(lambda array, offset: array.flat[offset : offset + WIDTH])
def load(typing: Any, array: Any, offset: Any) -> Any:
    """Read `WIDTH` values of a contiguous array, from a flat offset."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, array, *given), align=8)

    return _LANES(array, types.int64), generate


@_intrinsic(lambda array, offset, lanes: array.put(range(offset, offset + WIDTH), lanes))
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write `WIDTH` values into a contiguous array, from a flat offset."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.store(given[2], _address(context, builder, array, *given[:2]), align=8)

    return types.void(array, types.int64, _LANES), generate


@_intrinsic(lambda lanes: np.packbits(lanes > 0, bitorder="little").item())
def positive(typing: Any, lanes: Any) -> Any:
    """Return an integer whose bit k says whether lane k is over zero."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        over = builder.fcmp_ordered(">", given[0], _VECTOR(None))
        return builder.zext(builder.bitcast(over, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(_LANES), generate


def _chooser(comparison: str, plain: np.ufunc) -> Any:
    """Define a function of two vectors, which takes the first wherever the comparison holds, and else the second."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, *given), *given)

    return _intrinsic(plain)(lambda typing, a, b: (_LANES(_LANES, _LANES), generate))


def _define(python_operator: Callable[..., Any], instruction: str) -> None:
    """Make an operator of Python's apply one of LLVM's instructions to two vectors."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return getattr(builder, instruction)(*given, flags=["contract"])

    type_callable(python_operator)(lambda typing: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(python_operator, _LanesType, _LanesType)(generate)


minimum = _chooser("<", np.minimum)
maximum = _chooser(">", np.maximum)
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
