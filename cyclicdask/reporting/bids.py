"""Each scan's pair matrices, laid out as BIDS derivatives."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import xarray as xr

from cyclicdask.core.output import PAIR
from cyclicdask.core.table import IDENTITY, ScanTable
from cyclicdask.reporting.files import plain_names, written
from cyclicdask.reporting.tsv import by_first_axis, cell, cells, line
from cyclicdask.version import __version__

_NOT_A_LABEL = "[^A-Za-z0-9]"


def matrices(steps: Mapping[str, xr.Dataset]) -> dict[str, xr.DataArray]:
    return {
        f"{step}.{name}": variable.assign_attrs(result.attrs).transpose("scan", ..., *PAIR)
        for step, result in steps.items()
        for name, variable in result.data_vars.items()
        if {"scan", *PAIR} <= set(variable.dims)
    }


def _stems(scans: ScanTable) -> dict[str, Path]:
    columns = {entity: scans.columns[name] for name, entity in IDENTITY.items() if name in scans.columns}
    labels = {entity: plain_names(set(own) - {None}, _NOT_A_LABEL) for entity, own in columns.items()}
    stems = {}
    for row, scan in enumerate(scans.labels):
        parts = [f"{key}-{labels[key][str(own[row])]}" for key, own in columns.items() if own[row] is not None]
        stems[scan] = Path(*(part for part in parts if part.startswith(("sub-", "ses-"))), "_".join(parts))
    uses = Counter(stems.values())  # a pattern's other fields may be all that tells two scans apart
    twins = plain_names((scan for scan, stem in stems.items() if uses[stem] > 1), _NOT_A_LABEL)
    return stems | {scan: Path(f"{stems[scan]}_acq-{label}") for scan, label in twins.items()}


def write(variables: Mapping[str, xr.DataArray], scans: ScanTable, folder: Path) -> Iterator[Path]:
    """A sidecar at the top describes each `desc`, which stands for a variable at one setting or segment."""
    about = {"Name": "cyclicdask results", "BIDSVersion": "1.10.0", "DatasetType": "derivative"}
    made = {"GeneratedBy": [{"Name": "cyclicdask", "Version": __version__}]}
    yield written(folder / "dataset_description.json", json.dumps(about | made, indent=2))
    stems = _stems(scans)
    places = {
        name: [
            dict(zip(map(str, variable.dims[1:-2]), values, strict=True))
            for values in itertools.product(*(variable[dim].values.tolist() for dim in variable.dims[1:-2]))
        ]
        for name, variable in variables.items()
    }
    titles = {
        name: [" ".join([name, *(f"{dim} {value}" for dim, value in place.items())]).title() for place in own]
        for name, own in places.items()
    }
    descriptions = plain_names(itertools.chain(*titles.values()), _NOT_A_LABEL)
    for name, variable in variables.items():
        endings = [f"desc-{descriptions[title]}_relmat" for title in titles[name]]
        for ending, place in zip(endings, places[name], strict=True):
            sidecar = {
                "Description": f"{variable.attrs['long_name']}. Rows are a, and columns b.",
                "Variable": name,
                "Selection": place,
                "Parameters": json.loads(variable.attrs["parameters"]),
            }
            yield written(folder / f"{ending}.json", json.dumps(sidecar, indent=2))
        rows, columns = (variable[dim].values.tolist() for dim in PAIR)
        header, starts = line(["Node", *columns]), list(map(cell, rows))
        for scan, own in zip(variable["scan"].values.tolist(), by_first_axis(variable), strict=True):
            for ending, matrix in zip(endings, own.reshape(-1, len(rows), len(columns)), strict=True):
                if not np.isnan(matrix).all():
                    lines = ("\t".join([start, *cells(row)]) + "\n" for start, row in zip(starts, matrix, strict=True))
                    yield written(folder / f"{stems[scan]}_{ending}.tsv", header + "".join(lines))
