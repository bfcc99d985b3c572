"""Changing a job from outside its file: named settings, and overrides of any key."""

import copy
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

from cyclicdask.errors import JobError, UsageError, suggestion

Overrides = Mapping[str, Any] | Sequence[str]
_TOP = ("name", "seed", "optional")


def _value(text: str) -> Any:
    """As TOML would read it; a bare word is text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def parse_overrides(given: Overrides) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    for text in given:
        if "=" not in text:
            raise UsageError(f"{text!r} lacks a '='. Write a setting as group=diagnosis or clean.gsr=true.")
    return {key.strip(): _value(value.strip()) for key, _, value in (text.partition("=") for text in given)}


def _filled(value: Any, settings: Mapping[str, Any]) -> Any:
    if isinstance(value, str) and value.startswith("$") and value[1:] in settings:
        return settings[value[1:]]
    if isinstance(value, list | tuple):
        return [_filled(item, settings) for item in value]
    return {key: _filled(item, settings) for key, item in value.items()} if isinstance(value, dict) else value


def configured(job: Mapping[str, Any], overrides: Overrides) -> dict[str, Any]:
    """The job with its overrides made, and each `"$name"` replaced by that entry of its `[settings]`."""
    job = copy.deepcopy(dict(job))
    settings, steps = job.pop("settings", {}), job.get("steps", {})
    if not isinstance(settings, dict):
        raise JobError("settings", "must be a table. Write [settings], then name = value.")
    for key, value in parse_overrides(overrides).items():
        owner, _, rest = key.removeprefix("steps.").partition(".")
        if key in settings:
            settings[key] = value
        elif key in _TOP:
            job[key] = value
        elif key.startswith("select."):
            job.setdefault("select", {})[rest] = value
        elif rest and isinstance(steps, dict) and isinstance(step := steps.get(owner), dict):
            if rest.startswith("sweep."):
                step.setdefault("sweep", {})[rest.removeprefix("sweep.")] = value
            else:
                step[rest] = value
                step.get("sweep", {}).pop(rest, None)
        else:
            known = [*settings, *_TOP, *(f"{name}.{rest or 'PARAMETER'}" for name in ["select", *steps])]
            raise UsageError(f"the job has no setting {key!r}. {suggestion(key, known)}")
    return _filled(job, settings)
