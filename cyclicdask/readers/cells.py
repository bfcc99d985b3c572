"""Splitting delimited text into cells and reading its numbers, without the GIL."""

import numpy as np

from cyclicdask.numerics.bits import trailing_zeros
from cyclicdask.numerics.jit import exact_kernel, inlined
from cyclicdask.readers.decimals import MARGIN, WINDOW, Pointer, bytes_between, pointer, read_decimals

NUMBER, MISSING, EMPTY, TEXT = 0, 1, 2, 3
"""Kinds of cell. MISSING is NaN, NA or n/a. TEXT is whatever else was not read here, some numbers included."""
BLANKS = 0
"""The delimiter that stands for any run of spaces and tabs."""

_BATCH = 512
"""Cells whose numbers are read together, while their text is still in the nearest cache."""
Cells = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
_NEWLINE, _QUOTE, _SPACE, _TAB, _RETURN, _HASH, _PERCENT = b'\n" \t\r#%'


@inlined
def _kind(text: Pointer, first: int, end: int) -> int:
    """Of a cell that is no number."""
    length, middle, last = end - first, text[first + 1] | 32, text[end - 1] | 32
    if 2 <= length <= 3 and text[first] | 32 == ord("n"):
        if last == ord("a") and (length == 2 or middle == ord("/")):
            return MISSING
        if middle == ord("a") and last == ord("n"):
            return MISSING
    return TEXT if length else EMPTY


@inlined
def _stops(text: Pointer, at: int, delimiter: int) -> int:
    """A bit for each of the next `WINDOW` bytes, set for a delimiter, a newline, a blank or a quote."""
    return bytes_between(text, at, 0, _QUOTE) | bytes_between(text, at, delimiter, delimiter)


@inlined
def _cell(text: Pointer, at: int, delimiter: int) -> tuple[int, int, int]:
    """A cell's first byte and its end, without blanks and quotes; and where its delimiter or newline is."""
    while text[at] <= _SPACE and (text[at] != delimiter or delimiter == BLANKS) and text[at] != _NEWLINE:
        at += 1
    quoted = text[at] == _QUOTE
    first = at + quoted
    end = at = first + trailing_zeros(_stops(text, first, delimiter) | 1 << WINDOW)
    while text[at] != _NEWLINE:
        blank = text[at] == _SPACE or text[at] == _TAB or text[at] == _RETURN
        if text[at] == _QUOTE:
            quoted = not quoted and text[at - 1] == _QUOTE
        elif not quoted and (blank if delimiter == BLANKS else text[at] == delimiter):
            break
        elif not blank:
            end = at + 1
        at += 1
    return first, end, at


@inlined
def _line(text: Pointer, at: int, delimiter: int, firsts: Pointer, ends: Pointer, cell: int) -> tuple[int, int]:
    """Note the span of each of a line's cells. Returns the next line's first byte and first cell."""
    plain = _SPACE if delimiter == BLANKS else delimiter
    window, stops = at - 2 * WINDOW, 0
    while True:
        while not stops:
            window += 2 * WINDOW
            stops = _stops(text, window, delimiter) | _stops(text, window + WINDOW, delimiter) << WINDOW
        stop, stops = window + trailing_zeros(stops), stops & (stops - 1)
        if text[stop] == plain:
            firsts[cell], ends[cell] = at, stop
            at, cell = stop + 1, cell + (stop > at or delimiter != BLANKS)
            continue
        first, end, stop = _cell(text, at, delimiter)
        firsts[cell], ends[cell] = first, end
        cell += delimiter != BLANKS or stop > first or text[first - 1] == _QUOTE
        at = stop + 1
        if text[stop] == _NEWLINE:
            return at, cell
        window, stops = at - 2 * WINDOW, 0


