"""Calling a step on data in memory, through the same code as a job."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cyclicdask.core.axes import Axes
from cyclicdask.core.outline import Outline
from cyclicdask.core.output import CHANNEL_DIMS, PAIR, SERIES, Output
from cyclicdask.core.result import Result
from cyclicdask.core.scan import Block, Events, Role, Scan
from cyclicdask.core.sheet import (
    Variable,
    attributes,
    axis_coordinates,
    by_segment,
    fold_segments,
    merge_coordinates,
)
from cyclicdask.core.stack import Cohort, Stack
from cyclicdask.core.step import CohortStep, ComparingStep, Context, ScanStep, SegmentStep, Step
from cyclicdask.core.table import ScanTable
from cyclicdask.core.unlabel import Unlabelled, unlabel
from cyclicdask.errors import UsageError, suggestion

AUXILIARY: dict[str, Role] = {"confounds": "confound", "force": "force"}


def _block(data: Any, rate: float | None, role: Role = "signal") -> Block:
    if isinstance(data, pd.Series):
        data = data.to_frame()
    elif np.ndim(data) == 1:
        data = np.asarray(data)[:, None]
    series = unlabel(data, SERIES, None).scans[0][0]
    return Block(series["series"], series.channels, series.rate or rate, role)


def _attachments(given: dict[str, Any], series: Result) -> tuple[tuple[Block, ...], Events | None]:
    blocks = tuple(_block(given.pop(name), None, role) for name, role in AUXILIARY.items() if name in given)
    for block in blocks:
        if block.rate is None and len(block.values) != len(series["series"]):
            raise UsageError(
                f"the {block.role} channels have {len(block.values)} samples and the series has "
                f"{len(series['series'])}. Match them, or give them a time coordinate in seconds."
            )
    if "events" not in given:
        return blocks, None
    table = pd.DataFrame(given.pop("events"))
    conditions = map(str, table.get("trial_type", table.get("condition", ["event"] * len(table))))
    if not {"onset", "duration"} <= set(table.columns):
        raise UsageError("events need the columns onset and duration, in seconds, and may have trial_type.")
    return blocks, Events.of(list(zip(table["onset"], table["duration"].fillna(0), conditions, strict=True)))


def _borrowed(step: Step, given: Mapping[str, Any], rate: float | None) -> dict[str, Any]:
    taken = {}
    for name, value in given.items():
        if name in step.borrows:
            labels = {str(dim): tuple(map(str, value[dim].values)) for dim in value.dims}
            labels["channel"] = labels.get("channel") or labels.get(PAIR[0], ())
            variables = {str(key): value[key].values for key in value.data_vars}
            taken[name] = step.borrows[name].take(Result(variables, labels))
        elif isinstance(step, ScanStep) and name in step.companions():
            taken[name] = [Scan(_block(item, rate)) for item in (value if isinstance(value, list) else [value])]
        elif name in type(step).model_fields:
            raise UsageError(f"{name} is a parameter. Pass it as {type(step).__name__}({name}=...).")
        else:
            known = ["rate", "seed", "events", *AUXILIARY, *step.borrows]
            raise UsageError(f"unknown argument {name!r}. {suggestion(name, known)}")
    for name in step.borrows.keys() - given.keys():
        if isinstance(getattr(step, name), str):
            raise UsageError(f"{name} names a step, which only a job has. Pass that step's result as {name}=.")
    return taken


@functools.lru_cache(maxsize=64)
def _channel_index(dim: str, labels: tuple[Any, ...]) -> xr.indexes.PandasIndex:
    return xr.indexes.PandasIndex(pd.Index(labels, object if isinstance(labels[0], str) else None, name=dim), dim)


def _dataset(
    outputs: Mapping[str, Output], scans: Sequence[Sequence[Result]], dims: tuple[str, ...], source: Unlabelled
) -> xr.Dataset:
    if "segment" in dims:
        scans = [[replace(piece, start=0.0) for piece in pieces] for pieces in scans]
    axes = Axes(outputs, {piece.layout(): None for pieces in scans for piece in pieces})
    leading = len(scans), max(map(len, scans))
    kept = tuple(slice(None) if dim in dims else 0 for dim in ("scan", "segment"))
    variables = {}
    for name, output in axes.outputs.items():
        rows = [
            axes.dense(name, piece)
            for pieces in scans
            for piece in (*pieces, *[Result({})] * (leading[1] - len(pieces)))
        ]
        owned = len(rows) == 1 and rows[0].flags.owndata
        dense = (rows[0] if owned else np.stack(rows)).reshape(*leading, *axes.shape(name))
        variables[name] = xr.Variable((*dims, *output.dims), dense[(*kept, ...)], attributes(output), fastpath=True)
    own = axis_coordinates(axes) | {dim: Variable((dim,), np.arange(leading[dim != "scan"])) for dim in dims}
    others = {name: value for name, value in source.coordinates.items() if set(value.dims) <= own.keys()}
    coordinates, indexes = {}, {}
    for name, (along, values, attrs) in merge_coordinates(own, variables, others).items():
        if along != (name,):
            coordinates[name] = xr.Variable(along, values, attrs)
            continue
        if name in CHANNEL_DIMS and len(values):
            indexes[name] = _channel_index(name, tuple(source.channels.get(label, label) for label in values))
        else:
            indexes[name] = xr.indexes.PandasIndex(pd.Index(values, values.dtype, name=name), name)
        coordinates[name] = indexes[name].create_variables()[name]
        coordinates[name].attrs = attrs
    # The parts are consistent by construction, and the public constructor takes longer than most steps.
    rate = {"rate": axes.rate} if axes.rate else None
    return xr.Dataset._construct_direct(variables | coordinates, set(coordinates), attrs=rate, indexes=indexes)  # type: ignore[arg-type]


def _stack(step: Step, source: Unlabelled, name: str, setting: Any) -> Stack:
    rows = [piece for pieces in source.scans for piece in pieces]
    outputs = {}
    for variable, dims in source.variables.items():
        output = Output(dims, "", "complex" if rows[0][variable].dtype.kind == "c" else "float")
        if dims == PAIR:
            some = [np.nan_to_num(row[variable]) for row in rows[:: 1 + len(rows) // 4]]
            even, odd = (all(np.abs(x - sign * x.T).max() <= 1e-9 * np.abs(x).max() for x in some) for sign in (1, -1))
            output = replace(output, symmetric=even, antisymmetric=odd and not even)
        outputs[variable] = output
    axes = Axes(outputs, {row.layout(): None for row in rows})
    return Stack(axes, {variable: variable for variable in outputs}, rows, step=name, setting=setting)


def _inputs(step: CohortStep, data: Any) -> dict[tuple[str, Any], Any]:
    """A cohort step's data by measure, and by label on the dimension that the step compares across."""
    if isinstance(step, ComparingStep) and isinstance(data, list | tuple) and "scan" in getattr(data[0], "dims", ()):
        data = {str(i): item for i, item in enumerate(data)}
    named, dim = data if isinstance(data, dict) else {"data": data}, step.compares()
    if len(named) != 1 and not isinstance(step, ComparingStep):
        raise UsageError(f"{step.kind} takes one input, and got {len(named)}. Call it on each.")
    if dim is None:
        return {(name, None): item for name, item in named.items()}
    if not all(dim in getattr(item, "dims", ()) for item in named.values()):
        raise UsageError(f"the data have no dimension {dim!r}. Concatenate the results to compare along it.")
    return {
        (name, label): item.isel({dim: i})
        for name, item in named.items()
        for i, label in enumerate(item[dim].values.tolist())
    }


