"""One published version of a job, with the cohort as it was then."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from cyclicdask.labels.sweeps import SWEPT
from cyclicdask.model.table import ScanTable
from cyclicdask.store.arrays import MISSING_TEXT
from cyclicdask.store.records import CohortRecord, ResultsRecord
from cyclicdask.store.results_view import open_snapshot
from cyclicdask.store.store import Store
from cyclicdask.store.tables import scan_table


@dataclass(frozen=True)
class Publication:
    """All that a report or an export reads."""

    store: Store
    name: str
    version: int
    record: ResultsRecord

    @functools.cached_property
    def results(self) -> dict[str, xr.Dataset]:
        """Each step's results, as Dask arrays."""
        tree = open_snapshot(self.store.folder, self.record)
        return {name: node.to_dataset() for name, node in tree.children.items()}

    @functools.cached_property
    def cohort(self) -> CohortRecord:
        return self.store.cohort(self.record.cohort)[1]

    @functools.cached_property
    def scans(self) -> ScanTable:
        """The table of the scans that were used."""
        table = scan_table(self.cohort)
        return table.take([row for row, label in enumerate(table.labels) if label in self.record.scans])


def swept(result: xr.Dataset) -> list[str]:
    """List the dimensions that come from sweeps."""
    return [str(dim) for dim in result.dims if dim in result.coords and SWEPT in result[dim].attrs]


def along_first_axis(variable: xr.Variable) -> Iterator[np.ndarray]:
    """Read a variable one place of its first axis at a time, while holding only one row of chunks in memory."""
    first = 0
    for size in variable.chunks[0] if variable.chunks else [len(variable)]:
        yield from variable[first : first + size].values
        first += size


def with_missing_text(variable: xr.Variable) -> xr.Variable:
    """Write `n/a` where text is missing, for file formats that have no missing text."""
    if variable.dtype.kind != "O":
        return variable
    return variable.copy(data=np.where(pd.isna(variable.values), MISSING_TEXT, variable.values))
