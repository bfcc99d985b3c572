"""The embeddings whose cost grows with the square of the points: LLE, MDS, Isomap and t-SNE."""

import warnings
from typing import Any

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.steps.embeddings.methods.embedded import Embedded, Settings, in_order, signs
from cyclicdask.steps.embeddings.methods.factorisations import principal
from cyclicdask.steps.embeddings.methods.neighbors import nearest_among, rebuilding_weights, squared_distances

ANCHORS = 10


def _interpolate(x: np.ndarray, coordinates: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Place each new point by the affine weights that best rebuild it from its nearest known points."""
    count, placed = min(ANCHORS, len(x)), []
    for block in np.array_split(new, 1 + new.size // 2**18):
        others = nearest_among(x, block, count).others
        placed.append(np.einsum("ij,ijk->ik", rebuilding_weights(x[others] - block[:, None]), coordinates[others]))
    return np.concatenate(placed)


def _scaled_by_stress(x: np.ndarray, start: np.ndarray) -> np.ndarray:
    from sklearn.manifold import smacof

    distances = np.sqrt(squared_distances(x, x))
    np.fill_diagonal(distances, 0)
    with in_order(), warnings.catch_warnings(action="ignore"):
        return smacof(distances, n_components=start.shape[1], init=start, n_init=1, eps=1e-6)[0]


def _lay_out(x: np.ndarray, settings: Settings) -> tuple[np.ndarray, dict[str, Any]]:
    method, components = settings.method, min(settings.components, len(x) - 2)
    if method in ("mds", "tsne"):
        start = principal(x, settings._replace(components=components)).coordinates
        if method == "mds":
            return _scaled_by_stress(x, start), {}
        from cyclicdask.steps.embeddings.methods.tsne import tsne

        return tsne(x, start, min(settings.perplexity, (len(x) - 1) / 3)), {}
    count = min(settings.neighbors or max(min(round(1.5 * np.log(len(x))), 12), components + 2), len(x) - 1)
    components = min(components, x.shape[1])
    if method == "modified_lle":
        from sklearn.manifold import LocallyLinearEmbedding

        model = LocallyLinearEmbedding(
            method="modified", n_neighbors=count, n_components=components, eigen_solver="dense"
        )
        with in_order(), warnings.catch_warnings(action="ignore"):
            return model.fit_transform(x), {"neighbors": count}
    from cyclicdask.steps.embeddings.methods.unfolding import isomap, locally_linear

    return (isomap if method == "isomap" else locally_linear)(x, count, components), {"neighbors": count}


def layout(x: np.ndarray, settings: Settings) -> Embedded:
    """The data are brought to unit size first, as the solvers' tolerances are absolute."""
    if len(x) < 3:
        raise ScanError(f"only {len(x)} of its samples differ, and {settings.method} needs 3. Use pca.")
    centred = x - x.mean(axis=0)
    size = np.sqrt(np.mean(centred**2))
    coordinates, record = _lay_out(centred / size, settings)
    if not np.isfinite(coordinates).all():
        raise ScanError(f"{settings.method} has no solution on these samples. Raise neighbors, or use another method.")
    coordinates = coordinates * signs(coordinates)
    if settings.method in ("mds", "isomap"):
        coordinates *= size
        record["eigenvalue"] = (coordinates**2).sum(axis=0)
    return Embedded(coordinates, lambda new: _interpolate(x, coordinates, new), record)
