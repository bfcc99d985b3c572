"""Labels for the values of a swept parameter."""

from typing import Any

SWEPT = "swept"
"""The attribute of a sweep's coordinate that names its step and parameter."""


def sweep_label(value: Any) -> str:
    """Such as `none` for a parameter that is off, or `0.008-0.08` for a band."""
    if isinstance(value, tuple):
        edges = len(value) == 2 and not any(isinstance(part, str | tuple) for part in value)
        return ("-" if edges else ", ").join(map(sweep_label, value))
    return "none" if value is False or value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def sweep_labels(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Booleans and numbers label themselves; anything else is text."""
    kinds = set(map(type, values))
    return values if kinds == {bool} or kinds <= {int, float} else tuple(map(sweep_label, values))
