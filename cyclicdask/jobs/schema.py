"""The JSON Schema of a job file, generated from the steps."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from cyclicdask.jobs.catalogue import kinds, step_class
from cyclicdask.jobs.job import STEP_NAME, Job


class _ForToml(GenerateJsonSchema):
    """An optional parameter is turned off with `false`."""

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        return {"anyOf": [self.generate_inner(schema["schema"]), {"enum": [False, None]}]}


def job_schema() -> dict[str, Any]:
    models = [step_class(kind) for kind in kinds()]
    everything: list[Any] = [Job, *models]
    _, schema = models_json_schema([(model, "validation") for model in everything], schema_generator=_ForToml)
    definitions = schema["$defs"]
    for model in models:
        definition = definitions[model.__name__]
        definition["properties"] = {"kind": {"const": model.kind}, **definition["properties"]}
        if required := definition.get("required"):  # a swept parameter need not be given twice
            definition["anyOf"] = [{"required": required}, {"required": ["sweep"]}]
        definition["required"] = ["kind"]
    job = definitions.pop("Job")
    del definitions["Step"]
    job["properties"]["steps"] |= {
        "propertyNames": {"pattern": STEP_NAME},
        "additionalProperties": {"oneOf": [{"$ref": f"#/$defs/{model.__name__}"} for model in models]},
    }
    job["properties"]["settings"] = {"type": "object", "description": 'Values for "$name", which --set can change.'}
    for model in models:
        for name, field in definitions[model.__name__]["properties"].items():
            if name != "kind":
                notes = {key: field.pop(key) for key in ("title", "description", "default") if key in field}
                definitions[model.__name__]["properties"][name] = notes | {
                    "anyOf": [field, {"$ref": "#/$defs/Setting"}]
                }
    definitions["Setting"] = {"type": "string", "pattern": "^\\$"}
    return job | {"$defs": definitions}
