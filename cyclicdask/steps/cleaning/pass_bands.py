"""A pass band as a parameter: its two edges, or its name."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from cyclicdask.errors import listing
from cyclicdask.model.validation import Off

Edge = Annotated[Annotated[float, Field(ge=0, allow_inf_nan=False)] | None, Off]
NAMED_BANDS = {"emg": (20, 450), "dissertation": (None, 100)}


def _edges(band: Any) -> Any:
    if isinstance(band, str) and band not in NAMED_BANDS:
        raise ValueError(f"the bands that have a name are {listing(NAMED_BANDS)}")
    return NAMED_BANDS[band] if isinstance(band, str) else band


NamedBand = BeforeValidator(_edges, json_schema_input_type=tuple[Edge, Edge] | Literal["emg", "dissertation"] | None)
