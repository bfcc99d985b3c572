"""Describe a step's figures for a report or an export."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import xarray as xr
from matplotlib.figure import Figure

from cyclicdask.model.scan import Event
from cyclicdask.plot import picking


@dataclass(frozen=True, slots=True)
class Panel:
    """A figure that has yet to be drawn.

    `name` is unique in its step, and safe in a file's name. `caption` is plain text on how to read the figure. `draw`
    fills a figure of `size` inches.
    """

    name: str
    caption: str
    draw: Callable[[Figure], object]
    size: tuple[float, float] = (6, 4.5)


@dataclass(frozen=True, slots=True)
class JobData:
    """What a figure may use besides its own step's result.

    `steps` has every result of the job by name. `channels` is the channel table, as columns along `channel`.
    `events` gives a scan's task events by its label, as (onset, duration, type) in seconds. `force` gives the
    force channels of the cohort, if it has any.
    """

    steps: Mapping[str, xr.Dataset] = field(default_factory=dict)
    channels: xr.Dataset = field(default_factory=xr.Dataset)
    events: Callable[[str], list[Event]] = lambda scan: []
    force: Callable[[], xr.DataArray | None] = lambda: None

    def input_of(self, result: xr.Dataset) -> xr.Dataset:
        """Return the result of the step that a step read, which is empty if it read the stored series."""
        return self.steps.get(str(picking.parameter(result, "input", "")).partition(".")[0], xr.Dataset())


Maker = Callable[[xr.Dataset, JobData], Iterator[Panel]]
MAKERS: dict[str, Maker] = {}


def panels_of(*kinds: str) -> Callable[[Maker], Maker]:
    """Declare that a function yields the figures of these kinds of step.

    It is given the step's lazy result, at one setting of any sweep, and the job's other data.
    """

    def declare(maker: Maker) -> Maker:
        MAKERS.update(dict.fromkeys(kinds, maker))
        return maker

    return declare


def panel_of(
    name: str, caption: str, size: tuple[float, float], plot: Callable[..., object], *data: Any, **options: Any
) -> Panel:
    """Return the panel that `plot(*data, **options)` draws on one pair of axes."""
    return Panel(name, caption, lambda figure: plot(*data, **options, ax=figure.subplots()), size)
