"""Winding numbers (Abraham 2022, Appendix C)."""

from typing import ClassVar

from cyclicdask.model.output import PAIR, Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep
from cyclicdask.numerics.conditioning import end_matched
from cyclicdask.numerics.missing import usable
from cyclicdask.steps.cyclicity.winding import winding_numbers


class WindingNumber(ScanStep):
    """How often each centred, end-matched pair circles the origin. Positive means that a leads b.

    Unlike an area it ignores amplitude. It is a whole number, except that the angle across a gap is not counted.
    """

    kind = "winding_number"
    outputs: ClassVar = {"matrix": Output(PAIR, "Turns; positive when a leads b", antisymmetric=True)}

    def seconds(self, samples: int, channels: int) -> float:
        return 1e-4 + 1e-10 * samples * channels**2

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"], data.breaks)
        return data.derive(matrix=x.pairs(winding_numbers(x.by_side(end_matched), x.kept)))
