"""Adding up partial results in a tree. Its shape depends on their number alone, so the rounding does too."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

FAN_IN = 8
"""The number of partial results that one step of the tree combines."""
Part = TypeVar("Part")


def add(*parts: Any) -> Any:
    """Add numbers or arrays, or join lists. Tuples of them are added entry by entry."""
    if isinstance(parts[0], tuple):
        return tuple(add(*entries) for entries in zip(*parts, strict=True))
    return functools.reduce(lambda total, part: total + part, parts)


def tree(leaf: Callable[[Any], Part], items: Sequence[Any], combine: Callable[..., Part]) -> Part:
    """Call `leaf` on each item, and combine the results a few neighbours at a time until one is left."""
    if len(items) == 1:
        return leaf(items[0])
    size = 1
    while size * FAN_IN < len(items):
        size *= FAN_IN
    return combine(*(tree(leaf, items[first : first + size], combine) for first in range(0, len(items), size)))


def sum_here(function: Callable[[Any], Any], items: Sequence[Any]) -> Any:
    """Add up a function's results for all the items, in this thread."""
    return tree(function, items, add)
