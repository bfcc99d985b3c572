"""Eight float64 values as one value in a kernel, so that eight recurrences can run side by side in registers.

A compiler vectorises loops over memory, but it keeps no vector from one step of a recurrence to the next. This type
does, and LLVM maps it to whatever registers the processor has. It exists only in compiled code.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
Lanes = Any
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INT = ir.IntType(32)
_intrinsic: Any = intrinsic  # numba removes the first argument, which type checkers cannot know


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


@_intrinsic
def splat(typing: Any, value: Any) -> Any:
    """Put one value in every lane."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), given[0], _INT(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT, WIDTH)(None))

    return _LANES(types.float64), generate


@_intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """Read `WIDTH` values of a contiguous array, from a flat offset."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, array, *given), align=8)

    return _LANES(array, types.int64), generate


@_intrinsic
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write `WIDTH` values into a contiguous array, from a flat offset."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.store(given[2], _address(context, builder, array, *given[:2]), align=8)

    return types.void(array, types.int64, _LANES), generate


def _chooser(comparison: str) -> Any:
    """Define a function of two vectors, which takes the first wherever the comparison holds, and else the second."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, *given), *given)

    return intrinsic(lambda typing, a, b: (_LANES(_LANES, _LANES), generate))


def _define(python_operator: Callable[..., Any], instruction: str) -> None:
    """Make an operator of Python's apply one of LLVM's instructions to two vectors."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return getattr(builder, instruction)(*given, flags=["contract"])

    type_callable(python_operator)(lambda typing: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(python_operator, _LanesType, _LanesType)(generate)


minimum = _chooser("<")
maximum = _chooser(">")
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
