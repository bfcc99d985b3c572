"""Write the schemas and the step reference from the code: `make docs`."""

import json
from pathlib import Path

from cyclicdask.api.schemas import schemas
from cyclicdask.jobs.catalogue import kinds, step_class
from cyclicdask.jobs.reference import markdown

PREAMBLE = """# Steps

Generated from the code by `make docs`; `cyclicdask steps KIND` prints the same. Every step also takes `input`,
`keep` and `sweep` (see [Jobs](jobs.md)). `false` turns an optional parameter off. A dimension such as `{by}` is
named after the column in that parameter, and is absent without one."""


def generated() -> dict[str, str]:
    files = {f"schemas/{name}": json.dumps(schema, indent=2, ensure_ascii=False) for name, schema in schemas().items()}
    files["docs/steps.md"] = "\n\n".join([PREAMBLE, *(markdown(step_class(kind)) for kind in kinds())])
    return {path: text + "\n" for path, text in files.items()}


if __name__ == "__main__":
    for path, text in generated().items():
        (Path(__file__).parents[1] / path).write_text(text, "utf-8")
