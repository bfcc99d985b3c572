"""Diffusion maps, Laplacian eigenmaps and spectral embedding: three readings of one kernel, `exp(-d²/sigma)`."""

import numpy as np
from scipy import sparse

from cyclicdask.numerics.jit import kernel
from cyclicdask.steps.embeddings.methods.embedded import Embedded, Settings, signs, unit_rows
from cyclicdask.steps.embeddings.methods.graph_spectrum import degrees, scale_both_ways, walk_modes
from cyclicdask.steps.embeddings.methods.neighbors import Neighbors, nearest_among, squared_distances

NEGLIGIBLE = 36.0
"""Past this exponent a weight is lost in rounding beside 1, and is no edge."""


def kernel_width(squared: np.ndarray) -> float:
    """The mean squared distance to a neighbour, or more if a sparse region would then lose its nearest ones.

    A point without a hold on the others takes an eigenvector for itself. The graph's edges stay as they are, so
    this never joins its parts.
    """
    return max(float(squared.mean()), float(squared[:, squared.shape[1] // 4].max()) / 4) or 1.0


@kernel
def _join(
    others: np.ndarray, squared: np.ndarray, values: np.ndarray, starts: np.ndarray, columns: np.ndarray,
    data: np.ndarray,
) -> None:  # fmt: skip
    """Write each edge with a value into the rows of both its ends, once, after a loop of weight 1.

    An edge is listed by its other end too if it is shorter than that end's longest; only a tie needs a search.
    """
    size, count = others.shape
    one_way, ends, longest = np.empty((size, count), np.bool_), np.empty(size, np.int64), np.empty(size)
    for row in range(size):
        ends[row], longest[row] = 1, squared[row, count - 1]
    for row in range(size):
        own = 0
        for rank in range(count):
            other, edge = np.uint32(others[row, rank]), values[row, rank] > 0
            listed = squared[row, rank] < longest[other]
            if squared[row, rank] == longest[other]:
                for back in range(count):
                    listed |= others[other, back] == row
            one_way[row, rank] = edge & (not listed)
            ends[other] += one_way[row, rank]
            own += edge
        ends[row] += own
    for row in range(size):
        starts[row + 1] = starts[row] + ends[row]
        columns[starts[row]], data[starts[row]], ends[row] = row, 1.0, starts[row] + 1
    for row in range(size):
        at = ends[row]
        for rank in range(count):
            other, value = np.uint32(others[row, rank]), values[row, rank]
            if value > 0:
                columns[at], data[at] = other, value
                at += 1
                if one_way[row, rank]:
                    columns[ends[other]], data[ends[other]] = row, value
                    ends[other] += 1
        ends[row] = at


def _weights(x: np.ndarray, found: Neighbors | None, sigma: float | None) -> tuple[sparse.csr_array, float]:
    """The kernel between points of which either is a neighbour of the other; with none `found`, between all."""
    size = len(x)
    if found is None:
        centred = x - x.mean(axis=0)
        squared = squared_distances(centred, centred)
        squared = np.maximum(squared, squared.T)
        np.fill_diagonal(squared, 0)
        sigma = sigma or kernel_width(np.sort(squared, axis=1)[:, 1:])
        return sparse.csr_array(np.exp(-squared / sigma) * (squared < NEGLIGIBLE * sigma)), sigma
    others, squared = map(np.ascontiguousarray, found)
    sigma = sigma or kernel_width(squared)
    values = np.exp(squared / -sigma)
    values[squared >= NEGLIGIBLE * sigma] = 0
    most = size + 2 * values.size
    starts, columns, data = np.zeros(size + 1, np.int32), np.empty(most, np.int32), np.empty(most)
    _join(others.astype(np.int32, copy=False), squared, values, starts, columns, data)
    return sparse.csr_array((data[: starts[-1]], columns[: starts[-1]], starts), (size, size)), sigma


def graph_embedding(x: np.ndarray, settings: Settings, found: Neighbors | None) -> Embedded:
    """`gain` records each coordinate's size beside a constant eigenvector of 1, for spectral clustering."""
    method, count = settings.method, len(x) - 1 if found is None else found.others.shape[1]
    weights, sigma = _weights(x, found, settings.sigma)
    if method == "laplacian_eigenmap":  # it has no loops, but a point without edges needs one to be a part of its own
        entries = np.diff(weights.indptr)
        weights.data[weights.indices == np.repeat(np.arange(len(x), dtype=np.int32), entries)] = entries == 1
    damping = np.ones(len(x))
    if method == "diffusion_map" and settings.alpha:
        damping = degrees(weights) ** -settings.alpha
        scale_both_ways(weights, damping)
    volume = np.sqrt(weights.data.sum())
    values, modes, parts = walk_modes(weights, settings.components - (method == "spectral"))
    modes *= volume * signs(modes)
    if method == "spectral":
        values, modes = np.append(1, values), np.column_stack([np.ones(len(x)), modes])
    gain = np.abs(values) ** settings.time if method == "diffusion_map" else np.full(len(values), 1 / volume)

    def scaled(modes: np.ndarray) -> np.ndarray:
        return unit_rows(modes) if method == "spectral" else modes * gain

    def extend(new: np.ndarray) -> np.ndarray:
        """Nyström's formula: one step of the walk from the new point, over the eigenvalue."""
        placed = []
        for block in np.array_split(new, 1 + len(new) * count // 2**21):
            others, squared = nearest_among(x, block, count + 1)
            step = np.exp((squared[:, :1] - squared) / sigma) * damping[others]
            placed.append(np.einsum("ij,ijk->ik", step / step.sum(axis=1, keepdims=True), modes[others]))
        return scaled(np.concatenate(placed) / np.where(np.abs(values) > 1e-8, values, np.inf))

    record = {
        "eigenvalue": 1 - values if method == "laplacian_eigenmap" else values,
        "gain": np.append(0.0, np.ones(len(values) - 1)) if method == "spectral" else gain,
    }
    return Embedded(scaled(modes), extend, record | {"sigma": sigma, "neighbors": count, "parts": parts})
