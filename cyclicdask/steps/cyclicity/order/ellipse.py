"""Least-squares ellipses through constellations."""

import numpy as np

from cyclicdask.numerics.jit import kernel


@kernel
def _normal_equations(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the products and the sums of the terms x², 2xy and y²."""
    gram, total = np.zeros((len(points), 3, 3)), np.zeros((len(points), 3))
    for row in range(len(points)):
        for point in points[row]:
            if point == point:
                terms = point.real**2, 2 * point.real * point.imag, point.imag**2
                for i in range(3):
                    total[row, i] += terms[i]
                    for j in range(3):
                        gram[row, i, j] += terms[i] * terms[j]
    return gram, total


@kernel
def _restrict(forms: np.ndarray, gram: np.ndarray, total: np.ndarray) -> None:
    """Replace each form that is no ellipse by the best `r (x cos θ + y sin θ)²`.

    r is closed-form, and θ is found on ever finer grids.
    """
    for row in range(len(forms)):
        a, b, c = forms[row]
        best, width = 0.0, np.pi / 2
        for grid in range(7 if a < 0 or c < 0 or a * c < b * b else 0):
            centre, steps, most = best, 16 if grid else 90, -1.0
            for step in range(steps + 1):
                angle = centre + width * (2 * step / steps - 1)
                cos, sin = np.cos(angle), np.sin(angle)
                shape, along, norm = (cos * cos, cos * sin, sin * sin), 0.0, 0.0
                for i in range(3):
                    along += shape[i] * total[row, i]
                    for j in range(3):
                        norm += shape[i] * gram[row, i, j] * shape[j]
                size = along / max(norm, 1e-300)
                if along * size > most:
                    best, most = angle, along * size
                    for i in range(3):
                        forms[row, i] = size * shape[i]
            width = 2 * width / steps


def fit_ellipses(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit `a x² + 2b xy + c y² = 1` to each row of complex points, over positive semi-definite forms.

    Returns (a, b, c) and the form's value at each point; NaN points are left out. The problem is convex, so
    when the free fit is no ellipse the best allowed one is on the cone's boundary, where forms have rank one.
    """
    gram, total = _normal_equations(points)
    forms = (np.linalg.pinv(gram, hermitian=True) @ total[..., None])[..., 0]
    _restrict(forms, gram, total)
    (a, b, c), x, y = forms.T[..., None], points.real, points.imag
    return forms, (a * x + 2 * b * y) * x + c * y * y
