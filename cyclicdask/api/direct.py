"""Calling a step on data in memory, through the same code as a job."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cyclicdask.api import events, inputs
from cyclicdask.errors import UsageError, suggestion
from cyclicdask.jobs.graph import Graph, Link, Node
from cyclicdask.labels.label import label
from cyclicdask.labels.segments import by_segment, fold_segments
from cyclicdask.labels.unlabel import Unlabelled, unlabel
from cyclicdask.model.axes import Axes
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import PAIR, SERIES, Output
from cyclicdask.model.result import Result
from cyclicdask.model.scan import Block, Role, Scan
from cyclicdask.model.stack import Cohort, Stack
from cyclicdask.model.step import CohortStep, ComparingStep, Context, ScanStep, SegmentStep, Step
from cyclicdask.model.table import ScanTable
from cyclicdask.readers.mne_objects import mne_objects

AUXILIARY: dict[str, Role] = {"confounds": "confound", "force": "force"}


def _series(data: Any, rate: float | None = None) -> list[Result]:
    """Read channels that are passed beside the input, as a series for each of its scans."""
    if isinstance(data, pd.Series | xr.DataArray) and data.ndim == 1:
        data = data.to_frame() if isinstance(data, pd.Series) else data.expand_dims("channel", axis=1)
    elif not isinstance(data, list) or not data or np.ndim(data[0]) == 0:
        data = np.asarray(data)[:, None] if np.ndim(data) == 1 else data
    return [pieces[0] for pieces in unlabel(data, SERIES, rate).scans]


def _block(series: Result, rate: float | None, role: Role = "signal", start: float = 0) -> Block:
    """Turn a series into a scan's block. A block begins with its scan, so one that begins later is padded."""
    values = series["series"]
    if round(start) > 0:
        values = np.pad(values, ((round(start), 0), (0, 0)), constant_values=np.nan)
    return Block(values, series.channels, series.rate or rate, role)


def _auxiliary(series: Result, role: Role, signal: Result, whole: bool) -> Block:
    """Line up auxiliary channels with the input. Without a clock they get the input's, unless that is in segments."""
    samples = len(next(iter(signal.values.values())))
    if series.rate is None and whole and len(series["series"]) != samples:
        remedy = "pass force_rate=" if role == "force" else "give them a time coordinate in seconds"
        raise UsageError(
            f"the {role} channels have {len(series['series'])} samples and the series has {samples}. Match them, "
            f"or {remedy}."
        )
    return _block(series, None, role, series.start if series.rate or not whole else signal.start)


def _scans(given: dict[str, Any], source: Unlabelled) -> list[Scan]:
    """Take out of `given` what a store would hold beside each scan. What is passed only once serves every scan."""
    rates = {"force": given.pop("force_rate", None)}
    passed = {}
    for name in [name for name in (*AUXILIARY, "raw") if name in given]:
        passed[name] = _series(given.pop(name), rates.get(name))
        if len(passed[name]) not in (1, len(source.scans)):
            raise UsageError(f"{name} has {len(passed[name])} scans and the input has {len(source.scans)}. Match them.")
    found_marks = events.marks_by_scan(given.pop("events", None), len(source.scans))
    scans = []
    for i, (first, *_) in enumerate(source.scans):
        if "segment" not in source.dims:
            source.scans[i] = [events.marked(first, found_marks[i])]
        own = {name: found[i % len(found)] for name, found in passed.items()}
        signal = _block(own.pop("raw"), first.rate) if "raw" in own else Block(np.empty((0, 0)), (), first.rate)
        blocks = (_auxiliary(own[name], AUXILIARY[name], first, "segment" not in source.dims) for name in own)
        scans.append(Scan(signal, tuple(blocks), events.task_events(found_marks[i], first.rate)))
    return scans


def _passed_uses(step: Step, given: Mapping[str, Any], rate: float | None) -> dict[str, Any]:
    """Take what a step uses from the results and scans that were passed for it."""
    uses = {name: use for name, use in step.uses().items() if name != "input"}
    taken = {}
    for name, value in given.items():
        if name in uses and isinstance(uses[name].source, dict):
            items = value if isinstance(value, list) else [value]
            taken[name] = [Scan(_block(_series(item)[0], rate)) for item in items]
        elif name in uses and uses[name].variable in getattr(value, "data_vars", ()):
            labels = {str(dim): tuple(map(str, value[dim].values)) for dim in value.dims}
            labels["channel"] = labels.get("channel") or labels.get(PAIR[0], ())
            variables = {str(key): value[key].values for key in value.data_vars}
            taken[name] = uses[name].value(Result(variables, labels))
        elif name in type(step).model_fields:
            raise UsageError(f"{name} is a parameter. Pass it as {type(step).__name__}({name}=...).")
        else:
            known = ["rate", "seed", "events", "raw", "force_rate", *AUXILIARY, *uses]
            raise UsageError(f"unknown argument {name!r}. {suggestion(name, known)}")
    return taken


