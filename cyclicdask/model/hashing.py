"""Content keys. Stores depend on these staying the same from release to release."""

import json
from typing import Any

import numpy as np
import xxhash


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        return [value.dtype.str, value.shape, xxhash.xxh3_128_hexdigest(np.ascontiguousarray(value).data)]
    return value.tolist()


def digest(*parts: Any) -> str:
    """Give a 128-bit key for JSON-like values and arrays."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=_plain).encode())
