"""The JSON Schemas of what users write and of what the store keeps."""

from typing import Any

from cyclicdask.jobs.schema import job_schema
from cyclicdask.readers.manifest import ManifestRow
from cyclicdask.store.records import (
    CohortRecord,
    LeaseRecord,
    Marker,
    OutcomeRecord,
    Receipt,
    RequestRecord,
    ResultsRecord,
    ScheduleRecord,
)

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def schemas() -> dict[str, dict[str, Any]]:
    """By file name."""
    models = {
        "manifest": ManifestRow,
        "store": Marker,
        "cohort": CohortRecord,
        "receipt": Receipt,
        "results": ResultsRecord,
        "lease": LeaseRecord,
        "request": RequestRecord,
        "outcome": OutcomeRecord,
        "schedule": ScheduleRecord,
    }
    found = {"job": job_schema()} | {name: model.model_json_schema() for name, model in models.items()}  # type: ignore[attr-defined]
    return {f"{name}.schema.json": DIALECT | schema for name, schema in found.items()}
