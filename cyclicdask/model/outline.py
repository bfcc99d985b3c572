"""What is known of a step's input before anything is computed, for checks at planning."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cyclicdask.errors import JobError, suggestion
from cyclicdask.model.output import Output
from cyclicdask.model.scan import Role
from cyclicdask.model.table import ScanTable


def describe_rate(rate: float) -> str:
    return f"TR {1 / rate:.4g} s" if rate < 10 else f"{rate:.6g} Hz"


@dataclass(frozen=True, slots=True)
class Outline:
    """`rates` gives a scan's label for each sampling rate; the label is empty in a direct call."""

    table: ScanTable
    channels: tuple[str, ...]
    rates: Mapping[float | None, str]
    auxiliary: Mapping[Role, tuple[str, ...]] = field(default_factory=dict)
    conditions: tuple[str, ...] = ()  # of task events
    sizes: Mapping[str, int] = field(default_factory=dict)  # of other dimensions, where they are known
    variable: Output | None = None  # the declaration of what is read, if a step made it
    pending: frozenset[str] = frozenset()  # columns that segments will add to the table
    compared: tuple[Any, ...] = ()  # the labels of the sweep that the step compares across
    given: frozenset[str] = frozenset()  # parameters whose data a direct call passes

    def slowest_rate(self, parameter: str) -> tuple[float, str]:
        """The lowest rate and the start of a message about its scan. Every scan must have a rate."""
        if None in self.rates:
            label = self.rates[None]
            remedy = "Ingest it again with --tr or --rate." if label else "Pass rate=, in Hz."
            raise JobError(parameter, f"needs a sampling rate, and {label or 'the series'} has none. {remedy}")
        rate = min(rate for rate in self.rates if rate)
        return rate, f"{self.rates[rate]}: " if self.rates[rate] else ""

    def require_one_rate(self) -> None:
        """For steps that compare magnitudes between scans."""
        known = [rate for rate in self.rates if rate]
        if self.variable and self.variable.per_rate and known and max(known) > 1.001 * min(known):
            slow, fast = (f"{self.rates[rate]} has {describe_rate(rate)}" for rate in (min(known), max(known)))
            text = f'grows with the sampling rate, and {slow} but {fast}. Set resample = "slowest" in preprocess.'
            raise JobError("input", text)

    def require_column(self, name: str | None, parameter: str) -> None:
        if name is not None and name not in self.pending:
            self.table.require(name, parameter)

    def require_channels(self, names: Iterable[str], parameter: str, others: Iterable[str] = ()) -> None:
        known = dict.fromkeys([*self.channels, *others])
        for name in names:
            if name not in known:
                raise JobError(parameter, f"there is no channel {name!r}. {suggestion(name, known)}")
