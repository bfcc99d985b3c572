"""Splitting delimited text into cells and reading its numbers, without the GIL and correctly rounded."""

from fractions import Fraction

import numpy as np

from cyclicdask.kernels.jit import exact_kernel

NUMBER, MISSING, EMPTY, TEXT = 0, 1, 2, 3
"""Kinds of cell. MISSING is NaN, NA or n/a. TEXT is whatever else was not read here, some numbers included."""
BLANKS = 0
"""The delimiter that stands for any run of spaces and tabs."""

_REACH = 60
_HIGH = np.array([float(Fraction(10) ** e) for e in range(-_REACH, _REACH + 1)])
_LOW = np.array([float(Fraction(10) ** (i - _REACH) - Fraction(high)) for i, high in enumerate(_HIGH)])
_NEWLINE, _QUOTE, _SPACE, _TAB, _RETURN, _MINUS, _PLUS, _ZERO = b'\n" \t\r-+0'


@exact_kernel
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


@exact_kernel
def split_cells(text: np.ndarray, delimiter: int, point: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Read text that ends in a newline.

    Returns each cell's value and kind; each line's first cell and first byte, with one more for the end; and
    each TEXT cell's index, first byte and end.
    """
    lines = separators = 0
    for byte in text:
        lines += byte == _NEWLINE
        separators += (byte == delimiter) | ((delimiter == BLANKS) & (byte <= _SPACE))
    values, kinds = np.empty(lines + separators), np.empty(lines + separators, np.uint8)
    starts, spans = np.zeros((lines + 1, 2), np.int64), np.empty((lines + separators, 3), np.int64)
    one, ten = np.uint64(1), np.uint64(10)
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
            digits, begin, exponent = np.uint64(0), at, 0
            while np.uint8(text[at] - _ZERO) < 10:
                digits = digits * ten + np.uint64(text[at] - _ZERO)
                at += one
            count = np.int64(at - begin)
            significant = count if digits or count > 19 else 0
            if text[at] == point and (quoted or point != delimiter):
                at += one
                begin = at
                while not significant and text[at] == _ZERO:
                    at += one
                leading = at
                while np.uint8(text[at] - _ZERO) < 10:
                    digits = digits * ten + np.uint64(text[at] - _ZERO)
                    at += one
                exponent = -int(np.int64(at - begin))
                count, significant = count - exponent, significant + np.int64(at - leading)
            if count and text[at] | 32 == ord("e"):
                at += one
                sign, power = -1 if text[at] == _MINUS else 1, 0
                at += np.uint64((text[at] == _MINUS) | (text[at] == _PLUS))
                count *= np.uint8(text[at] - _ZERO) < 10
                while np.uint8(text[at] - _ZERO) < 10 and power < 1000:
                    power = power * 10 + (text[at] - _ZERO)
                    at += one
                exponent += sign * power
            value = np.nan
            if count and significant <= 19:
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
                value, size = np.nan, end - first
                if size == 0:
                    kind = EMPTY
                elif size <= 3 and text[first] | 32 == ord("n"):
                    middle, last = text[first + one] | 32, text[end - one] | 32
                    if (last == ord("a") and (size == 2 or middle == ord("/"))) or (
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
