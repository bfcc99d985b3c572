"""The lead matrix (Abraham 2022, section 3.1; Zimmerman et al. 2019, Eq. 4)."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from cyclicdask.model.extent import CLOSING_AREA
from cyclicdask.model.output import PAIR, Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import Context, ScanStep
from cyclicdask.numerics.blocks import VALUES_AT_ONCE
from cyclicdask.numerics.conditioning import end_matched, end_matched_blocks
from cyclicdask.numerics.covariance import inverse_root, ledoit_wolf, matrix_function
from cyclicdask.numerics.grouped import mean_of_known
from cyclicdask.numerics.jit import kernel
from cyclicdask.numerics.missing import Usable, stretches, usable
from cyclicdask.numerics.sides import find_sides


class LeadMatrix(ScanStep):
    """Compute the signed area that each pair of channels encloses. A positive area means that a leads b.

    `A[a,b] = ½ Σ (a[t] b[t+1] − b[t] a[t+1])` over the closed path, so one turn of (cos t, sin t) gives +π.
    If the recording has breaks, each side is a path of its own, and their areas are added.

    The area grows in proportion to the kept time, unless the series' scale was summed over that same time. In a task
    block of a cycle or two, closing the path removes much of it. Blocks therefore carry that part as the coordinate
    `closing_area`, which is taken off again when blocks of different lengths are compared.
    """

    kind = "lead_matrix"
    at_breaks = ()
    outputs: ClassVar = {
        "matrix": Output(
            PAIR, "Signed area; positive when a leads b", antisymmetric=True, per_rate=True, duration="proportional"
        )
    }

    closure: Literal["end_match", "chord"] = Field(
        "end_match",
        description="How the path is closed. `end_match` subtracts the line through its ends. `chord` joins them by a "
        "straight line, which gives the Lévy area.",
    )
    whiten: bool = Field(
        False,
        description="Give `C^(-1/2) A C^(-1/2)` for the standardised channels, with C their Ledoit-Wolf covariance.",
    )

    def _has_closing_area(self) -> bool:
        return self._blocks == "independent" and not self.whiten

    def declared(self) -> dict[str, Output]:
        """Declare the area proportional to the duration, unless whitening, chords or cleaning in blocks undo that."""
        plain = self._blocks is None and self.closure == "end_match" and not self.whiten
        if plain or self._has_closing_area():
            return dict(self.outputs)
        return {"matrix": replace(self.outputs["matrix"], duration="other")}

    def coordinates(self) -> dict[str, Output]:
        closing = Output(PAIR, "The part of the area that comes from closing the path", coordinate=True)
        return super().coordinates() | ({CLOSING_AREA: closing} if self._has_closing_area() else {})

    def apply(self, pieces: Sequence[Result], context: Context) -> list[Result]:
        results = super().apply(pieces, context)
        if not self._has_closing_area() or not any(result.values for result in results):
            return results
        blocks = {i: usable(pieces[i]["series"], pieces[i].breaks) for i, result in enumerate(results) if result.values}
        centre = mean_of_known(np.concatenate([x.channels(x.values[x.kept]) for x in blocks.values()]))
        for i, x in blocks.items():
            paths = (np.where(kept[:, None], values - centre[x.live], 0) for values, kept in x.sides())
            closing = results[i]["matrix"] - x.pairs(functools.reduce(np.add, map(swept_areas, paths)))
            results[i] = results[i].holding({**results[i].values, CLOSING_AREA: closing})
        return results

    def seconds(self, samples: int, channels: int) -> float:
        return 5e-5 + samples * channels * (1e-9 + 2e-11 * channels) + 3e-10 * channels**3 * self.whiten

    def memory(self, samples: int, channels: int) -> int:
        values = samples * channels
        if self.whiten or self.closure == "chord" or self._has_closing_area():
            return 24 * values
        return 24 * min(values, VALUES_AT_ONCE) + 48 * samples

    def _paths(self, x: Usable) -> Iterator[np.ndarray]:
        """Give pieces of the closed path of the live channels, whose swept areas add up to the whole."""
        for side in find_sides(x.kept, x.breaks):
            if self.closure == "chord":
                yield _from_own_starts(x.values[side], x.kept[side])
                continue
            for block in end_matched_blocks(x.all_channels[side], x.kept[side]):
                yield block if x.live.all() else block.compress(x.live, axis=1)

    def compute(self, data: Result, context: Context) -> Result:
        x = usable(data["series"], data.breaks)
        areas = functools.reduce(np.add, map(swept_areas, self._paths(x)))
        if not self.whiten:
            return data.derive(matrix=x.pairs(areas))
        samples = int(np.count_nonzero(x.kept))
        path = x.by_side(end_matched)
        deviation = np.maximum(np.sqrt(np.einsum("tc,tc->c", path, path) / samples), 1e-9 * x.magnitudes())
        whitener = matrix_function(inverse_root, ledoit_wolf(path / deviation, samples)) / deviation
        matrix = whitener @ areas @ whitener.T
        return data.derive(matrix=x.pairs((matrix - matrix.T) / 2))


@kernel
def swept_areas(path: np.ndarray) -> np.ndarray:
    """Compute `½ Σ (a[t] b[t+1] − b[t] a[t+1])` for all pairs. Censored rows must be zero, so that they add nothing.

    The two terms that share an odd row t sum to `x[t] ∧ (x[t+1] − x[t−1])`, which halves the matrix product.
    """
    rows, channels = path.shape
    odd = np.empty((rows // 2, channels))
    steps = np.empty((rows // 2, channels))
    for t in range(1, rows, 2):
        for c in range(channels):
            odd[t // 2, c] = path[t, c]
            steps[t // 2, c] = (path[t + 1, c] if t + 1 < rows else 0.0) - path[t - 1, c]
    areas = np.dot(odd.T, steps)
    for a in range(channels):
        for b in range(a + 1):
            area = (areas[a, b] - areas[b, a]) / 2
            areas[b, a] = -area
            areas[a, b] = area
    return areas


def _from_own_starts(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Move each unbroken stretch to start at zero, so that the chord that closes it adds no area."""
    path = np.zeros(x.shape)
    for first, stop in stretches(kept):
        path[first:stop] = x[first:stop] - x[first]
    return path
