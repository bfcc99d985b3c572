"""Changing a job from outside its file, through named settings and overrides of any key."""

import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

from cyclicdask.errors import JobError, UsageError, suggestion
from cyclicdask.model.step import Step

Overrides = Mapping[str, Any] | Sequence[str]
_TOP_KEYS = ("name", "seed", "optional")


def _value(text: str) -> Any:
    """Read a value as TOML would. A bare word is text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _parsed(overrides: Overrides) -> Mapping[str, Any]:
    """Turn texts of the form `key=value` into a dict."""
    if isinstance(overrides, Mapping):
        return overrides
    for text in overrides:
        if "=" not in text:
            raise UsageError(f"{text!r} lacks a '='. Write a setting as group=diagnosis or clean.gsr=true.")
    return {key.strip(): _value(value.strip()) for key, _, value in (text.partition("=") for text in overrides)}


def _editable(value: Any) -> Any:
    """Copy a job's content as dicts. A step object becomes a table whose `kind` is its class, which is so kept."""
    if isinstance(value, Step):
        return _editable({"kind": type(value), **{name: getattr(value, name) for name in value.model_fields_set}})
    if isinstance(value, Mapping):
        return {key: _editable(item) for key, item in value.items()}
    return value


def _filled(value: Any, settings: Mapping[str, Any]) -> Any:
    """Replace each `"$name"` by that setting, at any depth."""
    if isinstance(value, str) and value.startswith("$"):
        return settings.get(value[1:], value)
    if isinstance(value, list | tuple):
        return [_filled(item, settings) for item in value]
    if isinstance(value, dict):
        return {key: _filled(item, settings) for key, item in value.items()}
    return value


def configured(job: Mapping[str, Any], overrides: Overrides) -> dict[str, Any]:
    """Give a job's content with the overrides made, and each `"$name"` replaced by that entry of its `[settings]`."""
    content = _editable(job)
    settings = content.pop("settings", {})
    steps = content.get("steps", {})
    if not isinstance(settings, dict):
        raise JobError("settings", "must be a table. Write [settings], then name = value.")
    for key, value in _parsed(overrides).items():
        name, _, parameter = key.removeprefix("steps.").partition(".")
        step = steps.get(name) if isinstance(steps, dict) else None
        if key in settings:
            settings[key] = value
        elif key in _TOP_KEYS:
            content[key] = value
        elif key.startswith("select."):
            content.setdefault("select", {})[parameter] = value
        elif not parameter or not isinstance(step, dict):
            known = [*settings, *_TOP_KEYS, *(f"{other}.{parameter or 'PARAMETER'}" for other in ["select", *steps])]
            raise UsageError(f"the job has no setting {key!r}. {suggestion(key, known)}")
        elif parameter.startswith("sweep."):
            step.setdefault("sweep", {})[parameter.removeprefix("sweep.")] = value
        else:
            step[parameter] = value
            step.get("sweep", {}).pop(parameter, None)
    return _filled(content, settings)
