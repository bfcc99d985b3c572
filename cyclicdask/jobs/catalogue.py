"""The steps that exist: one for each file in `measures` and `analyses`, imported when first used."""

import functools
import importlib
import pkgutil

from cyclicdask import analyses, measures
from cyclicdask.core.step import Step
from cyclicdask.errors import UsageError, suggestion


@functools.cache
def _modules() -> dict[str, str]:
    return {
        module.name: f"{package.__name__}.{module.name}"
        for package in (measures, analyses)
        for module in pkgutil.iter_modules(package.__path__)
    }


def kinds() -> list[str]:
    return list(_modules())


def class_name(kind: str) -> str:
    return kind.title().replace("_", "")


def step_class(kind: str) -> type[Step]:
    if kind not in _modules():
        raise UsageError(f"unknown kind of step {kind!r}. {suggestion(kind, kinds())}")
    return getattr(importlib.import_module(_modules()[kind]), class_name(kind))
