"""Checking the options of an ingest, as users spell them."""

import math
from collections.abc import Mapping, Sequence

from cyclicdask.core.scan import ROLES, Role
from cyclicdask.errors import UsageError, suggestion
from cyclicdask.readers.source import LONGEST_TR, Variable


def _role(text: str) -> Role:
    if text not in ROLES:
        raise UsageError(f"{text!r} is not a role. {suggestion(text, ROLES)}")
    return text


def positive(value: float | None, name: str) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise UsageError(f"{name} is {value:g}. Give a positive number.")
    return value and float(value)


def parse_rate(tr: float | None, rate: float | None) -> float | None:
    if tr is not None and rate is not None:
        raise UsageError("both a TR and a rate were given. Keep one: the rate is 1 / TR.")
    if tr is not None and tr > LONGEST_TR:
        raise UsageError(
            f"a TR of {tr:g} seconds is too long. If that is milliseconds, give {tr / 1000:g}; else give --rate."
        )
    return 1 / tr if positive(tr, "the TR") and tr else positive(rate, "the rate")


def parse_variable(text: str) -> Variable:
    """`NAME`, `NAME:ROLE` or `NAME:ROLE:RATE`."""
    name, role, rate = [*text.split(":", 2), "", ""][:3]
    try:
        hertz = float(rate) if rate else None
    except ValueError:
        raise UsageError(f"{text!r} does not end in a rate. Write NAME:ROLE:HZ, such as Force:force:100.") from None
    return Variable(name, _role(role or "signal"), positive(hertz, f"the rate of {name}"))


def parse_pairs(given: Mapping[str, str] | Sequence[str] | str, separator: str, example: str) -> dict[str, str]:
    if isinstance(given, Mapping):
        return dict(given)
    pairs = [text.rpartition(separator) for text in ([given] if isinstance(given, str) else given)]
    for key, _, value in pairs:
        if not key:
            raise UsageError(f"{value!r} lacks a {separator!r}. Write it as {example}.")
    return {key: value for key, _, value in pairs}


def parse_roles(given: Mapping[str, str] | Sequence[str] | str) -> tuple[tuple[str, Role], ...]:
    return tuple((name, _role(role)) for name, role in parse_pairs(given, ":", "'ECG*:other'").items())
