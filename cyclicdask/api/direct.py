"""Calling a step on data in memory, through the same code as a job."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cyclicdask.api import events, inputs
from cyclicdask.errors import UsageError, suggestion
from cyclicdask.labels.label import label
from cyclicdask.labels.sheet import by_segment, fold_segments
from cyclicdask.labels.unlabel import Unlabelled, unlabel
from cyclicdask.model.axes import Axes
from cyclicdask.model.outline import Outline
from cyclicdask.model.output import PAIR, SERIES, Output
from cyclicdask.model.result import Result, Run
from cyclicdask.model.scan import Block, Role, Scan
from cyclicdask.model.stack import Cohort, Stack
from cyclicdask.model.step import CohortStep, ComparingStep, Context, ScanStep, SegmentStep, Step
from cyclicdask.model.table import ScanTable
from cyclicdask.readers.mne_objects import mne_objects

AUXILIARY: dict[str, Role] = {"confounds": "confound", "force": "force"}


def _series(data: Any, rate: float | None = None) -> list[Result]:
    """What is passed beside the input, for each of its scans."""
    if isinstance(data, pd.Series | xr.DataArray) and data.ndim == 1:
        data = data.to_frame() if isinstance(data, pd.Series) else data.expand_dims("channel", axis=1)
    elif not isinstance(data, list) or not data or np.ndim(data[0]) == 0:
        data = np.asarray(data)[:, None] if np.ndim(data) == 1 else data
    return [pieces[0] for pieces in unlabel(data, SERIES, rate).scans]


def _block(series: Result, rate: float | None, role: Role = "signal", start: float = 0) -> Block:
    """A block begins with the scan, so one that begins `start` samples later is padded."""
    values = series["series"]
    if round(start) > 0:
        values = np.pad(values, ((round(start), 0), (0, 0)), constant_values=np.nan)
    return Block(values, series.channels, series.rate or rate, role)


def _auxiliary(series: Result, role: Role, signal: Result, whole: bool) -> Block:
    """Channels without a clock of their own have that of the input, if this is `whole` and not in segments."""
    samples = len(next(iter(signal.values.values())))
    if series.rate is None and whole and len(series["series"]) != samples:
        remedy = "pass force_rate=" if role == "force" else "give them a time coordinate in seconds"
        raise UsageError(
            f"the {role} channels have {len(series['series'])} samples and the series has {samples}. Match them, "
            f"or {remedy}."
        )
    return _block(series, None, role, series.start if series.rate or not whole else signal.start)


def _scans(given: dict[str, Any], source: Unlabelled) -> list[Scan]:
    """What a store would hold beside each scan. What is passed once serves every scan."""
    rates, passed = {"force": given.pop("force_rate", None)}, {}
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


def _borrowed(step: Step, given: Mapping[str, Any], rate: float | None) -> dict[str, Any]:
    taken = {}
    for name, value in given.items():
        if name in step.borrows:
            labels = {str(dim): tuple(map(str, value[dim].values)) for dim in value.dims}
            labels["channel"] = labels.get("channel") or labels.get(PAIR[0], ())
            variables = {str(key): value[key].values for key in value.data_vars}
            taken[name] = step.borrows[name].take(Result(variables, labels))
        elif isinstance(step, ScanStep) and name in step.companions():
            items = value if isinstance(value, list) else [value]
            taken[name] = [Scan(_block(_series(item)[0], rate)) for item in items]
        elif name in type(step).model_fields:
            raise UsageError(f"{name} is a parameter. Pass it as {type(step).__name__}({name}=...).")
        else:
            known = ["rate", "seed", "events", "raw", "force_rate", *AUXILIARY, *step.borrows]
            raise UsageError(f"unknown argument {name!r}. {suggestion(name, known)}")
    for name in step.borrows.keys() - given.keys():
        if isinstance(getattr(step, name), str):
            raise UsageError(f"{name} names a step, which only a job has. Pass that step's result as {name}=.")
    return taken


def _runs(like: Result, arrays: Mapping[str, np.ndarray], rows: Sequence[int]) -> Iterator[Run]:
    for _, run in itertools.groupby(range(len(rows)), lambda i: rows[i] - i):
        own = list(run)
        span = slice(rows[own[0]], rows[own[-1]] + 1)
        yield Run(len(own), like.holding({name: array[span] for name, array in arrays.items()}))


def _mirror(dims: tuple[str, ...], arrays: Sequence[np.ndarray]) -> int:
    """+1 if all the arrays are symmetric in their last two axes, -1 if they are antisymmetric, and else 0."""
    if len(dims) < 2 or "time" in dims[-2:] or any(x.shape[-1] != x.shape[-2] for x in arrays):
        return 0
    finite = [np.where(np.isfinite(x), x, 0) for x in arrays]
    for sign in 1, -1:
        if all(np.abs(x - sign * x.mT).max() <= 1e-6 * np.abs(x).max() for x in finite):
            return sign
    return 0


def _stack(source: Unlabelled, name: str, setting: Any) -> Stack:
    """Arrays over time may have a clock for each row, so they are aligned row by row."""
    whole = None if any("time" in dims for dims in source.variables.values()) else source.arrays
    scans = map(source.split, range(0, len(source.counts), 1 + len(source.counts) // 4)) if whole else source.scans
    rows = [piece for pieces in scans for piece in pieces]
    if "segment" in source.dims:
        rows = [piece.on_own_clock() for piece in rows]
    outputs = {}
    for variable, dims in source.variables.items():
        output = Output(dims, "", "complex" if rows[0][variable].dtype.kind == "c" else "float")
        some = [row[variable] for row in rows[:: 1 + len(rows) // 20]]
        mirror = _mirror(dims, some)
        if mirror and not any(len(np.unique(x)) > x.shape[-1] for x in some):  # sparse counts may mirror by chance
            mirror = _mirror(dims, [piece[variable] for pieces in source.scans for piece in pieces])
        outputs[variable] = replace(output, symmetric=mirror == 1, antisymmetric=mirror == -1, duration=source.duration)
    axes = Axes(outputs, {row.layout(): None for row in rows})
    names = {variable: variable for variable in outputs}
    if not whole:
        return Stack(axes, names, rows, functools.partial(map, Run.of), name, setting)
    arrays = {variable: array.reshape(sum(source.counts), *array.shape[2:]) for variable, array in whole.items()}
    for array in arrays.values():  # views of the caller's
        array.setflags(write=False)
    return Stack(axes, names, range(sum(source.counts)), functools.partial(_runs, rows[0], arrays), name, setting)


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
        (name, setting): item.isel({dim: i})
        for name, item in named.items()
        for i, setting in enumerate(item[dim].values.tolist())
    }


def _checked(step: Step, data: Any, rate: float | None) -> Any:
    """Read and check the data as an ingest would, if they are series."""
    return inputs.as_series(data, rate) if step.takes == SERIES or mne_objects(data) else data


def _call_cohort(step: CohortStep, data: Any, rate: float | None, seed: int, given: dict[str, Any]) -> xr.Dataset:
    sources = {key: unlabel(_checked(step, item, rate), step.takes, rate) for key, item in _inputs(step, data).items()}
    source = next(iter(sources.values()))
    table, stacks = source.table(), [_stack(item, *key) for key, item in sources.items()]
    if any(item.table().labels != table.labels for item in list(sources.values())[1:]):
        raise UsageError("the inputs hold different scans. Select the same ones, in the same order, in each.")
    if isinstance(step, ComparingStep):
        step = step.model_copy(update={"input": tuple(dict.fromkeys(name for name, _ in sources))})
    compared = tuple(dict.fromkeys(setting for _, setting in sources))
    step = step.plan(Outline(table, tuple(source.channels), {None: ""}, compared=compared, given=frozenset(given)))
    described = {name: column for name, column in source.channel_columns.items() if name in step.channel_columns()}
    result = step.compute(Cohort(table, stacks, described), Context(seed, given=_borrowed(step, given, rate)))
    outputs = step.declared()
    if "segment" in source.dims:
        result = fold_segments(result, outputs, source.counts)
        outputs = by_segment(outputs)
    return label(outputs, [[result]], (), source)


def call_expansion(
    step: Step, name: str, data: Any, rate: float | None, seed: int, learnt: dict[str, xr.Dataset]
) -> xr.Dataset:
    """Run the steps that do one step's work. Cohort results are taken from `learnt`, or added to it."""
    results: dict[str | None, Any] = {}
    for part, inner in step.expansion(name).items():
        given = {key: results[getattr(inner, key)] for key in inner.borrows if getattr(inner, key) in results}
        source, own_rate = (results[inner.input], None) if inner.input in results else (data, rate)
        results[part] = learnt[part] if part in learnt else _call_single(inner, source, own_rate, seed, given)
        if isinstance(inner, CohortStep):
            learnt[part] = results[part]
    return results[name]


