"""Running a job from plan to published results."""

from dataclasses import dataclass, field, replace

from dask.system import CPU_COUNT

from cyclicdask.engine.batching import retry_alone
from cyclicdask.engine.dry_run import Reasons, reasons_to_compute
from cyclicdask.engine.finished_work import FinishedWork
from cyclicdask.engine.forecast import Estimate, estimate
from cyclicdask.engine.plan import Plan
from cyclicdask.engine.publish import commit, newest
from cyclicdask.engine.run_graph import Ending, finish, run_graph
from cyclicdask.engine.scan_task import Report, merge_reports
from cyclicdask.engine.tasks import Executor, WorkerDiedError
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
        After a dry run, each step's reasons to compute, with the number of scans to which each applies.
    estimate
        After a dry run, the time, memory and disk that the run would take.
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
    estimate: Estimate | None = None

    def sentence(self) -> str:
        """Return the counts and the URL in words."""
        scans = f"{count(self.computed, 'scan')} computed, {self.reused:,} reused, {self.failed:,} failed"
        if self.url is None:
            return f"{self.name}: {scans}. Nothing was published, as no scan is left."
        state = "Published" if self.published else "Nothing new to publish; still"
        return f"{self.name}: {scans}. {state} version {self.version}: {self.url}"


def dry_run(plan: Plan, workers: int | None) -> RunSummary:
    """Find what a run would compute, and estimate it for so many `workers`, or else for this machine's cores."""
    pending, reasons = reasons_to_compute(FinishedWork(plan, range(len(plan.scans))))
    computed = {row for node, rows in pending.items() if node.per_scan for row in rows}
    number, record = newest(plan.store, plan.job.name)
    return RunSummary(
        plan.job.name,
        len(computed),
        reused=len(plan.scans) - len(computed),
        failed=0,
        url=plan.store.folder.url(record.snapshot) if record else None,
        version=number if record else None,
        reasons=reasons,
        estimate=estimate(plan, pending, workers or CPU_COUNT),
    )


def _attempt(plan: Plan, executor: Executor, so_far: Report) -> Ending:
    """Run one graph for all that is lacking, without the scans that have failed so far."""
    work = FinishedWork(plan, [row for row in range(len(plan.scans)) if row not in so_far.failures])
    start, batches, last = run_graph(work, executor, so_far)
    if last is None:
        return finish(start, executor=executor)
    found = executor.compute([last])
    if not isinstance(found[last], WorkerDiedError):
        return found[last]
    retried, fatal = retry_alone(executor, batches, found)
    if not retried and not fatal:
        raise found[last]
    return Ending(merge_reports(Report(failures={todo.row: reason for todo, reason in fatal}), *retried))


def run(plan: Plan, executor: Executor) -> RunSummary:
    """Compute and publish a plan. It starts again from the receipts if scans drop out late, or work is lost."""
    so_far = Report()
    withdrawn = set()
    ending = Ending(so_far)
    while ending.snapshot is None and len(so_far.failures) < len(plan.scans):
        try:
            ending = _attempt(plan, executor, so_far)
            so_far.add(replace(ending.report, receipts=[], damaged=set()))
            if ending.report.damaged:
                raise DamagedError("results of an earlier run are damaged.", min(ending.report.damaged))
        except ClusterLostError:
            if not executor.reconnect():
                raise
        except DamagedError as error:
            if not error.path.startswith("work/") or error.path in withdrawn:
                raise
            withdrawn.add(error.path)
            forget(plan.store.folder, error.path)
    published = ending.snapshot and commit(plan.store, plan.job.name, ending.snapshot)
    computed = len(so_far.computed - so_far.failures.keys())
    return RunSummary(
        plan.job.name,
        computed,
        reused=len(plan.scans) - computed - len(so_far.failures),
        failed=len(so_far.failures),
        url=plan.store.folder.url(published.record.snapshot) if published else None,
        version=published.version if published else None,
        published=bool(published and published.is_new),
        left_out=plan.reasons_by_label(so_far.failures),
        cohort_steps=[name for name in plan.steps if name in so_far.cohort_steps],
        findings=list(ending.findings),
    )
