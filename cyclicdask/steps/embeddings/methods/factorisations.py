"""Principal and independent components."""

import warnings

import numpy as np

from cyclicdask.steps.embeddings.methods.embedded import Embedded, Settings, signs


def principal_axes(centred: np.ndarray, count: int, negligible: float) -> tuple[np.ndarray, np.ndarray]:
    """(feature, component) from the smaller of the two Gram matrices, and all the components' falling sums of squares.

    Components with a `negligible` share of the first one's are left out.
    """
    tall = len(centred) >= centred.shape[1]
    power, vectors = np.linalg.eigh(centred.T @ centred if tall else centred @ centred.T)
    best = np.flatnonzero(power > negligible * power[-1])[::-1][:count]
    return vectors[:, best] if tall else (vectors[:, best].T / np.sqrt(power[best, None]) @ centred).T, power[::-1]


def principal(x: np.ndarray, settings: Settings) -> Embedded:
    """Components beyond the rank of the data are left out."""
    centre = x.mean(axis=0)
    axes, power = principal_axes(centred := x - centre, settings.components, 1e-13)
    scores, own = centred @ axes, power[: axes.shape[1]]
    turn, record = signs(scores), {"eigenvalue": own / (len(x) - 1), "explained": own / power.sum()}
    return Embedded(scores * turn, lambda new: (new - centre) @ axes * turn, record)


def independent(x: np.ndarray, settings: Settings) -> Embedded:
    """FastICA within the principal subspace. Sources have unit variance, and go by the variance they explain."""
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    subspace = principal(x, settings)
    spread = subspace.coordinates.std(axis=0)
    white = subspace.coordinates / spread
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = FastICA(whiten=False, max_iter=500, tol=1e-7, random_state=0).fit(white)
    explained = model.components_**2 @ subspace.record["explained"]
    order = np.argsort(-explained)
    turn = model.components_[order].T
    turn = turn * signs(white @ turn)
    record = {"explained": explained[order], "converged": model.n_iter_ < model.max_iter}
    return Embedded(white @ turn, lambda new: subspace.extend(new) / spread @ turn, record)
