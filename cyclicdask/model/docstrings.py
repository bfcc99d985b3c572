"""The sections of a step's docstring that are made from its parameters and its outputs."""

import inspect
import json
import textwrap
from collections.abc import Mapping

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from cyclicdask.model.output import Output
from cyclicdask.model.validation import Off, choices

_PARAMETERS = "\n\nParameters\n----------\n"
_RETURNS = "\n\nReturns\n-------\n"
Row = tuple[str, str, str]


def prose(model: type[BaseModel]) -> str:
    """Give the part of a step's docstring that its author wrote."""
    return (model.__doc__ or "").partition(_PARAMETERS)[0]


def summary(model: type[BaseModel]) -> str:
    """Give the first paragraph of a step's docstring, on one line."""
    return " ".join(prose(model).partition("\n\n")[0].split())


def _default(field: FieldInfo) -> str:
    """Write a parameter's default as TOML. `false` is shown only where it means the same as leaving it out."""
    if field.is_required():
        return "required"
    try:
        default = field.get_default(call_default_factory=True, validated_data={})
    except KeyError:  # It depends on the other parameters.
        default = None
    if default is None:
        return "false" if Off in field.metadata else "unset"
    return json.dumps(default, default=repr)


def parameter_rows(model: type[BaseModel]) -> list[Row]:
    """List each parameter's name, its default as TOML, and its description."""
    rows = []
    for name, field in model.model_fields.items():
        options = [f"`{choice}`" for choice in choices(field.annotation)]
        listed = f" One of {', '.join(options)}." if len(options) > 1 else ""
        rows.append((name, _default(field), f"{field.description or ''}{listed}"))
    return rows


def output_rows(outputs: Mapping[str, Output]) -> list[Row]:
    """List each output's name, its dimensions, and its description."""
    rows = []
    for name, output in outputs.items():
        condition = f" (with `{output.only_with}`)" if output.only_with else ""
        rows.append((name, ", ".join(output.dims), output.description + condition))
    return rows


def _entry(head: str, text: str) -> str:
    return f"{head}\n{textwrap.indent(textwrap.fill(text, 100), '    ')}"


def docstring(model: type[BaseModel], outputs: Mapping[str, Output]) -> str:
    """Add a step's parameters, and the variables of the Dataset that calling it returns, to its docstring."""
    parameters = [_entry(f"{name} = {default}", text) for name, default, text in parameter_rows(model)]
    variables = [_entry(f"{name} ({dims})", text) for name, dims, text in output_rows(outputs)]
    returns = _RETURNS + "\n".join(variables) if variables else ""
    return inspect.cleandoc(model.__doc__ or "") + _PARAMETERS + "\n".join(parameters) + returns
