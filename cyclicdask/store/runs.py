"""Submitted runs and schedules. Their whole state is in the store, so any machine that sees it can follow them."""

import contextlib
from collections.abc import Iterator

from cyclicdask.errors import DamagedError, UsageError, suggestion
from cyclicdask.store.folder import Folder, new_token
from cyclicdask.store.records import OutcomeRecord, RequestRecord, ScheduleRecord, create_record, read_record


class RunFiles:
    """The files of one run, in `runs/ID/`.

    They are its request, its log, a marker for each attempt that has not ended well, any cancellation, and its outcome.
    """

    def __init__(self, folder: Folder, run: str) -> None:
        self.folder = folder
        self.id = run
        self._path = f"runs/{run}"
        self.claim = f"run {run}"

    @classmethod
    def all(cls, folder: Folder) -> Iterator["RunFiles"]:
        return (cls(folder, run) for run in folder.names("runs"))

    @classmethod
    def find(cls, folder: Folder, run: str) -> "RunFiles":
        if run not in (known := folder.names("runs")):
            raise UsageError(f"there is no run {run!r}. {suggestion(run, known)}")
        return cls(folder, run)

    def create(self, request: RequestRecord) -> bool:
        return create_record(self.folder, f"{self._path}/request.json", request)

    def request(self) -> RequestRecord | None:
        """Read the request. It is None while it is being written, or if it is damaged."""
        with contextlib.suppress(FileNotFoundError, DamagedError):
            return read_record(self.folder, f"{self._path}/request.json", RequestRecord)
        return None

    def outcome(self) -> OutcomeRecord | None:
        try:
            return read_record(self.folder, f"{self._path}/outcome.json", OutcomeRecord)
        except FileNotFoundError:
            return None
        except DamagedError as error:
            return OutcomeRecord(state="failed", error=str(error))

    def finish(self, outcome: OutcomeRecord) -> None:
        """Record how the run ended, unless that is recorded already."""
        create_record(self.folder, f"{self._path}/outcome.json", outcome)

    def ask_to_cancel(self) -> None:
        self.folder.create(f"{self._path}/cancel", b"")

    def is_cancelled(self) -> bool:
        return "cancel" in self.folder.names(self._path)

    def attempts(self) -> int:
        return len(self.folder.names(f"{self._path}/attempts"))

    def begin_attempt(self) -> str:
        """Leave a marker, and return its path for the caller to delete if the attempt ends well."""
        path = f"{self._path}/attempts/{new_token()}"
        self.folder.create(path, b"")
        return path

    def append_log(self, text: str) -> None:
        self.folder.create(f"{self._path}/log/{new_token()}.txt", text.encode(errors="replace"))

    def log(self) -> str:
        parts = (self.folder.read(f"{self._path}/log/{name}") for name in self.folder.names(f"{self._path}/log"))
        return b"".join(parts).decode(errors="replace")

    def delete(self) -> None:
        """Delete the run. The request goes first, so that a run without its outcome is never taken for new."""
        self.folder.delete(f"{self._path}/request.json")
        self.folder.delete(self._path)


def schedules(folder: Folder) -> dict[str, ScheduleRecord]:
    found = {}
    for name in folder.names("schedules"):
        with contextlib.suppress(FileNotFoundError, DamagedError):  # `verify` names a damaged one
            found[name.removesuffix(".json")] = read_record(folder, f"schedules/{name}", ScheduleRecord)
    return found


def last_scheduled(runs: list[str], schedule: str) -> int:
    """Find a schedule's last run. They are `NAME.1`, `NAME.2` and so on, so rival services create the same one."""
    numbers = (run.removeprefix(f"{schedule}.") for run in runs if run.startswith(f"{schedule}."))
    return max((int(number) for number in numbers if number.isdecimal()), default=0)
