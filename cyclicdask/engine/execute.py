"""Computing what a plan lacks, in stages: per-scan steps as far as they go, then cohort steps, and again."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from cyclicdask.engine.batching import Progress, run_batches
from cyclicdask.engine.executors import Executor, mapped
from cyclicdask.engine.finished_work import FinishedWork
from cyclicdask.engine.scan_task import BatchReport, ChainStep, Order, compute_scans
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
    """Rows in which a step ran, reasons for those that are left out, and the cohort steps that ran."""

    computed: set[int] = field(default_factory=set)
    failures: dict[int, str] = field(default_factory=dict)
    cohort_steps: set[str] = field(default_factory=set)


def stages(nodes: Sequence[Node]) -> Iterator[list[Node]]:
    """Runs of per-scan nodes that one task can chain, and single cohort nodes between them."""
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
    """The nodes and their sources, each followed by its readers, so that a series is soon released."""
    readers: dict[Node | None, dict[Node, None]] = {}
    for start in nodes:
        node: Node | None = start
        while node:
            readers.setdefault(node.inputs[0].node, {})[node] = None
            node = node.inputs[0].node

    def below(parent: Node | None) -> list[Node]:
        return [node for reader in readers.get(parent, ()) for node in (reader, *below(reader))]

    return below(None)


def _link(work: FinishedWork, node: Node, places: dict[Node | None, int | None]) -> ChainStep:
    assert isinstance(node.step, ScanStep)
    source = node.inputs[0]
    return ChainStep(
        work.plan.title(node), node.step, places[source.node], source.names,
        work.given[node], work.signatures[node], tuple(node.outputs), node.cut_by is not None,
    )  # fmt: skip


def _orders(work: FinishedWork, nodes: list[Node], chain: list[ChainStep]) -> list[Order]:
    plan = work.plan
    todo: dict[int, dict[int, str]] = {}
    for i, node in enumerate(nodes):
        for row in work.missing(node):
            todo.setdefault(row, {})[i] = plan.keys[node][row]
    # A series is cheaper to make again than to read, even where it is kept.
    remade = [any(output.bulky for output in node.step.outputs.values()) for node in nodes]
    orders = []
    for row, keys in sorted(todo.items()):
        run: set[int] = set(keys)
        have: dict[int, Entry] = {}
        for i in keys:
            while (source := chain[i].source) is not None and source not in run and source not in have:
                if remade[source]:
                    run.add(source)
                    i = source
                else:
                    have[source] = work.entries(nodes[source])[plan.keys[nodes[source]][row]]
        companions = {
            i: {name: [plan.stored(scan) for scan in scans] for name, scans in plan.companions[nodes[i]][row].items()}
            for i in run
            if nodes[i] in plan.companions
        }
        orders.append(Order(row, plan.stored(plan.scans[row]), sorted(run), keys, have, companions))
    return orders


def _seconds(nodes: Sequence[Node], order: Order) -> tuple[float, float]:
    """The estimated work on a scan, and how much of that its steps can split."""
    block, _, channels = order.scan.blocks[0]
    total = divisible = 0.0
    for node in (nodes[i] for i in order.run):
        assert isinstance(node.step, ScanStep)
        cutter = node.cut_by and node.cut_by.step
        count, samples = cutter.pieces(block.rows, block.rate) if isinstance(cutter, SegmentStep) else (1, block.rows)
        seconds = node.step.seconds(samples, len(channels))
        total += count * seconds
        divisible += count * seconds * (node.step.splits and seconds > HEAVY_SECONDS)
    return total, divisible


def _run_chain(
    work: FinishedWork, stage: list[Node], executor: Executor, status: RunStatus, progress: Progress
) -> None:
    plan, nodes = work.plan, _depth_first(stage)
    places: dict[Node | None, int | None] = {None: None, **{node: i for i, node in enumerate(nodes)}}
    chain = [_link(work, node, places) for node in nodes]
    orders, seconds, damaged = [], [], set()
    for order in _orders(work, nodes, chain):
        block, _, channels = order.scan.blocks[0]
        needed = WORKING_COPIES * 8 * block.rows * len(channels)
        if needed > executor.memory:
            status.failures[order.row] = (
                f"its {block.rows:,} samples of {len(channels)} channels need about {needed / 1e9:.2g} GB, and a "
                f"worker has {executor.memory / 1e9:.2g} GB. Use fewer, larger workers."
            )
        else:
            orders.append(order)
            seconds.append(_seconds(nodes, order))

    def finished(outcome: BatchReport) -> None:
        work.record(outcome.receipts)
        status.failures |= outcome.failures
        damaged.update(outcome.damaged)

    status.computed.update(order.row for order in orders)
    task = functools.partial(compute_scans, plan.store.folder, chain, plan.job.seed, new_token())
    title = listing(dict.fromkeys(node.owner for node in stage), 4)
    # A scan that would outlast a worker's share is led from here, with its parts spread over all the workers.
    share = sum(total for total, _ in seconds) / executor.slots() / 2
    heavy = [order for order, (_, divisible) in zip(orders, seconds, strict=True) if divisible > share]
    light = {
        order.row: (order, total)
        for order, (total, divisible) in zip(orders, seconds, strict=True)
        if divisible <= share
    }
    items, costs = [order for order, _ in light.values()], [total for _, total in light.values()]
    for order, reason in run_batches(executor, task, items, costs, finished, functools.partial(progress, title)):
        status.failures[order.row] = reason
    for done, order in enumerate(heavy, len(items)):
        progress(title, done, len(orders))
        with single_threaded():
            finished(task([order], functools.partial(mapped, executor)))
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
    """Returns False if a scan failed after a cohort step had used it; the caller then starts again without it."""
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
