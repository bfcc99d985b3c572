"""A step's result as one NetCDF-4 file: HDF5, in which each dimension's coordinate is a dimension scale."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from cyclicdask.reporting.files import whole
from cyclicdask.store.published import PublishedArray, PublishedStep

_TYPES = {"O": h5py.string_dtype(), "b": np.dtype("i1"), "c": np.dtype(float)}
_NOTES: dict[str, dict[str, Any]] = {
    "b": {"dtype": "bool"},
    "f": {"_FillValue": [np.nan]},
    "c": {"_FillValue": [np.nan]},
}


def _names(step: PublishedStep) -> dict[str, str]:
    """Without spaces, which separate the names in the attribute `coordinates`."""
    names = {name: name for name in step.arrays if name.split() == [name]}
    for name in (name for name in step.arrays if name not in names):
        joined = "_".join(name.split()) or "_"
        while joined in names.values():
            joined += "_"
        names[name] = joined
    return names


def _write(file: h5py.File, name: str, array: PublishedArray) -> Iterator[h5py.Dataset]:
    """NetCDF has no complex numbers, so they are split in two."""
    kind = array.dtype.kind
    takes: dict[str, Callable[[np.ndarray], np.ndarray]]
    takes = {f"{name}_real": np.real, f"{name}_imag": np.imag} if kind == "c" else {name: np.asarray}
    for own, take in takes.items():
        dataset, first = file.create_dataset(own, array.shape, _TYPES.get(kind, array.dtype)), 0
        for part in array.unmasked().parts():
            rows = slice(first, first := first + len(part)) if part.ndim else ()
            dataset[rows] = take(part).astype(dataset.dtype, copy=False)
        dataset.attrs.update({**array.attrs, **_NOTES.get(kind, {})})
        yield dataset


def write_step(step: PublishedStep, path: Path) -> Path:
    """As CF has it, a variable lists the coordinates along its dimensions, and the file lists the rest."""
    names, scales, listed = _names(step), {}, set()
    dims = [name for name, array in step.coordinates.items() if array.dims == (name,)]
    others = {name: array for name, array in step.coordinates.items() if name not in dims}
    with whole(path) as draft, h5py.File(draft, "w", track_order=True) as file:
        for dim in dims:
            [scales[dim]] = _write(file, names[dim], step.coordinates[dim])
            scales[dim].make_scale(names[dim])
        for name, array in {**others, **step.variables}.items():
            along = [names[own] for own in others if name not in others and {*others[own].dims} <= {*array.dims}]
            listed.update(along)
            for dataset in _write(file, names[name], array):
                for axis, dim in zip(dataset.dims, array.dims, strict=True):
                    axis.attach_scale(scales[dim])
                if along:
                    dataset.attrs["coordinates"] = " ".join(along)
        file.attrs.update(step.attrs)
        if rest := [names[name] for name in others if names[name] not in listed]:
            file.attrs["coordinates"] = " ".join(rest)
    return path
