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
    """What is known of a step's input before anything is computed.

    Attributes
    ----------
    table
        The selected scans and their columns.
    channels
        The names of the channels.
    rates
        A scan's label for each sampling rate. The label is empty in a direct call.
    auxiliary
        The names of the other channels, by role.
    conditions
        The conditions of the task events.
    sizes
        The lengths of other dimensions, where they are known.
    variable
        The declaration of what is read, if a step made it.
    pending
        The columns that segments will add to the table.
    compared
        The labels of the sweep that the step compares across.
    given
        The names under which a direct call passes results or scans.
    """

    table: ScanTable
    channels: tuple[str, ...]
    rates: Mapping[float | None, str]
    auxiliary: Mapping[Role, tuple[str, ...]] = field(default_factory=dict)
    conditions: tuple[str, ...] = ()
    sizes: Mapping[str, int] = field(default_factory=dict)
    variable: Output | None = None
    pending: frozenset[str] = frozenset()
    compared: tuple[Any, ...] = ()
    given: frozenset[str] = frozenset()

    def slowest_rate(self, parameter: str) -> tuple[float, str]:
        """Return the lowest rate and the start of a message about its scan. Blame `parameter` if a scan has none."""
        if None in self.rates:
            label = self.rates[None]
            remedy = "Ingest it again with --tr or --rate." if label else "Pass rate=, in Hz."
            raise JobError(parameter, f"needs a sampling rate, and {label or 'the series'} has none. {remedy}")
        rate = min(rate for rate in self.rates if rate)
        return rate, f"{self.rates[rate]}: " if self.rates[rate] else ""

    def require_one_rate(self) -> None:
        """Refuse an input whose size depends on the sampling rate, if the scans' rates differ."""
        known = [rate for rate in self.rates if rate]
        if self.variable and self.variable.per_rate and known and max(known) > 1.001 * min(known):
            slow, fast = (f"{self.rates[rate]} has {describe_rate(rate)}" for rate in (min(known), max(known)))
            text = f'grows with the sampling rate, and {slow} but {fast}. Set resample = "slowest" in preprocess.'
            raise JobError("input", text)

    def require_column(self, name: str | None, parameter: str) -> None:
        """Refuse the `parameter` unless the scans have the column `name`."""
        if name is not None and name not in self.pending:
            self.table.require(name, parameter)

    def require_channels(self, names: Iterable[str], parameter: str, others: Iterable[str] = ()) -> None:
        """Refuse the `parameter` unless each of the `names` is a channel, or one of the `others`."""
        known = dict.fromkeys([*self.channels, *others])
        for name in names:
            if name not in known:
                raise JobError(parameter, f"there is no channel {name!r}. {suggestion(name, known)}")
