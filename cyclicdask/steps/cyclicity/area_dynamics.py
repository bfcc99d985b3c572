"""How areas build up over time (Abraham 2022, Eq. 3.9, section 4.3.3 and Appendix B)."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from cyclicdask.errors import ScanError
from cyclicdask.model.breaks import centre_sides, leave_gaps
from cyclicdask.model.findings import LEVEL
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import PAIR, Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep, Use
from cyclicdask.model.validation import Channels, Off, Pairs
from cyclicdask.numerics.conditioning import end_matched
from cyclicdask.numerics.missing import Usable, stretches, usable
from cyclicdask.numerics.sides import by_side, find_sides
from cyclicdask.steps.cleaning.choice import chosen_series, dominant_channels
from cyclicdask.steps.cyclicity.events.area_curves import FoundEvents, area_curve
from cyclicdask.steps.cyclicity.events.persistence_events import persistence_events
from cyclicdask.steps.cyclicity.events.slope_events import slope_events
from cyclicdask.steps.cyclicity.events.steady_events import greatest_steadiness, span_grid, steady_events
from cyclicdask.steps.cyclicity.nulls.flattening import flattened, has_enough_cycles, time_scales_of, z_scores

Span = Annotated[int, Field(ge=1, le=10**9)]
Finder = Callable[[np.ndarray], FoundEvents]
"""A function that finds the events of some pairs of channels."""
EVENT = ("pair", "event")
ROUNDING = 1e-12
"""An area this small beside the product of the pair's amplitudes is rounding error."""
TIE_MARGIN = 1 + 1e-9
"""A surrogate that is as steady as the scan but for rounding error counts as an exceedance."""


