"""Labels for the values of a swept parameter."""

from typing import Any

SWEPT = "swept"
"""The attribute of a sweep's coordinate that names its step and parameter."""


def sweep_label(value: Any) -> str:
    """Put a value in words, such as `none` for a parameter that is off, or `0.008-0.08` for a band."""
    if isinstance(value, tuple):
        edges = len(value) == 2 and not any(isinstance(part, str | tuple) for part in value)
        return ("-" if edges else ", ").join(map(sweep_label, value))
    if value is False or value is None:
        return "none"
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def sweep_labels(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Label a sweep's values. Booleans and numbers label themselves, and anything else becomes text."""
    kinds = set(map(type, values))
    return values if kinds == {bool} or kinds <= {int, float} else tuple(map(sweep_label, values))
