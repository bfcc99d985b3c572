"""Reads `.npy` and `.npz` files. Nothing is ever unpickled."""

import mmap
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cyclicdask.errors import ReadError
from cyclicdask.numerics.blocks import VALUES_AT_ONCE, blocks
from cyclicdask.readers.arrays import recordings
from cyclicdask.readers.source import Recording, Source


def read(source: Source) -> Iterator[Recording]:
    """Read the file's arrays. A 3-D array holds a scan for each index of its first axis."""
    try:
        if source.path.suffix.lower() == ".npz" and zipfile.is_zipfile(source.path):
            with np.load(source.path, allow_pickle=False) as archive:
                source.check_size(sum(member.file_size for member in archive.zip.infolist()) // 8, 1)
                variables = {name: archive[name] for name in archive.files if not _holds_objects(archive, name)}
            if not variables:
                raise ValueError("it holds only pickled objects")
        else:
            # The file is mapped, so that it is checked against the limits before it is read, a scan at a time.
            variables = {"the array": np.load(source.path, mmap_mode="r", allow_pickle=False)}
            source = replace(source, options=replace(source.options, variables=()))
    except ValueError as error:
        if "pickle" in str(error) or "objects" in str(error):
            raise ReadError("it holds Python objects, which are never unpickled. Save arrays of numbers.") from None
        raise
    for recording in recordings(source, variables, scans_in="first"):
        values = recording.blocks[0].values
        if isinstance(values, np.memmap):  # copy it, as the file may change before the scan is stored
            recording.blocks[0] = replace(recording.blocks[0], values=_copied(values))
            recording.is_private = True
        yield recording


def _copied(values: np.memmap) -> np.ndarray:
    """Copy part of a mapped file. The pages that have been read count as used memory, so they are given back."""
    mapping: Any = values
    while isinstance(mapping, np.ndarray):
        mapping = mapping.base
    copy = np.empty(values.shape, values.dtype)
    for rows in blocks(*values.shape):
        copy[rows] = values[rows]
        if values.size > VALUES_AT_ONCE and hasattr(mmap, "MADV_DONTNEED"):
            mapping.madvise(mmap.MADV_DONTNEED)
    return copy


def _holds_objects(archive: Any, name: str) -> bool:
    """Tell from its header whether an array of an archive holds pickled objects."""
    with archive.zip.open(f"{name}.npy") as member:
        return b"'|O'" in member.read(256)
