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
    """One variable of a step's results.

    A dimension written `{by}` is named by that parameter's value, and is absent when the parameter is off.
    `only_with` names a parameter without which the variable is absent. A `bulky` variable that another step
    reads is stored only with `keep = true`. A `per_rate` variable depends on the sampling rate in size.
    A `fitted` one depends on the other scans. A `coordinate` describes the other variables, and stays with each.

    `duration` says how the variable's expected value depends on the kept duration. Steps that compare scans put a
    `proportional` one per second, and adjust any `other` for the duration and the censored share.

    `p_value` marks a p-value. A `needs_p` variable is a finding only where the step's `p` is 0.05 or less.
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
    """What a step reads: variables by their dimensions, whichever step made them."""

    description: str
    variables: Mapping[str, tuple[str, ...]]

    def match(self, offered: Mapping[str, tuple[str, ...]], wanted: str | None = None) -> dict[str, str] | None:
        """The offered variable for each one that is needed: the `wanted`, its namesake or the first to fit."""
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
