"""Choosing scans by their columns."""

import contextlib
import operator
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from cyclicdask.errors import JobError, suggestion
from cyclicdask.model.table import IDENTITY, Cell, ScanTable

Value = str | bool | int | float


class Comparison(BaseModel):
    """Conditions that must all hold. A scan without a value fails each of them."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)

    lt: float | None = Field(None, description="Less than.")
    le: float | None = Field(None, description="At most.")
    gt: float | None = Field(None, description="More than.")
    ge: float | None = Field(None, description="At least.")
    ne: Value | tuple[Value, ...] | None = Field(None, description="None of these values.")


Selection = dict[str, Value | tuple[Value, ...] | Comparison]


def _number(cell: Cell) -> float:
    with contextlib.suppress(ValueError, TypeError):
        return float(cell)  # type: ignore[arg-type]
    return np.nan


def _among(name: str, cells: Sequence[Cell], wanted: Value | tuple[Value, ...], strict: bool) -> np.ndarray:
    """Mark the cells that hold a wanted value. Without an exact match, both `1` and `sub-01` find `01`."""
    present = set(cells) - {None}
    prefix = f"{IDENTITY[name]}-" if name in IDENTITY else ""
    chosen: set[Cell] = set()
    for value in wanted if isinstance(wanted, tuple) else (wanted,):
        bare = value.removeprefix(prefix) if isinstance(value, str) else value
        found = present & {value, bare} or {cell for cell in present if _number(cell) == _number(bare)}
        if strict and not found:
            hint = suggestion(str(value), sorted(map(str, present)))
            raise JobError(name, f"no scan has {name} = {value!r}. {hint}")
        chosen |= found
    return np.array([cell in chosen for cell in cells], bool)


def select(table: ScanTable, selection: Mapping[str, Value | tuple[Value, ...] | Comparison]) -> np.ndarray:
    """Mark the rows that meet every condition. A value that no scan has is refused as a likely typing error."""
    mask = np.ones(len(table), bool)
    for name, condition in selection.items():
        cells = table.require(name, name)
        if not isinstance(condition, Comparison):
            mask &= _among(name, cells, condition, strict=True)
            continue
        mask &= np.array([cell is not None for cell in cells])
        for test, bound in condition.model_dump(exclude_none=True).items():
            if test == "ne":
                mask &= ~_among(name, cells, bound, strict=False)
                continue
            numbers = np.array([_number(cell) for cell in cells])
            if np.isnan(numbers).all():
                raise JobError((name, test), f"{name!r} holds text, not numbers. List the values to keep.")
            mask &= getattr(operator, test)(numbers, bound)
    return mask
