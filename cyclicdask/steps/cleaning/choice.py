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
    """The series on the chosen channels, each once, and their names; with None, on all."""
    if not chosen:
        return data["series"], data.channels
    channels = tuple(dict.fromkeys(chosen))
    return take_channels(data["series"].astype(float, copy=False), data.channels, channels), channels


def take_pairs(matrix: np.ndarray, channels: Sequence[str], chosen: Sequence[str]) -> np.ndarray:
    """`take_channels` along both axes."""
    return (
        matrix if channels == chosen else take_channels(take_channels(matrix, channels, chosen).T, channels, chosen).T
    )


def take_channels(values: np.ndarray, channels: Sequence[str], chosen: Sequence[str]) -> np.ndarray:
    """The `chosen` entries of the last axis; one that is absent is NaN."""
    place = {name: i for i, name in enumerate(channels)}
    taken = np.take(values, [place.get(name, 0) for name in chosen], axis=-1)
    taken[..., [name not in place for name in chosen]] = np.nan
    return taken
