"""Strict models whose errors give a location and a near miss."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from cyclicdask.errors import JobError, Problem, suggestion


def _off(value: Any) -> Any:
    return None if value is False else value


def _text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Off = BeforeValidator(_off)
"""Marks an optional parameter. TOML has no null, so `false` turns it off."""

ChannelName = Annotated[str, BeforeValidator(_text)]
Channels = Annotated[tuple[ChannelName, ...], Field(min_length=1)]
Columns = Annotated[tuple[str, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)]
Pairs = Annotated[tuple[tuple[ChannelName, ChannelName], ...], Field(min_length=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def plain(value: Any) -> Any:
    """Turn lists and arrays into tuples, and NumPy's scalars into Python's, so that strict models take them."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return tuple(plain(item) for item in value)
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return value


def choices(annotation: Any) -> list[str]:
    """List the words that a parameter of this type may be."""
    if get_origin(annotation) is Literal:
        return [str(choice) for choice in get_args(annotation)]
    return [choice for inner in get_args(annotation) for choice in choices(inner)]


def takes_list(annotation: Any) -> bool:
    """Tell whether a type is a list or may be one, so that a strict model would refuse a tuple for it."""
    return list in (annotation, get_origin(annotation)) or any(map(takes_list, get_args(annotation)))


def _nested_keys(annotation: Any) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return list(annotation.model_fields)
    return [key for inner in get_args(annotation) for key in _nested_keys(inner)]


def explain(error: ValidationError, model: type[BaseModel], given: Mapping[str, Any]) -> JobError:
    """Reword pydantic's error, with one problem for each key at fault, and not one for each member of a union."""
    by_key: dict[str, list[Any]] = {}
    for item in error.errors():
        if item["type"] != "default_factory_not_called":
            by_key.setdefault(str(item["loc"][0]) if item["loc"] else "", []).append(item)
    problems: list[Problem] = []
    for key, items in by_key.items():
        field = model.model_fields.get(key)
        value = given.get(key)
        cause = items[0].get("ctx", {}).get("error")
        unknown = [str(item["loc"][-1]) for item in items if item["type"] == "extra_forbidden"]
        if isinstance(cause, JobError):
            problems += (cause.under(key) if key else cause).problems
            continue
        if field is None:
            text = f"unknown key. {suggestion(key, model.model_fields)}" if key else str(cause)
        elif key not in given:
            text = f"is required. {field.description or ''}"
        elif unknown:
            text = f"unknown key {unknown[0]!r}. {suggestion(unknown[0], _nested_keys(field.annotation))}"
        elif isinstance(value, str) and (known := choices(field.annotation)):
            text = f"{value!r} is not a choice. {suggestion(value, known)}"
        else:
            reasons = dict.fromkeys(item["msg"].removeprefix("Value error, ") for item in items)
            reason = "; or ".join(text[0].lower() + text[1:] for text in reasons).replace("tuple", "list")
            shown = list(value) if isinstance(value, tuple) else value
            text = f"got {shown!r}, but {reason}. {field.description or ''}"
        problems.append(((key,) if key else (), text))
    return JobError.of(problems)
