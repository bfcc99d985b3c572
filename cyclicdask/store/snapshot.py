"""Snapshots: a job's results as one consolidated Zarr group, with a group for each step."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import google_crc32c
import numpy as np

from cyclicdask.errors import DamagedError
from cyclicdask.labels.coordinates import LabelledArray
from cyclicdask.store.arrays import MISSING_TEXT, StoredArray, consolidated_metadata, encode_array, encode_group
from cyclicdask.store.chunks import METADATA, chunk_keys
from cyclicdask.store.folder import File, Folder
from cyclicdask.store.records import ResultsRecord

REMEDY = "Run the job again to mend it."
ORIGINAL_NAME = "original_name"
"""The attribute that holds an array's name, if that name is not safe for a folder."""
PART_BYTES = 2**22
LARGEST_CHUNK_BYTES = 2**25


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


def _chunk_shape(values: np.ndarray, scans_per_part: int | None) -> tuple[int, ...]:
    """Keep every axis but `scan` whole, then halve the longest until the chunk is small enough."""
    chunks = [max(size, 1) for size in values.shape]
    divisible = range(len(chunks))
    if scans_per_part:
        chunks[0] = scans_per_part
        divisible = divisible[1:]
    while math.prod(chunks) * values.itemsize > LARGEST_CHUNK_BYTES:
        longest = max(divisible, key=chunks.__getitem__)
        chunks[longest] = math.ceil(chunks[longest] / 2)
    return tuple(chunks)


class StepGroup:
    """One step's group in a snapshot: its attributes, its coordinates and the chunking of its variables.

    The variables' values are written separately, in parts of `scans_per_part` scans. For a cohort step that number
    is None, and there is one part. The variables named in `describing` are listed among the coordinates.
    """

    def __init__(
        self,
        step: str,
        variables: Mapping[str, LabelledArray],
        coordinates: Mapping[str, LabelledArray],
        describing: list[str],
        per_scan: bool,
    ) -> None:
        self.step = step
        self._names = _safe_names([*variables, *coordinates])
        listed = [name for name, coordinate in coordinates.items() if coordinate.dims != (name,)] + describing
        self.attrs: dict[str, Any] = {"coordinates": " ".join(self._names[name] for name in listed)} if listed else {}

        self.scans_per_part = None
        if per_scan:
            scan_bytes = sum(variable.values[:1].nbytes for variable in variables.values())
            self.scans_per_part = max(1, min(PART_BYTES // max(scan_bytes, 1), len(coordinates["scan"].values)))
        self.variables = {}
        for name, variable in variables.items():
            array = self._stored(name, variable, variable.values.dtype.kind == "O")
            self.variables[name] = array._replace(chunks=_chunk_shape(variable.values, self.scans_per_part))

        self.coordinates = []
        for name, coordinate in coordinates.items():
            # xarray reads text with a `missing_value` as objects, which scikit-learn accepts, unlike StringDType.
            values = coordinate.values
            may_lack_text = values.dtype.kind == "O" and (None in values.flat or MISSING_TEXT not in values.flat)
            self.coordinates.append((self._stored(name, coordinate, may_lack_text), values))

    def _stored(self, name: str, array: LabelledArray, may_lack_text: bool) -> StoredArray:
        attrs = dict(array.attrs)
        if may_lack_text:
            attrs["missing_value"] = MISSING_TEXT
        if self._names[name] != name:
            attrs[ORIGINAL_NAME] = name
        dims = tuple(self._names[dim] for dim in array.dims)
        return StoredArray.in_one_chunk(f"{self.step}/{self._names[name]}", array.values, dims, **attrs)

    def content(self) -> list[Any]:
        """List all that the group holds but its variables' values, in a form that can be hashed."""
        variables = [(own.path, own.shape, own.dtype.name, own.dims, own.attrs) for own in self.variables.values()]
        coordinates = [(own.path, own.dims, own.attrs, values) for own, values in self.coordinates]
        return [self.step, self.attrs, variables, coordinates]


def encode_groups(snapshot: str, groups: Iterable[StepGroup], attrs: Mapping[str, Any]) -> tuple[list[File], int]:
    """Encode a snapshot's metadata and coordinates. Return the files, and the checksum of the root's `zarr.json`."""
    members = []
    for group in groups:
        members += encode_group(f"{snapshot}/{group.step}", group.attrs)
        for array in group.variables.values():
            members += encode_array(array.below(snapshot))
        for array, values in group.coordinates:
            members += encode_array(array.below(snapshot), values)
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
