"""The embeddings whose cost grows with the square of the points or faster: LLE, MDS, Isomap and t-SNE."""

from typing import Any

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.numerics.quiet import quiet_libraries
from cyclicdask.steps.embeddings.methods.embedded import Embedded, Settings, one_thread, signs
from cyclicdask.steps.embeddings.methods.factorisations import pca
from cyclicdask.steps.embeddings.methods.neighbors import nearest_among, squared_distances

ANCHORS = 10
"""A new point is placed among this many of the fitted ones."""
RIDGE = 1e-3
NEGLIGIBLE = 1e-12
"""An Isomap component with a smaller share of the first one's variance is rounding, and is left out."""


def _interpolate(x: np.ndarray, coordinates: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Place each new point by the affine weights that best rebuild it from its nearest fitted points."""
    count = min(ANCHORS, len(x))
    placed = []
    for block in np.array_split(new, 1 + new.size // 2**18):
        anchors = nearest_among(x, block, count).others
        offsets = x[anchors] - block[:, None]
        gram = offsets @ offsets.transpose(0, 2, 1)
        gram /= np.trace(gram, axis1=1, axis2=2)[:, None, None] + 1e-300
        weights = np.linalg.solve(gram + RIDGE * np.eye(count), np.ones(count))
        weights /= weights.sum(axis=1, keepdims=True)
        placed.append(np.einsum("ij,ijk->ik", weights, coordinates[anchors]))
    return np.concatenate(placed)


def _mds(x: np.ndarray, start: np.ndarray) -> np.ndarray:
    from sklearn.manifold import smacof

    distances = np.sqrt(squared_distances(x, x))
    np.fill_diagonal(distances, 0)
    return smacof(distances, n_components=start.shape[1], init=start, n_init=1, eps=1e-6)[0]


def _tsne(x: np.ndarray, start: np.ndarray, perplexity: float) -> np.ndarray:
    """Run t-SNE from the principal components, with steps that suit any number of points.

    scikit-learn never lowers its learning rate below 50. With its early exaggeration, such steps throw a few hundred
    points or fewer apart for good, in three components most of all. With smaller steps, the exaggeration shrinks them
    to one point instead. The start already holds the global layout, so the exaggeration is left out.
    """
    from sklearn.manifold import TSNE

    components = start.shape[1]
    model = TSNE(
        components,
        perplexity=min(perplexity, (len(x) - 1) / 3),
        early_exaggeration=1,
        learning_rate=len(x) / 4,  # scikit-learn's own rule, without its floor
        init=(1e-4 * start / start[:, 0].std()).astype(np.float32),
        method="barnes_hut" if components <= 3 else "exact",
        random_state=0,
    )
    return model.fit_transform(x).astype(float)


def _isomap(x: np.ndarray, neighbors: int, components: int) -> np.ndarray:
    """Run Isomap, and leave out the components that have no variance."""
    from sklearn.manifold import Isomap
    from sklearn.preprocessing import KernelCenterer

    def fitted(count: int) -> Isomap:
        # The other solver starts from NumPy's global random state, so its results would not repeat.
        return Isomap(n_neighbors=neighbors, n_components=count, eigen_solver="dense").fit(x)

    try:
        coordinates = fitted(components).embedding_
    except ValueError:  # path lengths are not Euclidean, and scikit-learn refuses a negative eigenvalue
        values = np.linalg.eigvalsh(KernelCenterer().fit_transform(-(fitted(1).dist_matrix_ ** 2)))
        coordinates = fitted(int(np.sum(values > NEGLIGIBLE * values[-1]))).embedding_
    variance = coordinates.var(axis=0)
    return coordinates[:, variance > NEGLIGIBLE * variance[0]]


def _fit(x: np.ndarray, settings: Settings) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the coordinates and the diagnostics."""
    from sklearn.manifold import LocallyLinearEmbedding

    components = min(settings.components, len(x) - 2)
    if settings.method in ("mds", "tsne"):
        start = pca(x, settings._replace(components=components)).coordinates
        if settings.method == "mds":
            return _mds(x, start), {}
        return _tsne(x, start, settings.perplexity), {}
    usual = min(round(1.5 * np.log(len(x))), 12)
    neighbors = min(settings.neighbors or max(usual, components + 2), len(x) - 1)
    components = min(components, x.shape[1])
    if settings.method == "isomap":
        return _isomap(x, neighbors, components), {"neighbors": neighbors}
    variant = "standard" if settings.method == "lle" else "modified"
    model = LocallyLinearEmbedding(method=variant, n_neighbors=neighbors, n_components=components, eigen_solver="dense")
    return model.fit_transform(x), {"neighbors": neighbors}


def layout(x: np.ndarray, settings: Settings) -> Embedded:
    """Embed distinct points with scikit-learn. They are brought to unit size first, as its tolerances are absolute."""
    if len(x) < 3:
        raise ScanError(f"only {len(x)} of its samples differ, and {settings.method} needs 3. Use pca.")
    centred = x - x.mean(axis=0)
    size = np.sqrt(np.mean(centred**2))
    with one_thread(), quiet_libraries:
        coordinates, diagnostics = _fit(centred / size, settings)
    if not np.isfinite(coordinates).all():
        raise ScanError(f"{settings.method} has no solution on these samples. Raise neighbors, or use another method.")
    coordinates = coordinates * signs(coordinates)
    if settings.method in ("mds", "isomap"):
        coordinates *= size
        diagnostics["eigenvalue"] = (coordinates**2).sum(axis=0)
    return Embedded(coordinates, lambda new: _interpolate(x, coordinates, new), diagnostics)
