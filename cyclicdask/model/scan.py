"""One recording, as readers make it and the store keeps it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

import numpy as np

from cyclicdask.model.hashing import digest, digest_in_blocks
from cyclicdask.numerics.blocks import blocks as row_blocks
from cyclicdask.numerics.blocks import take_columns_in_place

MOST_CHANNELS = 5_000
MOST_VALUES = 2_000_000_000
Role = Literal["signal", "force", "confound", "other"]
ROLES: tuple[Role, ...] = get_args(Role)
Event = tuple[float, float, str]
"""An onset and a duration in seconds, and a condition."""


class Sensor(NamedTuple):
    """What a file says about one channel. None means that it does not say.

    `type` is in lower case, in the words of MNE-Python: `eeg`, `mag`, `grad`, `emg`, `eog`, `ecg`, `stim`, `misc`
    and so on, and `force` and `motion` beside them. `unit` is that of the stored values. `position` is x, y and z
    in millimetres. `bad` means that the file marks the channel as faulty.
    """

    type: str | None = None
    unit: str | None = None
    position: tuple[float, float, float] | None = None
    bad: bool = False


@dataclass(frozen=True, slots=True)
class Block:
    """Channels of one role that were sampled together, as (time, channel). A rate of None is unknown."""

    values: np.ndarray
    channels: tuple[str, ...]
    rate: float | None = None
    role: Role = "signal"

    @classmethod
    def joined(cls, blocks: Sequence["Block"]) -> "Block":
        """Put blocks of one length, rate and role side by side."""
        if len(blocks) == 1:
            return blocks[0]
        values = np.concatenate([block.values for block in blocks], axis=1)
        return cls(values, tuple(name for block in blocks for name in block.channels), blocks[0].rate, blocks[0].role)

    def split(self, roles: Sequence[Role], overwrite: bool = False) -> list["Block"]:
        """Split into a block for each role, with the signal first. `roles` has one for each channel.

        With `overwrite`, the columns are put in order where they are, which spares a copy but spoils this block.
        """
        if len(set(roles)) == 1:
            return [Block(self.values, self.channels, self.rate, roles[0])]
        order = sorted(range(len(roles)), key=lambda i: ROLES.index(roles[i]))
        if overwrite and order != sorted(order):
            channels = tuple(self.channels[i] for i in order)
            ordered = Block(take_columns_in_place(self.values, order), channels, self.rate)
            return ordered.split([roles[i] for i in order])
        blocks = []
        for role in sorted(set(roles), key=ROLES.index):
            columns = [i for i, own in enumerate(roles) if own == role]
            together = columns[-1] - columns[0] < len(columns)
            values = self.values[:, slice(columns[0], columns[-1] + 1) if together else columns]
            blocks.append(Block(values, tuple(self.channels[i] for i in columns), self.rate, role))
        return blocks

    def samples_digest(self) -> str:
        """Give a key of the numbers. It depends neither on their type nor on the bits of a NaN."""
        pieces = (self.values[rows].astype(np.float64, copy=False) for rows in row_blocks(*self.values.shape))
        plain = (np.where(np.isnan(x), np.nan, x) if np.isnan(x.max(initial=0)) else x for x in pieces)
        return digest_in_blocks(self.values.shape, plain)


@dataclass(frozen=True, slots=True)
class Events:
    """Task events; times are seconds from the scan's first sample."""

    onset: np.ndarray
    duration: np.ndarray
    condition: tuple[str, ...]

    @classmethod
    def of(cls, events: Sequence[Event]) -> "Events | None":
        """Sort events by their onsets. Without any, give None."""
        if not events:
            return None
        onset, duration, condition = zip(*sorted(events), strict=True)
        return cls(np.array(onset, float), np.array(duration, float), condition)


class Montage(NamedTuple):
    """What a file and the options said about its channels, in the file's order.

    It is stored with the scan, so that a corrected channel table can name the channels afresh without the file.

    Attributes
    ----------
    labels
        Each channel's name in the file.
    blocks
        The number of channels in each of the file's blocks, and the role that the file gives it.
    sensors
        One for each channel, or none at all.
    chosen
        Roles that the user chose, as pairs of a pattern of names and a role.
    electrodes
        Whether the names follow the customs of EEG and MEG.
    names
        Each channel's name in the scan.
    """

    labels: tuple[str, ...]
    blocks: tuple[tuple[int, Role], ...]
    sensors: tuple[Sensor, ...] = ()
    chosen: tuple[tuple[str, Role], ...] = ()
    electrodes: bool = False
    names: tuple[str, ...] = ()

    def sensors_by_name(self) -> dict[str, Sensor]:
        """Give the type, unit and position of each channel for which the file says anything."""
        return dict(zip(self.names, self.sensors, strict=False))


@dataclass(frozen=True, slots=True)
class Scan:
    """One recording.

    Attributes
    ----------
    signal
        The channels that steps analyse.
    auxiliary
        Forces, confounds and other channels. They start with the signal, and may have their own rates.
    events
        Task events, in seconds from the first sample.
    breaks
        The rows of the signal that do not follow on from the row before, as after a pause or a join.
    start_time
        When the first sample was taken, in seconds on the clock that the table of events used.
    montage
        What the file said about the channels, such as their types, units and positions.
    """

    signal: Block
    auxiliary: tuple[Block, ...] = field(default=())
    events: Events | None = None
    breaks: tuple[int, ...] = ()
    start_time: float = 0.0
    montage: Montage | None = None

    def keys(self) -> tuple[str, str]:
        """Give a key of all that a step can read, and one of the signal's numbers alone."""
        blocks = [(b.samples_digest(), b.channels, b.rate, b.role) for b in (self.signal, *self.auxiliary)]
        events = self.events and (self.events.onset, self.events.duration, self.events.condition)
        extras = (self.breaks, self.start_time, self.montage.sensors_by_name() if self.montage else {})
        # A scan that has none of these has the key that store format 1 gave it, and so keeps its results.
        return digest(blocks, events, *(extras if any(extras) else ())), blocks[0][0]

    def names(self, role: Role) -> list[str]:
        """List the auxiliary channels that have this `role`."""
        return [name for block in self.auxiliary if block.role == role for name in block.channels]

    def sampled(self, name: str, samples: int, rate: float | None, start: float) -> np.ndarray:
        """Sample the auxiliary channel `name` at the times of a series that comes from the signal.

        That series has so many `samples` at a `rate`, and begins `start` of them into the scan. An absent channel
        is NaN.
        """
        for block in self.auxiliary:
            if name in block.channels:
                values = block.values[:, block.channels.index(name)].astype(np.float64)
                own = block.rate or self.signal.rate
                at = (start + np.arange(samples)) * (own / rate if own and rate else 1)
                return np.interp(at, np.arange(len(values)), values)
        return np.full(samples, np.nan)


@functools.lru_cache(maxsize=32)
def numbered(count: int) -> tuple[str, ...]:
    """Name unnamed channels 0, 1, 2 and so on."""
    return tuple(map(str, range(count)))
