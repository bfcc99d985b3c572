"""Take from a lazy result only what one figure shows."""

import json
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cyclicdask.errors import UsageError, count, listing, suggestion
from cyclicdask.plot import canvas

StepResult = xr.Dataset | xr.DataTree
SCANS = ("scan", "segment")
GROUPINGS = ("group", "condition", "task", "session")
MOST_GROUPS = 8
MOST_SEARCHED = 20


def dataset(result: StepResult) -> xr.Dataset:
    """Return one step's result as a Dataset, and refuse the results of a whole job."""
    if isinstance(result, xr.DataTree) and result.children:
        raise UsageError(f"these are a whole job's results. Pass one step's: {listing(result.children)}.")
    if isinstance(result, xr.DataArray):
        return result.to_dataset(name=result.name or "matrix")
    return result.to_dataset() if isinstance(result, xr.DataTree) else result


def variable(result: StepResult, *names: str) -> xr.DataArray:
    """Return the first of these variables that the result has."""
    data = dataset(result)
    for name in names:
        if name in data.data_vars:
            return data[name]
    raise UsageError(
        f"this figure needs {' or '.join(map(repr, names))}, and the result has {listing(data.data_vars)}. "
        "Pass the result of a step that gives it."
    )


def load(result: xr.Dataset, *names: str) -> xr.Dataset:
    """Load those of these variables that the result has."""
    return result[[name for name in names if name in result.data_vars]].compute()


def require_dims(array: xr.DataArray, dims: Sequence[Hashable], optional: Sequence[Hashable] = SCANS) -> xr.DataArray:
    """Return the array with `dims` last. A dimension that is not listed, such as a sweep's, is refused."""
    if lacking := [dim for dim in dims if dim not in array.dims]:
        raise UsageError(f"this figure needs {array.name!r} along {listing(lacking)}. Pass a result that has that.")
    if extra := [dim for dim in array.dims if dim not in (*dims, *optional)]:
        choice = ", ".join(f"{dim}={value!r}" for dim in extra for value in array[dim].values[:1].tolist())
        raise UsageError(
            f"a figure shows one value of {listing(map(repr, extra))}. Choose it first, as in .sel({choice})."
        )
    return array.transpose(..., *dims)


def values_of(result: StepResult, name: str, dims: Sequence[Hashable], **labels: object) -> xr.DataArray:
    """Load a variable that has exactly `dims` once the `labels` are selected. A label of None selects the first."""
    array = variable(result, name)
    for dim, label in labels.items():
        array = select(array, dim, label)
    return require_dims(array, dims, ()).compute()


def own_dims(result: StepResult, array: xr.DataArray) -> list[Hashable]:
    """Return the dimensions of a cohort step's variable, without those of sweeps, which every variable has."""
    variables = dataset(result).data_vars.values()
    return [dim for dim in array.dims if not all(dim in other.dims for other in variables)]


def select(array: xr.DataArray, dim: Hashable | None, label: object = None) -> xr.DataArray:
    """Select a label from an array, by default the first. Labels match as text, so 1 finds "1" too."""
    if dim not in array.dims:
        if label is not None and not (dim in array.coords and str(array[dim].item()) == str(label)):
            raise UsageError(f"the result has no {dim or 'groups'} to choose {label!r} from. Leave that argument out.")
        return array
    labels = array[dim].values.tolist()
    if not labels:
        raise UsageError(f"the result has no {dim}. Select at least one.")
    found = [i for i, stored in enumerate(labels) if label is None or stored == label or str(stored) == str(label)]
    if not found:
        raise UsageError(f"there is no {dim} {label!r}. {suggestion(str(label), map(str, labels))}")
    return array.isel({dim: found[0]})


def group_dim(result: StepResult, array: xr.DataArray, dims: Sequence[Hashable]) -> Hashable | None:
    """Return the dimension, besides `dims`, that a step's `by` or `group` gave the variable, if there is one."""
    return next((dim for dim in own_dims(result, array) if dim not in dims), None)


def of_group(result: StepResult, name: str, dims: Sequence[str], group: object) -> tuple[xr.DataArray, str]:
    """Load one group's variable, and return it with the words that name the group."""
    array = variable(result, name)
    dim = group_dim(result, array, dims)
    array = require_dims(select(array, dim, group), dims, ()).compute()
    return array, selection(array, dim)


