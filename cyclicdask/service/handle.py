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
    """Name the lease of the detached process that looks after one run."""
    return f"supervisor {run}"


@dataclass(frozen=True, slots=True)
class Status:
    """The state of a submitted or scheduled run.

    Attributes
    ----------
    id : str
        The run's id.
    job : str
        The job's name.
    state : str
        `queued`, `running`, `done`, `partial` if scans or files were left out, `failed` or `cancelled`. It is `stalled`
        when no process is left to take the run, and `serve` then resumes it.
    submitted : str
        When the run was queued, in ISO 8601.
    schedule : str or None
        The schedule that queued it.
    detail : str
        Where it is running, or why it failed or stalled.
    summary : dict or None
        The fields of its `RunSummary`, once it has ended.
    """

    id: str
    job: str
    state: str
    submitted: str
    schedule: str | None = None
    detail: str = ""
    summary: dict[str, Any] | None = None


def status_of(run: RunFiles) -> Status:
    """Find a run's state from its records and from the live leases."""
    # A driver writes the outcome before it drops its lease, so looking in this order misses neither.
    live = holders(run.folder, run.claim, supervision(run.id), SERVICE, PASSING_SERVICE)
    drivers = [lease for lease in live if run.claim in lease.holds]
    request = run.request()
    outcome = run.outcome()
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
    summary = outcome.summary if outcome else None
    return Status(run.id, request.job["name"], state, submitted, request.schedule, detail, summary)


class Run:
    """A handle on a submitted run. Any process that sees the store can make one.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.
    id : str
        The run's id, as `submit` or `runs` gives it.
    """

    def __init__(self, store: Location, id: str) -> None:
        self._files = RunFiles.find(Store.open(store).folder, id)
        self.id = id

    def __repr__(self) -> str:
        return f"Run({self._files.folder.url()!r}, {self.id!r})"

    def status(self) -> Status:
        """Return the run's present `Status`."""
        return status_of(self._files)

    def wait(self, timeout: float | None = None) -> Status:
        """Return the run's `Status` once it has ended or stalled, or raise `TimeoutError` after `timeout` seconds."""
        started = time.monotonic()
        while (status := self.status()).state not in FINAL:
            waited = time.monotonic() - started
            if timeout is not None and waited > timeout:
                raise TimeoutError(f"the run {self.id} is still {status.state} after {timeout:g} s.")
            time.sleep(min(0.1 + waited / 20, 5))
        return status

    def cancel(self) -> Status:
        """Ask the run to stop, and return its `Status`. It stops within seconds, and its finished work is kept."""
        if self._files.outcome() is None:
            self._files.ask_to_cancel()
            if not holders(self._files.folder, self._files.claim):
                self._files.finish(OutcomeRecord(state="cancelled"))
        return self.status()

    def logs(self) -> str:
        """Return the run's log so far."""
        return self._files.log()

    def results(self, timeout: float | None = None) -> "xr.DataTree":
        """Wait for at most `timeout` seconds, then return the results that this run published or confirmed."""
        status = self.wait(timeout)
        if not (status.summary and status.summary["version"]):
            raise CyclicdaskError(f"the run {self.id} is {status.state}, and has no results. {status.detail}".strip())
        return open_results(self._files.folder.url(), status.job, version=status.summary["version"])


def runs(store: Location) -> list[Status]:
    """List a store's submitted and scheduled runs.

    Parameters
    ----------
    store : path or URL
        The store's folder, or its `s3://` URL.

    Returns
    -------
    list of Status
        The state of each run, oldest first.
    """
    return sorted(map(status_of, RunFiles.all(Store.open(store).folder)), key=lambda status: status.submitted)