def _durations(source: Unlabelled) -> ScanTable:
    """The seconds of kept samples in each series, as the columns that a store's scan table has."""
    series = [piece for pieces in source.scans for piece in pieces]
    samples = [np.count_nonzero(np.isfinite(piece["series"]).any(axis=1)) for piece in series]
    columns: dict[str, list[Any]] = {
        "samples": samples,
        "rate": [piece.rate for piece in series],
        "duration": [count / (piece.rate or np.nan) for count, piece in zip(samples, series, strict=True)],
        "censored_share": [0.0] * len(series),
    }
    return ScanTable([""] * len(series), columns)


def _call_single(step: Step, data: Any, rate: float | None, seed: int, given: dict[str, Any]) -> xr.Dataset:
    if rate is not None and not 0 < rate < np.inf:
        raise UsageError(f"rate is {rate}. Give samples per second, such as 0.5 for a TR of 2 s.")
    if step.sweep:
        raise UsageError("only a job sweeps. In a direct call, loop over the values.")
    if isinstance(step, CohortStep):
        return _call_cohort(step, data, rate, seed, given)
    assert isinstance(step, ScanStep)
    if step.reads_scan and mne_objects(data):
        given = {"events": data, **given}
    data = _checked(step, data, rate)
    source = unlabel(data, step.takes, rate)
    first = source.scans[0][0]
    if step.reads_scan and isinstance(data, xr.Dataset) and "force" in data.data_vars:
        given = {"force": data["force"], **given}
    scans = _scans(given, source)
    blocks = scans[0].auxiliary
    outline = Outline(
        _durations(source) if step.needs_durations() else ScanTable([], {}),
        tuple(source.channels),
        {pieces[0].rate: "" for pieces in source.scans},
        {block.role: block.channels for block in blocks},
        tuple(dict.fromkeys(name for scan in scans if scan.events for name in scan.events.condition)),
        given=frozenset(given),
    )
    step = step.plan(outline)
    if "segment" in source.dims and {"condition", "onset"} & source.coordinates.keys():
        step = step.on_blocks(source.duration)
    taken, results = _borrowed(step, given, first.rate), []
    for pieces, scan in zip(source.scans, scans, strict=True):
        results.append(step.apply(pieces, Context(seed, scan, taken)))
    outputs = step.declared() | step.coordinates()
    if not isinstance(step, SegmentStep):
        return label(outputs, results, source.dims, source)
    if "segment" in source.dims:
        raise UsageError("the series is already in segments. Select one of them first.")
    return label(outputs, results, (*source.dims, "segment"), source).set_coords(step.segment_labels())


def call(step: Step, data: Any, *, rate: float | None = None, seed: int = 0, **given: Any) -> xr.Dataset:
    """Run a step on data in memory. `step(data, ...)` is short for this."""
    if len(step.expansion("")) > 1 and not given:
        return call_expansion(step, "step", data, rate, seed, {})
    return _call_single(step, data, rate, seed, given)
