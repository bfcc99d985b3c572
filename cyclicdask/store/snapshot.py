"""Snapshots: a job's results as one consolidated Zarr group, with a group for each step."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import google_crc32c
import numpy as np

from cyclicdask.errors import DamagedError
from cyclicdask.labels.dataset_spec import DatasetSpec, VariableSpec
from cyclicdask.store.arrays import MISSING_TEXT, ArraySpec, consolidated_metadata, encode_array, encode_group
from cyclicdask.store.chunks import METADATA, chunk_keys
from cyclicdask.store.folder import File, Folder
from cyclicdask.store.records import ResultsRecord

REMEDY = "Run the job again to mend it."
ORIGINAL_NAME = "original_name"
"""The attribute that holds an array's name, if that name is not safe for a folder."""
PART_BYTES = 2**22
LARGEST_CHUNK_BYTES = 2**25


class StoredArray(NamedTuple):
    """An array in a snapshot. `path` is `STEP/NAME`."""

    path: str
    spec: ArraySpec
    attrs: Mapping[str, Any]


def _safe_names(names: Iterable[str]) -> dict[str, str]:
    """Make names safe as folders on any file system, and in CF's space-separated `coordinates`."""
    safe: dict[str, str] = {}
    taken = set()
    for name in names:
        candidate = re.sub(r"^_+(?=_)", "", re.sub(r"[^\w-]", "_", name))[:60] or "column"
        while candidate.casefold() in taken:
            candidate += "_"
        safe[name] = candidate
        taken.add(candidate.casefold())
    return safe


def _scans_per_part(dataset: DatasetSpec) -> int:
    scan_bytes = sum(math.prod(variable.shape[1:]) * variable.dtype.itemsize for variable in dataset.variables.values())
    return max(1, min(PART_BYTES // max(scan_bytes, 1), len(dataset.coordinates["scan"].values)))


def _chunk_shape(variable: VariableSpec, scans_per_part: int | None) -> tuple[int, ...]:
    """Keep every axis but `scan` whole, then halve the longest until the chunk is small enough."""
    chunks = [max(size, 1) for size in variable.shape]
    divisible = range(len(chunks))
    if scans_per_part:
        chunks[0] = scans_per_part
        divisible = divisible[1:]
    while math.prod(chunks) * variable.dtype.itemsize > LARGEST_CHUNK_BYTES:
        longest = max(divisible, key=chunks.__getitem__)
        chunks[longest] = math.ceil(chunks[longest] / 2)
    return tuple(chunks)


class StepGroup:
    """One step's group in a snapshot: its attributes, its coordinates and the chunking of its variables.

    The variables' values are written separately, in parts of `scans_per_part` scans. For a cohort step that number
    is None, and there is one part.
    """

    def __init__(self, step: str, dataset: DatasetSpec, per_scan: bool) -> None:
        self.step = step
        self.scans_per_part = _scans_per_part(dataset) if per_scan else None
        self._names = _safe_names([*dataset.variables, *dataset.coordinates])

        listed = [name for name, coordinate in dataset.coordinates.items() if coordinate.dims != (name,)]
        listed += [name for name, variable in dataset.variables.items() if variable.is_coordinate]
        self.attrs = dict(dataset.attrs)
        if listed:
            self.attrs["coordinates"] = " ".join(self._names[name] for name in listed)

        self.variables: dict[str, StoredArray] = {}
        for name, variable in dataset.variables.items():
            spec = ArraySpec(variable.shape, _chunk_shape(variable, self.scans_per_part), variable.dtype, variable.dims)
            self.variables[name] = self._stored(name, spec, variable.attrs, spec.dtype.kind == "O")

        self.coordinates: list[tuple[StoredArray, np.ndarray]] = []
        for name, (dims, values, attrs) in dataset.coordinates.items():
            # xarray reads text with a `missing_value` as objects, which scikit-learn accepts, unlike StringDType.
            texts = values.ravel().tolist() if values.dtype.kind == "O" else [MISSING_TEXT]
            may_lack_text = None in texts or MISSING_TEXT not in texts
            array = self._stored(name, ArraySpec.in_one_chunk(values, dims), attrs, may_lack_text)
            self.coordinates.append((array, values))

    def _stored(self, name: str, spec: ArraySpec, attrs: Mapping[str, Any], may_lack_text: bool) -> StoredArray:
        attrs = dict(attrs)
        if may_lack_text:
            attrs["missing_value"] = MISSING_TEXT
        if self._names[name] != name:
            attrs[ORIGINAL_NAME] = name
        dims = tuple(self._names[dim] for dim in spec.dims or ())
        return StoredArray(f"{self.step}/{self._names[name]}", spec._replace(dims=dims), attrs)

    def content(self) -> list[Any]:
        """List all that the group holds but its variables' values, in a form that can be hashed."""
        variables = [
            (path, spec.shape, spec.dtype.name, spec.dims, attrs) for path, spec, attrs in self.variables.values()
        ]
        coordinates = [(path, spec.dims, attrs, values) for (path, spec, attrs), values in self.coordinates]
        return [self.step, self.attrs, variables, coordinates]


def encode_groups(snapshot: str, groups: Iterable[StepGroup], attrs: Mapping[str, Any]) -> tuple[list[File], int]:
    """Encode a snapshot's metadata and coordinates. Return the files, and the checksum of the root's `zarr.json`."""
    members = []
    for group in groups:
        members += encode_group(f"{snapshot}/{group.step}", group.attrs)
        for array in group.variables.values():
            members += encode_array(f"{snapshot}/{array.path}", array.spec, array.attrs)
        for array, values in group.coordinates:
            members += encode_array(f"{snapshot}/{array.path}", array.spec, array.attrs, values)
    metadata = consolidated_metadata(snapshot, encode_group(snapshot, attrs) + members)
    return [(f"{snapshot}/{METADATA}", metadata), *members], google_crc32c.value(metadata)


def read_root_metadata(folder: Folder, record: ResultsRecord) -> bytes:
    """Read a snapshot's `zarr.json`, and check it against the checksum in its record."""
    path = f"{record.snapshot}/{METADATA}"
    try:
        metadata = folder.read(path)
    except FileNotFoundError:
        metadata = b""
    if google_crc32c.value(metadata) != record.metadata_crc32c:
        raise DamagedError(f"{folder.url(path)} is missing or damaged. {REMEDY}", path)
    return metadata


def snapshot_files(folder: Folder, record: ResultsRecord) -> dict[str, Any]:
    """List the files of a snapshot's members: each `zarr.json` with its expected content, and each chunk with None."""
    files: dict[str, Any] = {}
    for path, member in json.loads(read_root_metadata(folder, record))["consolidated_metadata"]["metadata"].items():
        files[f"{record.snapshot}/{path}/{METADATA}"] = member
        if member["node_type"] == "array":
            for key in chunk_keys(member["shape"], member["chunk_grid"]["configuration"]["chunk_shape"]):
                files[f"{record.snapshot}/{path}/{key}"] = None
    return files
