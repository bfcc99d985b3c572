import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cyclicdask.numerics.grouped import false_discovery_rates, group_means
from cyclicdask.steps.cyclicity.layers import earliest_layers
from cyclicdask.steps.cyclicity.order.ellipse import fit_ellipses
from cyclicdask.steps.cyclicity.order.templates import reweighted_templates, template_of, weighted_images
from tests.reference.cyclicity import ellipse_error, least_ellipse_error


@pytest.mark.parametrize("count", [0, 1, 50])
def test_false_discovery_rates_skip_what_was_not_tested(count, rng):
    p = rng.random(count) ** 3
    q = false_discovery_rates(np.append(p, np.nan))
    np.testing.assert_allclose(q, np.append(stats.false_discovery_control(p), np.nan))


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
    templates = reweighted_templates(lambda x: weighted_images(vectors, weights, x), 20, template_of(vectors))
    for weight, found in zip(weights, templates, strict=True):
        assert abs(np.vdot(found, template_of(vectors * np.sqrt(weight)[:, None]))) > 0.9999


def test_group_means_equal_pandas(rng):
    values, codes = np.where(rng.random((60, 9)) < 0.4, np.nan, rng.normal(size=(60, 9))), rng.integers(-1, 40, 60)
    np.testing.assert_allclose(group_means(values, codes), pd.DataFrame(values).groupby(codes).mean())


@pytest.mark.parametrize("density", [0.02, 0.05, 0.2])
def test_layers_equal_networkx(density, rng):
    for _ in range(20):
        leads = (rng.random((30, 30)) < density) & ~np.eye(30, dtype=bool)
        graph, expected = nx.condensation(nx.DiGraph(np.argwhere(leads).tolist())), np.full(30, np.nan)
        for depth, parts in enumerate(nx.topological_generations(graph)):
            expected[[node for part in parts for node in graph.nodes[part]["members"]]] = depth
        np.testing.assert_array_equal(earliest_layers(leads), expected)
