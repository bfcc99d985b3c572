"""Python's garbage collector, which would take half of a large plan's time, and a tenth of a small command's."""

import contextlib
import gc
import sys
from collections.abc import Iterator
from typing import Any

OBJECTS_BETWEEN = 25_000
MANY_MODULES = 30
"""Fewer are imported in the course of work, whose garbage must not be kept."""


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


def spare_imports() -> None:
    """For a process of our own. What exists at the first collection after many imports is never searched again."""
    modules = 0

    def freeze(phase: str, _: Any) -> None:
        nonlocal modules
        if phase == "start" and len(sys.modules) >= modules + MANY_MODULES:
            gc.freeze()
        modules = len(sys.modules)

    gc.callbacks.append(freeze)
