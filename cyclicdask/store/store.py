"""Opening a store, and its two kinds of log: the cohort's and each job's."""

import contextlib
import importlib.util
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from cyclicdask.errors import DamagedError, UsageError, listing, suggestion
from cyclicdask.store.folder import Folder
from cyclicdask.store.leases import COLLECTOR, WRITER, Lease
from cyclicdask.store.local import LocalFolder
from cyclicdask.store.records import (
    CohortRecord,
    LeaseRecord,
    Marker,
    ResultsRecord,
    commit_path,
    create_record,
    numbers,
    read_record,
)
from cyclicdask.version import __version__

FORMAT = 2
MARKER = "cyclicdask.json"
Location = str | os.PathLike[str]


def _marker() -> bytes:
    return Marker(format=FORMAT).model_dump_json().encode() + b"\n"


def _folder(location: str) -> Folder:
    if "://" not in location:
        return LocalFolder(Path(location).expanduser().resolve())
    if not re.fullmatch(r"s3://[\w.-]+(/[^?#]*)?", location):  # not repeated in the message: it may hold a secret
        raise UsageError(
            "a store is a folder or s3://BUCKET/PREFIX. Give credentials in the AWS_* variables, never in the URL."
        )
    if importlib.util.find_spec("obstore") is None:
        raise UsageError("a store on S3 needs obstore. Install cyclicdask with the extra `s3`.")
    from cyclicdask.store.bucket import Bucket

    return Bucket(location.rstrip("/"))


@dataclass(frozen=True, slots=True)
class Store:
    """A store's logs of cohort records and of published results."""

    folder: Folder

    @classmethod
    def open(cls, location: Location, *, may_be_new: bool = False) -> "Store":
        """Open a store. With `may_be_new`, it need not exist yet; nothing is written until `initialise`."""
        folder = _folder(os.fspath(location))
        contents = folder.names("")  # before the marker is read, which a rival ingest may create in between
        try:
            version = Marker.model_validate_json(folder.read(MARKER)).format
        except (FileNotFoundError, NotADirectoryError):
            if not may_be_new:
                raise UsageError(f"{location} is not a store. Make one with `cyclicdask ingest`.") from None
            if Path(folder.url()).is_file() or any(not name.startswith(".") for name in contents):
                raise UsageError(
                    f"{location} exists and is not a store. Name a new or empty folder first, then the sources."
                ) from None
            return cls(folder)
        except ValidationError:
            raise DamagedError(f"{folder.url(MARKER)} is damaged. Restore it from a backup.", MARKER) from None
        if version > FORMAT:
            raise UsageError(
                f"{location} has store format {version}, and cyclicdask {__version__} reads formats up to {FORMAT}. "
                "Upgrade cyclicdask."
            )
        return cls(folder)

    def exists(self) -> bool:
        return MARKER in self.folder.names("")

    def initialise(self) -> None:
        if not self.exists():
            self.folder.create(MARKER, _marker())

    def format(self) -> int:
        """Read the version of the store's format."""
        return Marker.model_validate_json(self.folder.read(MARKER)).format

    def upgrade(self) -> None:
        """Mark an older store as having this format. Its files stay as they are, since later formats only add."""
        if self.format() < FORMAT:
            self.folder.replace(MARKER, _marker())

    def writing(self, waiting: Callable[[LeaseRecord], None], *alone: str) -> contextlib.AbstractContextManager[object]:
        """Hold a lease that keeps gc from what is written or reused. First wait for any holder of `alone`."""
        if not self.exists():
            return contextlib.nullcontext()
        return Lease(self.folder, [WRITER, *alone]).held([COLLECTOR, *alone], waiting)

    def cohort(self, number: int | None = None) -> tuple[int, CohortRecord]:
        """Read a cohort record, by default the newest. Its number comes first, and is 0 before the first ingest."""
        number = number or max(numbers(self.folder, "cohort"), default=0)
        if not number:
            return 0, CohortRecord()
        return number, read_record(self.folder, commit_path("cohort", number), CohortRecord)

    def change_cohort(self, change: Callable[[CohortRecord], CohortRecord | None]) -> CohortRecord:
        """Commit a change, making it again on top of a rival's that lands first. It returns None for no change."""
        while True:
            number, cohort = self.cohort()
            changed = change(cohort)
            if changed is None:
                return cohort
            self.initialise()
            self.upgrade()
            if create_record(self.folder, commit_path("cohort", number + 1), changed):
                return changed

    def jobs(self) -> list[str]:
        """List the names under which results are published."""
        return [name for name in self.folder.names("results") if self.versions(name)]

    def versions(self, job: str) -> list[int]:
        return numbers(self.folder, f"results/{job}/commits")

    def results(self, job: str, version: int | None = None) -> tuple[int, ResultsRecord]:
        """Read the number and the record of a version of a job's results, by default the newest."""
        if job not in (jobs := self.jobs()):
            hint = suggestion(job, jobs) if jobs else "Run a job first."
            raise UsageError(f"no results are published under {job!r}. {hint}")
        versions = self.versions(job)
        if version is not None and version not in versions:
            raise UsageError(f"{job!r} has no version {version}. It has: {listing(versions, 20)}.")
        number = version or versions[-1]
        return number, read_record(self.folder, commit_path(f"results/{job}/commits", number), ResultsRecord)

    def commit_results(self, job: str, number: int, record: ResultsRecord) -> bool:
        """Publish a version, unless a rival has taken its number. Tell whether it was published."""
        return create_record(self.folder, commit_path(f"results/{job}/commits", number), record)
