"""Checks on a step that is not built in: that its outputs are well declared, and that it returns what it declares."""

import traceback
from collections.abc import Mapping

from cyclicdask.errors import CyclicdaskError, StepError, UsageError, listing
from cyclicdask.model.output import CHANNEL_DIMS, Output
from cyclicdask.model.result import Result

_NUMPY_KINDS = {"float": "fiub", "complex": "cfiub", "int": "iub", "bool": "b", "text": "U"}


def failure(error: Exception, file: str) -> str:
    """Describe an error, with the last line of the author's file that it passed through."""
    if isinstance(error, CyclicdaskError):
        return str(error)
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    place = f" (line {lines[-1]} of {file})" if lines else ""
    return f"{type(error).__name__}: {error}{place}"


def check_outputs(name: str, outputs: object) -> None:
    """Raise `UsageError` unless the class of that name has well-formed `outputs`."""
    example = 'as in outputs = {"spread": cd.Output(("channel",), "Standard deviation")}'
    if not isinstance(outputs, dict) or not outputs:
        raise UsageError(f"{name} declares no outputs. List them, {example}.")
    for key, output in outputs.items():
        if not (str(key).isidentifier() and isinstance(output, Output) and isinstance(output.dims, tuple)):
            raise UsageError(f"{name}: the output {key!r} needs a plain name and a tuple of dimensions, {example}.")
        if output.kind not in _NUMPY_KINDS:
            raise UsageError(f"{name}: the output {key!r} has the kind {output.kind!r}. Use {listing(_NUMPY_KINDS)}.")


def check_result(result: object, outputs: Mapping[str, Output], sizes: Mapping[str, int]) -> None:
    """Raise `StepError` unless a result holds the declared `outputs`. `sizes` has the lengths of known dimensions."""
    if not isinstance(result, Result):
        raise StepError(f"compute returned a {type(result).__name__}. Return data.derive(...) or a cd.Result.")
    if lacking := outputs.keys() - result.values.keys():
        raise StepError(f"compute did not return {listing(sorted(lacking))}. Return every variable in `outputs`.")
    known = {dim: len(labels) for dim, labels in result.labels.items()} | dict(sizes)
    if "channel" in known:
        known |= dict.fromkeys(CHANNEL_DIMS, known["channel"])
    for name, output in outputs.items():
        values = result[name]
        if values.dtype.kind not in _NUMPY_KINDS[output.kind]:
            raise StepError(f"{name} is declared as {output.kind}, but is {values.dtype}. Convert it, or set `kind`.")
        shape = tuple(known.setdefault(dim, size) for dim, size in zip(output.dims, values.shape, strict=False))
        if values.ndim != len(output.dims) or values.shape != shape:
            wanted = ", ".join(f"{dim}: {known[dim]}" if dim in known else dim for dim in output.dims)
            raise StepError(
                f"{name} is declared over ({wanted}), but has the shape {values.shape}. Correct its dimensions or "
                "its labels."
            )
