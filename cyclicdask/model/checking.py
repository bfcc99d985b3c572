"""Checking that what a step returns is what it declares, before anything is stored."""

from collections.abc import Mapping

from cyclicdask.errors import StepError, listing
from cyclicdask.model.output import CHANNEL_DIMS, Output
from cyclicdask.model.result import Result

_NUMPY_KINDS = {"float": "fiub", "complex": "cfiub", "int": "iub", "bool": "b", "text": "U"}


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
