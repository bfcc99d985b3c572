"""Checking the options of an ingest, as users spell them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cyclicdask.errors import UsageError, suggestion
from cyclicdask.model.scan import ROLES, Role
from cyclicdask.readers.source import LONGEST_TR, Source, Variable

Rates = float | str | Sequence[str] | Mapping[str, float] | None


def _role(text: str) -> Role:
    if text not in ROLES:
        raise UsageError(f"{text!r} is not a role. {suggestion(text, ROLES)}")
    return text


def positive(value: float | None, name: str) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise UsageError(f"{name} is {value:g}. Give a positive number.")
    return value and float(value)


def _rate(value: float | str, is_tr: bool) -> float:
    name = "the TR" if is_tr else "the rate"
    try:
        number = positive(float(value), name) or 0
    except ValueError:
        raise UsageError(
            f"{name} is {value!r}. Give a positive number, such as 0.72, or NYU=2 for some files."
        ) from None
    if is_tr and number > LONGEST_TR:
        raise UsageError(
            f"a TR of {number:g} seconds is too long. If that is milliseconds, give {number / 1000:g}; else give "
            "--rate."
        )
    return 1 / number if is_tr else number


def parse_rates(tr: Rates, rate: Rates) -> dict[str | None, float]:
    """Give the rate for each value of a pattern's field. The key None holds the rate of all other files."""
    rates: dict[str | None, float] = {}
    for given, is_tr in ((tr, True), (rate, False)):
        if isinstance(given, Mapping):
            given = [f"{key}={value}" for key, value in given.items()]
        for item in given if isinstance(given, list | tuple) else [] if given is None else [given]:
            key, _, value = str(item).rpartition("=")
            if (key or None) in rates:
                raise UsageError("a rate was given twice. Keep one: the rate is 1 / TR.")
            rates[key or None] = _rate(value, is_tr)
    return rates


def give_rates(sources: Sequence[Source], rates: Mapping[str | None, float]) -> None:
    """Give each rate to the files that have its key in a field of the pattern."""
    for key, rate in rates.items():
        if key is not None:
            chosen = [source for source in sources if key in map(str, (source.identity | source.columns).values())]
            if not chosen:
                raise UsageError(
                    f"a rate was given for {key!r}, but no file has that in a field of --pattern. Check both."
                )
            for source in chosen:
                source.options = replace(source.options, rate=rate)


def parse_variable(text: str) -> Variable:
    """Parse `NAME`, `NAME:ROLE` or `NAME:ROLE:RATE`."""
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
