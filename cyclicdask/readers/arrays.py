"""Turns named arrays, as NumPy and MATLAB files hold them, into recordings."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cyclicdask.errors import ReadError, listing, suggestion
from cyclicdask.model.scan import Block, numbered
from cyclicdask.readers.source import AmbiguityError, Orientation, Recording, Source, Variable

NAME_LISTS = ("channels", "channel", "channel_names", "ch_names", "names", "labels", "label")
"""The variables that may hold the names of the channels."""


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _fits(value: Any) -> bool:
    """Tell whether a value could be a series: a matrix, a stack of matrices, or a cell array of them."""
    if isinstance(value, list):
        return bool(value) and all(_is_numeric(item) and item.ndim == 2 for item in value)
    return _is_numeric(value) and 2 <= sum(size > 1 for size in value.shape) <= 3


def chosen_variables(source: Source, fitting: list[str], present: Mapping[str, Any]) -> tuple[Variable, ...]:
    """List the variables to read, with the signals first.

    These are the ones that `--variable` names. If it names no signal, the only one in `fitting` is taken for it.
    """
    chosen = source.options.variables
    for variable in chosen:
        if variable.name not in present:
            raise AmbiguityError(f"it has no variable {variable.name!r}. {suggestion(variable.name, present)}")
    if not any(variable.role == "signal" for variable in chosen):
        fitting = [name for name in fitting if name not in [variable.name for variable in chosen]]
        if len(fitting) > 1:
            raise AmbiguityError(f"several of its variables could be the series: {listing(fitting)}. Pass --variable.")
        if not fitting:
            raise ReadError(
                f"none of its variables ({listing(present)}) is a matrix of real numbers. Save (time, channel)."
            )
        chosen = (Variable(fitting[0]), *chosen)
    return tuple(sorted(chosen, key=lambda variable: variable.role != "signal"))


def variable_channels(name: str, count: int) -> tuple[str, ...]:
    """Name a variable's channels after the variable itself."""
    return (name,) if count == 1 else tuple(f"{name}_{i}" for i in range(count))


def _slices(name: str, value: Any, scans_in: str | None) -> list[np.ndarray]:
    """Split a variable into a matrix for each scan."""
    if isinstance(value, list) and _fits(value):
        return value
    if not _is_numeric(value) or not value.size or np.squeeze(value).ndim > 3:
        raise ReadError(f"its variable {name!r} is not a matrix of real numbers. Name another with --variable.")
    value = np.squeeze(value) if value.ndim > 2 else value
    if value.ndim < 3:
        return [value]
    if scans_in is None:
        raise AmbiguityError(f"{name!r} has the shape {value.shape}. Pass --scans-in first or last: the axis of scans.")
    return list(value if scans_in == "first" else np.moveaxis(value, -1, 0))


def _oriented(name: str, matrix: np.ndarray, channels_in: Orientation | None) -> np.ndarray:
    """Turn a matrix to (time, channel). A vector is one channel, whichever way it lies."""
    if matrix.size == max(matrix.shape, default=1):
        return matrix.reshape(-1, 1)
    if channels_in is None:
        raise AmbiguityError(
            f"{name!r} is {matrix.shape[0]} × {matrix.shape[1]}, and does not say which axis is time. "
            "Pass --channels-in rows or --channels-in columns."
        )
    return matrix.T if channels_in == "rows" else matrix


def _listed_names(variables: Mapping[str, Any], count: int) -> tuple[str, ...]:
    """Find a list with a name for each channel, or else number the channels."""
    for key in NAME_LISTS:
        value = variables.get(key, ())
        names = value.ravel().tolist() if isinstance(value, np.ndarray) else value
        if isinstance(names, list) and len(names) == count and all(isinstance(name, str) for name in names):
            return tuple(names)
    return numbered(count)


def recordings(
    source: Source, variables: Mapping[str, Any], scans_in: str | None, channels_in: Orientation | None = None
) -> Iterator[Recording]:
    """Give a recording for each scan that the chosen variables hold.

    `scans_in` and `channels_in` are the format's own conventions, if it has any. The user's options overrule them.
    """
    chosen = chosen_variables(source, [name for name, value in variables.items() if _fits(value)], variables)
    options = source.options
    stacks = [_slices(variable.name, variables[variable.name], options.scans_in or scans_in) for variable in chosen]
    if len(set(map(len, stacks))) > 1:
        raise ReadError(f"its variables {listing(v.name for v in chosen)} hold different numbers of scans. Match them.")
    only_signal = sum(variable.role == "signal" for variable in chosen) == 1
    for part, matrices in enumerate(zip(*stacks, strict=True)):
        blocks: list[Block] = []
        for (name, role, rate), matrix in zip(chosen, matrices, strict=True):
            x = _oriented(name, matrix, options.channels_in or channels_in)
            is_copied_in_blocks = isinstance(x, np.memmap) and x.dtype in (np.float32, np.float64)
            source.check_size(len(x), x.shape[1], x.itemsize if is_copied_in_blocks else None)
            if blocks and rate is None and len(x) != len(blocks[0].values):
                raise AmbiguityError(
                    f"{name!r} has {len(x)} samples and {chosen[0].name!r} has {len(blocks[0].values)}. "
                    f"Check --channels-in, or give its rate: --variable {name}:{role}:HZ."
                )
            is_the_signal = only_signal and not blocks
            names = _listed_names(variables, x.shape[1]) if is_the_signal else variable_channels(name, x.shape[1])
            blocks.append(Block(x, names, rate, role))
        yield Recording(blocks, "--variable", part=part if len(stacks[0]) > 1 else None)