@inlined
def _split(padded: np.ndarray, bounds: np.ndarray, lines: int, delimiter: int, point: int) -> Cells:
    """`padded` and `bounds` are the caller's, so that they outlive the pointers to them."""
    most = bounds.shape[1]
    values, kinds = np.empty(most), np.zeros(most, np.uint8)
    starts, spans = np.zeros((lines + 1, 2), np.int64), np.empty((most, 3), np.int64)
    text, firsts, ends = pointer(padded[MARGIN:]), pointer(bounds[0]), pointer(bounds[1])
    at = done = waiting = texts = 0
    for line in range(lines):
        at, waiting = _line(text, at, delimiter, firsts, ends, waiting)
        starts[line + 1, 0], starts[line + 1, 1] = done + waiting, at
        if waiting >= _BATCH or line == lines - 1:
            numbers = pointer(values[done:])
            for i in range(waiting if read_decimals(text, firsts, ends, waiting, point, numbers) else 0):
                if numbers[i] != numbers[i]:
                    kinds[done + i] = _kind(text, firsts[i], ends[i])
                    if kinds[done + i] == TEXT:
                        spans[texts, 0], spans[texts, 1], spans[texts, 2] = done + i, firsts[i], ends[i]
                        texts += 1
            done, waiting = done + waiting, 0
    return values[:done], kinds[:done], starts, spans[:texts]


@exact_kernel
def split_cells(text: np.ndarray, delimiter: int, point: int) -> Cells:
    """Read text, whose last line need not end in a newline.

    Returns each cell's value and kind; each line's first cell and first byte, with one more for the end; and
    each TEXT cell's index, first byte and end.
    """
    padded = np.empty(len(text) + 2 * MARGIN, np.uint8)
    padded[:MARGIN], padded[-MARGIN:] = 0, _NEWLINE
    mark, more = np.uint8(delimiter), np.uint8(_SPACE if delimiter == BLANKS else 0)
    lines, separators, blocks = int(len(text) == 0 or text[-1] != _NEWLINE), 128, len(text) // 128
    for i in range(len(text)):
        padded[np.uint64(MARGIN + i)] = text[i]
    for block in range(blocks):  # counting in one byte keeps the vectors dense
        ends = marks = np.uint8(0)
        for i in range(128):
            byte = text[np.uint64(128 * block + i)]
            ends, marks = np.uint8(ends + (byte == _NEWLINE)), np.uint8(marks + (np.uint8(byte - mark) <= more))
        lines, separators = lines + int(np.int64(ends)), separators + int(np.int64(marks))
    for i in range(128 * blocks, len(text)):
        lines += text[i] == _NEWLINE
    return _split(padded, np.empty((2, lines + separators), np.int64), lines, delimiter, point)


@exact_kernel
def sort_lines(
    text: np.ndarray, kinds: np.ndarray, starts: np.ndarray, spared: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int, np.ndarray]:
    """The comments, which open with `#` or `%` unless they are `spared`; the other lines that are not blank; the
    commonest number of cells in those; and which of them have another.
    """
    lines = len(starts) - 1
    comments, content, odd = np.empty(lines, np.int64), np.empty(lines, np.int64), np.empty(lines, np.int64)
    commented = filled = differing = widest = skipped = 0
    for line in range(lines):
        size, opening = starts[line + 1, 0] - starts[line, 0], text[starts[line, 1]]
        is_spared = skipped < len(spared) and spared[skipped] == line
        skipped += is_spared
        if opening in (_HASH, _PERCENT) and not is_spared:
            comments[commented], commented = line, commented + 1
        elif size > 1 or (size and kinds[starts[line, 0]] != EMPTY):
            content[filled], filled, widest = line, filled + 1, max(widest, size)
    counts, width = np.zeros(widest + 1, np.int64), 0
    for line in content[:filled]:
        counts[starts[line + 1, 0] - starts[line, 0]] += 1
    for size in range(widest + 1):
        width = size if counts[size] >= counts[width] else width
    for line in content[:filled]:
        if starts[line + 1, 0] - starts[line, 0] != width:
            odd[differing], differing = line, differing + 1
    return comments[:commented], content[:filled], width, odd[:differing]