def _mirror(dims: tuple[str, ...], arrays: Sequence[np.ndarray]) -> int:
    """Give 1 if all the arrays are symmetric in their last two axes, -1 if they are antisymmetric, and else 0."""
    if len(dims) < 2 or "time" in dims[-2:] or any(x.shape[-1] != x.shape[-2] for x in arrays):
        return 0
    for sign in 1, -1:
        finite = (np.where(np.isfinite(x), x, 0) for x in arrays)
        if all(np.abs(x - sign * x.mT).max() <= 1e-6 * np.abs(x).max() for x in finite):
            return sign
    return 0


def _stack(source: Unlabelled, name: str, setting: Any) -> Stack:
    """Give a cohort step the results of a direct call as a job would."""
    rows = [piece for pieces in source.scans for piece in pieces]
    if "segment" in source.dims:
        rows = [piece.on_own_clock() for piece in rows]
    outputs = {}
    for variable, dims in source.variables.items():
        output = Output(dims, "", "complex" if rows[0][variable].dtype.kind == "c" else "float")
        mirror = _mirror(dims, [row[variable] for row in rows])
        outputs[variable] = replace(output, symmetric=mirror == 1, antisymmetric=mirror == -1, duration=source.duration)
    axes = Axes(outputs, (row.layout() for row in rows))
    return Stack(axes, {variable: variable for variable in outputs}, rows, iter, name, setting)


def _inputs(step: CohortStep, data: Any) -> dict[tuple[str, Any], Any]:
    """Split a cohort step's data by measure, and by label on the dimension that the step compares across."""
    if isinstance(step, ComparingStep) and isinstance(data, list | tuple) and "scan" in getattr(data[0], "dims", ()):
        data = {str(i): item for i, item in enumerate(data)}
    named = data if isinstance(data, dict) else {"data": data}
    dim = step.compares()
    if len(named) != 1 and not isinstance(step, ComparingStep):
        raise UsageError(f"{step.kind} takes one input, and got {len(named)}. Call it on each.")
    if dim is None:
        return {(name, None): item for name, item in named.items()}
    if not all(dim in getattr(item, "dims", ()) for item in named.values()):
        raise UsageError(f"the data have no dimension {dim!r}. Concatenate the results to compare along it.")
    return {
        (name, setting): item.isel({dim: i})
        for name, item in named.items()
        for i, setting in enumerate(item[dim].values.tolist())
    }


def _checked(step: Step, data: Any, rate: float | None) -> Any:
    """Read and check the data as an ingest would, if they are series."""
    return inputs.as_series(data, rate) if step.takes == SERIES or mne_objects(data) else data


def _durations(source: Unlabelled) -> ScanTable:
    """Measure the seconds of kept samples in each series, and give them as the columns of a store's scan table."""
    series = [piece for pieces in source.scans for piece in pieces]
    samples = [np.count_nonzero(np.isfinite(piece["series"]).any(axis=1)) for piece in series]
    columns: dict[str, list[Any]] = {
        "samples": samples,
        "rate": [piece.rate for piece in series],
        "duration": [count / (piece.rate or np.nan) for count, piece in zip(samples, series, strict=True)],
        "censored_share": [0.0] * len(series),
    }
    return ScanTable([""] * len(series), columns)


def _link(name: str, compared: Any, data: Any, source: Unlabelled) -> Link:
    """Describe passed data to the planner."""
    fitted = "fitted" in getattr(data, "attrs", ())
    offered = {key: Output(dims, "", fitted=fitted, duration=source.duration) for key, dims in source.variables.items()}
    in_blocks = "segment" in source.dims and bool({"condition", "onset"} & source.coordinates.keys())
    return Link(None, name, offered, in_blocks, compared)


def _outline(step: Step, source: Unlabelled, scans: list[Scan], given: Mapping[str, Any]) -> Outline:
    """Outline passed data as a job outlines its cohort."""
    channels = tuple(source.channels)
    if not isinstance(step, ScanStep):
        return Outline(source.table(), channels, {None: ""}, given=frozenset(given))
    return Outline(
        _durations(source) if "series" in source.variables else ScanTable([], {}),
        channels,
        {pieces[0].rate: "" for pieces in source.scans},
        {block.role: block.channels for block in scans[0].auxiliary},
        tuple(dict.fromkeys(name for scan in scans if scan.events for name in scan.events.condition)),
        given=frozenset(given),
    )


