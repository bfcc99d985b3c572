"""Strings of symbols from signals, and their complexity by the block decomposition method."""

import numpy as np

from cyclicdask.numerics.jit import inlined, kernel
from cyclicdask.steps.eeg.ctm_tables import BLOCK, CtmTable, pattern_rank

SHORTEST_BLOCK = 2
PRIME = 2**31 - 1
SCATTER = 1_327_217_885
"""These two make Fibonacci hashing that stays within 64 bits. `SCATTER` is 2³¹ over the golden ratio."""


def blocks(stretches: np.ndarray, shift: int, remainders: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts and the lengths of the blocks in consecutive stretches of these sizes. No block spans two."""
    starts = []
    lengths = []
    for stop, size in zip(np.cumsum(stretches).tolist(), stretches.tolist(), strict=True):
        starts.append(np.arange(stop - size, stop - BLOCK + 1, shift))
        lengths.append(np.full(len(starts[-1]), BLOCK))
        if remainders and size % BLOCK >= SHORTEST_BLOCK:
            starts.append(np.array([stop - size % BLOCK]))
            lengths.append(np.array([size % BLOCK]))
    return np.concatenate(starts), np.concatenate(lengths)


def quantile_symbols(x: np.ndarray, symbols: int) -> np.ndarray:
    """Count the quantiles of its row that each value exceeds. A row with no more values than symbols keeps them."""
    ordered = np.sort(x)
    edges = ordered[:, (x.shape[1] - 1) * np.arange(1, symbols) // symbols]  # the samples just below the quantiles
    rises = ordered[:, 1:] > ordered[:, :-1]
    for row in np.flatnonzero(np.count_nonzero(rises, axis=1) < symbols):
        levels = ordered[row, :-1][rises[row]]
        edges[row] = np.inf
        edges[row, : len(levels)] = levels
    return np.add.reduce(x > edges.T[..., None], axis=0, dtype=np.uint8)


@inlined
def _code(string: np.ndarray, first: int, length: int, bits: int) -> int:
    """Number a block by a one, followed by the bits of its symbols."""
    code = 1
    for i in range(length):
        code = (code << bits) | int(string[np.uint64(first + i)])
    return code


@kernel
def _decompose(
    strings: np.ndarray, starts: np.ndarray, lengths: np.ndarray, binary: bool,
    completions: np.ndarray, offsets: np.ndarray, values: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Count each string's distinct blocks in a hash table, and add up their complexities and their counts' logs."""
    bits = int(np.log2(len(starts))) + 3
    codes = np.zeros(1 << bits, np.int64)
    counts = np.zeros(1 << bits, np.int64)
    slots = np.empty(len(starts), np.int64)
    entries = np.empty(len(starts), np.int64)
    totals = np.zeros(len(strings))
    for r, string in enumerate(strings):
        distinct = 0
        for b in range(len(starts)):
            code = _code(string, starts[b], lengths[b], 1 if binary else 4)
            slot = (code % PRIME * SCATTER >> (31 - bits)) & (len(codes) - 1)
            while counts[slot] and codes[slot] != code:
                slot = (slot + 1) & (len(codes) - 1)
            if not counts[slot]:
                codes[slot] = code
                slots[distinct] = slot
                if binary:  # the rank is the code itself, inverted if the block starts with a one
                    rank = (code ^ -np.int64(string[starts[b]])) & ((1 << (lengths[b] - 1)) - 1)
                else:
                    rank = pattern_rank(string, starts[b], lengths[b], completions)[0]
                entries[distinct] = offsets[lengths[b]] + rank
                distinct += 1
            counts[slot] += 1
        for i in range(distinct):  # looking values up afterwards lets their cache misses overlap
            totals[r] += values[entries[i]] + (np.log2(counts[slots[i]]) if counts[slots[i]] > 1 else 0.0)
            counts[slots[i]] = 0
    return totals


def bdm(strings: np.ndarray, starts: np.ndarray, lengths: np.ndarray, table: CtmTable) -> np.ndarray:
    """For each row, sum the complexity of each distinct block and the logarithm of its count."""
    return _decompose(strings, starts, lengths, table.symbols == 2, table.completions, table.offsets, table.values)
