"""The steps that exist: each is imported when first used."""

import functools
import importlib

from cyclicdask.errors import UsageError, suggestion
from cyclicdask.model.step import Step
from cyclicdask.steps import KINDS_BY_FIELD


@functools.cache
def _modules() -> dict[str, str]:
    return {kind: f"cyclicdask.steps.{field}.{kind}" for field, own in KINDS_BY_FIELD.items() for kind in own}


def kinds() -> list[str]:
    return list(_modules())


def class_name(kind: str) -> str:
    return kind.title().replace("_", "")


def step_class(kind: str) -> type[Step]:
    if kind not in _modules():
        raise UsageError(f"unknown kind of step {kind!r}. {suggestion(kind, kinds())}")
    return getattr(importlib.import_module(_modules()[kind]), class_name(kind))
