"""Laying out a step's finished work as dense arrays, cut into parts that tasks can write."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from cyclicdask.engine.estimates import is_long_series
from cyclicdask.engine.finished_work import FinishedWork
from cyclicdask.jobs.graph import Node
from cyclicdask.labels.coordinates import LabelledArray, attributes, label_axes, scan_coordinates
from cyclicdask.labels.segments import by_segment
from cyclicdask.labels.sweeps import SWEPT
from cyclicdask.model.axes import Axes
from cyclicdask.model.docstrings import summary
from cyclicdask.model.hashing import digest
from cyclicdask.model.output import CHANNEL_DIMS
from cyclicdask.model.result import Result
from cyclicdask.model.table import ScanTable, column_array
from cyclicdask.numerics.blocks import blocks
from cyclicdask.store.arrays import StoredArray, encode_rows
from cyclicdask.store.chunks import chunk_keys
from cyclicdask.store.folder import File, Folder
from cyclicdask.store.packs import PackReader
from cyclicdask.store.snapshot import StepGroup
from cyclicdask.store.tables import channel_coordinates
from cyclicdask.store.work import Address, Entry, read_result, read_variable, work_reader


class Part(NamedTuple):
    """One row of chunks of a per-scan step's variables, or all the chunks of a cohort step's.

    `leading` is the part's shape along the scans, sweeps and segments. The result at each of the `addresses` goes to
    the matching flat index in `places`. `key` covers the part's content.
    """

    step: str
    number: int
    key: str
    per_scan: bool
    arrays: Mapping[str, StoredArray]
    axes: Axes
    leading: tuple[int, ...]
    addresses: list[Address]
    places: np.ndarray

    def size(self) -> int:
        """Count the bytes of the part's values."""
        own = (math.prod(self.axes.shape(name)) * array.dtype.itemsize for name, array in self.arrays.items())
        return math.prod(self.leading) * sum(own)

    def chunk_paths(self) -> list[str]:
        """List the part's files, relative to the snapshot."""
        row = self.number if self.per_scan else None
        arrays = self.arrays.values()
        return [f"{array.path}/{key}" for array in arrays for key in chunk_keys(array.shape, array.chunks, row)]

    def _pieces(self, reader: PackReader, address: Address) -> Iterator[Result]:
        """Read a result. Its long series come first, a block of time at a time, so that they are never held twice."""
        variables, labels, rate, start = address.layout
        long = {
            name: shape
            for name, _, shape in variables
            if name in self.arrays and is_long_series(self.axes.outputs[name], math.prod(shape))
        }
        if not long:
            yield read_result(reader, address)
            return
        first = self.axes.start + round(start - self.axes.start)
        for name, shape in long.items():
            for rows in blocks(shape[0], math.prod(shape[1:])):
                yield Result({name: read_variable(reader, address, name, rows)}, dict(labels), None, first + rows.start)
        others = {name: read_variable(reader, address, name) for name, _, _ in variables if name not in long}
        yield Result(others, dict(labels), rate, start)

    def files(self, folder: Folder, snapshot: str) -> Iterator[File]:
        """Read the part's results, and encode them as chunk files."""
        reader = work_reader(folder)
        located = zip(self.places.tolist(), self.addresses, strict=True)
        results = ((place, piece) for place, address in located for piece in self._pieces(reader, address))
        dense = self.axes.gather(self.arrays, math.prod(self.leading), results)
        for name, array in self.arrays.items():
            values = dense[name].reshape(self.leading + self.axes.shape(name))
            first = 0
            if self.per_scan:
                first = self.number * len(values)
                values = values[: array.shape[0] - first]
            yield from encode_rows(array.below(snapshot), values, first)


def _segment_coordinates(work: FinishedWork, nodes: list[Node], count: int) -> dict[str, LabelledArray]:
    """Gather the labels of the segments, such as their starts. They vary with the scan, and may with a sweep."""
    cutters = list(dict.fromkeys(node.cut_by for node in nodes if node.cut_by))
    sweeps = cutters[0].setting
    dims = ("scan", *(work.plan.dims[swept] for swept in sweeps), "segment")
    shape = (len(work.rows), *(len(work.plan.labels(swept)) for swept in sweeps), count)
    coordinates: dict[str, LabelledArray] = {}
    for cutter in cutters:
        counts = np.array([len(entry) for entry in work.scan_entries(cutter)])
        filled = np.arange(count) < counts[:, None]
        for name, values in work.segment_labels(cutter).items():
            if name not in coordinates:
                blank = np.full(shape, None if values.dtype.kind == "O" else np.nan)
                coordinates[name] = LabelledArray(dims, blank, attributes(cutter.outputs[name]))
            setting: Any = (slice(None), *cutter.setting.values())
            coordinates[name].values[setting][filled] = values
    return coordinates


