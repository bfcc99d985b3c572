"""Following a submitted run, from any machine that sees the store."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from cyclicdask.api.opening import open_results
from cyclicdask.errors import CyclicdaskError
from cyclicdask.store.leases import PASSING_SERVICE, SERVICE, holders
from cyclicdask.store.records import OutcomeRecord
from cyclicdask.store.runs import RunFiles
from cyclicdask.store.store import Location, Store

if TYPE_CHECKING:
    import xarray as xr

STARTING_SECONDS = 30
"""How long a new run may be without a process, while its driver starts."""
FINAL = ("done", "partial", "failed", "cancelled", "stalled")


def supervision(run: str) -> str:
    """What a detached driver's supervisor holds."""
    return f"supervisor {run}"


@dataclass(frozen=True, slots=True)
class Status:
    """`state` is `queued`, `running`, `done`, `partial` (scans or files were left out), `failed` or `cancelled`;
    or `stalled`, when no process is left to take the run: `serve` resumes it.
    """

    id: str
    job: str
    state: str
    submitted: str
    schedule: str | None = None
    detail: str = ""
    summary: dict[str, Any] | None = None


def status_of(run: RunFiles) -> Status:
    # A driver writes the outcome before it drops its lease, so looking in this order misses neither.
    live = holders(run.folder, run.claim, supervision(run.id), SERVICE, PASSING_SERVICE)
    request, outcome, drivers = run.request(), run.outcome(), [lease for lease in live if run.claim in lease.holds]
    if request is None:
        return Status(run.id, "", "failed", "", detail="its request is missing or damaged. Submit it again.")
    if outcome:
        state, detail = str(outcome.state), outcome.error or ""
    elif drivers:
        state, detail = "running", f"process {drivers[0].process} on {drivers[0].host} {drivers[0].progress}".strip()
    elif live or (not run.attempts() and (datetime.now(UTC) - request.created).total_seconds() < STARTING_SECONDS):
        state, detail = "queued", ""
    else:
        state, detail = "stalled", "no process is working on it. Resume it with `cyclicdask serve --once`."
    submitted = request.created.isoformat(timespec="seconds")
    return Status(
        run.id, request.job["name"], state, submitted, request.schedule, detail, outcome.summary if outcome else None
    )


class Run:
    """A handle on a submitted run. `Run(store, id)` makes another, in any process."""

    def __init__(self, store: Location, id: str) -> None:
        self._files, self.id = RunFiles.find(Store.open(store).folder, id), id

    def __repr__(self) -> str:
        return f"Run({self._files.folder.url()!r}, {self.id!r})"

    def status(self) -> Status:
        return status_of(self._files)

    def wait(self, timeout: float | None = None) -> Status:
        """Until the run has ended or stalled. Raises `TimeoutError` after `timeout` seconds."""
        started = time.monotonic()
        while (status := self.status()).state not in FINAL:
            waited = time.monotonic() - started
            if timeout is not None and waited > timeout:
                raise TimeoutError(f"the run {self.id} is still {status.state} after {timeout:g} s.")
            time.sleep(min(0.1 + waited / 20, 5))
        return status

    def cancel(self) -> Status:
        """A running driver stops within seconds. Its finished work is kept, and a run that has ended stays so."""
        if self._files.outcome() is None:
            self._files.ask_to_cancel()
            if not holders(self._files.folder, self._files.claim):
                self._files.finish(OutcomeRecord(state="cancelled"))
        return self.status()

    def logs(self) -> str:
        return self._files.log()

    def results(self, timeout: float | None = None) -> "xr.DataTree":
        """Waits, then opens the version that this run published or confirmed."""
        status = self.wait(timeout)
        if not (status.summary and status.summary["version"]):
            raise CyclicdaskError(f"the run {self.id} is {status.state}, and has no results. {status.detail}".strip())
        return open_results(self._files.folder.url(), status.job, version=status.summary["version"])


def runs(store: Location) -> list[Status]:
    """Every submitted or scheduled run, oldest first."""
    return sorted(map(status_of, RunFiles.all(Store.open(store).folder)), key=lambda status: status.submitted)
