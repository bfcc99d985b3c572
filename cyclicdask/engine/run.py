"""Running a job from plan to published results."""

from dataclasses import dataclass, field

from cyclicdask.engine.batching import Progress
from cyclicdask.engine.dry_run import Reasons, reasons_to_compute
from cyclicdask.engine.execute import RunStatus, execute
from cyclicdask.engine.executors import Executor
from cyclicdask.engine.findings import findings, printed
from cyclicdask.engine.finished_work import FinishedWork
from cyclicdask.engine.plan import Plan
from cyclicdask.engine.publish import newest, publish
from cyclicdask.errors import ClusterLostError, DamagedError, count
from cyclicdask.store.work import forget


@dataclass(frozen=True, slots=True)
class RunSummary:
    """What `run` did.

    Attributes
    ----------
    name
        The job's name.
    computed, reused, failed
        Numbers of scans. A scan is reused when none of its steps ran.
    url, version
        The Zarr group and the number of the job's results, or None if every scan failed. After a dry run they are
        those of the last run.
    published
        Whether this run published that version, and did not find it there.
    left_out
        The reason for each scan that failed, by its label.
    cohort_steps
        The cohort steps that were computed.
    findings
        What the steps found, as text.
    reasons
        After a dry run: for each step, every reason to compute it, with the number of scans that it applies to.
    """

    name: str
    computed: int
    reused: int
    failed: int
    url: str | None = None
    version: int | None = None
    published: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    cohort_steps: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    reasons: Reasons | None = None

    def sentence(self) -> str:
        """Return the counts and the URL in words."""
        scans = f"{count(self.computed, 'scan')} computed, {self.reused:,} reused, {self.failed:,} failed"
        if self.url is None:
            return f"{self.name}: {scans}. Nothing was published, as no scan is left."
        state = "Published" if self.published else "Nothing new to publish; still"
        return f"{self.name}: {scans}. {state} version {self.version}: {self.url}"


def dry_run(plan: Plan) -> RunSummary:
    """Say what a run would compute, and why."""
    computed, reasons = reasons_to_compute(FinishedWork(plan, range(len(plan.scans))))
    number, record = newest(plan.store, plan.job.name)
    url, version = (plan.store.folder.url(record.snapshot), number) if record else (None, None)
    return RunSummary(plan.job.name, len(computed), len(plan.scans) - len(computed), 0, url, version, reasons=reasons)


def run(plan: Plan, executor: Executor, progress: Progress) -> RunSummary:
    """Compute what the plan lacks, and publish the results.

    It starts again from the receipts when a scan drops out late, stored work is damaged or the cluster is lost.
    """
    status = RunStatus()
    withdrawn = set()
    published = None
    lines = []
    while published is None and len(status.failures) < len(plan.scans):
        work = FinishedWork(plan, [row for row in range(len(plan.scans)) if row not in status.failures])
        try:
            if execute(work, executor, status, progress):
                found = findings(work)
                lines = printed(work, found)
                published = publish(work, found, _left_out(plan, status), executor, progress)
        except ClusterLostError:
            if not executor.reconnect():
                raise
        except DamagedError as error:
            if not error.path.startswith("work/") or error.path in withdrawn:
                raise
            withdrawn.add(error.path)
            forget(plan.store.folder, error.path)
    computed = len(status.computed - status.failures.keys())
    return RunSummary(
        plan.job.name,
        computed=computed,
        reused=len(plan.scans) - computed - len(status.failures),
        failed=len(status.failures),
        url=plan.store.folder.url(published.record.snapshot) if published else None,
        version=published.version if published else None,
        published=bool(published and published.is_new),
        left_out=_left_out(plan, status),
        cohort_steps=[name for name in plan.steps if name in status.cohort_steps],
        findings=lines,
    )


def _left_out(plan: Plan, status: RunStatus) -> dict[str, str]:
    return {plan.scans[row].label: reason for row, reason in sorted(status.failures.items())}
