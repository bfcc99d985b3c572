"""Parameters that choose channels or scans, by name or from a `dominant_channels` step."""

from collections.abc import Sequence

import numpy as np

from cyclicdask.model.result import Result
from cyclicdask.model.step import Use

FEWEST_DOMINANT = 3


def _dominant(result: Result) -> tuple[str, ...] | None:
    names = tuple(name for name, chosen in zip(result.channels, result["dominant"], strict=True) if chosen)
    return names if len(names) >= FEWEST_DOMINANT else None


def dominant_channels(source: Sequence[str] | str | None) -> Use:
    """Use the dominant channels of a step. If there are too few for a cycle, None is given, which means all."""
    return Use(source, "dominant", _dominant)


def chosen_series(data: Result, chosen: Sequence[str] | None) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the series on the chosen channels, each once, and their names. None chooses all the channels."""
    if not chosen:
        return data["series"], data.channels
    channels = tuple(dict.fromkeys(chosen))
    return take_channels(data["series"].astype(float, copy=False), data.channels, channels), channels


def take_pairs(matrix: np.ndarray, channels: Sequence[str], chosen: Sequence[str]) -> np.ndarray:
    """Take the `chosen` channels along both axes of a matrix."""
    if channels == chosen:
        return matrix
    return take_channels(take_channels(matrix, channels, chosen).T, channels, chosen).T


def take_channels(values: np.ndarray, channels: Sequence[str], chosen: Sequence[str]) -> np.ndarray:
    """Take the `chosen` channels along the last axis. One that is not among `channels` is NaN."""
    place = {name: i for i, name in enumerate(channels)}
    taken = np.take(values, [place.get(name, 0) for name in chosen], axis=-1)
    taken[..., [name not in place for name in chosen]] = np.nan
    return taken
