import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cyclicdask.numerics.binomial import at_least
from cyclicdask.numerics.grouped import false_discovery_rates, group_means
from cyclicdask.steps.cyclicity.order.ellipse import fit_ellipses
from cyclicdask.steps.cyclicity.order.templates import reweighted_templates, template_of
from cyclicdask.steps.groups.permutation.classical_tests import chi_squared, fisher, welch
from cyclicdask.steps.groups.permutation.graphs import earliest_layers
from tests.reference.cyclicity import ellipse_error, least_ellipse_error


def test_false_discovery_rates_equal_scipy(rng):
    p = rng.random(50) ** 3
    q = false_discovery_rates(np.append(p, np.nan))
    np.testing.assert_allclose(q, [*stats.false_discovery_control(p), np.nan])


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


@pytest.mark.parametrize("chance", [0, 1e-3, 0.21, 0.5, 0.97, 1])
def test_binomial_tails_equal_scipy(chance, rng):
    trials = np.repeat([1, 2, 7, 40, 1201, 25_000], 40)
    hits = np.choose(np.arange(240) % 4, [0, trials, rng.binomial(trials, chance), rng.integers(trials + 1)])
    found = at_least(np.append(hits, np.nan), np.append(trials, 0), float(chance))
    np.testing.assert_allclose(found, [*stats.binom.sf(hits - 1, trials, chance), np.nan], rtol=1e-9, atol=1e-300)


def test_classical_tests_equal_scipy(rng):
    for _ in range(100):
        samples = [
            rng.normal(rng.normal(), rng.uniform(0.1, 3), rng.integers(2, 40)) for _ in range(rng.integers(2, 6))
        ]
        assert welch(samples) == pytest.approx(stats.f_oneway(*samples, equal_var=False).pvalue, rel=1e-9)
        counts = rng.integers(1, 10 ** rng.integers(1, 4), (rng.integers(3, 6), rng.integers(1, 5)))
        assert chi_squared(counts) == pytest.approx(stats.chi2_contingency(counts).pvalue, rel=1e-9)
        counts = rng.integers(rng.choice([3, 10, 1000]), size=(2, 2))
        assert fisher(counts) == pytest.approx(stats.fisher_exact(counts).pvalue, rel=1e-9)


def test_welch_with_constant_samples():
    ones, spread = np.ones(5), np.array([0.0, 2.0, 5.0])
    assert welch([ones, spread]) == pytest.approx(stats.ttest_1samp(spread, 1).pvalue)
    assert welch([ones, 2 * ones]) == 0
    assert np.isnan(welch([ones, ones]))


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
