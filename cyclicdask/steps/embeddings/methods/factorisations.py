"""The linear embeddings: principal components, independent components and non-negative factorisation."""

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.numerics.quiet import quiet_libraries
from cyclicdask.steps.embeddings.methods.embedded import Embedded, Settings, signs

NEGLIGIBLE = 1e-13
"""A component with a smaller share of the first one's variance is rounding, and is left out."""


def principal_axes(x: np.ndarray, count: int, negligible: float) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` right singular vectors as columns, and all the squared singular values, largest first.

    The rows are not centred. A vector is left out if its squared value is a `negligible` share of the first one's.
    """
    tall = len(x) >= x.shape[1]
    power, vectors = np.linalg.eigh(x.T @ x if tall else x @ x.T)
    best = np.flatnonzero(power > negligible * power[-1])[::-1][:count]
    axes = vectors[:, best]
    if not tall:
        axes = (axes.T / np.sqrt(power[best, None]) @ x).T
    return axes, power[::-1]


def pca(x: np.ndarray, settings: Settings) -> Embedded:
    """Project the rows on their principal axes, as far as the rank of the data allows."""
    from sklearn.decomposition import PCA

    count = min(settings.components, *x.shape)
    if len(x) >= x.shape[1]:  # scikit-learn's own choice may be its randomised solver, which only approximates
        solver = "covariance_eigh"
    elif len(x) > 100 * count:
        solver = "arpack"
    else:
        solver = "full"
    centre = x.mean(axis=0)
    centred = x - centre
    size = np.abs(centred).max()
    model = PCA(count, svd_solver=solver, random_state=0).fit(centred / size)
    kept = model.explained_variance_ > NEGLIGIBLE * model.explained_variance_[0]
    axes = model.components_[kept].T
    axes = axes * signs(centred @ axes)
    diagnostics = {
        "eigenvalue": model.explained_variance_[kept] * size**2,
        "explained": model.explained_variance_ratio_[kept],
    }
    return Embedded(centred @ axes, lambda new: (new - centre) @ axes, diagnostics)


def ica(x: np.ndarray, settings: Settings) -> Embedded:
    """Run FastICA on the principal components. Sources have unit variance, and go by the variance they explain."""
    from sklearn.decomposition import FastICA

    subspace = pca(x, settings)
    spread = subspace.coordinates.std(axis=0)
    white = subspace.coordinates / spread
    with quiet_libraries:
        model = FastICA(whiten=False, max_iter=500, tol=1e-7, random_state=0).fit(white)
    explained = model.components_**2 @ subspace.diagnostics["explained"]
    order = np.argsort(-explained)
    unmixing = model.components_[order].T
    unmixing = unmixing * signs(white @ unmixing)
    diagnostics = {"explained": explained[order], "converged": model.n_iter_ < model.max_iter}
    return Embedded(white @ unmixing, lambda new: subspace.extend(new) / spread @ unmixing, diagnostics)


def nmf(x: np.ndarray, settings: Settings) -> Embedded:
    """Find the activations of non-negative patterns of unit length. They go by the uncentred variance they explain."""
    from sklearn.decomposition import NMF

    if x.min() < 0:
        raise ScanError(
            f"nmf needs values of 0 or more, and the lowest is {x.min():.3g}. Set `envelope` in preprocess, or use "
            "another method."
        )
    size = x.mean()  # the solver's start depends on the units
    x = x / size
    count = principal_axes(x, settings.components, NEGLIGIBLE)[0].shape[1]
    model = NMF(count, init="nndsvda", max_iter=1000, random_state=0)
    with quiet_libraries:
        activations = model.fit_transform(x)
    explained = (activations * (x @ model.components_.T)).sum(axis=0) / np.vdot(x, x)
    order = np.argsort(-explained)
    lengths = size * np.linalg.norm(model.components_, axis=1)

    def extend(new: np.ndarray) -> np.ndarray:
        with quiet_libraries:
            return (model.transform(np.maximum(new, 0) / size) * lengths)[:, order]

    # A single component starts at its optimum, so the solver never sees the progress that it waits for.
    converged = count == 1 or model.n_iter_ < model.max_iter
    return Embedded((activations * lengths)[:, order], extend, {"explained": explained[order], "converged": converged})
