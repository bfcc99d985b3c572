"""Embedding a series' time points (Abraham 2022, sections 3.2 and 5.5)."""

from dataclasses import replace
from typing import ClassVar

from cyclicdask.model.output import Output, Shape
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep, Step
from cyclicdask.numerics.missing import usable
from cyclicdask.steps.embeddings.embedder import RECORD, Embedder
from cyclicdask.steps.embeddings.methods.embeddings import LINEAR, ON_GRAPHS, embed, search_for
from cyclicdask.steps.embeddings.shared_search import SEARCH_OUTPUTS, Needs, as_settings, needs, packed, unpacked


class Embedding(Embedder, ScanStep):
    """A few coordinates for each time point of a scan or a segment, by one of eleven methods.

    Diffusion maps, eigenmaps and spectral embedding share the kernel `exp(-d²/sigma)` on a graph of nearest
    neighbours. The first two drop the constant eigenvector; the third keeps it, and normalises rows. The parts of a
    disconnected graph are separated first. Repeated points share their coordinates, censored rows are NaN, and so
    are components beyond those that the data have. Signs are fixed.
    """

    kind = "embedding"
    version = 6
    outputs: ClassVar = {"coordinates": Output(("time", "component"), "Each time point, embedded"), **RECORD}

    def expansion(self, name: str) -> dict[str, Step]:
        """A sweep shares one search, for the most neighbours that any of its settings needs."""
        if not self.sweep:
            return {name: self}
        search = f"{name}:neighbors"
        return {
            search: _Search(input=self.input, needs=needs(self, name)),
            name: _Swept(**self.swept(input=search)),
        }

    def seconds(self, samples: int, channels: int) -> float:
        if self.method in LINEAR or self.method in ON_GRAPHS:
            return 2e-3 + 2e-5 * samples
        return 0.01 + 2e-3 * min(samples, self.landmarks or 2000)

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"])
        values = self.spread(embed(x.values[x.kept], self.settings(), unpacked(data.values).get(0)), x.kept)
        return Result(values, {}, data.rate, data.start + x.first)


class _Search(ScanStep):
    kind = "embedding:neighbors"
    version = 3
    outputs: ClassVar = {"series": Output(("time", "channel"), "The input", bulky=True), **SEARCH_OUTPUTS}

    needs: Needs

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"])
        found = packed([search_for(x.values[x.kept], as_settings(self.needs))])
        return replace(data, values={"series": data["series"], **found})


class _Swept(Embedding):
    takes = Shape("its neighbours", {name: output.dims for name, output in _Search.outputs.items()})

    stated: tuple[str, ...]

    def declared(self) -> dict[str, Output]:
        return {name: output for name, output in self.outputs.items() if name not in self.stated}