def _call_cohort(step: CohortStep, data: Any, rate: float | None, seed: int, given: dict[str, Any]) -> xr.Dataset:
    sources = {key: unlabel(item, step.takes, rate) for key, item in _inputs(step, data).items()}
    source = next(iter(sources.values()))
    table, stacks = source.table(), [_stack(step, item, *key) for key, item in sources.items()]
    if any(item.table().labels != table.labels for item in list(sources.values())[1:]):
        raise UsageError("the inputs hold different scans. Select the same ones, in the same order, in each.")
    if isinstance(step, ComparingStep):
        step = step.model_copy(update={"input": tuple(dict.fromkeys(name for name, _ in sources))})
    compared = tuple(dict.fromkeys(label for _, label in sources))
    step = step.plan(Outline(table, tuple(source.channels), {None: ""}, compared=compared, given=frozenset(given)))
    result, outputs = (
        step.compute(Cohort(table, stacks), Context(seed, given=_borrowed(step, given, rate))),
        step.declared(),
    )
    if "segment" in source.dims:
        result = fold_segments(result, outputs, [len(pieces) for pieces in source.scans])
        outputs = by_segment(outputs)
    return _dataset(outputs, [[result]], (), source)


def call_expansion(
    step: Step, name: str, data: Any, rate: float | None, seed: int, learnt: dict[str, xr.Dataset]
) -> xr.Dataset:
    """Run the steps that do one step's work. Cohort results are taken from `learnt`, or added to it."""
    results: dict[str | None, Any] = {}
    for part, inner in step.expansion(name).items():
        given = {key: results[getattr(inner, key)] for key in inner.borrows if getattr(inner, key) in results}
        source, own_rate = (results[inner.input], None) if inner.input in results else (data, rate)
        results[part] = learnt[part] if part in learnt else call(inner, source, own_rate, seed, given)
        if isinstance(inner, CohortStep):
            learnt[part] = results[part]
    return results[name]


def call(step: Step, data: Any, rate: float | None, seed: int, given: dict[str, Any]) -> xr.Dataset:
    if rate is not None and not 0 < rate < np.inf:
        raise UsageError(f"rate is {rate}. Give samples per second, such as 0.5 for a TR of 2 s.")
    if step.sweep:
        raise UsageError("only a job sweeps. In a direct call, loop over the values.")
    if isinstance(step, CohortStep):
        return _call_cohort(step, data, rate, seed, given)
    assert isinstance(step, ScanStep)
    source = unlabel(data, step.takes, rate)
    first = source.scans[0][0]
    blocks, events = _attachments(given, first)
    outline = Outline(
        ScanTable([], {}),
        tuple(source.channels),
        {pieces[0].rate: "" for pieces in source.scans},
        {block.role: block.channels for block in blocks},
        tuple(dict.fromkeys(events.condition)) if events else (),
        given=frozenset(given),
    )
    step = step.plan(outline)
    taken, results = _borrowed(step, given, first.rate), []
    for pieces in source.scans:
        scan = Scan(Block(np.empty((0, 0)), (), pieces[0].rate), blocks, events)
        results.append(step.apply(pieces, Context(seed, scan, taken)))
    if not isinstance(step, SegmentStep):
        return _dataset(step.declared(), results, source.dims, source)
    if "segment" in source.dims:
        raise UsageError("the series is already in segments. Select one of them first.")
    labels = [name for name, output in step.declared().items() if not output.dims]
    return _dataset(step.declared(), results, (*source.dims, "segment"), source).set_coords(labels)
