"""A dry run's estimate of the time, the memory and the disk that a run would take."""

import functools
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cyclicdask.engine.estimates import LIBRARY_BYTES, ScanCost, Size, output_bytes, scan_cost, size_after, stored_size
from cyclicdask.engine.plan import Plan
from cyclicdask.engine.scan_stage import is_made_again
from cyclicdask.errors import count
from cyclicdask.jobs.graph import Node
from cyclicdask.model.step import CohortStep

START_SECONDS = 1.5
BYTES_A_SECOND = 300e6
"""The rate at which one core reads series, or writes results."""


@dataclass(frozen=True, slots=True)
class Estimate:
    """Roughly what a run would take.

    Attributes
    ----------
    seconds
        The time on so many `cores`.
    cores
        The number of threads or workers that is assumed.
    memory
        The peak memory of all of them together, in bytes.
    disk
        The bytes that the store would grow by, at most.
    """

    seconds: float
    cores: int
    memory: int
    disk: int

    def sentence(self) -> str:
        """Return the estimate in words."""
        time = f"{self.seconds:.0f} s" if self.seconds < 120 else f"{self.seconds / 60:,.0f} min"
        return (
            f"Estimated time: {time} on {count(self.cores, 'core')}; peak memory: {_size(self.memory)}; "
            f"disk: {_size(self.disk)}."
        )


def _size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.{0 if size >= 1e7 else 1}f} MB"


def _with_series(nodes: Sequence[Node]) -> list[Node]:
    """Add the steps whose series these nodes read, since series are made again and not read from the store."""
    found = dict.fromkeys(nodes)
    for node in nodes:
        source = node.inputs[0].node
        if source and is_made_again(source.step):
            found |= dict.fromkeys(_with_series([source]))
    return list(found)


def _cohort_cost(plan: Plan, node: Node, typical: Size) -> ScanCost:
    assert isinstance(node.step, CohortStep)
    size = size_after(plan, node.inputs[0].node, typical)
    rows = len(plan.scans) * size.segments
    size = size._replace(segments=1)
    read = [{name: link.offered[name] for name in link.names.values()} for link in node.inputs]
    values = sum(output_bytes(outputs, size) for outputs in read) // 8
    return ScanCost(
        node.step.seconds(rows, values), 0, node.step.memory(rows, values), output_bytes(node.outputs, size)
    )


def estimate(plan: Plan, pending: Mapping[Node, Sequence[int]], cores: int) -> Estimate:
    """Add up the steps' own estimates for the `pending` rows of each node."""
    sizes = [stored_size(plan.stored(scan)) for scan in plan.scans]
    by_row: dict[int, list[Node]] = {}
    for node, rows in pending.items():
        for row in rows if node.per_scan else ():
            by_row.setdefault(row, []).append(node)
    cost_of = functools.cache(lambda nodes, size: scan_cost(plan, _with_series(nodes), size))
    costs = [cost_of(tuple(nodes), sizes[row]) for row, nodes in by_row.items()]
    read = sum(8 * sizes[row].samples * sizes[row].channels for row in by_row)
    typical = statistics.mode(sizes)
    costs += [_cohort_cost(plan, node, typical) for node in pending if not node.per_scan]
    disk = 2 * sum(cost.disk for cost in costs)  # as finished work, and again as published results
    seconds = sum(cost.seconds for cost in costs) + (read + disk) / BYTES_A_SECOND
    longest = max((cost.seconds - cost.divisible for cost in costs[: len(by_row)]), default=0)
    largest = sorted((cost.memory for cost in costs), reverse=True)[:cores]
    return Estimate(START_SECONDS + max(seconds / cores, longest), cores, LIBRARY_BYTES + sum(largest), disk)