def _axes(entries: Mapping[Node, list[Entry]]) -> Axes:
    """Find axes that hold a step's results at every setting."""
    first = next(iter(entries))
    outputs = {name: output for node in entries for name, output in node.outputs.items()}
    if first.cut_by is first:
        outputs = {name: output for name, output in outputs.items() if name not in first.segment_labels()}
    elif first.cut_by and not first.per_scan:
        outputs = by_segment(outputs)
    return Axes(outputs, (address.layout for found in entries.values() for entry in found for address in entry))


def _leading_coordinates(work: FinishedWork, entries: Mapping[Node, list[Entry]]) -> dict[str, LabelledArray]:
    """Label the dimensions that come before each output's own: the scans, the sweeps and the segments."""
    first = next(iter(entries))
    leading = {}
    if first.per_scan:
        leading["scan"] = LabelledArray(("scan",), np.arange(len(work.rows)))
    for swept in first.setting:
        dim = work.plan.dims[swept]
        leading[dim] = LabelledArray((dim,), column_array(work.plan.labels(swept)), {SWEPT: ".".join(swept)})
    if first.per_scan and first.cut_by:
        most = max(len(entry) for found in entries.values() for entry in found)
        leading["segment"] = LabelledArray(("segment",), np.arange(most))
    return leading


def _parts(
    work: FinishedWork,
    entries: Mapping[Node, list[Entry]],
    group: StepGroup,
    axes: Axes,
    leading: Mapping[str, LabelledArray],
) -> Iterator[Part]:
    first = next(iter(entries))
    size = group.scans_per_part or 1
    shape = tuple(size if dim == "scan" else len(coordinate.values) for dim, coordinate in leading.items())
    flat_indices: Any = np.arange(math.prod(shape)).reshape(size, *shape[first.per_scan :])
    layout_key = digest(
        {name: array.chunks for name, array in group.variables.items()},
        {dim: labels for dim, (labels, _) in axes.coordinates().items()},
    )
    for number, start in enumerate(range(0, len(entries[first]), size)):
        addresses: list[Address] = []
        places = []
        keys = []
        for node, found in entries.items():
            own = found[start : start + size]
            addresses += itertools.chain.from_iterable(own)
            indices = flat_indices[: len(own), *node.setting.values()].reshape(len(own), -1)
            counts = np.array([len(entry) for entry in own])
            places.append(indices[np.arange(indices.shape[1]) < counts[:, None]])
            keys.append(work.signatures[node])
            if node.per_scan:
                keys += [work.plan.keys[node][row] for row in work.rows[start : start + size]]
            else:
                keys.append(work.cohort_key(node))
        key = digest(layout_key, shape, keys)
        yield Part(
            first.name, number, key, first.per_scan, group.variables, axes, shape, addresses, np.concatenate(places)
        )


def lay_out(work: FinishedWork, nodes: list[Node], table: ScanTable, finding: str) -> tuple[StepGroup, list[Part]]:
    """Lay out one step's results. `nodes` has a node for each setting of its swept parameters."""
    first = nodes[0]
    entries = {node: work.all_entries(node) for node in nodes}
    axes = _axes(entries)
    leading = _leading_coordinates(work, entries)

    others = [scan_coordinates(table)]
    others += [channel_coordinates(work.plan.cohort, dim, axes.labels(dim)) for dim in CHANNEL_DIMS]
    segments = len(leading["segment"].values if "segment" in leading else axes.labels("segment"))
    if first.cut_by and ("segment" in leading or segments):
        others.insert(0, _segment_coordinates(work, nodes, segments))
    variables, coordinates = label_axes(axes, leading, others)
    describing = [name for name, output in axes.outputs.items() if output.coordinate]
    group = StepGroup(first.name, variables, coordinates, describing, first.per_scan)

    # Reports and exports describe the step from these attributes alone, as its code may not be installed there.
    group.attrs["kind"] = first.step.kind
    group.attrs["summary"] = summary(type(first.step))
    group.attrs["parameters"] = work.plan.job.steps[first.name].model_dump_json()
    group.attrs |= {name: value for name, value in [("rate", axes.rate), ("finding", finding)] if value}
    return group, list(_parts(work, entries, group, axes, leading)) if variables else []