def each_group(result: xr.Dataset, name: str, dims: Sequence[str]) -> Iterator[tuple[str, object]]:
    """Yield a suffix for a panel's name and the group's label, for each of the first groups."""
    if (dim := group_dim(result, result[name], dims)) is None:
        yield "", None
    else:
        yield from ((f"-{i}", label) for i, label in enumerate(result[dim].values[:MOST_GROUPS].tolist(), 1))


def selection(array: xr.DataArray | xr.Dataset, *dims: Hashable | None) -> str:
    """Name the labels at which these dimensions were selected, as in `scan = sub-01, segment = 0`."""
    chosen = {dim: array[dim].item() for dim in dims if dim in array.coords and not array[dim].ndim}
    return ", ".join(f"{dim} = {canvas.as_text(label)}" for dim, label in chosen.items())


def mean_over(array: xr.DataArray, dims: Iterable[str]) -> xr.DataArray:
    """Average the known values over those of `dims` that the array has, and load the result."""
    return array.mean([dim for dim in dims if dim in array.dims], keep_attrs=True).compute()


def cohort_mean(array: xr.DataArray) -> xr.DataArray:
    """Average over scans and segments. The result's attribute `shows` says what was averaged."""
    if not set(SCANS) & set(array.dims):
        return array.compute().assign_attrs(shows=array.attrs.get("shows") or selection(array, *SCANS))
    scans = count(array.sizes["scan"], "scan") if "scan" in array.dims else selection(array, "scan") or "the scan"
    shows = f"Mean over the segments of {scans}" if "segment" in array.dims else f"Mean of {scans}"
    return mean_over(array, SCANS).assign_attrs(shows=shows)


def has_values(array: xr.DataArray) -> bool:
    """Tell whether any value is finite."""
    return bool(np.isfinite(array.values).any())


def first_scan(result: xr.Dataset) -> xr.Dataset:
    """Select the first scan, and its first segment if it has any."""
    return result.isel({dim: 0 for dim in SCANS if dim in result.dims})


def parameter(result: StepResult, name: str, default: Any) -> Any:
    """Return a setting of the step. Only a job's results record them, so a direct call gets the `default`."""
    data = dataset(result)
    if name in data.coords and not data[name].ndim:
        return data[name].item()
    return json.loads(data.attrs.get("parameters", "{}")).get(name, default)


def require(result: StepResult, name: str, dims: Sequence[str]) -> xr.Dataset:
    """Return the result, after checking that its variable `name` is over no more than `dims`, scans and segments."""
    require_dims(variable(result, name), (), (*dims, *SCANS))
    return dataset(result)


def choose(data: xr.Dataset, name: str, **wanted: object) -> xr.Dataset:
    """Select one label of each dimension from a whole result. None selects the first at which `name` has values."""
    for dim, label in wanted.items():
        if dim in data.dims:
            places = xr.DataArray(np.arange(data.sizes[dim]), {dim: data[dim].values}, dim)
            place = int(select(places, dim, label))
            if label is None and dim in data[name].dims:
                place = next(
                    (i for i in range(data.sizes[dim])[:MOST_SEARCHED] if has_values(data[name].isel({dim: i}))), 0
                )
            data = data.isel({dim: place})
    return data


def pick(result: StepResult, name: str, dims: Sequence[str], **wanted: object) -> xr.Dataset:
    """Check the variable `name` as `require` does, and select from the result as `choose` does."""
    return choose(require(result, name, dims), name, **wanted)


def example_scan(data: xr.Dataset, name: str) -> xr.Dataset | None:
    """Select the first scan in which `name` has values, or return None if there is none."""
    if name not in data.variables or not data[name].size:
        return None
    scan = choose(data, name, scan=None)
    return scan if has_values(scan[name]) else None


def group_column(data: xr.Dataset, columns: Sequence[str] = GROUPINGS) -> str | None:
    """Return the first of the columns that divides the scans into a few groups, if any does."""
    levels = {name: pd.Series(data[name].values.ravel()).nunique() for name in columns if name in data.coords}
    return next((name for name, number in levels.items() if 1 < number <= MOST_GROUPS), None)


def column(data: xr.Dataset, name: str) -> xr.DataArray:
    """Return a column of the scans, or raise an error that lists those there are."""
    if name not in data.variables:
        raise UsageError(f"the result has no column {name!r}. It has {listing(data.coords)}.")
    return data[name]


def each_segment(data: xr.Dataset) -> list[xr.Dataset]:
    """Split one scan's result into its segments. A result without segments stays whole."""
    return [data.isel(segment=place) for place in range(data.sizes["segment"])] if "segment" in data.dims else [data]
