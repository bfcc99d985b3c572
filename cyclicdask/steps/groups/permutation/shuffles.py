"""Random permutations that stay within blocks and keep families whole."""

import numpy as np


def shuffles(blocks: np.ndarray, families: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `count` permutations. Each gives, for every row, the row whose value it takes.

    A family changes places with one that has as many rows in each block. Its own rows within a block are shuffled too.
    """
    order = np.lexsort([blocks, families])
    alike: dict[tuple[int, ...], list[np.ndarray]] = {}
    for rows in np.split(order, np.flatnonzero(np.diff(families[order])) + 1):
        alike.setdefault(tuple(blocks[rows].tolist()), []).append(rows)
    draws = np.empty((count, len(blocks)), np.int32)
    for pattern in sorted(alike):
        members = np.array(alike[pattern], np.int32)
        moved = members[rng.permuted(np.tile(np.arange(len(members), dtype=np.int32), (count, 1)), axis=1)]
        for block in set(pattern) if len(pattern) > 1 else ():
            places = np.equal(pattern, block)
            moved[..., places] = rng.permuted(moved[..., places], axis=-1)
        draws[:, members] = moved
    return draws
