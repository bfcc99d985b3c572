"""The store's JSON records. A file is `{"crc32c": "…", "record": …}`, with the checksum of the record's text."""

from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypeVar

import google_crc32c
from pydantic import BaseModel, ConfigDict, Field

from cyclicdask.errors import DamagedError
from cyclicdask.model.result import Layout
from cyclicdask.model.scan import Montage, Role
from cyclicdask.model.table import Cell
from cyclicdask.store.folder import Folder, new_token


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Marker(Record):
    """`cyclicdask.json`, which makes a folder a store."""

    format: int = Field(description="The store format's version.")


class Pack(NamedTuple):
    """An array that holds many items one after another along its first axis."""

    path: str
    dtype: str
    shape: tuple[int, ...]
    chunk_rows: int


class StoredBlock(NamedTuple):
    """`rows` rows of the pack at `pack`, from `first`. `names` keys the channels, or the events' conditions."""

    role: Role | Literal["events"]
    pack: str
    first: int
    rows: int
    rate: float | None
    names: str


class Origin(NamedTuple):
    """The file that a scan came from.

    `stamp` is a key of that file's state and of how it was read. `reader` is the version of the readers, and
    `variables` names the arrays that were asked for. `rate_given` says that the user gave the rate, and not a file.
    """

    path: str
    stamp: str
    reader: int = 1
    variables: str = ""
    rate_given: bool = True


class Quality(NamedTuple):
    dead_channels: int
    censored_share: float
    outlier_share: float
    max_translation: float | None = None
    max_rotation: float | None = None
    mean_displacement: float | None = None


class ScanRecord(NamedTuple):
    """`key` covers all that steps can read; `samples_key` the signal's numbers alone. The signal is block 0."""

    label: str
    columns: dict[str, Cell]
    key: str
    samples_key: str
    blocks: tuple[StoredBlock, ...]
    origin: Origin
    quality: Quality
    breaks: tuple[int, ...] = ()
    start_time: float = 0.0
    montage: str | None = None


class Table(Record):
    """A participants table or a channel table."""

    source: str = Field(description="The file that it came from.")
    keys: list[str] = Field(description="Each row's participant or channel, as written.")
    sessions: list[str | None] | None = Field(None, description="Each row's session, if rows are per session.")
    columns: dict[str, list[Cell]]
    found: bool = Field(False, description="Whether it was found beside the scans, and not named by the user.")


class Commit(Record):
    token: str = Field(default_factory=new_token, description="Tells this writer's record from a rival's.")
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))


class CohortRecord(Commit):
    """`cohort/NNNNNN.json`: the whole cohort after an ingest or a removal."""

    scans: list[ScanRecord] = Field([], description="In natural order of their labels.")
    packs: dict[str, Pack] = Field({}, description="By path.")
    names: dict[str, tuple[str, ...]] = Field({}, description="Lists of channels or conditions, by key.")
    montages: dict[str, Montage] = Field({}, description="What the files said about their channels, by key.")
    participants: list[Table] = Field([], description="Where they overlap, the later table holds.")
    channels: Table | None = None


class Receipt(Record):
    """`receipts/SIGNATURE/TOKEN.json`: results of one step that are safely in a pack."""

    pack: Pack
    layouts: list[Layout]
    entries: dict[str, tuple[int, list[int]]] = Field(
        description="By key: the first byte, and the layout of the result or of each of its segments."
    )


class StepRecord(Record):
    signatures: list[str] = Field(description="One for each setting of swept parameters.")
    parameters: list[dict[str, Any]] = Field(description="As settled at planning, for each setting.")
    parts: list[str] = Field(description="A key for the content of each run of chunks.")


class ResultsRecord(Commit):
    """`results/NAME/commits/NNNNNN.json`: one published version of a job's results."""

    snapshot: str = Field(description="The Zarr group, as a path in the store.")
    key: str = Field(description="Covers all of the snapshot's content.")
    metadata_crc32c: int = Field(description="Of the snapshot's consolidated `zarr.json`.")
    job: dict[str, Any]
    cohort: int = Field(description="The number of the cohort record that was read.")
    scans: dict[str, str] = Field(description="The key of each scan that was used, by label.")
    left_out: dict[str, str] = Field(description="The reason for each scan that was not, by label.")
    steps: dict[str, StepRecord]
    columns: dict[str, str] = Field(description="A key of each scan column's values.")
    signatures: list[str] = Field(description="Of every node, for gc.")
    work: list[str] = Field(description="The packs that hold the results, for gc.")
    libraries: dict[str, str]


class LeaseRecord(Record):
    """`lease-TOKEN.json`: what a live process is doing."""

    holds: list[str]
    host: str
    machine: str = Field(description="Equal between processes that can see one another's ids.")
    process: int
    renewed: float = Field(description="Seconds since 1970.")
    progress: str = ""


class RequestRecord(Commit):
    """`runs/ID/request.json`: a submitted or scheduled run."""

    job: dict[str, Any]
    ingest: dict[str, Any] | None = Field(None, description="Arguments of an ingest to do first.")
    workers: int | None = None
    scheduler: str | None = None
    schedule: str | None = None
    due: datetime | None = Field(None, description="The last of the schedule's times that this run answers.")


class OutcomeRecord(Commit):
    """`runs/ID/outcome.json`: how a run ended."""

    state: Literal["done", "partial", "failed", "cancelled"]
    summary: dict[str, Any] | None = Field(None, description="As `run --json` prints it.")
    error: str | None = None


class ScheduleRecord(Commit):
    """`schedules/NAME.json`."""

    cron: str
    timezone: str
    request: RequestRecord


R = TypeVar("R", bound=Record)


def _wrapped(text: bytes) -> bytes:
    return b'{"crc32c":"%08x","record":%b}\n' % (google_crc32c.value(text), text)


def encode_record(record: Record) -> bytes:
    return _wrapped(record.__pydantic_serializer__.to_json(record))


def create_record(folder: Folder, path: str, record: Record) -> bool:
    """Write a record unless the path is taken, and tell whether this record is there now."""
    return folder.create(path, encode_record(record))


def read_record(folder: Folder, path: str, model: type[R]) -> R:
    """Read a record, and raise `DamagedError` if it fails its checksum."""
    content = folder.read(path)
    text = content[len(_wrapped(b"")) - 2 : -2]
    if content != _wrapped(text):
        raise DamagedError(
            f"{folder.url(path)} is damaged: it fails its checksum. Restore it from a backup, or delete it to go "
            "back to the record before it.",
            path,
        )
    return model.model_validate_json(text)


def numbers(folder: Folder, log: str) -> list[int]:
    """List the numbers of the commits in a log."""
    return sorted(int(name[:-5]) for name in folder.names(log) if name.endswith(".json") and name[:-5].isdecimal())


def commit_path(log: str, number: int) -> str:
    return f"{log}/{number:06d}.json"
