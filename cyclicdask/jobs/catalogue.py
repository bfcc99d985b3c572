"""The kinds of step that a job may name: built in, offered by an installed package, or defined in a plugin file.

Each is imported when it is first used.
"""

import importlib
import os
import sys
import types
from collections.abc import Iterable
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from cyclicdask.errors import UsageError, listing, suggestion
from cyclicdask.model.checking import failure
from cyclicdask.model.hashing import digest
from cyclicdask.model.step import CohortStep, ScanStep, Step
from cyclicdask.steps import KINDS_BY_FIELD

ENTRY_POINTS = "cyclicdask.steps"
_MODULES = {kind: f"cyclicdask.steps.{field}.{kind}" for field, own in KINDS_BY_FIELD.items() for kind in own}

Plugin = str | os.PathLike[str] | type[Step]
Plugins = Plugin | Iterable[Plugin]
PluginFiles = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def kinds() -> list[str]:
    """List the built-in kinds of step."""
    return list(_MODULES)


def installed_kinds() -> list[str]:
    """List the kinds of step that other installed packages offer. None can take the place of a built-in one."""
    return sorted(entry_points(group=ENTRY_POINTS).names - _MODULES.keys())


def step_class(kind: str, plugged: dict[str, type[Step]] | None = None) -> type[Step]:
    """Find the class of a kind of step. `plugged` holds the steps of plugins, which come before installed ones."""
    if kind in _MODULES:
        return getattr(importlib.import_module(_MODULES[kind]), kind.title().replace("_", ""))
    if plugged and kind in plugged:
        return plugged[kind]
    offers = {entry.value: entry for entry in entry_points(group=ENTRY_POINTS, name=kind)}
    if not offers:
        hint = suggestion(kind, [*(plugged or ()), *installed_kinds(), *kinds()])
        raise UsageError(
            f"unknown kind of step {kind!r}. {hint} For a step of your own, give its file with --plugin, or install "
            "its package."
        )
    if len(offers) > 1:
        raise UsageError(f"several packages offer the kind {kind!r}: {listing(offers)}. Uninstall all but one.")
    [entry] = offers.values()
    try:
        model = entry.load()
    except Exception as error:
        raise UsageError(
            f"the kind {kind!r} cannot be imported from {entry.value}: {type(error).__name__}: {error}. Mend or "
            "reinstall that package."
        ) from error
    if not _is_step(model) or model.kind != kind:
        raise UsageError(
            f"the entry point {kind} = {entry.value!r} does not name a step of that kind. Point it at a subclass of "
            f'cd.ScanStep or cd.CohortStep that has `outputs` and kind = "{kind}".'
        )
    return model


def _as_list(plugins: Plugins) -> list[Plugin]:
    """Make a list of one plugin or of several."""
    return [plugins] if isinstance(plugins, str | os.PathLike | type) else list(plugins)


def plugin_files(plugins: Plugins) -> list[str]:
    """Give the absolute paths of those plugins that are files, for another process to load."""
    return [str(Path(file).expanduser().absolute()) for file in _as_list(plugins) if not isinstance(file, type)]


def load_plugins(plugins: Plugins) -> dict[str, type[Step]]:
    """Give the steps of some plugins by kind. A plugin is a Python file, which is run afresh, or a step's class."""
    models = [plugin for plugin in _as_list(plugins) if isinstance(plugin, type)]
    for file in dict.fromkeys(plugin_files(plugins)):
        models += _steps_in(Path(file))
    plugged: dict[str, type[Step]] = {}
    for model in models:
        if not _is_step(model):
            raise UsageError(f"{model.__name__} is no step. Derive it from cd.ScanStep or cd.CohortStep, with outputs.")
        if model.kind in _MODULES or plugged.setdefault(model.kind, model) is not model:
            raise UsageError(f"{model.__name__} has the kind {model.kind!r}, as another step does. Give it its own.")
    return plugged


def _is_step(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, ScanStep | CohortStep) and hasattr(value, "outputs")


def _steps_in(path: Path) -> list[type[Step]]:
    """Run a plugin file, and list the steps in it whose names do not start with an underscore."""
    try:
        text = path.read_bytes()
    except OSError as error:
        raise UsageError(f"the plugin {path} cannot be read: {error.strerror}. Name a Python file.") from None
    module = types.ModuleType(f"cyclicdask_plugin_{digest(str(path))[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.parent))  # It may import the files beside it, as a script may.
    try:
        # An import could use cached bytecode, which misses an edit that was made within the same second.
        exec(compile(text, path, "exec"), vars(module))
    except Exception as error:
        raise UsageError(f"the plugin {path} cannot be loaded: {failure(error, str(path))}") from error
    finally:
        sys.path.remove(str(path.parent))
    found = [value for name, value in vars(module).items() if _is_step(value) and not name.startswith("_")]
    models = [model for model in found if not model.is_built_in()]
    if not models:
        raise UsageError(
            f"the plugin {path} defines no step. Write a subclass of cd.ScanStep or cd.CohortStep that has `outputs`."
        )
    return models
