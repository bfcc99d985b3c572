"""Loads the variables of a `.mat` file: through SciPy up to v7, and through h5py for v7.3.

Arrays are squeezed, a cell array is a list, and a structure's fields are named `structure.field`.
"""

import math
import os
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from cyclicdask.numerics.quiet import quiet_libraries

LARGE = 2**21
"""A file with more values than this is outlined first, so that it can be refused or loaded in part."""
Chooser = Callable[[Mapping[str, Any], Mapping[str, int]], list[str]]
"""Chooses the names to load. It is given an outline, in which arrays have only a shape, and each name's size."""

_NUMERIC = ("double", "single", "logical", "int", "uint")
_COMPRESSED = 15


def _flattened(variables: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Name each field of a structure `structure.field`, and turn cell arrays into lists."""
    flat: dict[str, Any] = {}
    for name, value in variables.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{name}.")
        elif not str(name).startswith("__"):
            is_cell = isinstance(value, np.ndarray) and value.dtype.kind == "O"
            flat[prefix + str(name)] = value.ravel().tolist() if is_cell else value
    return flat


def _stand_in(shape: tuple[int, ...]) -> np.ndarray:
    """Make an array of this shape that takes no memory."""
    return np.broadcast_to(0.0, shape).squeeze()


def _unpacked_sizes(file: BinaryIO, order: str) -> Iterator[int]:
    """Give each variable's size in bytes, once inflated. SciPy lists only shapes, which say little of a cell array."""
    file.seek(128)
    while len(tag := file.read(8)) == 8:
        kind, size = struct.unpack(f"{order}II", tag)
        end = file.tell() + size
        if kind == _COMPRESSED:
            _, size = struct.unpack(f"{order}II", zlib.decompressobj().decompress(file.read(min(size, 1024)), 8))
        yield size
        file.seek(end)


def _load_v5(file: BinaryIO, order: str | None, choose: Chooser) -> dict[str, Any]:
    """Load a file of v4 to v7. `order` is its byte order, or None for v4, which has only plain matrices."""
    from scipy.io import loadmat, whosmat

    names = None
    unpacked = list(_unpacked_sizes(file, order)) if order else []
    with quiet_libraries:
        if (sum(unpacked) or os.fstat(file.fileno()).st_size) > 8 * LARGE:
            listed = whosmat(file)
            outline = {name: _stand_in(shape) for name, shape, kind in listed if kind.startswith(_NUMERIC)}
            sizes = {name: size // 8 for (name, _, _), size in zip(listed, unpacked, strict=False)}
            names = choose(outline, sizes | {name: array.size for name, array in outline.items()})
        return loadmat(file, simplify_cells=True, variable_names=names)


def _value(node: Any, numbers: Callable[[Any], np.ndarray]) -> Any:
    """Convert a node of a v7.3 file, whose axes are stored in reverse. `numbers` loads or outlines a numeric one."""
    if hasattr(node, "items"):
        return {name: _value(child, numbers) for name, child in node.items()}
    if "MATLAB_empty" in node.attrs:
        return np.empty(0)
    if node.dtype.kind == "O":
        cells = [_value(node.file[reference], numbers) for reference in node[()].T.ravel()]
        return cells[0] if len(cells) == 1 else cells
    if node.dtype.kind == "u" and node.attrs.get("MATLAB_class") in (b"char", "char"):
        lines = ["".join(map(chr, line)) for line in np.atleast_2d(node[()].T).tolist()]
        return lines[0] if len(lines) == 1 else lines
    return numbers(node).T.squeeze()


def _load_v73(path: Path, choose: Chooser) -> dict[str, Any]:
    """Load a file of v7.3, which is HDF5."""
    import h5py

    with h5py.File(path, "r") as file:
        nodes = {name: node for name, node in file.items() if not name.startswith("#")}
        outline = {}
        sizes = dict.fromkeys(nodes, 0)
        for name, node in nodes.items():

            def count(dataset: Any, name: str = name) -> np.ndarray:
                sizes[name] += math.prod(dataset.shape)
                return _stand_in(dataset.shape) if dataset.dtype.kind in "biuf" else np.empty(0)

            outline[name] = _value(node, count)
        names = choose(_flattened(outline), sizes) if sum(sizes.values()) > LARGE else nodes
        return {name: _value(nodes[name], lambda dataset: dataset[()]) for name in names}


def load_variables(path: Path, choose: Chooser) -> dict[str, Any]:
    """Load all variables of a small file, and of a large one those that `choose` names."""
    with path.open("rb") as file:
        version = file.read(128)[124:]
        if version in (b"\x00\x02IM", b"\x02\x00MI"):
            return _flattened(_load_v73(path, choose))
        return _flattened(_load_v5(file, {b"IM": "<", b"MI": ">"}.get(version[2:]), choose))