class Call:
    """One step on data in memory. Making it reads and checks the data, and plans the step as a job would."""

    def __init__(self, step: Step, data: Any, rate: float | None, seed: int, given: dict[str, Any]) -> None:
        if rate is not None and not 0 < rate < np.inf:
            raise UsageError(f"rate is {rate}. Give samples per second, such as 0.5 for a TR of 2 s.")
        if step.sweep:
            raise UsageError("only a job sweeps. In a direct call, loop over the values.")
        self._seed = seed
        passed = _inputs(step, data) if isinstance(step, CohortStep) else {("data", None): data}
        passed = {key: _checked(step, item, rate) for key, item in passed.items()}
        self._sources = {key: unlabel(item, step.takes, rate) for key, item in passed.items()}
        self._source, *others = self._sources.values()
        if any(other.table().labels != self._source.table().labels for other in others):
            raise UsageError("the inputs hold different scans. Select the same ones, in the same order, in each.")
        if isinstance(step, SegmentStep) and "segment" in self._source.dims:
            raise UsageError("the series is already in segments. Select one of them first.")
        self._scans: list[Scan] = []
        if isinstance(step, ScanStep):
            read = passed["data", None]
            if step.reads_scan and mne_objects(data):
                given.setdefault("events", data)
            if step.reads_scan and isinstance(read, xr.Dataset) and "force" in read.data_vars:
                given.setdefault("force", read["force"])
            self._scans = _scans(given, self._source)
            rate = self._source.scans[0][0].rate
        self._given = _passed_uses(step, given, rate)
        # A result that was passed takes the place of the step that a parameter names.
        changes: dict[str, Any] = {name: None for name in given if isinstance(getattr(step, name, None), str)}
        changes["input"] = tuple(dict.fromkeys(name for name, _ in passed)) if others else "data"
        links = [_link(name, at, passed[name, at], source) for (name, at), source in self._sources.items()]
        self._graph = Graph(lambda name, setting: None)
        self._node = self._graph.add(step.kind, step.model_copy(update=changes), {}, links)
        outlines: dict[Node | None, Outline] = {None: _outline(step, self._source, self._scans, given)}
        for node in self._graph.nodes:
            outlines[node], _ = node.settle(outlines)

    def run(self, learnt: dict[str, Result]) -> xr.Dataset:
        """Compute the step and its helpers. The result of a cohort step is taken from `learnt`, or is added to it."""
        results: dict[Node, list[list[Result]]] = {}
        for node in self._graph.nodes:
            uses = node.step.uses()
            given = {name: uses[name].value(learnt[other.name]) for name, other in node.used.items()}
            if node is self._node:
                given |= self._given
            if isinstance(node.step, ScanStep):
                scans = itertools.zip_longest(self._input(node.inputs[0], results).scans, self._scans)
                results[node] = [node.step.apply(pieces, Context(self._seed, scan, given)) for pieces, scan in scans]
            elif isinstance(node.step, CohortStep) and node.name not in learnt:
                stacks = [_stack(self._input(link, results), link.label, link.compared) for link in node.inputs]
                wanted = node.step.channel_columns()
                described = {name: cells for name, cells in self._source.channel_columns.items() if name in wanted}
                cohort = Cohort(self._source.table(), stacks, described)
                learnt[node.name] = node.step.apply(cohort, Context(self._seed, given=given))
        node = self._node
        source = self._source
        if isinstance(node.step, SegmentStep):
            segments = label(node.outputs, results[node], (*source.dims, "segment"), source)
            return segments.set_coords(node.segment_labels())
        if node.per_scan:
            return label(node.outputs, results[node], source.dims, source)
        if "segment" not in source.dims:
            return label(node.outputs, [[learnt[node.name]]], (), source)
        folded = fold_segments(learnt[node.name], node.outputs, source.counts)
        return label(by_segment(node.outputs), [[folded]], (), source)

    def _input(self, link: Link, results: Mapping[Node, list[list[Result]]]) -> Unlabelled:
        """Give what a link reads, which is either passed data or a helper's results."""
        if link.node is None and all(new == old for new, old in link.names.items()):
            return self._sources[link.label, link.compared]
        scans = results[link.node] if link.node else self._sources[link.label, link.compared].scans
        renamed = [[piece.renamed(link.names) for piece in pieces] for pieces in scans]
        variables = {new: link.offered[old].dims for new, old in link.names.items()}
        return Unlabelled(renamed, variables, self._source.dims, duration=link.variable.duration)


def call(step: Step, data: Any, *, rate: float | None = None, seed: int = 0, **given: Any) -> xr.Dataset:
    """Run a step on data in memory, without a store. `step(data, ...)` is short for this.

    Parameters
    ----------
    step : Step
        The step to run.
    data : array, DataFrame, DataArray, Dataset, MNE object, or a list of them
        A series as `(time, channel)`, several of them, or the result of the step before.
    rate : float, optional
        Samples a second, if the data have no clock of their own.
    seed : int, default 0
        The seed of a step that draws random numbers.
    **given
        What a store would hold beside a scan: `confounds`, `events`, `force`, `force_rate`, and `raw` for the series
        before it was cleaned. A parameter that names a step in a job takes that step's result here.

    Returns
    -------
    xarray.Dataset
        The step's outputs, labelled like the data.
    """
    return Call(step, data, rate, seed, given).run({})
