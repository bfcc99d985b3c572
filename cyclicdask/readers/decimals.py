"""Reading a decimal number from text, correctly rounded.

A branch for each digit would be mispredicted, so the bytes of a number are handled as one vector, which LLVM maps to
whatever registers the processor has. The text must have `MARGIN` spare bytes at each end.
"""

from fractions import Fraction
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from cyclicdask.numerics.bits import leading_zeros
from cyclicdask.numerics.jit import inlined, intrinsic

WINDOW = 32
MARGIN = 2 * WINDOW
Pointer = Any

_REACH = 60
_POWERS = [Fraction(10) ** exponent for exponent in range(-_REACH, _REACH + 1)]
_FACTORS = np.array([[(float(power), float(power - Fraction(float(power))))] for power in _POWERS]) * [[1], [-1]]
"""By exponent and sign: a power of ten, and what its rounding lost."""
_MINUS, _PLUS, _ZERO, _NINE, _E = b"-+09e"
_BYTE, _WORD = ir.IntType(8), ir.IntType(64)
_BYTES = ir.VectorType(_BYTE, WINDOW)


def _load(builder: Any, text: Any, at: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(text, [at]), _BYTES.as_pointer()), align=1)


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_BYTES(ir.Undefined), builder.trunc(number, _BYTE), _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WINDOW)(None))


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """To an array's first item. Unlike the array, it passes between functions without a count of references."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return context.make_array(array)(context, builder, given[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic
def bytes_between(typing: Any, text: Any, at: Any, lowest: Any, highest: Any) -> Any:
    """A bit for each of the `WINDOW` bytes from `at`, set if it is in the range."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        above = builder.sub(_load(builder, *given[:2]), _repeated(builder, given[2]))
        inside = builder.icmp_unsigned("<=", above, _repeated(builder, builder.sub(given[3], given[2])))
        return builder.zext(builder.bitcast(inside, ir.IntType(WINDOW)), _WORD)

    return types.int64(text, types.int64, types.int64, types.int64), generate


@intrinsic
def _digit_groups(typing: Any, text: Any, end: Any, count: Any, unbroken: Any) -> Any:
    """The `count` digits before `end` as four numbers of eight, skipping the byte before the last `unbroken`."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        after, before = (_load(builder, given[0], builder.sub(given[1], _WORD(WINDOW + skip))) for skip in (0, 1))
        place = _BYTES(list(reversed(range(WINDOW))))
        wanted, last = (builder.icmp_signed("<", place, _repeated(builder, number)) for number in given[2:])
        digits = builder.select(wanted, builder.sub(builder.select(last, after, before), _BYTES(_ZERO)), _BYTES(None))
        for size in (1, 2, 4):  # join neighbours: the first of two is the lower in memory, and the higher in value
            pairs, bits = ir.VectorType(ir.IntType(16 * size), WINDOW // (2 * size)), 8 * size
            digits = builder.bitcast(digits, pairs)
            first = builder.mul(builder.and_(digits, pairs(2**bits - 1)), pairs(10**size))
            digits = builder.add(first, builder.lshr(digits, pairs(bits)))
        groups = [builder.extract_element(digits, _WORD(i)) for i in range(4)]
        return context.make_tuple(builder, signature.return_type, groups)

    return types.UniTuple(types.int64, 4)(text, types.int64, types.int64, types.int64), generate


@intrinsic
def _fused(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a × b + c`, rounded once."""
    return types.float64(*[types.float64] * 3), lambda context, builder, signature, given: builder.fma(*given)


@inlined
def _scaled(leading: float, last: float, high: float, low: float) -> float:
    """`(leading × 10⁸ + last) × (high + low)` in twice the precision; NaN if too close to a tie to round safely."""
    digits = _fused(leading, 1e8, last)
    rest, product = _fused(leading, 1e8, -digits) + last, digits * high
    tail, doubt = _fused(digits, high, -product) + digits * low + rest * high, product * 1e-30
    return product + tail if product + (tail - doubt) == product + (tail + doubt) else np.nan


@inlined
def _plain(text: Pointer, first: int, end: int, point: int) -> tuple[int, int, int]:
    """Of digits with an optional sign and point: their count, how many come last in a row, and how many are decimals.

    Anything else has a count of 0.
    """
    others = ~bytes_between(text, end - WINDOW, _ZERO, _NINE) << 64 - WINDOW | 1 << 63 - WINDOW
    last, unsigned = leading_zeros(others), end - first - ((text[first] == _MINUS) | (text[first] == _PLUS))
    if last == unsigned:
        return last, last, 0
    count = last + leading_zeros(others << last << 1)
    return count if count + 1 == unsigned <= WINDOW and text[end - last - 1] == point else 0, last, last


@inlined
def _power(text: Pointer, end: int, digits: int) -> tuple[int, int]:
    """Of an exponent such as `e-05`, which ends in so many digits: where it starts, or -1; and its value."""
    power, sign = 0, text[end - digits - 1]
    for i in range(end - digits, end):
        power = power * 10 + (text[i] - _ZERO)
    start = end - digits - 1 - ((sign == _MINUS) | (sign == _PLUS))
    return start if text[start] | 32 == _E and 0 < digits < 5 else -1, -power if sign == _MINUS else power


@inlined
def read_decimals(text: Pointer, firsts: Pointer, ends: Pointer, cells: int, point: int, values: Pointer) -> int:
    """Put the numbers that these spans spell in `values`, and return how many were left as NaN.

    Those spell no number, or one that needs a slower method.
    """
    groups, factors, unread = np.empty((cells, 4), np.int32), np.empty((cells, 2)), 0
    for i in range(cells):
        first, end, power = firsts[i], ends[i], 0
        count, unbroken, decimals = _plain(text, first, end, point)
        if not count:
            start, power = _power(text, end, unbroken)
            if start > first:
                end = start
                count, unbroken, decimals = _plain(text, first, end, point)
        groups[i, 0], groups[i, 1], groups[i, 2], groups[i, 3] = _digit_groups(text, end, count, unbroken)
        at = np.uint64(power - decimals + _REACH)
        if count and at <= 2 * _REACH:
            negative = np.uint64(text[first] == _MINUS)
            factors[i, 0], factors[i, 1] = _FACTORS[at, negative, 0], _FACTORS[at, negative, 1]
        else:
            factors[i, 0] = factors[i, 1] = np.nan
    for i in range(cells):  # apart, so that it vectorises
        leading = 1e8 * groups[i, 1] + groups[i, 2]
        value = np.copysign(_scaled(leading, np.float64(groups[i, 3]), factors[i, 0], factors[i, 1]), factors[i, 0])
        value = values[i] = value if (groups[i, 0] == 0) & (leading < 1e15) else np.nan
        unread += value != value
    return unread
