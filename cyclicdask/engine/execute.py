"""Computing what a plan lacks, in stages: per-scan steps as far as they go, then cohort steps, and again."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from cyclicdask.engine.batching import Progress, run_batches
from cyclicdask.engine.executors import Executor, mapped
from cyclicdask.engine.finished_work import FinishedWork
from cyclicdask.engine.scan_task import BatchReport, ChainStep, ScanWork, compute_scans
from cyclicdask.engine.threads import single_threaded
from cyclicdask.errors import CyclicdaskError, DamagedError, UsageError, listing
from cyclicdask.jobs.graph import Node
from cyclicdask.labels.segments import fold_segments
from cyclicdask.model.step import CohortStep, Context, ScanStep, SegmentStep
from cyclicdask.store.folder import new_token
from cyclicdask.store.work import Entry, WorkWriter

HEAVY_SECONDS = 1.0
WORKING_COPIES = 3
"""Float64 copies of a series that a chain of steps holds at once."""


@dataclass(slots=True)
class RunStatus:
    """What a run has done so far: the rows in which a step ran, why others failed, and the cohort steps that ran."""

    computed: set[int] = field(default_factory=set)
    failures: dict[int, str] = field(default_factory=dict)
    cohort_steps: set[str] = field(default_factory=set)


def stages(nodes: Sequence[Node]) -> Iterator[list[Node]]:
    """Order the nodes in stages. A stage is either per-scan nodes that one task can chain, or one cohort node."""
    done: set[Node] = set()
    while len(done) < len(nodes):
        chain = []
        for node in nodes:
            if node.per_scan and node not in done and done.issuperset(node.needs()):
                chain.append(node)
                done.add(node)
        if chain:
            yield chain
        for node in nodes:
            if not node.per_scan and node not in done and done.issuperset(node.needs()):
                done.add(node)
                yield [node]


def _depth_first(nodes: Sequence[Node]) -> list[Node]:
    """List the nodes and their sources, each followed by its readers, so that a series is soon released."""
    readers: dict[Node | None, dict[Node, None]] = {}
    for start in nodes:
        node: Node | None = start
        while node:
            readers.setdefault(node.inputs[0].node, {})[node] = None
            node = node.inputs[0].node

    def below(parent: Node | None) -> list[Node]:
        return [node for reader in readers.get(parent, ()) for node in (reader, *below(reader))]

    return below(None)


def _chain(work: FinishedWork, nodes: list[Node]) -> list[ChainStep]:
    chain = []
    for node in nodes:
        assert isinstance(node.step, ScanStep)
        source = node.inputs[0]
        step = ChainStep(
            name=work.plan.title(node),
            step=node.step,
            source=nodes.index(source.node) if source.node else None,
            names=source.names,
            given=work.given[node],
            signature=work.signatures[node],
            stored=tuple(node.outputs),
            segmented=node.cut_by is not None,
        )
        chain.append(step)
    return chain


def _missing_work(work: FinishedWork, nodes: list[Node], chain: list[ChainStep]) -> Iterator[ScanWork]:
    """Say what to do for each scan that lacks a result."""
    plan = work.plan
    missing: dict[int, dict[int, str]] = {}
    for i, node in enumerate(nodes):
        for row in work.missing(node):
            missing.setdefault(row, {})[i] = plan.keys[node][row]
    # A series is cheaper to make again than to read, even where it is kept.
    is_remade = [any(output.bulky for output in node.step.outputs.values()) for node in nodes]
    for row, keys in sorted(missing.items()):
        run = set(keys)
        have: dict[int, Entry] = {}
        for i in reversed(range(len(chain))):  # a step's source comes before it
            source = chain[i].source
            if i not in run or source is None or source in run:
                continue
            if is_remade[source]:
                run.add(source)
            else:
                have[source] = work.entries(nodes[source])[plan.keys[nodes[source]][row]]
        other_scans = {
            i: {name: [plan.stored(scan) for scan in scans] for name, scans in plan.other_scans[nodes[i]][row].items()}
            for i in run
            if nodes[i] in plan.other_scans
        }
        yield ScanWork(row, plan.stored(plan.scans[row]), sorted(run), keys, have, other_scans)


def _seconds(nodes: Sequence[Node], todo: ScanWork) -> tuple[float, float]:
    """Estimate the work on a scan, and how much of that its steps can split among workers."""
    block, _, channels = todo.scan.blocks[0]
    total = divisible = 0.0
    for node in (nodes[i] for i in todo.run):
        assert isinstance(node.step, ScanStep)
        cutter = node.cut_by and node.cut_by.step
        count, samples = cutter.pieces(block.rows, block.rate) if isinstance(cutter, SegmentStep) else (1, block.rows)
        seconds = node.step.seconds(samples, len(channels))
        total += count * seconds
        if node.step.splits and seconds > HEAVY_SECONDS:
            divisible += count * seconds
    return total, divisible


def _lack_of_memory(todo: ScanWork, memory: int) -> str | None:
    """Explain why a scan is too large for a worker, if it is."""
    block, _, channels = todo.scan.blocks[0]
    needed = WORKING_COPIES * 8 * block.rows * len(channels)
    if needed <= memory:
        return None
    return (
        f"its {block.rows:,} samples of {len(channels)} channels need about {needed / 1e9:.2g} GB, and a "
        f"worker has {memory / 1e9:.2g} GB. Use fewer, larger workers."
    )


def _run_chain(
    work: FinishedWork, stage: list[Node], executor: Executor, status: RunStatus, progress: Progress
) -> None:
    nodes = _depth_first(stage)
    chain = _chain(work, nodes)
    estimates = []
    for todo in _missing_work(work, nodes, chain):
        if reason := _lack_of_memory(todo, executor.memory):
            status.failures[todo.row] = reason
        else:
            status.computed.add(todo.row)
            estimates.append((todo, *_seconds(nodes, todo)))
    damaged = set()

    def finished(report: BatchReport) -> None:
        work.record(report.receipts)
        status.failures |= report.failures
        damaged.update(report.damaged)

    # A scan that would outlast a worker's share is led from here, with its parts spread over all the workers.
    share = sum(total for _, total, _ in estimates) / executor.slots() / 2
    heavy = [todo for todo, _, divisible in estimates if divisible > share]
    light = [todo for todo, _, divisible in estimates if divisible <= share]
    seconds = [total for _, total, divisible in estimates if divisible <= share]
    task = functools.partial(compute_scans, work.plan.store.folder, chain, work.plan.job.seed, new_token())
    title = listing(dict.fromkeys(node.owner for node in stage), 4)
    for todo, reason in run_batches(executor, task, light, seconds, finished, functools.partial(progress, title)):
        status.failures[todo.row] = reason
    for done, todo in enumerate(heavy, len(light)):
        progress(title, done, len(estimates))
        with single_threaded():
            finished(task([todo], functools.partial(mapped, executor)))
    if damaged:
        raise DamagedError("results of an earlier run are damaged.", min(damaged))


def _run_cohort_step(work: FinishedWork, node: Node, executor: Executor, progress: Progress) -> None:
    assert isinstance(node.step, CohortStep)
    progress(node.name, 0, 1)
    context = Context(work.plan.job.seed, given=work.given[node], map=functools.partial(mapped, executor))
    try:
        with single_threaded():
            result = node.step.apply(work.cohort(node), context)
    except UsageError as error:
        raise CyclicdaskError(f"step {node.name!r}: {error} The work before it is kept.") from None
    if node.cut_by:
        result = fold_segments(result, node.outputs, [len(entry) for entry in work.scan_entries(node.cut_by)])
    writer = WorkWriter(work.plan.store.folder, new_token())
    writer.add(work.signatures[node], work.cohort_key(node), [result])
    work.record(writer.flush())
    progress(node.name, 1, 1)


def execute(work: FinishedWork, executor: Executor, status: RunStatus, progress: Progress) -> bool:
    """Compute all that is missing, and tell whether the work is whole.

    It is not if a scan failed after a cohort step had used it. The caller then starts again without that scan.
    """
    cohort_seen = False
    for stage in stages(work.plan.nodes):
        for node in stage:
            work.open(node)
        if stage[0].per_scan:
            _run_chain(work, stage, executor, status, progress)
            rows = [row for row in work.rows if row not in status.failures]
            if len(rows) < len(work.rows) and (cohort_seen or not rows):
                return False
            work.keep(rows)
        else:
            cohort_seen = True
            if work.cohort_entry(stage[0]) is None:
                _run_cohort_step(work, stage[0], executor, progress)
                status.cohort_steps.add(stage[0].name)
    return True
