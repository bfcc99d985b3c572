"""Opening published results with xarray."""

from collections.abc import Mapping

import xarray as xr

from cyclicdask.model.hashing import digest
from cyclicdask.model.output import PAIR
from cyclicdask.store.arrays import CheckedStore
from cyclicdask.store.chosen_chunks import Chunks, chosen_chunks
from cyclicdask.store.folder import Folder
from cyclicdask.store.records import ResultsRecord
from cyclicdask.store.snapshot import ORIGINAL_NAME, REMEDY, read_root_metadata


def _is_lazy(step: xr.Dataset, name: object) -> bool:
    """Tell whether an array stays in the store. A coordinate over pairs is as large as a variable, so it does."""
    return name in step.data_vars or set(PAIR) <= set(step.variables[name].dims)


def _chunked(variable: xr.Variable, url: str, chunks: Chunks) -> xr.Variable:
    """Make a Dask array that reads each of its chunks straight from the store."""
    usual = variable.chunk(variable.encoding.get("preferred_chunks", {}), name=url)
    if chunks is None:
        return usual
    lengths = chosen_chunks(usual, chunks)
    return variable.chunk(lengths, name=f"{url}-{digest(lengths)}")


def _prepared(step: xr.Dataset, url: str, chunks: Chunks) -> xr.Dataset:
    """Load a step's coordinates, chunk its variables, and give back the names that the user chose.

    A name with a `/` cannot be given back. `url` tells this step's Dask arrays from those of any other.
    """
    originals = {name: variable.attrs.get(ORIGINAL_NAME) for name, variable in step.variables.items()}
    names = {name: original for name, original in originals.items() if original and "/" not in original}
    if isinstance(chunks, Mapping):
        chunks = {str(dim): chunks.get(str(names.get(dim, dim))) for dim in step.dims}
    variables = {}
    for name, variable in step.variables.items():
        data = _chunked(variable, f"{url}/{name}", chunks).data if _is_lazy(step, name) else variable.values
        if data.dtype.kind == "T":  # scikit-learn does not accept NumPy's StringDType
            data = data.astype(object)
        variables[name] = xr.Variable(variable.dims, data, variable.attrs)  # without the store's codecs
    coordinates = {name: variables.pop(name) for name in step.coords}
    return xr.Dataset(variables, coordinates, step.attrs).rename(names)


def open_snapshot(folder: Folder, record: ResultsRecord, chunks: Chunks = None) -> xr.DataTree:
    """Open a snapshot as a tree of Dask arrays, with a node for each step in the job's order."""
    groups = xr.open_groups(
        CheckedStore(folder, record.snapshot, read_root_metadata(folder, record), REMEDY),  # type: ignore[arg-type]
        engine="zarr",
        zarr_format=3,
        consolidated=True,
        cache=False,
        decode_times=False,
        decode_timedelta=False,
        create_default_indexes=False,
    )
    url = folder.url(record.snapshot)
    steps = {name: _prepared(groups[f"/{name}"], f"{url}/{name}", chunks) for name in record.steps}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=groups["/"].attrs), **steps})
