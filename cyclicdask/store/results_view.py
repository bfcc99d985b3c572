"""Published results as xarray."""

from typing import Any

import xarray as xr
from zarr.storage import MemoryStore

from cyclicdask.store.arrays import read_chunk
from cyclicdask.store.folder import Folder
from cyclicdask.store.records import ResultsRecord
from cyclicdask.store.snapshot import ORIGINAL_NAME, REMEDY, read_root_metadata


class _CheckedSnapshot(MemoryStore):
    """One snapshot for zarr to read. zarr would take a missing chunk for a chunk of fill values."""

    def __init__(self, folder: Folder, path: str, metadata: bytes) -> None:
        super().__init__(read_only=True)
        self._folder, self._path, self._metadata = folder, path, metadata

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Any:
        if key == "zarr.json":
            return prototype.buffer.from_bytes(self._metadata)
        if "/c/" not in f"{key}/":
            return None
        return prototype.buffer.from_array_like(read_chunk(self._folder, f"{self._path}/{key}", REMEDY))


def _restored(node: xr.Dataset) -> xr.Dataset:
    """With coordinates in memory, to group and select by, and under the names that the user gave them."""
    node = node.assign_coords({name: node.variables[name].compute() for name in node.coords if name not in node.dims})
    given = {name: variable.attrs.get(ORIGINAL_NAME, "/") for name, variable in node.variables.items()}
    return node.rename({name: original for name, original in given.items() if "/" not in original})


def open_snapshot(folder: Folder, record: ResultsRecord) -> xr.DataTree:
    source: Any = _CheckedSnapshot(folder, record.snapshot, read_root_metadata(folder, record))
    groups = xr.open_groups(source, engine="zarr", consolidated=True, zarr_format=3, decode_timedelta=False)
    nodes = {"/": groups["/"]}
    for step in record.steps:
        node = _restored(groups[f"/{step}"])
        for name, variable in node.data_vars.items():
            chunks = variable.encoding["preferred_chunks"].values()
            token = f"{folder.url(record.snapshot)}/{step}/{name}"
            node[name] = variable.variable.chunk(dict(zip(variable.dims, chunks, strict=True)), name=token)
        nodes[step] = node.drop_encoding()
    return xr.DataTree.from_dict(nodes)
