"""One published version of a job, with the cohort as it was then."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cyclicdask.labels.sweeps import SWEPT
from cyclicdask.model.table import ScanTable
from cyclicdask.store.published import PublishedStep, read_snapshot
from cyclicdask.store.records import CohortRecord, ResultsRecord
from cyclicdask.store.store import Store
from cyclicdask.store.tables import scan_table

if TYPE_CHECKING:
    import xarray as xr

DASK_FROM_BYTES = 2**25
"""A smaller variable is reduced in less time than it takes to import Dask."""


@dataclass(frozen=True)
class Publication:
    store: Store
    name: str
    version: int
    record: ResultsRecord

    @functools.cached_property
    def steps(self) -> dict[str, PublishedStep]:
        return read_snapshot(self.store.folder, self.record)[1]

    @functools.cached_property
    def results(self) -> dict[str, "xr.Dataset"]:
        """The steps as xarray, which the exports of tables and arrays do without."""
        from cyclicdask.store.results_view import open_step

        return {name: open_step(step, DASK_FROM_BYTES) for name, step in self.steps.items()}

    @functools.cached_property
    def cohort(self) -> CohortRecord:
        return self.store.cohort(self.record.cohort)[1]

    @functools.cached_property
    def scans(self) -> ScanTable:
        """Of the scans that were used."""
        table = scan_table(self.cohort)
        return table.take([row for row, label in enumerate(table.labels) if label in self.record.scans])


def swept(result: "xr.Dataset") -> list[str]:
    """The dimensions that come from sweeps."""
    return [str(dim) for dim in result.dims if dim in result.coords and SWEPT in result[dim].attrs]
