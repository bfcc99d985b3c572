"""Packing functions and their arguments for the workers of a cluster.

A step that is not built in travels with its code. The workers therefore need no copy of a script or a plugin file, and
one that has imported an older copy cannot store its results under the key of the new one.
"""

import functools
import io
import pickle
import sys
import uuid
import weakref
from typing import Any

import cloudpickle

from cyclicdask.errors import UsageError
from cyclicdask.jobs.source_key import author_modules
from cyclicdask.model.step import Step

_CachedFunction = type(functools.cache(len))
_packed_here: "weakref.WeakValueDictionary[str, Parcel]" = weakref.WeakValueDictionary()


def send_code_of(model: type[Step]) -> None:
    """Have the code of a step's author packed whole, and not by name."""
    for name in (author_modules(model) - {"__main__"}) & sys.modules.keys():
        cloudpickle.register_pickle_by_value(sys.modules[name])


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Pack a function under `functools.cache` whole too, where pickle would give only its name."""
        if isinstance(value, tuple):  # A large cohort has many of these, and they need no closer look.
            return NotImplemented
        if isinstance(value, _CachedFunction) and _is_sent_whole(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _is_sent_whole(module: str) -> bool:
    return module == "__main__" or module in cloudpickle.list_registry_pickle_by_value()


class Parcel:
    """An object as bytes, which Dask passes on without looking inside. Each worker unpacks it once."""

    def __init__(self, content: Any) -> None:
        self._token = uuid.uuid4().hex
        self._content = [content]
        _packed_here[self._token] = self
        file = io.BytesIO()
        try:
            _Pickler(file).dump(content)
        except (TypeError, pickle.PicklingError) as error:
            raise UsageError(
                f"a step cannot be sent to the workers: {error}. Make that object inside `compute`, or run on threads."
            ) from None
        self._packed = file.getvalue()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_content": []}

    def __sizeof__(self) -> int:
        return len(self._packed)

    def open(self) -> Any:
        """Give the object. A worker inside the driver's process gets the original, as a copy would alter its class."""
        own = _packed_here.get(self._token, self)
        if not own._content:
            try:
                own._content = [pickle.loads(own._packed)]
            except ImportError as error:
                raise UsageError(f"a worker lacks what a step imports: {error}. Install it there.") from None
        return own._content[0]
