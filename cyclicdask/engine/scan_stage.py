"""The tasks of a stage: per-scan steps that can run one after another on a batch of scans."""

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cyclicdask.engine.batching import batch_tasks
from cyclicdask.engine.estimates import ScanCost, Size, scan_cost, stored_size, too_large
from cyclicdask.engine.finished_work import FinishedWork
from cyclicdask.engine.scan_task import ChainStep, Report, ScanWork, compute_scans
from cyclicdask.engine.tasks import Executor, Task
from cyclicdask.jobs.graph import Node
from cyclicdask.model.step import ScanStep, Step
from cyclicdask.store.folder import new_token
from cyclicdask.store.work import Entry


def stages(nodes: Sequence[Node]) -> Iterator[list[Node]]:
    """Put nodes in order: as many per-scan nodes together as one task can chain, and each cohort node alone."""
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


def stage_name(stage: Sequence[Node]) -> str:
    """Name a stage after the job's steps in it."""
    return "+".join(dict.fromkeys(node.owner for node in stage))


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
        link = node.inputs[0]
        chain.append(
            ChainStep(
                name=work.plan.title(node),
                step=node.step,
                source=nodes.index(link.node) if link.node else None,
                names=link.names,
                given=work.given[node],
                signature=work.signatures[node],
                stored=tuple(node.outputs),
                segmented=node.cut_by is not None,
            )
        )
    return chain


def is_made_again(step: Step) -> bool:
    """Tell whether a step gives a series, which is cheaper to make again than to read, even where it is kept."""
    return any(output.bulky for output in step.outputs.values())


def _run_and_read(chain: list[ChainStep], missing: tuple[int, ...]) -> tuple[list[int], list[int]]:
    """Find the steps to run in order to make the `missing` ones, and those whose stored results they read."""
    run = set(missing)
    read: set[int] = set()
    for i in reversed(range(len(chain))):
        source = chain[i].source
        if i in run and source is not None and source not in run:
            (run if is_made_again(chain[source].step) else read).add(source)
    return sorted(run), sorted(read)


def _missing_work(work: FinishedWork, nodes: list[Node], chain: list[ChainStep]) -> Iterator[tuple[ScanWork, ScanCost]]:
    """Say what is to be done for each scan that lacks a result, and what that will take."""
    plan = work.plan
    missing: dict[int, dict[int, str]] = {}
    for i, node in enumerate(nodes):
        keys = plan.keys[node]
        for row in work.missing(node):
            missing.setdefault(row, {})[i] = keys[row]
    with_other_scans = [i for i, node in enumerate(nodes) if node in plan.other_scans]

    @functools.cache
    def needs(lacking: tuple[int, ...], size: Size) -> tuple[list[int], list[int], ScanCost]:
        run, read = _run_and_read(chain, lacking)
        return run, read, scan_cost(plan, [nodes[i] for i in run], size)

    for row, lacking in sorted(missing.items()):
        scan = plan.stored(plan.scans[row])
        run, read, cost = needs(tuple(lacking), stored_size(scan))
        have: dict[int, Entry] = {i: work.entries(nodes[i])[plan.keys[nodes[i]][row]] for i in read}
        other_scans = {
            i: {name: list(map(plan.stored, scans)) for name, scans in plan.other_scans[nodes[i]][row].items()}
            for i in with_other_scans
            if i in run
        }
        yield ScanWork(row, scan, run, lacking, have, other_scans), cost


class StageTasks(NamedTuple):
    """A stage's batches. `report` has the rows that they compute, and the scans that are too large to try."""

    batches: list[Task]
    report: Report


def stage_tasks(work: FinishedWork, stage: list[Node], executor: Executor, may_spread: bool) -> StageTasks:
    """Make the tasks that compute what a stage lacks. With `may_spread`, a heavy scan makes tasks of its own."""
    nodes = _depth_first(stage)
    chain = _chain(work, nodes)
    report = Report()
    fitting = []
    for todo, cost in _missing_work(work, nodes, chain):
        if reason := too_large(cost, todo.scan, executor.memory):
            report.failures[todo.row] = reason
        else:
            fitting.append((todo, cost))
            report.computed.add(todo.row)
    name = stage_name(stage)
    compute = functools.partial(compute_scans, work.plan.store.folder, chain, work.plan.job.seed, new_token())
    share = sum(cost.seconds for _, cost in fitting) / executor.slots / 2 if may_spread else float("inf")
    batches = [
        Task(name, operator.call, compute, ([todo],), size=1, memory=cost.memory, spreads=True)
        for todo, cost in fitting
        if cost.divisible > share
    ]
    light = [todo for todo, cost in fitting if cost.divisible <= share]
    costs = [(cost.seconds, cost.memory) for _, cost in fitting if cost.divisible <= share]
    batches += batch_tasks(name, compute, light, costs, executor.slots)
    return StageTasks(batches, report)
