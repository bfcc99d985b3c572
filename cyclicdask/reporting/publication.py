"""One published version of a job, with the cohort as it was then."""

import functools
from dataclasses import dataclass

import xarray as xr

from cyclicdask.core.sweeps import SWEPT
from cyclicdask.core.table import ScanTable
from cyclicdask.store.records import CohortRecord, ResultsRecord
from cyclicdask.store.results_view import open_snapshot
from cyclicdask.store.store import Store
from cyclicdask.store.tables import scan_table


@dataclass(frozen=True)
class Publication:
    store: Store
    name: str
    version: int
    record: ResultsRecord

    @functools.cached_property
    def steps(self) -> dict[str, xr.Dataset]:
        tree = open_snapshot(self.store.folder, self.record)
        return {step: tree[step].to_dataset() for step in self.record.steps}

    @functools.cached_property
    def cohort(self) -> CohortRecord:
        return self.store.cohort(self.record.cohort)[1]

    @functools.cached_property
    def scans(self) -> ScanTable:
        """Of the scans that were used."""
        table = scan_table(self.cohort)
        return table.take([row for row, label in enumerate(table.labels) if label in self.record.scans])


def swept(result: xr.Dataset) -> list[str]:
    """The dimensions that come from sweeps."""
    return [str(dim) for dim in result.dims if dim in result.coords and SWEPT in result[dim].attrs]
