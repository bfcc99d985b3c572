"""Common axes for results that differ in their channels, their length or their start."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cyclicdask.model.extent import AFTER_BREAK
from cyclicdask.model.output import CHANNEL_DIMS, Kind, Output
from cyclicdask.model.result import Label, Layout, Result

TYPES: dict[Kind, type] = {
    "float": np.float64, "complex": np.complex128, "int": np.int64, "bool": np.bool_, "text": object,
}  # fmt: skip
FILLS: dict[Kind, Any] = {"float": np.nan, "complex": complex(np.nan, np.nan), "int": 0, "bool": False, "text": None}
SECONDS = Output(("time",), "Time of each sample, given when sampling rates differ", units="s")


def _labelled_as(dim: str) -> str:
    return "channel" if dim in CHANNEL_DIMS else dim


class Axes:
    """Axes that hold all the results with these layouts.

    Labelled dimensions join by name, in order of first appearance. Time is aligned by each result's start. Other
    dimensions are padded at the end. `outputs` gains `seconds` if the results have different sampling rates.
    """

    def __init__(self, outputs: Mapping[str, Output], layouts: Iterable[Layout]) -> None:
        self.outputs = dict(outputs)
        self._sizes = {dim: 0 for output in outputs.values() for dim in output.dims}
        label_lists: dict[str, dict[tuple[Label, ...], None]] = {}
        clocks = set()
        has_breaks = False
        for layout in dict.fromkeys(layouts):
            for dim, labels in layout.labels:
                label_lists.setdefault(dim, {})[labels] = None
            for name, _, shape in layout.variables:
                has_breaks |= name == AFTER_BREAK
                for dim, size in zip(outputs[name].dims if name in outputs else (), shape, strict=False):
                    self._sizes[dim] = max(self._sizes[dim], size)
                    if dim == "time":
                        clocks.add((layout.rate, layout.start, size))
        if not has_breaks:
            self.outputs.pop(AFTER_BREAK, None)
        self._labels = {dim: tuple(dict.fromkeys(itertools.chain(*lists))) for dim, lists in label_lists.items()}
        self._places = {dim: {label: i for i, label in enumerate(labels)} for dim, labels in self._labels.items()}
        self._sizes |= {dim: len(self.labels(dim)) for dim in self._sizes}
        self.start = min((start for _, start, _ in clocks), default=0.0)
        rates = {rate for rate, _, _ in clocks}
        self.rate = next(iter(rates)) if len(rates) == 1 else None
        if clocks:
            self._sizes["time"] = max(round(start - self.start) + size for _, start, size in clocks)
        if len(rates) > 1:
            self.outputs["seconds"] = SECONDS

    def labels(self, dim: str) -> Sequence[Any]:
        """Return a dimension's labels, which are 0, 1, 2 and so on if the results give none."""
        labels = self._labels.get(_labelled_as(dim))
        return range(self._sizes.get(dim, 0)) if labels is None else labels

    def shape(self, name: str) -> tuple[int, ...]:
        """Return the shape of one result's variable on these axes."""
        return tuple(self._sizes[dim] for dim in self.outputs[name].dims)

    def coordinates(self) -> dict[str, tuple[np.ndarray, dict[str, Any]]]:
        """Give each dimension's labels and attributes. Time is in seconds when there is one rate, else in samples."""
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

    def gather(self, names: Iterable[str], count: int, results: Iterable[tuple[int, Result]]) -> dict[str, np.ndarray]:
        """Make an array of `count` rows for each variable, and put each result into the row that comes with it.

        Whatever no result fills is missing: NaN, 0, False or None, according to its type.
        """
        arrays: dict[str, np.ndarray] = {}
        for name in names:
            kind = self.outputs[name].kind
            arrays[name] = np.full((count, *self.shape(name)), FILLS[kind], TYPES[kind])
        for row, result in results:
            has_all_labels = result.labels.items() <= self._labels.items()
            for name, array in arrays.items():
                if name in result.values:
                    values = result[name]
                    if values.dtype.kind == "U":
                        values = np.where(values == "", None, values.astype(object))  # type: ignore[call-overload]
                    fits = has_all_labels and values.shape == array.shape[1:]
                    array[row if fits else self._index(row, name, result)] = values[()]
                elif self.outputs[name] is SECONDS and result.rate:
                    first = result.start - round(result.start - self.start)
                    array[row] = (first + np.arange(self._sizes["time"])) / result.rate
        return arrays

    def _index(self, row: int, name: str, result: Result) -> tuple[Any, ...]:
        """Find where a variable belongs that covers only part of the axes, or has its labels in another order."""
        index: list[Any] = [row]
        for dim, size in zip(self.outputs[name].dims, result[name].shape, strict=True):
            labels = result.labels.get(_labelled_as(dim))
            if labels is None or labels == self.labels(dim):
                first = round(result.start - self.start) if dim == "time" else 0
                index.append(slice(first, first + size))
            else:
                index.append([self._places[_labelled_as(dim)][label] for label in labels])
        if any(isinstance(part, list) for part in index):
            return np.ix_(*(np.r_[part].astype(int) for part in index))
        return tuple(index)
