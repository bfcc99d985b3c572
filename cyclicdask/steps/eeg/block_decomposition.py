"""Strings of symbols from signals, and their complexity by the block decomposition method."""

import numpy as np

from cyclicdask.numerics.jit import inlined, kernel
from cyclicdask.steps.eeg.ctm_tables import BLOCK, CtmTable, pattern_rank

SHORTEST_BLOCK = 2


def blocks(stretches: np.ndarray, shift: int, remainders: bool) -> tuple[np.ndarray, np.ndarray]:
    """The starts and lengths of the blocks in consecutive stretches of these sizes. None spans two."""
    starts, lengths, first = [], [], 0
    for size in stretches.tolist():
        starts.append(np.arange(first, first + size - BLOCK + 1, shift))
        lengths.append(np.full(len(starts[-1]), BLOCK))
        first += size
        if remainders and size % BLOCK >= SHORTEST_BLOCK:
            starts.append(np.array([first - size % BLOCK]))
            lengths.append(np.array([size % BLOCK]))
    return np.concatenate(starts), np.concatenate(lengths)


@kernel
def _levels(row: np.ndarray, most: int) -> np.ndarray:
    """The distinct values, in no order; the search stops at one more than `most`."""
    levels, count = np.empty(most + 1), 0
    for value in row:
        new = True
        for i in range(count):
            new &= levels[i] != value
        if new:
            levels[count] = value
            count += 1
            if count > most:
                break
    return levels[:count]


@kernel
def _exceeded(x: np.ndarray, edges: np.ndarray, keep_levels: bool) -> np.ndarray:
    strings = np.zeros(x.shape, np.uint8)
    for r in range(len(x)):
        row, string, own = x[r], strings[r], edges[r]
        if keep_levels:
            levels = _levels(row, len(own) + 1)
            own = levels if len(levels) <= len(own) + 1 else own
        for edge in own:
            for t in range(len(row)):
                string[t] += row[t] > edge
    return strings


def above(x: np.ndarray, threshold: np.ndarray) -> np.ndarray:
    """1 where a row exceeds its threshold."""
    return _exceeded(x, threshold.reshape(len(x), 1), False)


def quantile_symbols(x: np.ndarray, symbols: int) -> np.ndarray:
    """How many of its row's quantiles each value exceeds. A row with no more values than symbols keeps them."""
    places = (x.shape[1] - 1) * np.arange(1, symbols) // symbols  # no sample lies between these and the quantiles
    ordered = np.partition(x, places[0], axis=1) if symbols == 2 else np.sort(x, axis=1)
    return _exceeded(x, np.ascontiguousarray(ordered[:, places]), True)


@inlined
def _code(string: np.ndarray, first: int, length: int, bits: int) -> int:
    """A number for a block: a one, then its symbols."""
    code = 1
    for i in range(length):
        code = (code << bits) | string[np.uint64(first + i)]
    return code


@inlined
def _repeats(counts: np.ndarray, used: np.ndarray) -> float:
    """The sum of the logarithms of the counters that were used, which it clears."""
    total = 0.0
    for place in used:
        if counts[place] > 1:
            total += np.log2(counts[place])
        counts[place] = 0
    return total


@kernel
def _binary(strings: np.ndarray, starts: np.ndarray, lengths: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Every possible block has its own counter. A block's rank is its code, inverted if it starts with a one."""
    totals, counts, seen = np.zeros(len(strings)), np.zeros(2 << BLOCK, np.int64), np.empty(len(starts), np.int64)
    for r in range(len(strings)):
        string, distinct, total = strings[r], 0, 0.0
        for b in range(len(starts)):
            length = lengths[b]
            code = _code(string, starts[b], BLOCK, 1) if length == BLOCK else _code(string, starts[b], length, 1)
            half, new = 1 << (length - 1), counts[code] == 0
            total += new * values[half + ((code ^ -np.int64(string[starts[b]])) & (half - 1))]
            seen[distinct] = code
            distinct += new
            counts[code] += 1
        totals[r] = total + _repeats(counts, seen[:distinct])
    return totals


@kernel
def _general(
    strings: np.ndarray, starts: np.ndarray, lengths: np.ndarray,
    completions: np.ndarray, offsets: np.ndarray, values: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Blocks are counted in a hash table. Look-ups come after, so that their cache misses overlap."""
    bits = int(np.log2(len(starts))) + 3
    totals, codes, counts = np.zeros(len(strings)), np.zeros(1 << bits, np.int64), np.zeros(1 << bits, np.int64)
    slots, entries = np.empty(len(starts), np.int64), np.empty(len(starts), np.int64)
    for r in range(len(strings)):
        string, distinct, total = strings[r], 0, 0.0
        for b in range(len(starts)):
            code = _code(string, starts[b], lengths[b], 4)
            slot = ((code * 0x2545F4914F6CDD1D) >> (64 - bits)) & (len(codes) - 1)
            while counts[slot] and codes[slot] != code:
                slot = (slot + 1) & (len(codes) - 1)
            if not counts[slot]:
                codes[slot], slots[distinct] = code, slot
                entries[distinct] = offsets[lengths[b]] + pattern_rank(string, starts[b], lengths[b], completions)[0]
                distinct += 1
            counts[slot] += 1
        for entry in entries[:distinct]:
            total += values[entry]
        totals[r] = total + _repeats(counts, slots[:distinct])
    return totals


def bdm(strings: np.ndarray, starts: np.ndarray, lengths: np.ndarray, table: CtmTable) -> np.ndarray:
    """For each row, the sum over its distinct blocks of their complexity and the log of their count."""
    if table.symbols == 2:
        return _binary(strings, starts, lengths, table.values)
    return _general(strings, starts, lengths, table.completions, table.offsets, table.values)
