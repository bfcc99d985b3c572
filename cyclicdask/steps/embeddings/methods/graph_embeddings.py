"""Diffusion maps, Laplacian eigenmaps and spectral embedding, which all start from the kernel `exp(-d²/sigma)`."""

import numpy as np
from scipy import sparse

from cyclicdask.steps.embeddings.methods.embedded import Embedded, Settings, signs, unit_rows
from cyclicdask.steps.embeddings.methods.graph_spectrum import scale_both_ways, walk_modes
from cyclicdask.steps.embeddings.methods.neighbors import Neighbors, nearest_among, squared_distances

LARGEST_EXPONENT = 36.0
"""Past this, a weight is lost in rounding beside 1, and makes no edge."""


def _default_sigma(squared: np.ndarray) -> float:
    """Return the mean squared distance to a neighbour, or more if a sparse region would then lose its nearest ones.

    A point that is barely joined to the others would take an eigenvector for itself. Widening the kernel adds no
    edges, so it never joins the parts of a graph.
    """
    nearest_quarter = squared[:, squared.shape[1] // 4]
    return float(max(squared.mean(), nearest_quarter.max() / 4)) or 1.0


def _kernel(squared: np.ndarray, sigma: float) -> np.ndarray:
    return np.exp(-squared / sigma) * (squared < LARGEST_EXPONENT * sigma)


def _edges(x: np.ndarray, neighbors: Neighbors | None, sigma: float | None) -> tuple[sparse.csr_array, float]:
    """Return the graph's weights, without loops, and the sigma that was used.

    Two points are joined if either is a neighbour of the other. Without `neighbors`, all points are joined.
    """
    if neighbors is None:
        centred = x - x.mean(axis=0)
        squared = squared_distances(centred, centred)
        np.fill_diagonal(squared, np.inf)
        sigma = sigma or _default_sigma(np.sort(squared, axis=1)[:, :-1])
        weights = _kernel(squared, sigma)
        return sparse.csr_array(np.minimum(weights, weights.T)), sigma
    size, count = neighbors.others.shape
    sigma = sigma or _default_sigma(neighbors.squared)
    starts = count * np.arange(size + 1, dtype=np.int32)
    columns = neighbors.others.astype(np.int32).ravel()
    one_way = sparse.csr_array((_kernel(neighbors.squared, sigma).ravel(), columns, starts), (size, size))
    return one_way.maximum(one_way.T), sigma


def graph_embedding(x: np.ndarray, settings: Settings, neighbors: Neighbors | None) -> Embedded:
    """Embed distinct points by the modes of a random walk on their graph.

    The diagnostic `gain` is each coordinate's size beside a constant mode of 1, which spectral clustering needs.
    """
    method = settings.method
    count = len(x) - 1 if neighbors is None else neighbors.others.shape[1]
    weights, sigma = _edges(x, neighbors, settings.sigma)
    loops = np.ones(len(x))
    if method == "laplacian_eigenmap":  # it has no loops, except to keep an isolated point's degree above 0
        loops[weights.sum(axis=1) > 0] = 0
    weights = weights + sparse.diags_array(loops)
    density_factor = np.ones(len(x))
    if method == "diffusion_map" and settings.alpha:
        density_factor = weights.sum(axis=1) ** -settings.alpha
        scale_both_ways(weights, density_factor)

    root_volume = np.sqrt(weights.sum())
    values, modes, parts = walk_modes(weights, settings.components - (method == "spectral"))
    modes *= root_volume * signs(modes)
    if method == "spectral":
        gain = np.append(0.0, np.ones(len(values)))
        values = np.append(1, values)
        modes = np.column_stack([np.ones(len(x)), modes])
    elif method == "diffusion_map":
        gain = np.abs(values) ** settings.time
    else:
        gain = np.full(len(values), 1 / root_volume)

    def as_coordinates(modes: np.ndarray) -> np.ndarray:
        return unit_rows(modes) if method == "spectral" else modes * gain

    def extend(new: np.ndarray) -> np.ndarray:
        """Apply Nyström's formula: take one step of the walk from each new point, and divide by the eigenvalue."""
        placed = []
        for block in np.array_split(new, 1 + len(new) * count // 2**21):
            others, squared = nearest_among(x, block, count + 1)
            step = np.exp((squared[:, :1] - squared) / sigma) * density_factor[others]
            placed.append(np.einsum("ij,ijk->ik", step / step.sum(axis=1, keepdims=True), modes[others]))
        return as_coordinates(np.concatenate(placed) / np.where(np.abs(values) > 1e-8, values, np.inf))

    eigenvalues = 1 - values if method == "laplacian_eigenmap" else values
    diagnostics = {"eigenvalue": eigenvalues, "gain": gain, "sigma": sigma, "neighbors": count, "parts": parts}
    return Embedded(as_coordinates(modes), extend, diagnostics)
