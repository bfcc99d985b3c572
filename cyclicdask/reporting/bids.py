"""Each scan's pair matrices, laid out as BIDS derivatives."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from cyclicdask.model.output import PAIR
from cyclicdask.model.table import IDENTITY, ScanTable
from cyclicdask.reporting.cells import cell, line, rows
from cyclicdask.reporting.files import plain_names, written
from cyclicdask.reporting.publication import along_first_axis
from cyclicdask.version import __version__

_NOT_A_LABEL = "[^A-Za-z0-9]"


def matrices(results: Mapping[str, xr.Dataset]) -> dict[str, xr.DataArray]:
    """Find the variables over scans and channel pairs, by `STEP.VARIABLE`. Each gains its step's `parameters`."""
    return {
        f"{step}.{name}": array.transpose(..., *PAIR).assign_attrs(parameters=result.attrs["parameters"])
        for step, result in results.items()
        for name, array in result.data_vars.items()
        if array.dims[:1] == ("scan",) and set(PAIR) <= set(array.dims)
    }


def _selections(name: str, array: xr.DataArray) -> dict[str, dict[Any, Any]]:
    """Give a title and the labels for each of one scan's matrices, which may run over sweeps, segments or modes."""
    dims = array.dims[1:-2]
    selections = {}
    for labels in itertools.product(*(array[dim].values.tolist() for dim in dims)):
        selection = dict(zip(dims, labels, strict=True))
        title = " ".join([name, *(f"{dim} {label}" for dim, label in selection.items())])
        selections[title] = selection
    return selections


def _stems(scans: ScanTable) -> dict[str, Path]:
    """Give each scan its folder and the start of its file names, such as `sub-01/ses-2/sub-01_ses-2`."""
    columns = {entity: scans.columns[name] for name, entity in IDENTITY.items() if name in scans.columns}
    labels = {entity: plain_names(set(own) - {None}, _NOT_A_LABEL) for entity, own in columns.items()}
    stems = {}
    for row, scan in enumerate(scans.labels):
        parts = [f"{key}-{labels[key][str(own[row])]}" for key, own in columns.items() if own[row] is not None]
        stems[scan] = Path(*(part for part in parts if part.startswith(("sub-", "ses-"))), "_".join(parts))
    uses = Counter(stems.values())  # a pattern's other fields may be all that tells two scans apart
    twins = plain_names((scan for scan, stem in stems.items() if uses[stem] > 1), _NOT_A_LABEL)
    return stems | {scan: Path(f"{stems[scan]}_acq-{label}") for scan, label in twins.items()}


def _write_matrices(array: xr.DataArray, stems: Mapping[str, Path], endings: list[str], folder: Path) -> Iterator[Path]:
    header = line(["Node", *array[PAIR[1]].values])
    nodes = [cell(label) for label in array[PAIR[0]].values]
    for scan, values in zip(array["scan"].values, along_first_axis(array.variable), strict=True):
        for ending, matrix in zip(endings, values.reshape(-1, *values.shape[-2:]), strict=True):
            if not np.isnan(matrix).all():
                lines = map("{}\t{}\n".format, nodes, rows(matrix))
                yield written(folder / f"{stems[scan]}_{ending}.tsv", header + "".join(lines))


def write(arrays: Mapping[str, xr.DataArray], scans: ScanTable, folder: Path) -> Iterator[Path]:
    """Write the files. A sidecar at the top describes each `desc`, which is a variable at one setting or segment."""
    about = {"Name": "cyclicdask results", "BIDSVersion": "1.10.0", "DatasetType": "derivative"}
    made = {"GeneratedBy": [{"Name": "cyclicdask", "Version": __version__}]}
    yield written(folder / "dataset_description.json", json.dumps(about | made, indent=2))
    stems = _stems(scans)
    selections = {name: _selections(name, array) for name, array in arrays.items()}
    descriptions = plain_names((title.title() for own in selections.values() for title in own), _NOT_A_LABEL)
    for name, array in arrays.items():
        endings = [f"desc-{descriptions[title.title()]}_relmat" for title in selections[name]]
        for ending, selection in zip(endings, selections[name].values(), strict=True):
            sidecar = {
                "Description": f"{array.attrs.get('long_name', name)}. Rows are a, and columns b.",
                "Variable": name,
                "Selection": selection,
                "Parameters": json.loads(array.attrs["parameters"]),
            }
            yield written(folder / f"{ending}.json", json.dumps(sidecar, indent=2))
        yield from _write_matrices(array, stems, endings, folder)
