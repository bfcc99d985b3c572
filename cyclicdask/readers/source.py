"""What a reader is given, and what it gives back."""

import contextlib
import importlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np

from cyclicdask.errors import CyclicdaskError, ReadError
from cyclicdask.model.scan import MOST_CHANNELS, MOST_VALUES, Block, Event, Role, Sensor
from cyclicdask.model.table import Cell

READER_VERSION = 2
"""Raise this whenever a file would be read differently. The next ingest then reads stored files again."""
LONGEST_TR = 30
"""Seconds. More is taken for milliseconds given by mistake."""
BYTES_A_ROW = 48
"""What the masks of rows, and the copies of single channels, take while a scan is assembled."""
_LIBRARY_FAULT = re.compile(r"unexpected keyword argument|module .* has no attribute")
Orientation = Literal["rows", "columns"]
ChannelTable = Mapping[str, list[Cell]]


class AmbiguityError(ReadError):
    """The file is sound, but an option must say how to read it."""


class LimitError(ReadError):
    """The file holds more than a scan may, or than a worker has memory for."""


class Variable(NamedTuple):
    name: str
    role: Role = "signal"
    rate: float | None = None


@dataclass(frozen=True, slots=True)
class Options:
    """How to read. `roles` pairs a channel name, in which `*` is a wildcard, with a role."""

    rate: float | None = None
    trust_rate: bool = False
    channels_in: Orientation | None = None
    scans_in: Literal["first", "last"] | None = None
    variables: tuple[Variable, ...] = ()
    roles: tuple[tuple[str, Role], ...] = ()
    atlas: str | None = None
    radius: float | None = None
    channel_table: ChannelTable | None = None
    start_time: float | None = None
    motion_format: str | None = None


@dataclass(slots=True)
class Source:
    """One file. `identity` names its scan; `columns` is other metadata; `companions` are files by purpose."""

    path: Path
    options: Options
    identity: dict[str, Cell] = field(default_factory=dict)
    columns: dict[str, Cell] = field(default_factory=dict)
    companions: dict[str, list[Path]] = field(default_factory=dict)
    entities: dict[str, str] = field(default_factory=dict)  # of a BIDS name, with its suffix
    memory: int = 2**62  # bytes that the reading worker has

    def check_size(self, samples: int, channels: int, itemsize: int | None = None) -> None:
        """Refuse before memory is spent.

        A reader that fills one array in blocks, and sets `Recording.is_private`, gives that array's `itemsize`.
        """
        if channels > MOST_CHANNELS:
            raise LimitError(
                f"it has {channels:,} channels, and the limit is {MOST_CHANNELS:,}. Check --channels-in, or "
                "average voxels into regions with --atlas."
            )
        if samples * channels > MOST_VALUES:
            raise LimitError(f"it has {samples * channels:,} values, and the limit is {MOST_VALUES:,}. Split it.")
        in_blocks = itemsize and round(1.2 * itemsize * samples * channels) + BYTES_A_ROW * samples
        self.check_memory(samples * channels, in_blocks)

    def check_memory(self, values: int, needed: int | None = None) -> None:
        """Refuse if the `needed` bytes are more than the worker has. By default they are two copies of the values."""
        needed = needed or 16 * values
        if needed > self.memory:
            raise LimitError(
                f"its {values:,} values need about {needed / 1e9:.2g} GB, and a worker has "
                f"{self.memory / 1e9:.2g} GB. Use fewer, larger workers."
            )


@dataclass(slots=True)
class Recording:
    """What a file says about one scan. A reader reports it and interprets nothing.

    Rows are those of the first block.

    Attributes
    ----------
    blocks
        The samples, as (time, channel). The role `signal` is provisional: types and names settle it later.
    rate_from
        Where the rate was found, for messages.
    sensors
        One for each channel of the blocks, in order; or none at all.
    marks
        The file's own annotations as they are worded, in seconds from the first sample. Bad spans and joins may be
        among them.
    joins
        The first row of each stretch that does not follow on from the row before it.
    join_times
        For each of `joins`, the seconds from the first sample, if `marks` count the time that passed in the pauses.
    censored
        For each row, whether the file says that it is not to be used.
    times
        Each row's time stamp in seconds, as written. It gives the rate, and the clock that a table of events uses.
    start_time
        When the first sample was taken on that clock, if there are no `times`.
    triggers
        Each row's trigger code, where the format packs it with other things. Plain trigger channels are found anyway.
    part
        Which of the file's unnamed scans this is.
    notes
        Remarks for the user.
    electrodes
        Whether the channels' names follow the customs of EEG and MEG.
    is_private
        Whether the blocks are contiguous arrays that nothing else refers to, so that they may be changed in place.
    """

    blocks: list[Block]
    rate_from: str = "its header"
    sensors: Sequence[Sensor] = ()
    marks: Sequence[Event] = ()
    joins: Sequence[int] = ()
    join_times: Sequence[float] = ()
    censored: np.ndarray | None = None
    times: np.ndarray | None = None
    start_time: float = 0.0
    triggers: np.ndarray | None = None
    identity: dict[str, Cell] = field(default_factory=dict)
    columns: dict[str, Cell] = field(default_factory=dict)
    part: int | None = None
    notes: list[str] = field(default_factory=list)
    electrodes: bool = False
    is_private: bool = False


def needs(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ReadError(f"reading it needs {module}. Install cyclicdask with the extra `{extra}`.") from None


@contextlib.contextmanager
def as_read_error(what: str) -> Iterator[Any]:
    """Turn whatever a library raises on a bad file into a `ReadError` that names the likeliest cause."""
    try:
        yield
    except CyclicdaskError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise ReadError(f"{error.filename or error} cannot be opened: {error.strerror}. Check the path.") from None
    except MemoryError:
        raise LimitError("there is not enough memory to read it. Use fewer, larger workers, or split it.") from None
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        remedy = "It may be cut off; export it again."
        if isinstance(error, ImportError) or _LIBRARY_FAULT.search(cause):
            remedy = "A library that reads it is missing or too old. Install cyclicdask again, with its extras."
        raise ReadError(f"it cannot be read as {what} ({cause}). {remedy}") from None
