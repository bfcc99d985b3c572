import numpy as np
from scipy.stats import false_discovery_control

from cyclicdask.kernels.ellipse import fit_ellipses
from cyclicdask.kernels.grouped import false_discovery_rates
from cyclicdask.kernels.templates import reweighted_templates, template_of
from tests.reference.cyclicity import ellipse_error, least_ellipse_error


def test_false_discovery_rates_equal_scipy(rng):
    p = rng.random(50) ** 3
    q = false_discovery_rates(np.append(p, np.nan))
    np.testing.assert_allclose(q, [*false_discovery_control(p), np.nan])


def test_ellipses_are_the_best_positive_semi_definite_fits(rng):
    points = rng.standard_t(2, (40, 12)) + 1j * rng.standard_t(2, (40, 12))
    forms, _ = fit_ellipses(points)
    determinants = forms[:, 0] * forms[:, 2] - forms[:, 1] ** 2
    assert (determinants > -1e-15).all()
    assert 3 < np.count_nonzero(determinants < 1e-15) < 37
    for row, form in zip(points, forms, strict=True):
        assert ellipse_error(row, form) <= least_ellipse_error(row, rng) + 1e-7


def test_resampled_templates_equal_dense_eigenvectors(rng):
    vectors = rng.normal(size=(200, 30)) + 1j * rng.normal(size=(200, 30)) + 0.2 * np.exp(1j * np.arange(30))
    weights = rng.poisson(1, (20, 200))
    for weight, found in zip(weights, reweighted_templates(vectors, weights, template_of(vectors)), strict=True):
        assert abs(np.vdot(found, template_of(vectors * np.sqrt(weight)[:, None]))) > 0.9999
