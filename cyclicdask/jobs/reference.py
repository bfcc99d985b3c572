"""A step's reference entry, generated from its model."""

import inspect
import json
import textwrap
from collections.abc import Iterable

from pydantic.fields import FieldInfo

from cyclicdask.model.step import WIRING, Step
from cyclicdask.model.validation import Off, choices


def summary(model: type[Step]) -> str:
    return " ".join(inspect.cleandoc(model.__doc__ or "").partition("\n\n")[0].split())


def _default(field: FieldInfo) -> str:
    """Where `false` is a value of its own, it is not the same as leaving the parameter out."""
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True, validated_data={})
    if default is None:
        return "false" if Off in field.metadata else "unset"
    return json.dumps(default)


def parameter_rows(model: type[Step]) -> list[tuple[str, str, str]]:
    """Each parameter's name, its default as TOML, and its description."""
    rows = []
    for name, field in model.model_fields.items():
        if name not in WIRING:
            options = ", ".join(f"`{choice}`" for choice in choices(field.annotation))
            listed = f" One of {options}." if options.count("`") > 2 else ""
            rows.append((name, _default(field), f"{field.description}{listed}"))
    return rows


def output_rows(model: type[Step]) -> list[tuple[str, str, str]]:
    """Each output's name, its dimensions, and its description."""
    return [
        (
            name,
            ", ".join(output.dims),
            output.description + (f" (with `{output.only_with}`)" if output.only_with else ""),
        )
        for name, output in model.outputs.items()
    ]


def markdown(model: type[Step]) -> str:
    def table(header: tuple[str, ...], rows: list[tuple[str, str, str]]) -> str:
        cells = [
            header,
            ("---",) * 3,
            *((f"`{name}`", f"`{detail}`" if detail else "", text) for name, detail, text in rows),
        ]
        return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in cells)

    return "\n\n".join([
        f"## `{model.kind}`",
        inspect.cleandoc(model.__doc__ or ""),
        f"Takes {model.takes.description}. In Python: `cd.{model.__name__}`.",
        table(("Parameter", "Default", "Meaning"), rows) if (rows := parameter_rows(model)) else "No parameters.",
        table(("Output", "Dimensions", "Meaning"), output_rows(model)),
    ])  # fmt: skip


def plain_text(model: type[Step]) -> str:
    def entries(rows: Iterable[tuple[str, str]]) -> str:
        return "\n".join(f"  {head}\n{textwrap.indent(textwrap.fill(text, 100), '      ')}" for head, text in rows)

    return "\n\n".join([
        f"{model.kind}: takes {model.takes.description}",
        inspect.cleandoc(model.__doc__ or ""),
        "Parameters\n" + entries((f"{name} = {default}", text) for name, default, text in parameter_rows(model)),
        "Outputs\n" + entries((f"{name} ({dims})", text) for name, dims, text in output_rows(model)),
    ])  # fmt: skip
