"""A job checked against a cohort: the scans it selects, its settled steps, and the keys of their results."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cyclicdask.errors import JobError, UsageError
from cyclicdask.jobs.graph import Node
from cyclicdask.jobs.job import Job
from cyclicdask.jobs.source_key import source_key
from cyclicdask.jobs.sweeps import sweep_dims
from cyclicdask.labels.sweeps import sweep_labels
from cyclicdask.model.hashing import digest
from cyclicdask.model.outline import Outline
from cyclicdask.model.scan import ROLES
from cyclicdask.model.selection import select
from cyclicdask.model.step import WIRING, CohortStep, ScanStep
from cyclicdask.model.table import ScanTable
from cyclicdask.store.records import ScanRecord
from cyclicdask.store.series import StoredScan
from cyclicdask.store.store import Store
from cyclicdask.store.tables import channel_union, scan_table

OtherScans = dict[str, list[ScanRecord]]
"""The scans of the same subject that a step uses, by name."""


class Plan:
    """A job's nodes, checked against a store. Whatever is wrong with the job is raised here, before any work.

    A row is an index into `scans` and `table`. `keys` gives, for each per-scan node, the key of each row's data.
    """

    def __init__(self, store: Store, job: Job) -> None:
        self.store = store
        self.job = job
        self.cohort_number, self.cohort = store.cohort()
        if not self.cohort.scans:
            raise UsageError("the store has no scans. Add some with `cyclicdask ingest`.")
        everyone = scan_table(self.cohort)
        try:
            rows = np.flatnonzero(select(everyone, job.select)).tolist()
        except JobError as error:
            raise error.under("select") from None
        if not rows:
            raise JobError("select", "no scan meets all of these conditions. Loosen one.")
        self.scans = [self.cohort.scans[row] for row in rows]
        self.table = everyone.take(rows)
        self.nodes = job.nodes()
        self.dims = sweep_dims(self.nodes)
        self.other_scans: dict[Node, list[OtherScans]] = {}
        self.keys: dict[Node | None, list[str]] = {None: [scan.key for scan in self.scans]}
        self.outlines: dict[Node | None, Outline] = {None: self._outline()}
        self.source_keys: dict[Node, str] = {}
        self.skipped: dict[str, str] = {}
        self.remarks: dict[str, str] = {}
        for node in self.nodes:
            name = node.owner
            try:
                if lacking := [other.name for other in node.needs() if other not in self.outlines]:
                    self.skipped.setdefault(name, f"it needs {lacking[0]}")
                    continue
                self.outlines[node] = self._settle(node)
                if isinstance(node.step, ScanStep):
                    self._key(node, node.step, everyone)
            except JobError as error:
                if name not in job.optional:
                    raise error.under("steps", name) from None
                self.skipped[name] = str(error)
        self._drop_skipped()

    def _drop_skipped(self) -> None:
        """Drop each skipped step with all its settings, even if only one could not be planned, and its readers too."""
        for node in self.nodes:
            for other in node.needs():
                if other.owner in self.skipped:
                    self.skipped.setdefault(node.owner, f"it needs {other.name}")
        self.nodes = [node for node in self.nodes if node.owner not in self.skipped]
        self.steps = [name for name in self.job.steps if name not in self.skipped]

    def _outline(self) -> Outline:
        """Outline the stored series of the selected scans."""
        rates: dict[float | None, str] = {}
        lists: dict[str, list[str]] = {role: [] for role in (*ROLES, "events")}
        for scan in self.scans:
            rates.setdefault(scan.blocks[0].rate, scan.label)
            for block in scan.blocks:
                lists[block.role].append(block.names)
        names = {role: channel_union(self.cohort, lists[role]) for role in ROLES}
        return Outline(self.table, names.pop("signal"), rates, names, channel_union(self.cohort, lists["events"]))

    def _settle(self, node: Node) -> Outline:
        """Check a node, note its remark and the key of its code, and return the outline of its results."""
        outline, remark = node.settle(self.outlines)
        if remark:
            self.remarks[node.owner] = remark
        step = node.step
        if not step.is_built_in():
            parameters = {name: value for name, value in step if name not in WIRING and name not in node.used}
            self.source_keys[node] = source_key(type(step), parameters, step.__pydantic_private__)
        return outline

    def _key(self, node: Node, step: ScanStep, everyone: ScanTable) -> None:
        """Key each row by its scan, and by any other scans of its subject that this step or an earlier one uses."""
        self.keys[node] = self.keys[node.inputs[0].node]
        for parameter, use in step.uses().items():
            if not isinstance(use.source, dict):
                continue
            try:
                rows = np.flatnonzero(select(everyone, use.source)).tolist()
            except JobError as error:
                raise error.under(parameter) from None
            by_subject: dict[Any, list[ScanRecord]] = {}
            for row in rows:
                by_subject.setdefault(everyone.columns["subject"][row], []).append(self.cohort.scans[row])
            found = [by_subject.get(subject, []) for subject in self.table.columns["subject"]]
            for of_row, scans in zip(self.other_scans.setdefault(node, [{} for _ in found]), found, strict=True):
                of_row[parameter] = scans
            pairs = zip(self.keys[node], found, strict=True)
            self.keys[node] = [digest(key, [scan.key for scan in scans]) for key, scans in pairs]

    def reasons_by_label(self, failures: Mapping[int, str]) -> dict[str, str]:
        """Give the reason for each scan that is left out, in the order of the scans."""
        return {self.table.labels[row]: reason for row, reason in sorted(failures.items())}

    def stored(self, scan: ScanRecord) -> StoredScan:
        """Give what a task needs to read a scan."""
        return StoredScan.of(scan, self.cohort)

    def labels(self, swept: tuple[str, str]) -> tuple[Any, ...]:
        """Give the labels of a swept parameter's values."""
        return sweep_labels(self.job.steps[swept[0]].sweep[swept[1]])

    def setting(self, node: Node) -> dict[str, Any]:
        """Give the node's label on each swept dimension."""
        return {self.dims[swept]: self.labels(swept)[index] for swept, index in node.setting.items()}

    def title(self, node: Node) -> str:
        """Name a node and its setting, for messages."""
        setting = ", ".join(f"{dim} = {label}" for dim, label in self.setting(node).items())
        return f"{node.name} ({setting})" if setting else node.name

    def recipe(self, node: Node, inputs: Sequence[str], given: Mapping[str, Any]) -> str:
        """Give a key for how a node's results are made. It covers the values that are used, and not their source."""
        step = node.step
        parameters = step.parameters() | dict.fromkeys(given)
        seed = self.job.seed if step.is_random() else None
        names = [dict(link.names) for link in node.inputs]
        key = digest(step.kind, step.version, parameters, seed, inputs, names, given)
        return key if step.is_built_in() else digest(key, self.source_keys[node], self.job.seed)

    def columns(self, node: Node) -> list[str]:
        """Name the scan columns that a cohort step's key covers. It is all of them if its author does not say."""
        step = node.step
        assert isinstance(step, CohortStep)
        if step.is_built_in() or "columns" in vars(type(step)):
            return [name for name in step.columns() if name in self.table.columns]
        return list(self.table.columns)
