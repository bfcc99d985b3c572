"""A key for the code of a step that is not built in, so that an edited step is never served its old results.

The key is made from the code that is loaded, and not from the text of its file. A notebook has no file, and a module's
file may have been edited since it was imported. Comments, line numbers and the module's name are not part of the key.
"""

import dis
import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cyclicdask.model.hashing import digest
from cyclicdask.model.step import Step
from cyclicdask.version import __version__

_NOT_THE_AUTHORS = {"cyclicdask", "pydantic", *sys.stdlib_module_names} - {"__main__"}
_METHODS = (types.FunctionType, classmethod, staticmethod)


def _package(module: str) -> str:
    return module.partition(".")[0]


def _is_loose(module: str) -> bool:
    """Tell whether a module lies outside the installed libraries, as a helper file beside a script does."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return isinstance(file, str) and not {"site-packages", "dist-packages"} & set(Path(file).parts)


def author_modules(model: type[Step]) -> set[str]:
    """Name the modules whose code is part of a step's key."""
    hasher = _Hasher(model)
    hasher.key(model)
    return hasher.modules


def source_key(model: type[Step], *state: Any) -> str:
    """Give a key for a step's class, for all of its author's code that it reaches, and for any further `state`.

    It also covers the version of cyclicdask, whose functions the step may call. If the step is part of a package, it
    covers the text of that package's files, which the step may import only when it runs.
    """
    hasher = _Hasher(model)
    folders = [folder for name in sorted(hasher.packages) for folder in getattr(sys.modules.get(name), "__path__", ())]
    texts = [file.read_bytes() for folder in folders for file in sorted(Path(folder).rglob("*.py"))]
    return hasher.key((__version__, model, state, texts))


def _global_names(code: types.CodeType) -> Iterator[str]:
    """Yield the global names that a function reads, and that the functions inside it read."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)


def _members(owner: type | types.ModuleType) -> dict[str, Any]:
    """Give the attributes of a class or a module, without the records that Python and pydantic keep there."""
    return {
        name: value
        for name, value in sorted(vars(owner).items())
        if not name.startswith("__") or not name.endswith("__") or isinstance(value, _METHODS)
    }


class _Hasher:
    """Makes keys for any objects. The code of a step's author counts by its content, and a library's by its name."""

    def __init__(self, model: type[Step]) -> None:
        self.packages = {_package(base.__module__) for base in model.__mro__} - _NOT_THE_AUTHORS
        self.modules: set[str] = set()  # those of the author that have been reached
        self._seen: dict[int, tuple[str, Any]] = {}  # holds each object too, so that no other gets its id

    def key(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = ("a cycle", value)
            self._seen[id(value)] = (digest(type(value).__name__, list(map(self.key, self._parts(value)))), value)
        return self._seen[id(value)][0]

    def _is_authors(self, module: str) -> bool:
        if _package(module) in self.packages or (_package(module) not in _NOT_THE_AUTHORS and _is_loose(module)):
            self.modules.add(module)
        return module in self.modules

    def _library_name(self, value: Any) -> str | None:
        """Give the name under which a library exports a class or a function, if one does."""
        if not callable(value):
            return None
        module = getattr(value, "__module__", None)
        name = getattr(value, "__qualname__", None)
        if not isinstance(module, str) or not isinstance(name, str) or self._is_authors(module):
            return None
        is_exported = getattr(sys.modules.get(module), name, None) is value
        return f"{module}.{name}" if is_exported or module == "builtins" else None

    def _parts(self, value: Any) -> list[Any]:
        """List what an object is made of."""
        if name := self._library_name(value):
            return [name]
        match value:
            case types.ModuleType():
                return [_members(value) if self._is_authors(value.__name__) else value.__name__]
            case type():
                return [value.__qualname__, value.__bases__, _members(value)]
            case types.FunctionType():
                names = sorted(set(_global_names(value.__code__)) & value.__globals__.keys())
                used = {name: value.__globals__[name] for name in names}
                return [value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__, vars(value), used]
            case types.CodeType():
                arguments = (value.co_argcount, value.co_kwonlyargcount, value.co_varnames)
                return [value.co_code, value.co_exceptiontable, value.co_consts, value.co_names, arguments]
            case types.CellType():
                return [] if value == types.CellType() else [value.cell_contents]
            case types.MethodType():
                return [value.__func__, value.__self__]
            case property():
                return [value.fget]
            case np.ndarray() if type(value) is np.ndarray and value.dtype.kind in "biufc":
                return [digest(value)]
            case set() | frozenset():
                return sorted(map(self.key, value))
            case Mapping() if type(value) in (dict, types.MappingProxyType):
                return list(value.items())
            case list() | tuple() if type(value) in (list, tuple):
                return list(value)
            case object(__wrapped__=function):  # as made by numba, functools.cache and classmethod
                return [function, getattr(value, "targetoptions", None)]
        try:
            recipe = value.__reduce_ex__(4)
        except Exception:  # locks, open files and the like hold nothing that a result could depend on
            return []
        if isinstance(recipe, str):
            return [recipe]
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]
