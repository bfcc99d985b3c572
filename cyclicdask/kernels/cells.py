"""Splitting delimited text into cells and reading its numbers, without the GIL and correctly rounded."""

from fractions import Fraction
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros

from cyclicdask.kernels.jit import exact_kernel, inlined, intrinsic, variable

NUMBER, MISSING, EMPTY, TEXT = 0, 1, 2, 3
"""Kinds of cell. MISSING is NaN, NA or n/a. TEXT is whatever else was not read here, some numbers included."""
BLANKS = 0
"""The delimiter that stands for any run of spaces and tabs."""
PADDING = "x" * 8

_TENS = 10 ** np.arange(9, dtype=np.uint64)
_MOST_BEFORE = np.uint64(10**19) // _TENS
_REACH = 60
_HIGH = np.array([float(Fraction(10) ** e) for e in range(-_REACH, _REACH + 1)])
_LOW = np.array([float(Fraction(10) ** (i - _REACH) - Fraction(high)) for i, high in enumerate(_HIGH)])
_NEWLINE, _QUOTE, _SPACE, _TAB, _RETURN, _MINUS, _PLUS, _ZERO = b'\n" \t\r-+0'


@inlined
def _scaled(digits: np.uint64, exponent: int) -> float:
    """`digits × 10^exponent` in twice the precision; NaN if that is too close to a tie to round safely."""
    if abs(exponent) > _REACH:
        return np.nan
    high, low = _HIGH[exponent + _REACH], _LOW[exponent + _REACH]
    rest = digits & np.uint64(2047)
    a = np.float64(digits - rest)
    product = a * high
    a_split, b_split = 134217729.0 * a, 134217729.0 * high  # Dekker's exact product
    a_top, b_top = a_split - (a_split - a), b_split - (b_split - high)
    error = ((a_top * b_top - product) + a_top * (high - b_top) + (a - a_top) * b_top) + (a - a_top) * (high - b_top)
    tail = error + a * low + np.float64(rest) * high
    doubt = abs(tail) * 1e-15 + product * 1e-30
    return product + tail if product + (tail - doubt) == product + (tail + doubt) else np.nan


@intrinsic
def _word(typing: Any, text: Any, at: Any) -> Any:
    """Eight bytes as one little-endian number."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        where = builder.gep(context.make_array(text)(context, builder, given[0]).data, [given[1]])
        return builder.load(builder.bitcast(where, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(text, types.uint64), generate


@inlined
def _leading_digits(word: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The number that a word starts with, and its length. A branch for each digit would be mispredicted."""
    u = np.uint64
    word ^= u(0x3030303030303030)
    others = (word | (word + u(0x7676767676767676))) & u(0x8080808080808080)
    count = trailing_zeros(others) >> u(3)  # type: ignore[call-arg]
    half = u(32) - u(4) * count
    word = word << half << half
    word = (word * u(2561) >> u(8)) & u(0x00FF00FF00FF00FF)
    word = (word * u(6553601) >> u(16)) & u(0x0000FFFF0000FFFF)
    return word * u(42949672960001) >> u(32), count


@exact_kernel
def _count(text: np.ndarray, lowest: int, more: int) -> int:
    """Bytes from `lowest` to `lowest + more`. Counting a block in one byte keeps the vectors dense."""
    total, low, width = 0, np.uint8(lowest), np.uint8(more)
    for first in range(0, len(text) - 127, 128):
        count = np.uint8(0)
        for i in range(128):
            count = np.uint8(count + (np.uint8(text[np.uint64(first + i)] - low) <= width))
        total += int(np.int64(count))
    for byte in text[len(text) // 128 * 128 :]:
        total += bool(np.uint8(byte - low) <= width)
    return total


@exact_kernel
def split_cells(text: np.ndarray, delimiter: int, point: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Read text that ends in a newline and then `PADDING`.

    Returns each cell's value and kind; each line's first cell and first byte, with one more for the end; and
    each TEXT cell's index, first byte and end.
    """
    lines, separators = (
        _count(text, variable(_NEWLINE), variable(0)),
        _count(text, delimiter, _SPACE if delimiter == BLANKS else 0),
    )
    values, kinds = np.empty(lines + separators), np.empty(lines + separators, np.uint8)
    starts, spans = np.zeros((lines + 1, 2), np.int64), np.empty((lines + separators, 3), np.int64)
    one = np.uint64(1)
    at = cell = np.uint64(0)  # unsigned, so that indexing needs no test for a negative
    texts = 0
    for line in range(lines):
        while True:
            while text[at] <= _SPACE and text[at] != delimiter + (delimiter == BLANKS) * 256 and text[at] != _NEWLINE:
                at += one
            if delimiter == BLANKS and text[at] == _NEWLINE:
                break
            quoted = text[at] == _QUOTE
            at += np.uint64(quoted)
            first, negative = at, text[at] == _MINUS
            at += np.uint64(negative | (text[at] == _PLUS))
            digits, count, exponent, fraction, overflow = np.uint64(0), 0, 0, False, False
            while True:
                part, size = _leading_digits(_word(text, at))
                overflow |= digits >= _MOST_BEFORE[size]
                digits, at, count = digits * _TENS[size] + part, at + size, count + int(np.int64(size))
                exponent -= int(np.int64(size)) * fraction
                if not fraction and text[at] == point and (quoted or point != delimiter):
                    fraction, at = True, at + one
                elif np.uint8(text[at] - _ZERO) >= 10:
                    break
            if count and text[at] | 32 == ord("e"):
                at += one
                sign, power = -1 if text[at] == _MINUS else 1, 0
                at += np.uint64((text[at] == _MINUS) | (text[at] == _PLUS))
                count *= bool(np.uint8(text[at] - _ZERO) < 10)
                while np.uint8(text[at] - _ZERO) < 10 and power < 1000:
                    power = power * 10 + (text[at] - _ZERO)
                    at += one
                exponent += sign * power
            value = np.nan
            if count and not overflow:
                if digits < 2**53 and -22 <= exponent <= 0:  # both are exact, so one rounding is all there is
                    value = np.float64(np.int64(digits)) / _HIGH[_REACH - exponent]
                else:
                    value = _scaled(digits, exponent)
            kind, end = NUMBER if value == value else TEXT, at
            if quoted or (text[at] != delimiter and text[at] != _NEWLINE):
                while text[at] != _NEWLINE:
                    blank = text[at] == _SPACE or text[at] == _TAB or text[at] == _RETURN
                    if text[at] == _QUOTE:
                        quoted = not quoted and text[at - one] == _QUOTE
                    elif not quoted and (blank if delimiter == BLANKS else text[at] == delimiter):
                        break
                    elif not blank:
                        kind, end = TEXT, at + one
                    at += one
            if kind == TEXT:
                value, length = np.nan, end - first
                if length == 0:
                    kind = EMPTY
                elif length <= 3 and text[first] | 32 == ord("n"):
                    middle, last = text[first + one] | 32, text[end - one] | 32
                    if (last == ord("a") and (length == 2 or middle == ord("/"))) or (
                        middle == ord("a") and last == ord("n")
                    ):
                        kind = MISSING
                if kind == TEXT:
                    spans[texts, 0], spans[texts, 1], spans[texts, 2] = cell, first, end
                    texts += 1
            values[cell], kinds[cell] = -value if negative else value, kind
            cell += one
            if text[at] == _NEWLINE:
                break
            at += one
        at += one
        starts[line + 1, 0], starts[line + 1, 1] = cell, at
    return values[:cell], kinds[:cell], starts, spans[:texts]
