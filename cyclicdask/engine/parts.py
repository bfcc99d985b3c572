"""Laying out each step's results as dense arrays, and the task that writes a part of them."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cyclicdask.engine.finished_work import FinishedWork
from cyclicdask.jobs.graph import Node
from cyclicdask.labels.sheet import (
    Variable,
    attributes,
    axis_coordinates,
    by_segment,
    merge_coordinates,
    scan_coordinates,
)
from cyclicdask.labels.sweeps import SWEPT
from cyclicdask.model.axes import TYPES, Axes
from cyclicdask.model.hashing import digest
from cyclicdask.model.output import CHANNEL_DIMS
from cyclicdask.model.table import ScanTable, column_array
from cyclicdask.store.folder import Folder
from cyclicdask.store.snapshot import Arrays, Declared, Group
from cyclicdask.store.tables import channel_coordinates
from cyclicdask.store.work import Entry, Row, layouts_of, read_runs


class Part(NamedTuple):
    """A run of scans of one step, or all of a cohort step. `places` are the rows' flat indices in the leading axes."""

    step: str
    number: int
    key: str
    arrays: Arrays
    axes: Axes
    leading: tuple[int, ...]
    rows: list[Row]
    places: np.ndarray

    def files(self, folder: Folder, snapshot: str) -> Iterator[tuple[str, Sequence[Any]]]:
        dense, done = {name: self.axes.unset(name, math.prod(self.leading)) for name in self.axes.outputs}, 0
        for run in read_runs(folder, self.rows):
            at = self.places[done : (done := done + run.size)]
            for name, values in dense.items():
                self.axes.place(values, at, name, run.stacked)
        empty = np.ones(math.prod(self.leading), bool)
        empty[self.places] = False
        for name, values in dense.items():
            self.axes.blank(values, empty, name)
            whole = values.reshape(self.leading + self.axes.shape(name))
            yield from self.arrays.files(f"{snapshot}/{self.step}", self.number, name, whole)


def _segment_coordinates(work: FinishedWork, nodes: list[Node], count: int) -> dict[str, Variable]:
    """The labels of the segments, over the scans and the sweeps that decide them."""
    cuts = list(dict.fromkeys(node.cut_by for node in nodes if node.cut_by))
    dims = ("scan", *(work.plan.dims[swept] for swept in cuts[0].setting), "segment")
    shape = (len(work.rows), *(len(work.plan.labels(swept)) for swept in cuts[0].setting), count)
    coordinates: dict[str, Variable] = {}
    for cut in cuts:
        filled = np.arange(count) < np.array([len(entry) for entry in work.scan_entries(cut)])[:, None]
        for name, values in work.segment_labels(cut).items():
            blank = np.full(shape, None if values.dtype.kind == "O" else np.nan)
            dense = coordinates.setdefault(name, Variable(dims, blank, attributes(cut.outputs[name]))).values
            np.moveaxis(dense, 0, -2)[tuple(cut.setting.values())][filled] = values
    return coordinates


def _coordinates(
    work: FinishedWork, nodes: list[Node], own: dict[str, Variable], variables: Iterable[str], table: ScanTable
) -> dict[str, Variable]:
    """A step's own axes, with what is known of its segments, scans and channels."""
    others = []
    if "segment" in own:
        labels = _segment_coordinates(work, nodes, len(own["segment"].values))
        others.append({name: label for name, label in labels.items() if own.keys() >= set(label.dims)})
    if "scan" in own:
        others.append(scan_coordinates(table))
    others += [channel_coordinates(work.plan.cohort, dim, own[dim].values) for dim in CHANNEL_DIMS if dim in own]
    for more in others:
        own = merge_coordinates(own, variables, more)
    return own


def _parts(
    work: FinishedWork, entries: Mapping[Node, list[Entry]], arrays: Arrays, axes: Axes, leading: Mapping[str, int]
) -> Iterator[Part]:
    first, size = next(iter(entries)), arrays.part_size or 1
    labels = {dim: coordinate.values for dim, coordinate in axis_coordinates(axes).items()}
    frame = digest({name: grid.chunks for name, grid in arrays.grids.items()}, labels)
    shape = tuple(size if dim == "scan" else count for dim, count in leading.items())
    grid: Any = np.arange(math.prod(shape)).reshape(size, *shape[first.per_scan :])
    for number, start in enumerate(range(0, len(entries[first]), size)):
        rows, places, keys = list[Row](), [], []
        for node, found in entries.items():
            counts = np.array(list(map(len, found[start : start + size])))
            own = grid[: len(counts), *node.setting.values()].reshape(len(counts), -1)
            places.append(own[np.arange(own.shape[1]) < counts[:, None]])
            rows += itertools.chain.from_iterable(found[start : start + size])
            keys.append(work.signatures[node])
            if node.per_scan:
                keys += map(work.plan.keys[node].__getitem__, work.rows[start : start + size])
            else:
                keys.append(work.cohort_key(node))
        yield Part(first.name, number, digest(frame, shape, keys), arrays, axes, shape, rows, np.concatenate(places))


def lay_out(work: FinishedWork, nodes: list[Node], table: ScanTable, finding: str) -> tuple[Group, list[Part]]:
    """The nodes are one step's, one for each setting of swept parameters."""
    plan, first = work.plan, nodes[0]
    entries = {node: work.all_entries(node) for node in nodes}
    outputs = {name: output for node in nodes for name, output in node.outputs.items()}
    if first.cut_by is first:
        outputs = {name: output for name, output in outputs.items() if name not in first.segment_labels()}
    elif first.cut_by and not first.per_scan:
        outputs = by_segment(outputs)
    axes = Axes(outputs, layouts_of(itertools.chain.from_iterable(itertools.chain(*entries.values()))))
    labels = {plan.dims[swept]: column_array(plan.labels(swept)) for swept in first.setting}
    if first.per_scan:
        labels = {"scan": np.arange(len(table)), **labels}
        if first.cut_by:
            labels["segment"] = np.arange(max(len(entry) for found in entries.values() for entry in found))
    leading = {dim: len(values) for dim, values in labels.items()}
    variables = {
        name: Declared(
            (*leading, *output.dims),
            (*leading.values(), *axes.shape(name)),
            np.dtype(TYPES[output.kind]),
            attributes(output),
            output.coordinate,
        )
        for name, output in axes.outputs.items()
    }
    marks = {plan.dims[swept]: {SWEPT: ".".join(swept)} for swept in first.setting}
    own = {dim: Variable((dim,), values, marks.get(dim, {})) for dim, values in labels.items()} | axis_coordinates(axes)
    attrs: dict[str, Any] = {"kind": first.step.kind, "parameters": plan.job.steps[first.name].model_dump_json()}
    attrs |= {"rate": axes.rate} if axes.rate else {}
    attrs |= {"finding": finding} if finding else {}
    group = Group(variables, _coordinates(work, nodes, own, variables, table), attrs, first.per_scan)
    return group, list(_parts(work, entries, group.arrays, axes, leading)) if variables else []
