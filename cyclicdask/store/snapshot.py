"""Snapshots: a job's results as one consolidated Zarr group, with a group for each step."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import google_crc32c
import numpy as np

from cyclicdask.errors import DamagedError
from cyclicdask.labels.sheet import Variable
from cyclicdask.store.arrays import (
    MISSING_TEXT,
    Files,
    Grid,
    array_metadata,
    chunk_files,
    chunk_key,
    group_metadata,
    metadata_file,
    read_chunk,
    whole_grid,
)
from cyclicdask.store.folder import Folder
from cyclicdask.store.records import ResultsRecord

REMEDY = "Run the job again to mend it."
ORIGINAL_NAME = "original_name"
PART_BYTES = 2**22
LARGEST_CHUNK_BYTES = 2**25


class Declared(NamedTuple):
    """An array that is written in parts. A `coordinate` is written like a variable, and listed as a coordinate."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype
    attrs: Mapping[str, Any]
    coordinate: bool


def _array_names(names: Iterable[str]) -> dict[str, str]:
    """Names that are safe as folders on any file system, and in CF's space-separated `coordinates`."""
    safe: dict[str, str] = {}
    taken = set()
    for name in names:
        candidate = re.sub(r"^_+(?=_)", "", re.sub(r"[^\w-]", "_", name))[:60] or "column"
        while candidate.casefold() in taken:
            candidate += "_"
        safe[name] = candidate
        taken.add(candidate.casefold())
    return safe


def _chunks(variable: Declared, first: int | None) -> tuple[int, ...]:
    """Whole along the other axes, unless that is too big; then the longest is halved until it fits."""
    chunks = [max(size, 1) for size in variable.shape]
    if first is not None:
        chunks[0] = first
    while math.prod(chunks) * variable.dtype.itemsize > LARGEST_CHUNK_BYTES:
        axis = max(range(first is not None, len(chunks)), key=chunks.__getitem__)
        chunks[axis] = -(-chunks[axis] // 2)
    return tuple(chunks)


@dataclass(frozen=True, slots=True)
class Arrays:
    """The chunking of a step's variables. They are written in parts: runs of `part_size` scans, or all at once."""

    names: Mapping[str, str]
    grids: Mapping[str, Grid]
    part_size: int | None

    def files(self, group: str, part: int, name: str, values: np.ndarray) -> Files:
        return chunk_files(f"{group}/{self.names[name]}", values, self.grids[name].chunks, part)

    def chunk_paths(self, part: int) -> list[str]:
        """Below the step's group."""
        paths = []
        for name, (shape, chunks) in self.grids.items():
            skip = self.part_size is not None
            for index in Grid(shape[skip:], chunks[skip:]).indices():
                paths.append(f"{self.names[name]}/{chunk_key([part] * skip + list(index))}")
        return paths


class Group:
    """One step's group: its metadata and coordinates."""

    def __init__(
        self, variables: Mapping[str, Declared], coordinates: Mapping[str, Variable], attrs: Mapping[str, Any],
        per_scan: bool,
    ) -> None:  # fmt: skip
        names, part_size = _array_names([*variables, *coordinates]), None
        if per_scan:
            size = sum(math.prod(variable.shape[1:]) * variable.dtype.itemsize for variable in variables.values())
            part_size = max(1, min(PART_BYTES // max(size, 1), len(coordinates["scan"].values)))
        grids = {name: Grid(variable.shape, _chunks(variable, part_size)) for name, variable in variables.items()}
        self.arrays = Arrays({name: names[name] for name in variables}, grids, part_size)
        self.coordinates = {names[name]: coordinate.values for name, coordinate in coordinates.items()}
        listed = [name for name, coordinate in coordinates.items() if coordinate.dims != (name,)]
        listed += [name for name, variable in variables.items() if variable.coordinate]
        others = " ".join(names[name] for name in listed)
        self.metadata = {"": group_metadata({**attrs, "coordinates": others} if others else attrs)}

        def declare(name: str, dims: tuple[str, ...], grid: Grid, dtype: np.dtype, attrs: Mapping[str, Any]) -> None:
            attrs = {**attrs, ORIGINAL_NAME: name} if names[name] != name else attrs
            self.metadata[f"/{names[name]}"] = array_metadata(grid, dtype, [names[dim] for dim in dims], attrs)

        missing = {"missing_value": MISSING_TEXT}
        for name, (dims, _, dtype, notes, _) in variables.items():
            declare(name, dims, grids[name], dtype, {**notes, **missing} if dtype.kind == "O" else notes)
        for name, (dims, values, notes) in coordinates.items():
            gaps = values.dtype.kind == "O" and None in values.ravel().tolist()
            declare(name, dims, whole_grid(values), values.dtype, {**notes, **missing} if gaps else notes)

    def files(self, group: str) -> Files:
        for path, metadata in self.metadata.items():
            yield metadata_file(group + path, metadata)
        for name, values in self.coordinates.items():
            yield from chunk_files(f"{group}/{name}", values, whole_grid(values).chunks)


def root_metadata(groups: Mapping[str, Group], attrs: Mapping[str, Any]) -> bytes:
    members = {step + path: metadata for step, group in groups.items() for path, metadata in group.metadata.items()}
    consolidated = {"kind": "inline", "must_understand": False, "metadata": members}
    return metadata_file("", group_metadata(attrs) | {"consolidated_metadata": consolidated})[1][0]


def checksum(metadata: bytes) -> int:
    return int(google_crc32c.value(metadata))


def read_root_metadata(folder: Folder, record: ResultsRecord) -> bytes:
    path = f"{record.snapshot}/zarr.json"
    try:
        metadata = folder.read(path)
    except FileNotFoundError:
        metadata = b""
    if checksum(metadata) != record.metadata_crc32c:
        raise DamagedError(f"{folder.url(path)} is missing or damaged. {REMEDY}", path)
    return metadata


def are_sound(folder: Folder, paths: Iterable[str]) -> bool:
    try:
        for path in paths:
            read_chunk(folder, path, REMEDY)
    except DamagedError:
        return False
    return True
