"""Embed the time points of a series (Abraham 2022, sections 3.2 and 5.5)."""

from dataclasses import replace
from typing import ClassVar

from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep, Use
from cyclicdask.numerics.missing import usable
from cyclicdask.steps.embeddings.embedder import DIAGNOSTICS, Embedder
from cyclicdask.steps.embeddings.methods.embedded import Settings
from cyclicdask.steps.embeddings.methods.embeddings import embed, search_for
from cyclicdask.steps.embeddings.shared_search import SEARCH_OUTPUTS, packed, unpacked


class Embedding(Embedder, ScanStep):
    """Give each time point of a scan or a segment a few coordinates, by one of eleven methods.

    Diffusion maps, Laplacian eigenmaps and spectral embedding share the kernel `exp(-d²/sigma)` on a graph of nearest
    neighbours. The first two drop the constant eigenvector; the third keeps it, and normalises rows. If the graph is
    disconnected, the first coordinates tell its parts apart. The other methods are scikit-learn's.

    It returns `coordinates` as `(time, component)`, and diagnostics of the fit. Repeated points share their
    coordinates. Censored rows are NaN, and so are components beyond those that the data have. The largest entry of
    each component is positive.
    """

    kind = "embedding"
    version = 7
    outputs: ClassVar = {"coordinates": Output(("time", "component"), "The position of each time point"), **DIAGNOSTICS}

    def uses(self) -> dict[str, Use]:
        """Let a sweep share one search, for the most neighbours that any of its settings needs."""
        return {"input": Use(_Search(needs=self._needs))} if self._needs else {}

    def seconds(self, samples: int, channels: int) -> float:
        return self.seconds_to_embed(samples)

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"])
        fit = embed(x.values[x.kept], self.settings(), unpacked(data.values).get(0))
        return Result(self.as_outputs(fit, x.kept), {}, data.rate, data.start + x.first)


class _Search(ScanStep):
    """Find the neighbours for a whole sweep, and pass them on with the series."""

    kind = "embedding:neighbors"
    version = 3
    outputs: ClassVar = {"series": Output(("time", "channel"), "The input", bulky=True), **SEARCH_OUTPUTS}

    needs: tuple[Settings, ...]

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"])
        found = packed([search_for(x.values[x.kept], self.needs)])
        return replace(data, values={"series": data["series"], **found})