class AreaDynamics(ScanStep):
    """Find the bursts in which one channel leads another.

    A pair's area curve is the running sum of its terms in the lead matrix. With the `slope` method, an event is a run
    of overlapping or touching intervals of one sign whose slope is over the threshold. With `persistence`, it is a
    minimum and a maximum of the detrended curve whose sublevel persistence is over the threshold. Such events locate a
    pair's strongest bursts. They are not a test, since noise has as many. No event spans a break in the recording.

    With `surrogates`, an interval counts by its steadiness, `(Σ a)² / Σ a²` over its increments of area a, since a
    steep slope may be only a large amplitude. Spans grow by half from the shortest to the longest. The threshold is the
    95th percentile of the surrogates' greatest steadiness over all pairs and intervals, so a scan has events only if
    its `p` is 0.05 or less.

    The longest span should cover two or more cycles of the signal, or the test has little power. A narrow rhythm has
    steady bursts by chance, so test a lasting lag with `cyclicity_test` instead. A scan of under four cycles cannot be
    tested: its `p` is NaN, and it has no events.
    """

    kind = "area_dynamics"
    at_breaks = (centre_sides, leave_gaps)
    version = 3
    outputs: ClassVar = {
        "events": Output(PAIR, "Events in which a leads b"),
        "directed_fraction": Output(PAIR, "Share of the kept time spent in those events"),
        "bursts": Output(("time",), "Pairs in an event from this sample to the next"),
        "p": Output(
            (), "Share of surrogates with as steady an interval in any pair", only_with="surrogates", p_value=True
        ),
        "curve": Output(("pair", "time"), "Running area", only_with="pairs", per_rate=True),
        "event_start": Output(EVENT, "Start: seconds, or samples without a rate", only_with="pairs"),
        "event_end": Output(EVENT, "End: seconds, or samples without a rate", only_with="pairs"),
        "event_direction": Output(EVENT, "+1 when the pair's first channel leads, else -1", only_with="pairs"),
        "event_area": Output(EVENT, "Area gained during the event", only_with="pairs", per_rate=True),
    }

    method: Literal["slope", "persistence"] = Field(
        "slope", description="Whether events are runs of steep intervals, or persistent pairs of extrema."
    )
    spans: tuple[Span, Span] = Field((3, 30), description="The shortest and longest interval, in samples.")
    threshold: float = Field(
        0.5, gt=0, lt=1, description="An event must exceed this share of the pair's largest slope or persistence."
    )
    surrogates: Annotated[Annotated[int, Field(ge=19)] | None, Off] = Field(
        None, description="Keep only events that pass a test against this many surrogates, over all pairs."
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
            raise ValueError('surrogates test intervals of the given spans. Use method = "slope", or leave them out.')
        if any(a == b for a, b in self.pairs or ()):
            raise ValueError("a pair names one channel twice. Name two channels.")
        return self

    def is_random(self) -> bool:
        return bool(self.surrogates)

    def seconds(self, samples: int, channels: int) -> float:
        return 2e-4 + samples * channels**2 * (2e-9 + 1e-9 * (self.surrogates or 0))

    def uses(self) -> dict[str, Use]:
        return {"channels": dominant_channels(self.channels)}

    def plan(self, outline: Outline) -> Self:
        listed = self.channels if isinstance(self.channels, tuple) else ()
        outline.require_channels(listed, "channels")
        outline.require_channels((name for pair in self.pairs or () for name in pair), "pairs")
        return self

    def compute(self, data: Result, context: Context) -> Result:
        chosen = context.given.get("channels", self.channels)
        paired = [name for pair in self.pairs or () for name in pair]
        series, channels = chosen_series(data, chosen and [*chosen, *paired])
        x = usable(series, data.breaks)
        paths = np.ascontiguousarray(x.by_side(end_matched).T)
        joined = np.append(x.kept[1:] & x.kept[:-1], False)
        runs = stretches(x.kept)
        self._require_stretch(runs)
        values: dict[str, Any] = {}
        if self.surrogates:
            find, values["p"] = self._tested(x, joined, runs, context)
        else:
            find = self._strongest(x, paths, joined, runs)
        a, b = np.triu_indices(len(paths), 1)
        totals, bursts, _ = find(np.stack([a, b], axis=1))
        events, steps = matrices = np.zeros((2, len(paths), len(paths)))
        matrices[:, a, b], matrices[:, b, a] = totals.T
        values |= {
            "events": x.pairs(events),
            "directed_fraction": x.pairs(steps / np.count_nonzero(joined)),
            "bursts": np.where(x.kept, bursts, np.nan),
        }
        start = data.start + x.first
        labels = {"channel": channels}
        if self.pairs:
            named = {f"{a} → {b}": (a, b) for a, b in self.pairs}
            place = {name: i for i, name in enumerate(np.array(channels, object)[x.live])}
            rows = [[place[a], place[b]] if a in place and b in place else None for a, b in named.values()]
            values |= _curves_and_events(rows, paths, x.kept, find, start, data.rate or 1)
            labels["pair"] = tuple(named)
        return Result(values, labels, data.rate, start)

    def _require_stretch(self, runs: np.ndarray) -> None:
        """Refuse a scan that has no room for an event between its gaps."""
        longest = np.diff(runs).max()
        needed = self.spans[0] + 1 if self.method == "slope" else 2
        if longest < needed:
            raise ScanError(
                f"its longest unbroken stretch has {longest} samples, too short for an event, which needs {needed}. "
                "Shorten `spans`, or leave the scan out."
            )

    def _strongest(self, x: Usable, paths: np.ndarray, joined: np.ndarray, runs: np.ndarray) -> Finder:
        """Find events by `threshold`, as a share of each pair's own largest slope or persistence."""
        amplitude = np.abs(paths).max(axis=1)
        times = np.flatnonzero(x.kept)
        sides = np.searchsorted(times, [(side.start, side.stop) for side in find_sides(x.kept, x.breaks)])

        def find(pairs: np.ndarray) -> FoundEvents:
            floors = ROUNDING * (amplitude[pairs[:, 0]] * amplitude[pairs[:, 1]])
            if self.method == "persistence":
                return persistence_events(paths, pairs, joined, floors, self.threshold, times, sides)
            return slope_events(paths, pairs, floors, self.threshold, runs, *self.spans)

        return find

    def _tested(self, x: Usable, joined: np.ndarray, runs: np.ndarray, context: Context) -> tuple[Finder, float]:
        """Find the events that at most 5% of the surrogates match in any pair. Also give the scan's p-value."""
        from cyclicdask.steps.cyclicity.nulls.burst_surrogates import burst_surrogates  # scipy.fft is slow to import

        assert self.surrogates
        scores, _ = z_scores(x.values, x.kept)
        paths = np.ascontiguousarray(scores.T)
        spans = span_grid(self.spans[0], min(self.spans[1], np.diff(runs).max() - 1))
        time_scales = time_scales_of(scores, x.kept)
        if len(paths) < 2 or not has_enough_cycles(x.kept, time_scales):
            return lambda pairs: steady_events(paths, pairs, joined, np.inf, runs, spans), np.nan
        flat = by_side(lambda side, kept: flattened(side, kept, time_scales), scores, x.kept, x.breaks)
        surrogates, kept = burst_surrogates(flat, x.kept, time_scales, self.surrogates, context.rng(self.kind))
        surrogate_runs = stretches(kept)
        null = TIE_MARGIN * np.sort([greatest_steadiness(path, surrogate_runs, spans) for path in surrogates])
        null = np.maximum(null, 1)  # what a single increment reaches
        cut = null[-int(LEVEL * (1 + self.surrogates))]
        exceedances = np.count_nonzero(null >= greatest_steadiness(paths, runs, spans))
        p = (1 + exceedances) / (1 + self.surrogates)
        return lambda pairs: steady_events(paths, pairs, joined, cut, runs, spans), p


def _curves_and_events(
    pairs: list[list[int] | None], paths: np.ndarray, kept: np.ndarray, find: Finder, start: float, rate: float
) -> dict[str, Any]:
    """Give the curves and the events of the chosen pairs. A pair with a missing channel is None, and stays NaN."""
    curves = np.full((len(pairs), len(kept)), np.nan)
    found = {}
    for row, pair in enumerate(pairs):
        if pair:
            curves[row] = area_curve(paths[pair[0]], paths[pair[1]])
            found[row] = find(np.array([pair]))[2]
    table = np.full((4, len(pairs), max(map(len, found.values()), default=0)), np.nan)
    for row, events in found.items():
        first, last, direction = events[events[:, 0].argsort(kind="stable")].T
        area = curves[row, last] - curves[row, first]
        table[:, row, : len(events)] = (start + first) / rate, (start + last) / rate, direction, area
    curves[:, ~kept] = np.nan
    names = "event_start", "event_end", "event_direction", "event_area"
    return {"curve": curves, **dict(zip(names, table, strict=True))}
