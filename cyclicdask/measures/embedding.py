"""Embedding a series' time points (Abraham 2022, sections 3.2 and 5.5)."""

import itertools
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from cyclicdask.core.embedder import RECORD, Embedder
from cyclicdask.core.output import SERIES, Output, Shape
from cyclicdask.core.result import Result
from cyclicdask.core.step import Context, ScanStep, Step
from cyclicdask.errors import JobError
from cyclicdask.kernels.embedded import Settings
from cyclicdask.kernels.embeddings import LINEAR, ON_GRAPHS, embed, neighbors_needed
from cyclicdask.kernels.missing import usable
from cyclicdask.kernels.neighbors import Neighbors, distinct, nearest


class Embedding(Embedder, ScanStep):
    """A few coordinates for each time point of a scan or a segment, by one of eleven methods.

    Diffusion maps, eigenmaps and spectral embedding share the kernel `exp(-d²/sigma)` on a graph of nearest
    neighbours. The first two drop the constant eigenvector; the third keeps it, and normalises rows. The parts of a
    disconnected graph are separated first. Repeated points share their coordinates, censored rows are NaN, and so
    are components beyond those that the data have. Signs are fixed.
    """

    kind = "embedding"
    outputs: ClassVar = {"coordinates": Output(("time", "component"), "Each time point, embedded"), **RECORD}

    def expansion(self, name: str) -> dict[str, Step]:
        """A sweep shares one search, for the most neighbours that any of its settings needs."""
        if not self.sweep:
            return {name: self}
        try:
            variants = [
                self.vary(**dict(zip(self.sweep, values, strict=True))).settings()
                for values in itertools.product(*self.sweep.values())
            ]
        except JobError as error:
            raise error.under("steps", name, "sweep") from None
        needs = {(own.method, bool(own.sigma), own.neighbors, own.landmarks): own for own in variants}
        search = f"{name}:neighbors"
        return {
            search: _Search(input=self.input, needs=tuple(needs.values())),
            name: _Swept(**self.swept(input=search)),
        }

    def seconds(self, samples: int, channels: int) -> float:
        if self.method in LINEAR or self.method in ON_GRAPHS:
            return 2e-3 + 2e-5 * samples
        return 0.01 + 2e-3 * min(samples, self.landmarks or 2000)

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"])
        found = Neighbors(data["others"], data["squared"]) if "others" in data.values else None
        values = self.spread(embed(x.values[x.kept], self.settings(), found), x.kept)
        return Result(values, {}, data.rate, data.start + x.first)


class _Search(ScanStep):
    kind = "embedding:neighbors"
    outputs: ClassVar = {
        "series": Output(("time", "channel"), "The input", bulky=True),
        "others": Output(("point", "rank"), "Each distinct point's neighbours", "int", bulky=True),
        "squared": Output(("point", "rank"), "Their squared distances", bulky=True),
        "count": Output((), "Neighbours of each point"),
    }

    needs: tuple[tuple[Any, ...], ...]

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"])
        points, _ = distinct(x.values[x.kept])
        needs = [own for own in itertools.starmap(Settings, self.needs) if (own.landmarks or np.inf) >= len(points)]
        count = max((neighbors_needed(points, settings) for settings in needs), default=0)
        found = nearest(points, count)._asdict() if count else {}
        return replace(data, values={"series": data["series"], "count": count, **found})


class _Swept(Embedding):
    takes = Shape("its neighbours", {**SERIES.variables, "others": ("point", "rank"), "squared": ("point", "rank")})

    stated: tuple[str, ...]

    def declared(self) -> dict[str, Output]:
        return {name: output for name, output in self.outputs.items() if name not in self.stated}
