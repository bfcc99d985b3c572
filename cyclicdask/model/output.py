"""The declaration of a step's output variables, and of the shapes that steps take as input."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

PAIR = ("channel_a", "channel_b")
CHANNEL_DIMS = ("channel", *PAIR, "channel_c")
Kind = Literal["float", "complex", "int", "bool", "text"]
Dependence = Literal["proportional", "independent", "other"]


@dataclass(frozen=True, slots=True)
class Output:
    """The declaration of one variable of a step's results.

    Parameters
    ----------
    dims
        The variable's dimensions. One written `{by}` is named by that parameter's value, and is absent when the
        parameter is off.
    description
        What the variable is, for the reference and for exports.
    kind
        `float`, `complex`, `int`, `bool` or `text`.
    units
        The units of its values.
    only_with
        A parameter without which the variable is absent.
    bulky
        If another per-scan step reads the results, store this variable only with `keep = true`.
    symmetric, antisymmetric
        How a pair matrix mirrors, so that comparisons count each pair once.
    per_rate
        Its size depends on the sampling rate.
    fitted
        It depends on the other scans.
    coordinate
        It describes the other variables, and stays with each of them.
    duration
        How its expected value depends on the kept duration. Steps that compare scans put a `proportional` one per
        second, take an `independent` one as it is, and adjust any `other` for the duration and the censored share.
    p_value
        It is a p-value.
    needs_p
        It is a finding only where the step's `p` is 0.05 or less.
    """

    dims: tuple[str, ...]
    description: str
    kind: Kind = "float"
    units: str | None = None
    only_with: str | None = None
    bulky: bool = False
    symmetric: bool = False
    antisymmetric: bool = False
    per_rate: bool = False
    fitted: bool = False
    coordinate: bool = False
    duration: Dependence = "other"
    p_value: bool = False
    needs_p: bool = False


@dataclass(frozen=True, slots=True)
class Shape:
    """What a step reads. Variables are matched by their dimensions, whichever step made them.

    Parameters
    ----------
    description
        The input in a few words, for messages.
    variables
        The dimensions of each variable, by the name under which the step gets it. `("...",)` matches any.
    """

    description: str
    variables: Mapping[str, tuple[str, ...]]

    def match(self, offered: Mapping[str, tuple[str, ...]], wanted: str | None = None) -> dict[str, str] | None:
        """Return the `offered` variable for each one that is needed: the `wanted`, its namesake or the first to fit."""
        found = {}
        for position, (name, dims) in enumerate(self.variables.items()):
            fits = [other for other, has in offered.items() if has == dims or (dims == ("...",) and has)]
            if dims == ("...",):  # one number a scan will do, if there is nothing else or it is asked for
                fits += [other for other, has in offered.items() if not has]
            if wanted is not None and position == 0:
                fits = [other for other in fits if other == wanted]
            if not fits:
                return None
            found[name] = name if name in fits else fits[0]
        return found


SERIES = Shape("a series (time, channel)", {"series": ("time", "channel")})
PAIR_MATRIX = Shape("a pair matrix (channel_a, channel_b)", {"matrix": PAIR})
ANY_ARRAY = Shape("any per-scan result", {"values": ("...",)})
SPECTRUM = Shape("a spectrum", {"vector": ("mode", "channel"), "ratio": ()})
