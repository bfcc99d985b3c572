"""Each scan's pair matrices, laid out as BIDS derivatives."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cyclicdask.model.output import PAIR
from cyclicdask.model.table import IDENTITY, ScanTable
from cyclicdask.reporting.cells import cell, line, rows
from cyclicdask.reporting.files import plain_names, written
from cyclicdask.store.published import PublishedArray, PublishedStep
from cyclicdask.version import __version__

_NOT_A_LABEL = "[^A-Za-z0-9]"


class Matrices(NamedTuple):
    """A variable over scans and pairs, and perhaps over sweeps, segments or modes."""

    step: PublishedStep
    array: PublishedArray

    def places(self) -> list[dict[str, Any]]:
        """The labels of each of one scan's matrices."""
        dims = [dim for dim in self.array.dims[1:] if dim not in PAIR]
        return [dict(zip(dims, labels, strict=True)) for labels in itertools.product(*map(self.step.labels, dims))]

    def by_scan(self) -> Iterator[np.ndarray]:
        """Each scan's (place, channel_a, channel_b)."""
        for part in self.array.parts():
            part = np.moveaxis(part, [self.array.dims.index(dim) for dim in PAIR], (-2, -1))
            yield from part.reshape(len(part), -1, *part.shape[-2:])


def matrices(steps: Mapping[str, PublishedStep]) -> dict[str, Matrices]:
    return {
        f"{name}.{variable}": Matrices(step, array)
        for name, step in steps.items()
        for variable, array in step.variables.items()
        if array.dims[:1] == ("scan",) and set(PAIR) <= set(array.dims)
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


def write(variables: Mapping[str, Matrices], scans: ScanTable, folder: Path) -> Iterator[Path]:
    """A sidecar at the top describes each `desc`, which stands for a variable at one setting or segment."""
    about = {"Name": "cyclicdask results", "BIDSVersion": "1.10.0", "DatasetType": "derivative"}
    made = {"GeneratedBy": [{"Name": "cyclicdask", "Version": __version__}]}
    yield written(folder / "dataset_description.json", json.dumps(about | made, indent=2))
    stems = _stems(scans)
    places = {name: own.places() for name, own in variables.items()}
    titles = {
        name: [" ".join([name, *(f"{dim} {value}" for dim, value in place.items())]).title() for place in own]
        for name, own in places.items()
    }
    descriptions = plain_names(itertools.chain(*titles.values()), _NOT_A_LABEL)
    for name, (step, array) in variables.items():
        endings = [f"desc-{descriptions[title]}_relmat" for title in titles[name]]
        for ending, place in zip(endings, places[name], strict=True):
            sidecar = {
                "Description": f"{array.attrs['long_name']}. Rows are a, and columns b.",
                "Variable": name,
                "Selection": place,
                "Parameters": json.loads(step.attrs["parameters"]),
            }
            yield written(folder / f"{ending}.json", json.dumps(sidecar, indent=2))
        header, nodes = line(["Node", *step.labels(PAIR[1])]), list(map(cell, step.labels(PAIR[0])))
        for scan, own in zip(step.labels("scan"), variables[name].by_scan(), strict=True):
            for ending, matrix in zip(endings, own, strict=True):
                if not np.isnan(matrix).all():
                    lines = map("{}\t{}\n".format, nodes, rows(matrix))
                    yield written(folder / f"{stems[scan]}_{ending}.tsv", header + "".join(lines))
