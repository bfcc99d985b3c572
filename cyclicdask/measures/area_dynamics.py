"""How areas build up over time (Abraham 2022, Eq. 3.9, section 4.3.3 and Appendix B)."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from cyclicdask.core.choice import DOMINANT_CHANNELS, chosen_series
from cyclicdask.core.outline import Outline
from cyclicdask.core.output import PAIR, Output
from cyclicdask.core.result import Result
from cyclicdask.core.step import Context, ScanStep
from cyclicdask.core.validation import Channels, Off, Pairs
from cyclicdask.errors import ScanError
from cyclicdask.kernels.area_curves import area_curve
from cyclicdask.kernels.areas import end_matched
from cyclicdask.kernels.missing import Usable, stretches, usable
from cyclicdask.kernels.persistence_events import persistence_events
from cyclicdask.kernels.slope_events import largest_slopes, slope_events
from cyclicdask.kernels.surrogates import conjugated

Span = Annotated[int, Field(ge=1, le=10**9)]
Finder = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
EVENT = ("pair", "event")
ROUNDING = 1e-12
"""An area this small beside the product of the pair's amplitudes is rounding error."""


class AreaDynamics(ScanStep):
    """Bursts in which one channel leads another.

    A pair's curve is the running sum of its lead-matrix terms. With `slope`, an event is a maximal run of
    overlapping or touching intervals of one sign whose slope is over the threshold. With `persistence`, it is
    a minimum and a maximum of the detrended curve whose sublevel persistence is over the threshold.
    Events locate a pair's strongest bursts. They are no test: noise has as many, unless `surrogates` is set.
    """

    kind = "area_dynamics"
    borrows: ClassVar = {"channels": DOMINANT_CHANNELS}
    outputs: ClassVar = {
        "events": Output(PAIR, "Events in which a leads b"),
        "directed_fraction": Output(PAIR, "Share of the kept time spent in those events"),
        "bursts": Output(("time",), "Pairs in an event from this sample to the next"),
        "curve": Output(("pair", "time"), "Running area", only_with="pairs", per_rate=True),
        "event_start": Output(EVENT, "Start: seconds, or samples without a rate", only_with="pairs"),
        "event_end": Output(EVENT, "End: seconds, or samples without a rate", only_with="pairs"),
        "event_direction": Output(EVENT, "+1 when the pair's first channel leads, else -1", only_with="pairs"),
        "event_area": Output(EVENT, "Area gained during the event", only_with="pairs", per_rate=True),
    }

    method: Literal["slope", "persistence"] = Field("slope", description="How events are found.")
    spans: tuple[Span, Span] = Field((3, 30), description="The shortest and longest interval, in samples.")
    threshold: float = Field(0.5, gt=0, lt=1, description="Share of the pair's largest slope or persistence.")
    surrogates: Annotated[Annotated[int, Field(ge=19)] | None, Off] = Field(
        None, description="Set the threshold at the 95th percentile of the largest slope in this many surrogates."
    )
    channels: Annotated[Channels | str | None, Off] = Field(
        None, description="Channel names, or the name of a `dominant_channels` step. Default: all."
    )
    pairs: Annotated[Pairs | None, Off] = Field(
        None, description='Pairs whose curves and events are stored, such as `[["V1", "M1"]]`.'
    )

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.spans[0] > self.spans[1]:
            raise ValueError(f"spans is {list(self.spans)}. Give the shortest span first.")
        if self.surrogates and self.method != "slope":
            raise ValueError('surrogates set a threshold on slopes. Use method = "slope", or leave them out.')
        if any(a == b for a, b in self.pairs or ()):
            raise ValueError("a pair names one channel twice. Name two channels.")
        return self

    def is_random(self) -> bool:
        return bool(self.surrogates)

    def seconds(self, samples: int, channels: int) -> float:
        return 2e-4 + samples * channels**2 * (2e-9 + 1e-9 * (self.surrogates or 0))

    def plan(self, outline: Outline) -> Self:
        listed = self.channels if isinstance(self.channels, tuple) else ()
        outline.require_channels(listed, "channels")
        outline.require_channels((name for pair in self.pairs or () for name in pair), "pairs")
        return self

    def compute(self, data: Result, context: Context) -> Result:
        chosen = context.given.get("channels", self.channels)
        paired = [name for pair in self.pairs or () for name in pair]
        series, channels = chosen_series(data, chosen and [*chosen, *paired])
        x = usable(series)
        paths = np.ascontiguousarray(end_matched(x.values, x.kept).T)
        steps_before = np.append(0, np.cumsum(x.kept[1:] & x.kept[:-1]))
        find = self._finder(x, paths, steps_before)
        a, b = np.triu_indices(len(paths), 1)
        pairs, amplitude = np.stack([a, b], axis=1), np.abs(paths).max(axis=1)
        floors = ROUNDING * np.outer(amplitude, amplitude)
        if self.surrogates:
            floors[a, b] = floors[b, a] = np.maximum(floors[a, b], self._null_slopes(x, pairs, context))
        tallies, changes, _ = find(pairs, floors[a, b])
        events, steps = np.zeros((2, len(paths), len(paths)))
        events[a, b], events[b, a], steps[a, b], steps[b, a] = tallies.T
        values = {
            "events": x.pairs(events),
            "directed_fraction": x.pairs(steps / steps_before[-1]),
            "bursts": np.where(x.kept, np.cumsum(changes), np.nan),
        }
        start, labels = data.start + x.first, {"channel": channels}
        if self.pairs:
            named = {f"{a} → {b}": (a, b) for a, b in self.pairs}
            place = {name: i for i, name in enumerate(np.array(channels, object)[x.live])}
            rows = [[place[a], place[b]] if a in place and b in place else None for a, b in named.values()]
            values |= _curves_and_events(rows, paths, x.kept, find, floors, start, data.rate or 1)
            labels["pair"] = tuple(named)
        return Result(values, labels, data.rate, start)

    def _finder(self, x: Usable, paths: np.ndarray, steps_before: np.ndarray) -> Finder:
        runs = stretches(x.kept)
        longest, needed = np.diff(runs).max(), self.spans[0] + 1 if self.method == "slope" else 2
        if longest < needed:
            raise ScanError(
                f"its longest unbroken stretch has {longest} samples, too short for an event, which needs {needed}. "
                "Shorten `spans`, or leave the scan out."
            )
        if self.method == "persistence":
            times = np.flatnonzero(x.kept)
            return lambda pairs, floors: persistence_events(paths, pairs, floors, self.threshold, steps_before, times)
        share = 0.0 if self.surrogates else self.threshold
        return lambda pairs, floors: slope_events(paths, pairs, floors, share, steps_before, runs, self.spans)

    def _null_slopes(self, x: Usable, pairs: np.ndarray, context: Context) -> np.ndarray:
        """The slope that a pair exceeds in at most 5% of scans without lags. Only the top ranks are held."""
        assert self.surrogates
        rank, runs = (self.surrogates + 1) // 20, stretches(x.kept)
        top, each = np.zeros((len(pairs), rank)), np.arange(len(pairs))
        for surrogate in conjugated(x.values, x.kept, self.surrogates, context.rng(self.kind)):
            paths = np.ascontiguousarray(end_matched(surrogate, x.kept).T)
            lowest = top.argmin(axis=1)
            top[each, lowest] = np.maximum(top[each, lowest], largest_slopes(paths, pairs, runs, self.spans))
        return top.min(axis=1)


def _curves_and_events(
    pairs: list[list[int] | None], paths: np.ndarray, kept: np.ndarray, find: Finder, floors: np.ndarray,
    start: float, rate: float,
) -> dict[str, Any]:  # fmt: skip
    """A pair with a missing channel is None, and stays NaN."""
    curves, found = np.full((len(pairs), len(kept)), np.nan), {}
    for row, pair in enumerate(pairs):
        if pair:
            area_curve(paths[pair[0]], paths[pair[1]], curves[row])
            found[row] = find(np.array([pair]), floors[pair[:1], pair[1:]])[2]
    table = np.full((4, len(pairs), max(map(len, found.values()), default=0)), np.nan)
    for row, events in found.items():
        first, last, direction = events.T
        area = curves[row, last] - curves[row, first]
        table[:, row, : len(events)] = (start + first) / rate, (start + last) / rate, direction, area
    curves[:, ~kept] = np.nan
    names = "event_start", "event_end", "event_direction", "event_area"
    return {"curve": curves, **dict(zip(names, table, strict=True))}
