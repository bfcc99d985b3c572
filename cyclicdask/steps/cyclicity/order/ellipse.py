"""Least-squares ellipses through the points of eigenvectors in the complex plane."""

import numpy as np

GRID_STEPS = (90, 16, 16, 16, 16, 16, 16)


def _best_of_rank_one(gram: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Find the best form `r (x cos θ + y sin θ)²` for each row. r has a formula, and θ is found on ever finer grids."""
    best = np.zeros(len(gram))
    width = np.pi / 2
    for steps in GRID_STEPS:
        angles = best[:, None] + width * np.linspace(-1, 1, steps + 1)
        shapes = np.stack([np.cos(angles) ** 2, np.cos(angles) * np.sin(angles), np.sin(angles) ** 2], axis=-1)
        along = np.vecdot(shapes, total[:, None])
        sizes = along / np.maximum(np.vecdot(shapes @ gram, shapes), 1e-300)
        chosen = np.arange(len(gram)), (along * sizes).argmax(axis=1)
        best = angles[chosen]
        width *= 2 / steps
    return sizes[chosen][:, None] * shapes[chosen]


def fit_ellipses(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit `a x² + 2b xy + c y² = 1` to each row of complex points, over positive semi-definite forms.

    Return (a, b, c) and the form's value at each point. NaN points are left out. The problem is convex, so when the
    free fit is no ellipse, the best allowed one is on the boundary, where forms have rank one.
    """
    terms = np.stack([points.real**2, 2 * points.real * points.imag, points.imag**2], axis=1)
    known = np.where(np.isnan(points)[:, None], 0, terms)
    gram = known @ known.mT
    total = known.sum(axis=2)
    forms = np.vecdot(np.linalg.pinv(gram, hermitian=True), total[:, None])
    a, b, c = forms.T
    no_ellipse = (a < 0) | (c < 0) | (a * c < b * b)
    forms[no_ellipse] = _best_of_rank_one(gram[no_ellipse], total[no_ellipse])
    return forms, (forms[:, None] @ terms)[:, 0]
