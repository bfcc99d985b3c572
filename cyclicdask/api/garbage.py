"""Python's garbage collector, which would take half of a large plan's time."""

import contextlib
import gc
from collections.abc import Iterator

OBJECTS_BETWEEN = 25_000


@contextlib.contextmanager
def seldom_collecting() -> Iterator[None]:
    """Imports and plans make many objects and little garbage. Whoever raised the threshold puts it back."""
    before = gc.get_threshold()
    if not 0 < before[0] < OBJECTS_BETWEEN:
        yield
        return
    gc.set_threshold(OBJECTS_BETWEEN, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)
