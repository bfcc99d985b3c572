"""Taking from a lazy result only what one figure shows."""

import json
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cyclicdask.errors import UsageError, count, listing, suggestion

StepResult = xr.Dataset | xr.DataTree
SCANS = ("scan", "segment")
GROUPINGS = ("group", "condition", "task", "session")
MOST_GROUPS, MOST_SEARCHED = 8, 20


def dataset(result: StepResult) -> xr.Dataset:
    if isinstance(result, xr.DataTree) and result.children:
        raise UsageError(f"these are a whole job's results. Pass one step's: {listing(result.children)}.")
    if isinstance(result, xr.DataArray):
        return result.to_dataset(name=result.name or "matrix")
    return result.to_dataset() if isinstance(result, xr.DataTree) else result


def first_of(result: StepResult, *names: str) -> xr.DataArray:
    """The first of these variables that the result has."""
    data = dataset(result)
    for name in names:
        if name in data.data_vars:
            return data[name]
    raise UsageError(
        f"this figure needs {' or '.join(map(repr, names))}, and the result has {listing(data.data_vars)}. "
        "Pass the result of a step that gives it."
    )


def loaded(result: xr.Dataset, *names: str) -> xr.Dataset:
    """Those of these variables that the result has, in memory."""
    return result[[name for name in names if name in result.data_vars]].compute()


def only(array: xr.DataArray, dims: Sequence[Hashable], optional: Sequence[Hashable] = SCANS) -> xr.DataArray:
    """The array with `dims` last. Any dimension that is not listed, such as a sweep's, is refused."""
    if lacking := [dim for dim in dims if dim not in array.dims]:
        raise UsageError(f"this figure needs {array.name!r} along {listing(lacking)}. Pass a result that has that.")
    if extra := [dim for dim in array.dims if dim not in (*dims, *optional)]:
        choice = ", ".join(f"{dim}={value!r}" for dim in extra for value in array[dim].values[:1].tolist())
        raise UsageError(
            f"a figure shows one value of {listing(map(repr, extra))}. Choose it first, as in .sel({choice})."
        )
    return array.transpose(..., *dims)


def own_dims(result: StepResult, array: xr.DataArray) -> list[Hashable]:
    """The dimensions of a cohort step's variable, without those of sweeps, which every variable has."""
    variables = dataset(result).data_vars.values()
    return [dim for dim in array.dims if not all(dim in other.dims for other in variables)]


def one(array: xr.DataArray, dim: Hashable | None, label: object = None) -> xr.DataArray:
    """The array at a label, by default the first. Labels match as text, so 1 finds "1"."""
    if dim not in array.dims:
        if label is not None and not (dim in array.coords and str(array[dim].item()) == str(label)):
            raise UsageError(f"the result has no {dim or 'groups'} to choose {label!r} from. Leave that argument out.")
        return array
    labels = array[dim].values.tolist()
    if not labels:
        raise UsageError(f"the result has no {dim}. Select at least one.")
    found = [i for i, own in enumerate(labels) if label is None or own == label or str(own) == str(label)]
    if not found:
        raise UsageError(f"there is no {dim} {label!r}. {suggestion(str(label), map(str, labels))}")
    return array.isel({dim: found[0]})


def group_dim(result: StepResult, array: xr.DataArray, dims: Sequence[Hashable]) -> Hashable | None:
    """The dimension, besides `dims`, that a step's `by` or `group` gave the variable."""
    return next((dim for dim in own_dims(result, array) if dim not in dims), None)


def of_group(result: StepResult, name: str, dims: Sequence[str], group: object) -> tuple[xr.DataArray, str]:
    """One group's variable in memory, and the words that name the group."""
    array = first_of(result, name)
    dim = group_dim(result, array, dims)
    array = only(one(array, dim, group), dims, ()).compute()
    return array, naming(array, dim)


def each_group(result: xr.Dataset, name: str, dims: Sequence[str]) -> Iterator[tuple[str, object]]:
    """A suffix for a panel's name, and the label, for each of the first groups."""
    if (dim := group_dim(result, result[name], dims)) is None:
        yield "", None
    else:
        yield from ((f"-{i}", label) for i, label in enumerate(result[dim].values[:MOST_GROUPS].tolist(), 1))


