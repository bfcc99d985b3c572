"""The figures of a publication's steps."""

import functools

import xarray as xr

from cyclicdask.model.scan import Event
from cyclicdask.plot.gallery import panels
from cyclicdask.plot.panel import JobData, Panel
from cyclicdask.reporting.publication import Publication, swept
from cyclicdask.store.cohort_view import open_scans, read_events
from cyclicdask.store.series import series_reader
from cyclicdask.store.tables import channel_coordinates


def _events(publication: Publication, label: str) -> list[Event]:
    cohort = publication.cohort
    blocks = next(scan.blocks for scan in cohort.scans if scan.label == label)
    block = next((block for block in blocks if block.role == "events"), None)
    if block is None:
        return []
    events = read_events(series_reader(publication.store.folder), cohort, block)
    return list(zip(events.onset.tolist(), events.duration.tolist(), events.condition, strict=True))


def _force(publication: Publication) -> xr.DataArray | None:
    return open_scans(publication.store.folder, publication.cohort).get("force")


def step_panels(publication: Publication, step: str) -> list[Panel]:
    """Prepare one step's figures. They may also draw on other steps, the channel table, events and forces."""
    table = publication.cohort.channels
    names = table.keys if table else []
    columns = channel_coordinates(publication.cohort, "channel", names)
    channels = xr.Dataset(coords={name: tuple(column) for name, column in columns.items()} | {"channel": names})
    events = functools.partial(_events, publication)
    force = functools.partial(_force, publication)
    job = JobData(publication.results, channels, events, force)
    result = publication.results[step]
    return panels(result, job, swept(result))
