"""Common axes for results that differ in their channels, their length or their start."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cyclicdask.model.extent import AFTER_BREAK
from cyclicdask.model.output import CHANNEL_DIMS, Kind, Output
from cyclicdask.model.result import Label, Layout, Result, Run

TYPES: dict[Kind, type] = {
    "float": np.float64, "complex": np.complex128, "int": np.int64, "bool": np.bool_, "text": object,
}  # fmt: skip
FILLS: dict[Kind, Any] = {"float": np.nan, "complex": complex(np.nan, np.nan), "int": 0, "bool": False, "text": None}
SECONDS = Output(("time",), "Time of each sample, given when sampling rates differ", units="s")


def _labelled_as(dim: str) -> str:
    return "channel" if dim in CHANNEL_DIMS else dim


class Axes:
    """Labelled dimensions join by name, in order of first appearance; time aligns; others are padded."""

    def __init__(self, outputs: Mapping[str, Output], layouts: Iterable[Layout]) -> None:
        self.outputs = dict(outputs)
        named: dict[str, dict[tuple[Label, ...], None]] = {}
        self._sizes = {dim: 0 for output in outputs.values() for dim in output.dims}
        timed = set()
        has_breaks = False
        for layout in layouts:
            for dim, labels in layout.labels:
                named.setdefault(dim, {})[labels] = None
            for name, _, shape in layout.variables:
                has_breaks |= name == AFTER_BREAK
                for dim, size in zip(outputs[name].dims if name in outputs else (), shape, strict=False):
                    self._sizes[dim] = max(self._sizes[dim], size)
                    if dim == "time":
                        timed.add((layout.rate, layout.start, size))
        if not has_breaks:
            self.outputs.pop(AFTER_BREAK, None)
        self._labels = {dim: tuple(dict.fromkeys(itertools.chain(*lists))) for dim, lists in named.items()}
        self._sizes |= {dim: len(self.labels(dim)) for dim in self._sizes}
        self.start = min((start for _, start, _ in timed), default=0.0)
        rates = {rate for rate, _, _ in timed}
        self.rate = next(iter(rates)) if len(rates) == 1 else None
        if timed:
            self._sizes["time"] = max(round(start - self.start) + size for _, start, size in timed)
        if len(rates) > 1:
            self.outputs["seconds"] = SECONDS
        self._shapes = {name: tuple(self._sizes[dim] for dim in output.dims) for name, output in self.outputs.items()}

    @functools.cached_property
    def _places(self) -> dict[str, dict[Label, int]]:
        return {dim: {label: i for i, label in enumerate(labels)} for dim, labels in self._labels.items()}

    def labels(self, dim: str) -> Sequence[Any]:
        labels = self._labels.get(_labelled_as(dim))
        return range(self._sizes.get(dim, 0)) if labels is None else labels

    def shape(self, name: str) -> tuple[int, ...]:
        return self._shapes[name]

    def coordinates(self) -> dict[str, tuple[np.ndarray, dict[str, Any]]]:
        """Each dimension's labels and attributes. Time is in seconds when there is one rate, else in samples."""
        coordinates: dict[str, tuple[np.ndarray, dict[str, Any]]] = {}
        for dim, size in self._sizes.items():
            labels = self.labels(dim)
            if dim == "time" and self.rate:
                coordinates[dim] = (self.start + np.arange(size)) / self.rate, {"units": "s"}
            elif dim == "time":
                coordinates[dim] = round(self.start) + np.arange(size), {"units": "samples"}
            elif isinstance(labels, range):
                coordinates[dim] = np.arange(size), {}
            else:
                coordinates[dim] = np.array(labels, object if not labels or isinstance(labels[0], str) else None), {}
        return coordinates

    def unset(self, name: str, rows: int) -> np.ndarray:
        """An array with a row for each of so many results, all of which must then be placed or blanked."""
        return np.empty((rows, *self.shape(name)), TYPES[self.outputs[name].kind])

    def blank(self, dense: np.ndarray, at: Any, name: str) -> None:
        dense[at] = FILLS[self.outputs[name].kind]

    def _fitting(self, name: str, result: Result, lead: int) -> np.ndarray | None:
        """A result's own array, if it is numbers that are already on these axes."""
        values = np.asarray(result.values.get(name))
        fits = values.shape[lead:] == self._shapes[name] and values.dtype.kind not in "UO"
        return values if fits and result.labels.items() <= self._labels.items() else None

    def dense(self, name: str, result: Result) -> np.ndarray:
        """One result's variable on these axes; its own array, if that already fits."""
        values = self._fitting(name, result, 0)
        if values is not None and values.dtype == TYPES[self.outputs[name].kind]:
            return values
        dense = self.unset(name, 1)
        self.place(dense, 0, name, result)
        return dense[0, ...]

    def each(self, name: str, run: Run) -> Iterable[np.ndarray]:
        """`dense` of each result."""
        values = self._fitting(name, run.stacked, 1)
        if values is not None and values.dtype == TYPES[self.outputs[name].kind]:
            return values
        return (self.dense(name, run[row]) for row in range(run.size))

    def place(self, dense: np.ndarray, at: int | np.ndarray, name: str, result: Result) -> None:
        """Write a result's variable into a row, or that of stacked results into rows, with blanks for what it lacks."""
        lead = 0 if isinstance(at, int) else 1
        if (values := self._fitting(name, result, lead)) is not None:
            dense[at] = values
            return
        self.blank(dense, at, name)
        if self.outputs[name] is SECONDS:
            if result.rate:
                first = result.start - round(result.start - self.start)
                dense[at] = (first + np.arange(self._sizes["time"])) / result.rate
            return
        if name not in result.values:
            return
        values = result[name]
        if values.dtype.kind == "U":
            values = np.where(values == "", None, values.astype(object))  # type: ignore[call-overload]
        index: list[Any] = [at]
        scattered = False
        for dim, size in zip(self.outputs[name].dims, values.shape[lead:], strict=True):
            labels = result.labels.get(_labelled_as(dim))
            if labels is None or labels == self._labels[_labelled_as(dim)]:
                first = round(result.start - self.start) if dim == "time" else 0
                index.append(slice(first, first + size))
            else:
                index.append([self._places[_labelled_as(dim)][label] for label in labels])
                scattered = True
        dense[np.ix_(*(np.r_[part].astype(int) for part in index)) if scattered else tuple(index)] = values[()]
