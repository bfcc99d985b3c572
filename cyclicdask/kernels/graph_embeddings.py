"""Diffusion maps, Laplacian eigenmaps and spectral embedding: three readings of one kernel, `exp(-d²/sigma)`."""

import numpy as np
from scipy import sparse

from cyclicdask.kernels.embedded import Embedded, Settings, signs, unit_rows
from cyclicdask.kernels.graph_spectrum import scaled_both_ways, walk_modes
from cyclicdask.kernels.neighbors import Neighbors, nearest_among, squared_distances

NEGLIGIBLE = 36.0
"""Past this exponent a weight is lost in rounding beside 1, and is no edge."""


def kernel_width(squared: np.ndarray) -> float:
    """The mean squared distance to a neighbour, or more if a sparse region would then lose its nearest ones.

    A point without a hold on the others takes an eigenvector for itself. The graph's edges stay as they are, so
    this never joins its parts.
    """
    return max(float(squared.mean()), float(squared[:, squared.shape[1] // 4].max()) / 4) or 1.0


def _weights(x: np.ndarray, found: Neighbors | None, sigma: float | None) -> tuple[sparse.csr_array, float]:
    """The kernel between points of which either is a neighbour of the other; with none `found`, between all."""
    size = len(x)
    if found is None:
        centred = x - x.mean(axis=0)
        squared = squared_distances(centred, centred)
        squared = np.maximum(squared, squared.T)
        np.fill_diagonal(squared, np.inf)
        sigma = sigma or kernel_width(np.sort(squared, axis=1)[:, :-1])
        return sparse.csr_array(np.exp(-squared / sigma) * (squared < NEGLIGIBLE * sigma)), sigma
    sigma = sigma or kernel_width(found.squared)
    values = np.exp(found.squared / -sigma) * (found.squared < NEGLIGIBLE * sigma)
    starts = np.arange(size + 1, dtype=np.int32) * found.others.shape[1]
    directed = sparse.csr_array((values.ravel(), found.others.ravel(), starts), (size, size))
    return directed.maximum(directed.T), sigma


def graph_embedding(x: np.ndarray, settings: Settings, found: Neighbors | None) -> Embedded:
    """`gain` records each coordinate's size beside a constant eigenvector of 1, for spectral clustering."""
    method, count = settings.method, len(x) - 1 if found is None else found.others.shape[1]
    weights, sigma = _weights(x, found, settings.sigma)
    # A Laplacian has no loops, but a point without edges needs one to be a part of its own.
    loops = np.diff(weights.indptr) == 0 if method == "laplacian_eigenmap" else np.ones(len(x))
    if loops.any():
        weights = weights + sparse.diags_array(loops.astype(float), format="csr")
    damping = weights.sum(axis=1) ** (-settings.alpha if method == "diffusion_map" else 0)
    weights = scaled_both_ways(weights, damping)
    values, modes, parts = walk_modes(weights, settings.components - (method == "spectral"))
    volume = np.sqrt(weights.data.sum())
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
