"""What the store already holds of a plan. Resuming, dry runs and reprocessing all read this."""

import copy
import functools
from collections.abc import Iterable, Sequence
from typing import Any

from cyclicdask.engine.plan import Plan
from cyclicdask.jobs.graph import Node
from cyclicdask.model.axes import Axes
from cyclicdask.model.hashing import digest
from cyclicdask.model.result import Result
from cyclicdask.model.stack import Cohort, Stack
from cyclicdask.model.step import CohortStep
from cyclicdask.model.table import Cell
from cyclicdask.store.records import CohortRecord, Receipt
from cyclicdask.store.work import Entry, entries_of, finished, read_results


class FinishedWork:
    """The stored results of a plan's nodes, for the scans in `rows`.

    A node's signature names its results in the store. It covers the values that the node takes from cohort steps, so it
    is known only once those are computed and `open` has been called.
    """

    def __init__(self, plan: Plan, rows: Sequence[int]) -> None:
        self.plan = plan
        self.rows = list(rows)
        self.load = functools.partial(read_results, plan.store.folder)
        self.recipes: dict[Node | None, str] = {None: ""}
        self.signatures: dict[Node, str] = {}
        self.given: dict[Node, dict[str, Any]] = {}
        self._entries: dict[str, dict[str, Entry]] = {}
        self._cohort_keys: dict[Node, str] = {}

    def open(self, node: Node) -> None:
        """Work out a node's signature, and read its receipts."""
        uses = node.step.uses()
        self.given[node] = {name: uses[name].value(self.result(other)) for name, other in node.used.items()}
        self.recipes[node] = self.plan.recipe(node, [self.recipes[link.node] for link in node.inputs], self.given[node])
        self.signatures[node] = signature = digest(self.recipes[node], list(node.outputs))
        if signature not in self._entries:
            self._entries[signature] = finished(self.plan.store.folder, signature)

    def keep(self, rows: list[int]) -> None:
        """Go on with only these rows."""
        if rows != self.rows:
            self.rows = rows
            self._cohort_keys = {}

    def extended(
        self, rows: list[int], receipts: Sequence[tuple[str, Receipt]], nodes: Iterable[Node]
    ) -> "FinishedWork":
        """Give a copy for these `rows` in which the `nodes` are open, and which knows of their new `receipts`."""
        work = FinishedWork(self.plan, rows)
        work._entries = dict(self._entries)
        unused: dict[str, list[Receipt]] = {}
        for signature, receipt in receipts:
            unused.setdefault(signature, []).append(receipt)
        for node in nodes:
            work.open(node)
            signature = work.signatures[node]
            if signature in unused:
                work._entries[signature] = entries = dict(work._entries[signature])
                for receipt in unused.pop(signature):
                    entries |= entries_of(receipt)
        return work

    def without_scans(self) -> "FinishedWork":
        """Give a copy whose plan lacks the records of the scans, which take long to send to a worker."""
        work = copy.copy(self)
        work.plan = copy.copy(self.plan)
        work.plan.scans = []
        work.plan.other_scans = {}
        work.plan.outlines = {}
        work.plan.cohort = CohortRecord(channels=self.plan.cohort.channels)
        return work

    def entries(self, node: Node) -> dict[str, Entry]:
        """Return all of a node's stored results, by key."""
        return self._entries[self.signatures[node]]

    def missing(self, node: Node) -> list[int]:
        """List the rows for which a per-scan node has no receipt."""
        entries = self.entries(node)
        keys = self.plan.keys[node]
        return [row for row in self.rows if keys[row] not in entries]

    def scan_entries(self, node: Node) -> list[Entry]:
        """Return where a per-scan node's result for each row is."""
        return [self.entries(node)[self.plan.keys[node][row]] for row in self.rows]

    def cohort_key(self, node: Node) -> str:
        """Return a cohort result's key. It covers the scans' keys, and the columns of any table that the step reads."""
        if node not in self._cohort_keys:
            self._cohort_keys[node] = self._cohort_key(node)
        return self._cohort_keys[node]

    def _cohort_key(self, node: Node) -> str:
        assert isinstance(node.step, CohortStep)
        table = self.plan.table
        columns = [[table.columns[name][row] for row in self.rows] for name in self.plan.columns(node)]
        keys = {id(self.plan.keys[link.node]): self.plan.keys[link.node] for link in node.inputs}.values()
        labels = [(link.label, link.compared) for link in node.inputs] if len(node.inputs) > 1 else None
        key = digest([[key[row] for row in self.rows] for key in keys], columns, labels)
        channel_columns = self._channel_columns(node)
        return digest(key, channel_columns) if channel_columns else key

    def _channel_columns(self, node: Node) -> dict[str, dict[str, Cell]]:
        assert isinstance(node.step, CohortStep)
        table = self.plan.cohort.channels
        return {
            name: dict(zip(table.keys, table.columns[name], strict=True))
            for name in node.step.channel_columns()
            if table and name in table.columns
        }

    def cohort_entry(self, node: Node) -> Entry | None:
        """Return where a cohort node's result is, if it has one."""
        return self.entries(node).get(self.cohort_key(node))

    def all_entries(self, node: Node) -> list[Entry]:
        """Return each scan's entry for a per-scan node, and the cohort's one entry for a cohort node."""
        return self.scan_entries(node) if node.per_scan else [self.cohort_entry(node) or ()]

    def result(self, node: Node) -> Result:
        """Read a cohort node's result."""
        entry = self.cohort_entry(node)
        assert entry is not None
        return next(self.load(entry))

    def stack(self, node: Node, names: dict[str, str], label: str = "", setting: Any = None) -> Stack:
        """Open some variables of a per-scan node as a stack."""
        rows = [row for entry in self.scan_entries(node) for row in entry]
        axes = Axes({name: node.outputs[name] for name in names.values()}, (row.layout for row in rows))
        return Stack(axes, names, rows, self.load, label, setting)

    def segment_labels(self, cut: Node) -> dict[str, Any]:
        """Read the variables that describe a segment step's segments, with a row for each segment."""
        names = cut.segment_labels()
        return dict(zip(names, self.stack(cut, dict(zip(names, names, strict=True))).read(*names), strict=True))

    def cohort(self, node: Node) -> Cohort:
        """Open a cohort step's input. After a segment step, each segment is a row, and its labels are columns."""
        stacks = [
            self.stack(link.node, dict(link.names), link.label, link.compared) for link in node.inputs if link.node
        ]
        if node.cut_by is None:
            return Cohort(self.plan.table.take(self.rows), stacks, self._channel_columns(node))
        entries = zip(self.rows, self.scan_entries(node.cut_by), strict=True)
        table = self.plan.table.take(row for row, entry in entries for _ in entry)
        labels: dict[str, list[Cell]] = {
            name: values.tolist() for name, values in self.segment_labels(node.cut_by).items()
        }
        return Cohort(table.with_columns(labels), stacks, self._channel_columns(node))
