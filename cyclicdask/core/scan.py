"""One recording, as readers make it and the store keeps it."""

from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from cyclicdask.core.hashing import digest

Role = Literal["signal", "force", "confound", "other"]
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True, slots=True)
class Block:
    """Channels of one role that were sampled together, as (time, channel). A rate of None is unknown."""

    values: np.ndarray
    channels: tuple[str, ...]
    rate: float | None = None
    role: Role = "signal"

    def samples_digest(self) -> str:
        return digest(self.values.astype(np.float64, copy=False))


@dataclass(frozen=True, slots=True)
class Events:
    """Task events; times are seconds from the scan's first sample."""

    onset: np.ndarray
    duration: np.ndarray
    condition: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Scan:
    """The signal is what steps analyse. Auxiliary channels start with it, and may have their own rate."""

    signal: Block
    auxiliary: tuple[Block, ...] = field(default=())
    events: Events | None = None

    def names(self, role: Role) -> list[str]:
        return [name for block in self.auxiliary if block.role == role for name in block.channels]

    def sampled(self, name: str, samples: int, rate: float | None, start: float) -> np.ndarray | None:
        """An auxiliary channel at the times of a series that was derived from the signal."""
        for block in self.auxiliary:
            if name in block.channels:
                values = block.values[:, block.channels.index(name)].astype(np.float64)
                own = block.rate or self.signal.rate
                at = (start + np.arange(samples)) * (own / rate if own and rate else 1)
                return np.interp(at, np.arange(len(values)), values)
        return None


def numbered(count: int) -> tuple[str, ...]:
    """The names of unnamed channels."""
    return tuple(map(str, range(count)))
