"""Making results of unequal duration comparable, and cutting scans to one duration."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cyclicdask.model.extent import CLOSING_AREA, EXTENT, KEPT_DURATION, SCALED_DURATION
from cyclicdask.model.outline import Outline
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Stack
from cyclicdask.model.step import Context
from cyclicdask.model.table import ScanTable
from cyclicdask.numerics.grouped import mean_of_known
from cyclicdask.steps.cleaning.features import Units


def _extents(stack: Stack) -> np.ndarray:
    rows = [[result.values.get(name, np.nan) for name in EXTENT] for result in stack.load(stack.rows)]
    return np.array(rows, float).reshape(-1, len(EXTENT))


def read_extents(stack: Stack, context: Context | None = None) -> dict[str, np.ndarray]:
    """Read each row's kept duration, kept share and scaled duration. They are NaN where a row has none."""
    parts = context.map(_extents, stack.shares_to_read()) if context else [_extents(stack)]
    return dict(zip(EXTENT, np.vstack(list(parts)).T, strict=True))


def kept_time_of_units(stack: Stack, units: Units) -> np.ndarray:
    """Sum the time that each unit's mean rests on. Where durations are not known, each row counts the same."""
    durations = read_extents(stack)[KEPT_DURATION]
    durations = np.where(durations > 0, durations, np.nan)
    durations = np.nan_to_num(durations, nan=float(np.nan_to_num(mean_of_known(durations), nan=1)))
    used = units.of_row >= 0
    return np.bincount(units.of_row[used], durations[used])


def per_second(stack: Stack, context: Context | None = None, extents: dict[str, np.ndarray] | None = None) -> Stack:
    """Rescale a variable that grows with the duration, as if each row had the mean duration. Leave others alone.

    Scaling by a sum, such as the quadratic variation, has already divided an area by the time of that sum. Closing a
    short path takes area away, so where durations differ, that part is left out of the rows that state it.
    `extents` are the stack's own, if they have been read already.
    """
    if stack.variable.duration != "proportional":
        return stack
    extents = extents or read_extents(stack, context)
    duration = extents[KEPT_DURATION]
    size = duration / np.nan_to_num(extents[SCALED_DURATION], nan=1)
    known = size > 0
    if not known.any() or _all_equal(size[known]):
        return stack
    factors = size[known].mean() / np.where(known, size, np.nan)
    name = next(iter(stack.names.values()))
    load = functools.partial(_scaled_results, stack.load, name, not _all_equal(duration[known]))
    return replace(stack, rows=list(zip(stack.rows, factors.tolist(), strict=True)), load=load)


def _all_equal(values: np.ndarray) -> bool:
    return bool(np.ptp(values) <= 1e-9 * values.max())


def _scaled_results(
    load: Callable[[Sequence[Any]], Iterable[Result]], name: str, leave_open: bool, rows: Sequence[tuple[Any, float]]
) -> Iterator[Result]:
    for result, (_, factor) in zip(load([row for row, _ in rows]), rows, strict=True):
        values = dict(result.values)
        if name in values:
            if leave_open:
                values[name] = values[name] - values.get(CLOSING_AREA, 0)
            values[name] = values[name] * np.float64(factor)
        yield result.holding(values)


def expected_extents(table: ScanTable) -> tuple[np.ndarray, np.ndarray]:
    """Estimate each scan's kept duration and censored share from its quality figures, for planning."""
    duration = np.array(table.columns["duration"], float)
    if np.isnan(duration).any():
        duration = np.array(table.columns["samples"], float)
    censored = np.array(table.columns["censored_share"], float)
    return duration * (1 - censored), censored


def settled_duration(duration: float | str, outline: Outline, dropped: int = 0) -> float:
    """Return the seconds that a `duration` parameter asks for. `dropped` samples at the start do not count."""
    slowest, _ = outline.slowest_rate("duration")
    if isinstance(duration, float):
        return duration
    kept, _ = expected_extents(outline.table)
    rates = np.array(outline.table.columns.get("rate", slowest), float)
    remaining = kept - dropped / rates
    usable = remaining[remaining > 0]
    return float(usable.min() if len(usable) else kept.max())


def shortened(outline: Outline, duration: float) -> Outline:
    """Describe scans that are cut to so many seconds. How much of them is censored is then no longer known."""
    table = outline.table
    if "duration" not in table.columns:
        return outline
    kept, _ = expected_extents(table)
    columns = {"duration": np.minimum(kept, duration).tolist(), "censored_share": [0.0] * len(table)}
    return replace(outline, table=table.with_columns(columns))


def rows_for(kept: np.ndarray, samples: int) -> int:
    """Count the rows from the start that hold so many kept samples. If there are fewer, that is all the rows."""
    return min(int(np.searchsorted(np.cumsum(kept), samples)) + 1, len(kept))
