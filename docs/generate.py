"""Write the schemas and the step reference from the code: `make docs`."""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from cyclicdask.jobs.catalogue import kinds, step_class
from cyclicdask.jobs.job import STEP_NAME, Job
from cyclicdask.model.docstrings import Row, output_rows, parameter_rows, prose
from cyclicdask.model.step import WIRING, Step
from cyclicdask.readers.manifest import ManifestRow
from cyclicdask.store import records

RECORDS = {
    "manifest": ManifestRow,
    "store": records.Marker,
    "cohort": records.CohortRecord,
    "receipt": records.Receipt,
    "results": records.ResultsRecord,
    "lease": records.LeaseRecord,
    "request": records.RequestRecord,
    "outcome": records.OutcomeRecord,
    "schedule": records.ScheduleRecord,
}
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
PREAMBLE = """# Steps

Generated from the code by `make docs`; `cyclicdask steps KIND` prints the same. Every step also takes `input`,
`keep` and `sweep` (see [Jobs](jobs.md)). `false` turns an optional parameter off. A dimension such as `{by}` is
named after the column in that parameter, and is absent without one."""


class _ForToml(GenerateJsonSchema):
    """Lets `false` turn an optional parameter off, since TOML has no null."""

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        return {"anyOf": [self.generate_inner(schema["schema"]), {"enum": [False, None]}]}


def _job_schema() -> dict[str, Any]:
    """Give the schema of a job file, in which each step has a `kind` and any value may be a "$setting"."""
    models = [step_class(kind) for kind in kinds()]
    _, schema = models_json_schema([(model, "validation") for model in [Job, *models]], schema_generator=_ForToml)
    definitions = schema["$defs"]
    for model in models:
        definition = definitions[model.__name__]
        properties = {"kind": {"const": model.kind}}
        for name, field in definition["properties"].items():
            notes = {key: field.pop(key) for key in ("title", "description", "default") if key in field}
            properties[name] = notes | {"anyOf": [field, {"$ref": "#/$defs/Setting"}]}
        if required := definition.get("required"):  # A swept parameter need not be given twice.
            definition["anyOf"] = [{"required": required}, {"required": ["sweep"]}]
        definition |= {"description": prose(model), "properties": properties, "required": ["kind"]}
    job = definitions.pop("Job") | {"description": "A job file."}
    del definitions["Step"]
    other = {"description": "A step of a plugin.", "properties": {"kind": {"not": {"enum": kinds()}}}}
    choices = [{"$ref": f"#/$defs/{model.__name__}"} for model in models]
    job["properties"]["steps"] |= {
        "propertyNames": {"pattern": STEP_NAME},
        "additionalProperties": {"oneOf": [*choices, other | {"type": "object", "required": ["kind"]}]},
    }
    job["properties"]["settings"] = {"type": "object", "description": 'Values for "$name", which --set can change.'}
    definitions["Setting"] = {"type": "string", "pattern": "^\\$"}
    return job | {"$defs": definitions}


def schemas() -> dict[str, dict[str, Any]]:
    """Give the JSON Schemas of what users write and of what the store keeps, by file name."""
    found = {"job": _job_schema()} | {name: model.model_json_schema() for name, model in RECORDS.items()}
    return {f"{name}.schema.json": DIALECT | schema for name, schema in found.items()}


def _table(header: Row, rows: list[Row]) -> str:
    cells = [
        header,
        ("---",) * 3,
        *((f"`{name}`", f"`{detail}`" if detail else "", text) for name, detail, text in rows),
    ]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in cells)


def markdown(model: type[Step]) -> str:
    """Write a step's entry in the reference."""
    parameters = [row for row in parameter_rows(model) if row[0] not in WIRING]
    paragraphs = [
        f"## `{model.kind}`",
        prose(model),
        f"Takes {model.takes.description}. In Python: `cd.{model.__name__}`.",
        _table(("Parameter", "Default", "Meaning"), parameters) if parameters else "No parameters.",
        _table(("Output", "Dimensions", "Meaning"), output_rows(model.outputs)),
    ]
    return "\n\n".join(paragraphs)


def generated() -> dict[str, str]:
    files = {f"schemas/{name}": json.dumps(schema, indent=2, ensure_ascii=False) for name, schema in schemas().items()}
    files["docs/steps.md"] = "\n\n".join([PREAMBLE, *(markdown(step_class(kind)) for kind in kinds())])
    return {path: text + "\n" for path, text in files.items()}


if __name__ == "__main__":
    for path, text in generated().items():
        (Path(__file__).parents[1] / path).write_text(text, "utf-8")
