"""A peer's whole analysis, from .npy files to labelled, synced Zarr: `python -m peers.script PEER FOLDER JOBS`."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np

from peers import analyses, measures
from peers.disk import sync


def save(folder, inputs, about, forces):
    """Series have a file each, and an earlier step's results one in all."""
    folder.mkdir()
    (folder / "about.json").write_text(json.dumps(about))
    named = {"stack": inputs} if isinstance(inputs, np.ndarray) else dict(enumerate(inputs))
    for name, values in (named | {f"force{i}": force for i, force in enumerate(forces)}).items():
        np.save(folder / f"{name}.npy", values)


def compute(name, inputs, about, forces):
    """In memory, on one core."""
    if hasattr(analyses, name):
        return getattr(analyses, name)(inputs, about["table"], 1)
    return [getattr(measures, name)(x, about | {"force": forces and forces[i]}) for i, x in enumerate(inputs)]


def _some(name, folder, about, rows):
    if (folder / "stack.npy").exists():
        inputs = np.asarray(np.load(folder / "stack.npy", mmap_mode="r")[rows[0] : rows[-1] + 1])
    else:
        inputs = [np.load(folder / f"{row}.npy") for row in rows]
    forces = [np.load(folder / f"force{row}.npy") for row in rows] if (folder / "force0.npy").exists() else []
    with warnings.catch_warnings(action="ignore"):
        return compute(name, inputs, about, forces) if name else inputs


def _padded(arrays):
    shapes = {np.shape(array) for array in arrays}
    if len(shapes) == 1:
        return np.array(arrays)
    out = np.full((len(arrays), *np.max([*shapes], axis=0)), np.nan, np.result_type(arrays[0], float))
    for row, array in zip(out, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return out


def analyse(name, folder, jobs):
    import xarray as xr

    about = json.loads((folder / "about.json").read_text())
    rows, labels = np.arange(len(about["table"]["subject"])), {}
    if hasattr(analyses, name):
        inputs = None if name == "pandas_demographics" else _some(None, folder, about, rows)
        found = getattr(analyses, name)(inputs, about["table"], jobs)
    else:
        if jobs == 1:
            results = _some(name, folder, about, rows)
        else:
            from joblib import Parallel, delayed

            batches = np.array_split(rows, min(len(rows), 8))
            parts = Parallel(jobs)(delayed(_some)(name, folder, about, batch) for batch in batches)
            results = [result for part in parts for result in part]
        found = {key: _padded([result[key] for result in results]) for key in results[0]}
        labels = {key: ("scan", about["table"][key]) for key in about["table"]}
    variables = {
        key: (["scan" if labels and not axis else f"{key}_{axis}" for axis in range(np.ndim(values))], values)
        for key, values in found.items()
    }
    xr.Dataset(variables, labels).to_zarr(
        folder / "out.zarr", mode="w", encoding={key: {"compressors": None} for key in variables}
    )
    sync(folder / "out.zarr")


if __name__ == "__main__":
    analyse(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
