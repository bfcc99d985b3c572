import numpy as np
import pytest

from cyclicdask.steps.cyclicity.order.tridiagonal import largest_pairs

KINDS = {
    "random": lambda rng, n: rng.normal(size=n),
    "graded": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-18, 1, n),
    "equal blocks": lambda rng, n: np.resize([1.0, 2.0, 3.0, 0.0], n),
    "barely joined blocks": lambda rng, n: np.resize([1.0, 10.0 ** rng.integers(-17, -9)], n),
    "whole numbers": lambda rng, n: rng.integers(-2, 3, n).astype(float),
    "close pairs": lambda rng, n: np.abs(np.arange(n) - (n - 1) / 2),
}


@pytest.mark.parametrize("kind", KINDS)
def test_equals_a_dense_solver(kind, rng):
    for size in [*range(2, 40), 101, 400]:
        upper = KINDS[kind](rng, size - 1)
        matrix = np.diag(upper, 1) + np.diag(upper, -1)
        expected = np.linalg.eigvalsh(matrix)[::-1][: size // 2]
        values, vectors = largest_pairs(np.append(upper, 0), size // 2)
        np.testing.assert_allclose(values, expected, rtol=0, atol=1e-14 * expected[0] + 1e-99)
        values, vectors = values[expected > 1e-11 * expected[0]], vectors[expected > 1e-11 * expected[0]]
        np.testing.assert_allclose(vectors @ matrix, values[:, None] * vectors, rtol=0, atol=1e-12 * expected[0])
        np.testing.assert_allclose(vectors @ vectors.T, np.eye(len(values)), atol=1e-10)
