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
    """What a run did, or after a dry run would do.

    Attributes
    ----------
    name
        The job's name.
    computed, reused, failed
        Counts of scans. A scan is reused when none of its steps ran.
    url, version
        Those of the job's results, or None if every scan failed. After a dry run they are those of the last run.
    published
        Whether this run published a new version.
    left_out
        The reason for each scan that failed, by its label.
    cohort_steps
        The cohort steps that were computed.
    findings
        What the steps found, as lines of text.
    reasons
        After a dry run, each step's reasons to compute, with the number of scans to which each applies.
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
        """Give the counts as the sentence that the command line prints."""
        counts = (
            f"{self.name}: {count(self.computed, 'scan')} computed, {self.reused:,} reused, {self.failed:,} failed."
        )
        if self.url is None:
            return f"{counts} Nothing was published, as no scan is left."
        return (
            f"{counts} {'Published' if self.published else 'Nothing new to publish; still'} version {self.version}: "
            f"{self.url}"
        )


def dry_run(plan: Plan) -> RunSummary:
    computed, reasons = reasons_to_compute(FinishedWork(plan, range(len(plan.scans))))
    number, record = newest(plan.store, plan.job.name)
    url, version = (plan.store.folder.url(record.snapshot), number) if record else (None, None)
    return RunSummary(plan.job.name, len(computed), len(plan.scans) - len(computed), 0, url, version, reasons=reasons)


def run(plan: Plan, executor: Executor, progress: Progress) -> RunSummary:
    """Plans again from the receipts when a scan drops out late, stored work is damaged or the cluster is lost."""
    status, withdrawn, outcome, lines = RunStatus(), set(), None, []
    while outcome is None and len(status.failures) < len(plan.scans):
        work = FinishedWork(plan, [row for row in range(len(plan.scans)) if row not in status.failures])
        try:
            if execute(work, executor, status, progress):
                found = findings(work)
                lines = printed(work, found)
                outcome = publish(work, found, _left_out(plan, status), executor, progress)
        except ClusterLostError:
            if not executor.reconnect():
                raise
        except DamagedError as error:
            if not error.path.startswith("work/") or error.path in withdrawn:
                raise
            withdrawn.add(error.path)
            forget(plan.store.folder, error.path)
    computed, failed = len(status.computed - status.failures.keys()), len(status.failures)
    return RunSummary(
        plan.job.name,
        computed,
        len(plan.scans) - computed - failed,
        failed,
        url=plan.store.folder.url(outcome.record.snapshot) if outcome else None,
        version=outcome.version if outcome else None,
        published=bool(outcome and outcome.is_new),
        left_out=_left_out(plan, status),
        cohort_steps=[name for name in plan.steps if name in status.cohort_steps],
        findings=lines,
    )


def _left_out(plan: Plan, status: RunStatus) -> dict[str, str]:
    return {plan.scans[row].label: reason for row, reason in sorted(status.failures.items())}
