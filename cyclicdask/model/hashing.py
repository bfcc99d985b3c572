"""Content keys. Stores depend on these staying the same from release to release."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import xxhash


def _described(dtype: np.dtype, shape: tuple[int, ...], blocks: Iterable[np.ndarray]) -> list[Any]:
    hashed = xxhash.xxh3_128()
    for block in blocks:
        hashed.update(np.ascontiguousarray(block, dtype).data)
    return [dtype.str, shape, hashed.hexdigest()]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        return _described(value.dtype, value.shape, [value])
    return value.tolist()


def digest(*parts: Any) -> str:
    """Give a 128-bit key for JSON-like values and arrays."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=_plain).encode())


def digest_in_blocks(shape: tuple[int, ...], blocks: Iterable[np.ndarray]) -> str:
    """Give the `digest` of a float64 array of this `shape`, from its consecutive blocks of rows."""
    return digest(_described(np.dtype(np.float64), shape, blocks))
