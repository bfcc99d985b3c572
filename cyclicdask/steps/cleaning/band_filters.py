"""The pass band and the notches of `preprocess`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field

from cyclicdask.errors import JobError, listing
from cyclicdask.model.outline import Outline, describe_rate
from cyclicdask.model.validation import Off
from cyclicdask.numerics.filter_design import Family, band_sections, notch_section
from cyclicdask.numerics.filtering import filter_both_ways
from cyclicdask.steps.cleaning.envelopes import filter_mirrored, remove_hum

NAMED_BANDS = {"emg": (20, 450), "dissertation": (None, 100)}


def _edges(band: Any) -> Any:
    if isinstance(band, str) and band not in NAMED_BANDS:
        raise ValueError(f"the bands that have a name are {listing(NAMED_BANDS)}")
    return NAMED_BANDS[band] if isinstance(band, str) else band


Edge = Annotated[Annotated[float, Field(ge=0, allow_inf_nan=False)] | None, Off]
NamedBand = BeforeValidator(_edges, json_schema_input_type=tuple[Edge, Edge] | Literal["emg", "dissertation"] | None)


@dataclass(frozen=True, slots=True)
class Filters:
    """A pass band from `low` to `high` Hz, either of which may be None, and notches."""

    family: Family
    order: int
    low: float | None
    high: float | None
    notches: tuple[float, ...]

    @property
    def edges(self) -> list[float]:
        return [edge for edge in (self.low, self.high) if edge]

    def below(self, nyquist: float) -> tuple[Self, str]:
        """Leave out a high edge and the notches that are not below a frequency. Also name what was left out."""
        high = self.high if self.high and self.high < nyquist else None
        skipped = [f"band edge {self.high:g} Hz"] if high != self.high else []
        skipped += [f"notch {notch:g} Hz" for notch in self.notches if notch >= nyquist]
        notches = tuple(notch for notch in self.notches if notch < nyquist)
        return replace(self, high=high, notches=notches), ", ".join(skipped)

    def apply(self, x: np.ndarray, rate: float, for_envelope: bool) -> None:
        """Filter in place. Before an envelope the notches come first, as mirroring would break the hum's phase."""
        band = band_sections(self.family, self.order, self.low, self.high, rate) if self.edges else None
        if for_envelope:
            for frequency in self.notches:
                remove_hum(x, frequency, rate)
            if band is not None:
                filter_mirrored(band, x, rate / min(self.edges))
            return
        if band is not None:
            filter_both_ways(band, x)
        for frequency in self.notches:
            filter_both_ways(notch_section(frequency, rate), x)


def require_below_nyquist(outline: Outline, parameter: str, what: str, frequencies: list[float]) -> None:
    """Refuse a parameter if the slowest scan cannot hold one of its frequencies. `what` names it in the message."""
    if not frequencies:
        return
    rate, scan = outline.slowest_rate(parameter)
    if max(frequencies) >= rate / 2:
        relation = "above" if max(frequencies) > rate / 2 else "at"
        text = (
            f"{scan}{what} {max(frequencies):g} Hz is {relation} the Nyquist frequency ({rate / 2:.4g} Hz at "
            f"{describe_rate(rate)}). Lower it, or check {'--tr or --rate' if scan else 'rate='}."
        )
        raise JobError(parameter, text)
