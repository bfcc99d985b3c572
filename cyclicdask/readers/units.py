"""Recognising physical units, and the kind of sensor that measures in them."""

import re

_MOTION = r"g|([mc]?m|deg|degrees?|°|rad)(/(s|sec)(\^?2|²|/s)?)?|dps"
_FORCE = r"k?n([ .·*-]?mm?)?"
UNIT = rf"{_MOTION}|{_FORCE}|[mµμunkfp]?(s|secs?|v|t|hz|g)(/c?m)?|(micro|milli)?(volts?|seconds?)|a\.?u\.?|%"
"""A pattern for the units that recordings are usually in. It is meant to be matched without regard to case."""


def type_of_unit(unit: str) -> str | None:
    """Return `motion` or `force` if a unit is one of those, and else None."""
    if re.fullmatch(_MOTION, unit, re.IGNORECASE):
        return "motion"
    return "force" if re.fullmatch(_FORCE, unit, re.IGNORECASE) else None
