"""A run as one graph: batches of scans, a tree that combines their reports, cohort steps, and publishing.

Results travel through the store. Along the graph's edges go reports, whose receipts say where the results are.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cyclicdask.engine.batching import run_batches
from cyclicdask.engine.findings import findings, printed
from cyclicdask.engine.finished_work import FinishedWork
from cyclicdask.engine.publish import Snapshot, write_snapshot
from cyclicdask.engine.scan_stage import stage_name, stage_tasks, stages
from cyclicdask.engine.scan_task import Report, merge_reports
from cyclicdask.engine.tasks import Executor, Task, combined, spread_over
from cyclicdask.errors import CyclicdaskError, UsageError
from cyclicdask.jobs.graph import Node
from cyclicdask.labels.segments import fold_segments
from cyclicdask.model.step import CohortStep, Context
from cyclicdask.store.folder import new_token
from cyclicdask.store.work import WorkWriter


class Start(NamedTuple):
    """What the driver knew when it made the graph: the work in the store, and the scans that are left out."""

    work: FinishedWork
    failures: dict[int, str]
    token: str

    def after(self, reports: Sequence[Report], nodes: Iterable[Node]) -> FinishedWork | None:
        """Give the work with the results of earlier tasks, and with the `nodes` open. None means that it is in vain."""
        report = merge_reports(*reports)
        rows = [row for row in self.work.rows if row not in report.failures]
        if report.damaged or report.is_late_failure or not rows:
            return None
        return self.work.extended(rows, report.receipts, nodes)


class Ending(NamedTuple):
    """What the last task tells the driver. Without a `snapshot`, the run has to be planned again."""

    report: Report
    snapshot: Snapshot | None = None
    findings: Sequence[str] = ()


class RunGraph(NamedTuple):
    """`last` is the task that needs all the others, or None if nothing is lacking. `batches` need no other."""

    start: Start
    batches: list[Task]
    last: Task | None


def _with_sources(nodes: Iterable[Node]) -> dict[Node, None]:
    """List nodes, each after all that it needs, however indirectly."""
    found: dict[Node, None] = {}
    for node in nodes:
        found |= _with_sources(node.needs()) | {node: None}
    return found


def compute_cohort_step(start: Start, place: int, *reports: Report, executor: Executor) -> Report:
    """Compute and store the cohort step at this `place` among the plan's nodes, unless the store has its result."""
    plan = start.work.plan
    node = plan.nodes[place]
    assert isinstance(node.step, CohortStep)
    work = start.after(reports, _with_sources([node]))
    if work is None or work.cohort_entry(node) is not None:
        return Report()
    writer = WorkWriter(plan.store.folder, f"{start.token}-{place}")
    if receipts := writer.recover([work.signatures[node]]):
        return Report(receipts, cohort_steps={node.name})
    context = Context(plan.job.seed, given=work.given[node], **spread_over(executor, node.name, plan.title(node)))
    try:
        result = node.step.apply(work.cohort(node), context)
    except UsageError as error:
        raise CyclicdaskError(f"step {node.name!r}: {error} The work before it is kept.") from None
    except MemoryError:
        raise CyclicdaskError(
            f"step {node.name!r} ran out of memory. Select fewer scans or channels, or use larger workers. The work "
            "before it is kept."
        ) from None
    if node.cut_by:
        result = fold_segments(result, node.outputs, [len(entry) for entry in work.scan_entries(node.cut_by)])
    writer.add(work.signatures[node], work.cohort_key(node), [result])
    return Report(writer.flush(), cohort_steps={node.name})


def compute_later_stage(start: Start, places: list[int], *reports: Report, executor: Executor) -> Report:
    """Compute per-scan steps that use a cohort step. What they lack is known only once that has its result."""
    stage = [start.work.plan.nodes[place] for place in places]
    work = start.after(reports, _with_sources(stage))
    if work is None:
        return Report()
    batches, planned = stage_tasks(work, stage, executor, may_spread=False)
    finished, fatal = run_batches(executor, batches)
    report = merge_reports(planned, Report(failures={todo.row: reason for todo, reason in fatal}), *finished)
    report.is_late_failure = bool(report.failures)
    return report


def finish(start: Start, *reports: Report, executor: Executor) -> Ending:
    """Put the findings into words and write the snapshot, which the driver then commits."""
    plan = start.work.plan
    report = merge_reports(*reports)
    report.receipts = []
    work = start.after(reports, plan.nodes)
    if work is None:
        return Ending(report)
    found = findings(work)
    snapshot = write_snapshot(work, found, plan.reasons_by_label(start.failures | report.failures), executor)
    return Ending(report, snapshot, printed(work, found))


def run_graph(work: FinishedWork, executor: Executor, so_far: Report) -> RunGraph:
    """Make the tasks for all that the store lacks of a plan. What is known beforehand is added to `so_far`."""
    plan = work.plan
    batches: list[Task] = []
    pending: list[list[Node]] = []
    for stage in stages(plan.nodes):
        waiting = {node for earlier in pending for node in earlier}
        if batches or not waiting.isdisjoint(_with_sources(stage)):
            pending.append(stage)
            continue
        for node in stage:
            work.open(node)
        if not stage[0].per_scan:
            pending += [stage] if work.cohort_entry(stage[0]) is None else []
        elif not any(node.used for node in _with_sources(stage)):
            batches, planned = stage_tasks(work, stage, executor, may_spread=True)
            so_far.add(planned)
            work.keep([row for row in work.rows if row not in planned.failures])
        elif any(map(work.missing, stage)):
            pending.append(stage)
    needs_scans = any(stage[0].per_scan for stage in pending)
    start = Start(work if needs_scans else work.without_scans(), dict(so_far.failures), new_token())
    if not batches and not pending:
        return RunGraph(start, [], None)

    # A scan that fails in any step is left out of all of them, so every cohort step waits for every batch.
    scans = [combined(batches[0].name, batches, merge_reports)] if batches else []
    tasks: dict[Node, Task] = {}
    for stage in pending:
        needs = [*scans, *dict.fromkeys(tasks[node] for node in _with_sources(stage) if node in tasks)]
        places = [plan.nodes.index(node) for node in stage]
        if stage[0].per_scan:
            task = Task(stage_name(stage), compute_later_stage, start, (places,), needs, spreads=True)
        else:
            task = Task(stage[0].name, compute_cohort_step, start, (places[0],), needs, size=1, spreads=True)
        tasks |= dict.fromkeys(stage, task)
    last = Task("publish", finish, start, needs=[*scans, *dict.fromkeys(tasks.values())], spreads=True)
    return RunGraph(start, batches, last)