def naming(array: xr.DataArray | xr.Dataset, *dims: Hashable | None) -> str:
    """The labels at which these dimensions were selected, as in `scan = sub-01, segment = 0`."""
    chosen = {dim: array[dim].item() for dim in dims if dim in array.coords and not array[dim].ndim}
    return ", ".join(f"{dim} = {f'{at:g}' if isinstance(at, float) else at}" for dim, at in chosen.items())


def mean_over(array: xr.DataArray, dims: Iterable[str]) -> xr.DataArray:
    """Of the known values, over those of `dims` that it has. A Dask array is read once, a chunk at a time."""
    over, array = [dim for dim in dims if dim in array.dims], array if array.chunks else array.compute()
    sums = xr.Dataset({"total": array.sum(over), "known": array.count(over)}).compute()
    return (sums["total"] / sums["known"].where(sums["known"] > 0)).rename(array.name).assign_attrs(array.attrs)


def cohort_mean(array: xr.DataArray) -> xr.DataArray:
    """The mean over scans and segments. `shows` says what was averaged."""
    if not set(SCANS) & set(array.dims):
        return array.compute().assign_attrs(shows=array.attrs.get("shows") or naming(array, *SCANS))
    scans = count(array.sizes["scan"], "scan") if "scan" in array.dims else naming(array, "scan") or "the scan"
    shows = f"Mean over the segments of {scans}" if "segment" in array.dims else f"Mean of {scans}"
    return mean_over(array, SCANS).assign_attrs(shows=shows)


def known(array: xr.DataArray) -> bool:
    return bool(np.isfinite(array.values).any())


def first_scan(result: xr.Dataset) -> xr.Dataset:
    return result.isel({dim: 0 for dim in SCANS if dim in result.dims})


def parameter(result: StepResult, name: str, default: Any) -> Any:
    """The step's setting, which only a job's results record."""
    data = dataset(result)
    if name in data.coords and not data[name].ndim:
        return data[name].item()
    return json.loads(data.attrs.get("parameters", "{}")).get(name, default)


def having(result: StepResult, name: str, dims: Sequence[str]) -> xr.Dataset:
    """The result, if its variable `name` is over `dims`, scans and segments at most."""
    only(first_of(result, name), (), (*dims, *SCANS))
    return dataset(result)


def choose(data: xr.Dataset, name: str, **wanted: object) -> xr.Dataset:
    """The whole result at one label of each dimension. For None, the first at which `name` has values."""
    for dim, label in wanted.items():
        if dim in data.dims:
            places = xr.DataArray(np.arange(data.sizes[dim]), {dim: data[dim].values}, dim)
            place = int(one(places, dim, label))
            if label is None and dim in data[name].dims:
                place = next((int(own) for own in places[:MOST_SEARCHED] if known(data[name].isel({dim: int(own)}))), 0)
            data = data.isel({dim: place})
    return data


def example(data: xr.Dataset, name: str) -> xr.Dataset | None:
    """The first scan in which `name` has values, if there is one."""
    if name not in data.variables or not data[name].size:
        return None
    scan = choose(data, name, scan=None)
    return scan if known(scan[name]) else None


def grouping(data: xr.Dataset, columns: Sequence[str] = GROUPINGS) -> str | None:
    """The first of the columns with a few values."""
    levels = {name: pd.Series(data[name].values.ravel()).nunique() for name in columns if name in data.coords}
    return next((name for name, own in levels.items() if 1 < own <= MOST_GROUPS), None)


def column(data: xr.Dataset, name: str) -> xr.DataArray:
    if name not in data.variables:
        raise UsageError(f"the result has no column {name!r}. It has {listing(data.coords)}.")
    return data[name]


def each_segment(data: xr.Dataset) -> list[xr.Dataset]:
    return [data.isel(segment=place) for place in range(data.sizes["segment"])] if "segment" in data.dims else [data]
