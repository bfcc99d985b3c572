"""Least-squares ellipses through constellations."""

import numpy as np


def _best_rank_one(gram: np.ndarray, total: np.ndarray) -> np.ndarray:
    """The best form `r (x cos θ + y sin θ)²`: r is closed-form, and θ is found on ever finer grids."""
    centre, width = np.zeros((len(gram), 1)), np.pi / 2
    for points in (91, 17, 17, 17, 17, 17, 17):
        angle = centre + np.linspace(-width, width, points)
        cos, sin = np.cos(angle), np.sin(angle)
        shape = np.stack([cos * cos, cos * sin, sin * sin], axis=-1)
        along = (shape @ total[..., None])[..., 0]
        size = along / np.maximum(np.einsum("spk,spk->sp", shape @ gram, shape), np.finfo(float).tiny)
        best = np.argmax(along * size, axis=1)[:, None]
        centre, width = np.take_along_axis(angle, best, axis=1), 2 * width / (points - 1)
    return np.take_along_axis(shape * size[..., None], best[..., None], axis=1)[:, 0]


def fit_ellipses(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit `a x² + 2b xy + c y² = 1` to each row of complex points, over positive semi-definite forms.

    Returns (a, b, c) and the form's value at each point; NaN points are left out. The problem is convex, so
    when the free fit is no ellipse the best allowed one is on the cone's boundary, where forms have rank one.
    """
    x, y = points.real, points.imag
    terms = np.stack([x * x, 2 * x * y, y * y], axis=-1)
    known = np.where(np.isnan(terms), 0, terms)
    gram, total = known.transpose(0, 2, 1) @ known, known.sum(axis=1)
    form = (np.linalg.pinv(gram, hermitian=True) @ total[..., None])[..., 0]
    a, b, c = form.T
    outside = (a < 0) | (c < 0) | (a * c < b * b)
    form[outside] = _best_rank_one(gram[outside], total[outside])
    return form, (terms @ form[..., None])[..., 0]
